"""Finds what kind of method each is by watching it, and not from what its class says."""

import functools
import warnings
from typing import Any, NamedTuple

import gymnasium as gym
import torch

import clenvs

#: Two tasks, too short to learn: a method that grows only when it must will have to.
STREAM = {"size": 8, "groups": 2, "batch_size": 16, "stretch": 0.05}
NETWORK = {"hidden": [16, 16], "optimizer": "adamw", "weight_decay": 0.1, "device": "cpu"}
#: With many more, two paths may never meet.
POOL = {"modules": 3}


class Behaviour(NamedTuple):
    #: Whether the second task left it with more parameters than the first.
    grows: bool
    #: Whether some weight that is not a bias bears on the logits of both tasks.
    shares_weights: bool
    #: Whether it refuses a stream that withholds the task.
    needs_task: bool
    #: Whether the first task's logits were bit-identical after the second, under AdamW.
    exact: bool

    def cells(self) -> list[str]:
        return ["grows" if self.grows else "fixed", *("yes" if each else "no" for each in self[1:])]


@functools.cache
def behaviour(name: str) -> Behaviour:
    """Watch a method through two tasks."""
    keywords = {**NETWORK, **(POOL if name == "pathnet" else {})}
    env = gym.make("CL/Stripes-v0", scenario="task", **STREAM)
    agent = clenvs.make_agent(name, env, **keywords)
    observation, info = env.reset(seed=0)
    images, firsts = torch.tensor(observation["images"]), []
    with warnings.catch_warnings(action="ignore"):
        while len(firsts) < 2:
            action = agent.act(observation, info)
            after, *rest = env.step(action)
            agent.learn(clenvs.Step(observation, action, rest[0], after, *rest[1:]))
            if observation["last"]:
                firsts.append(agent.logits(images, 0).detach())
            observation, info = env.reset()
    try:
        clenvs.make_agent(name, gym.make("CL/Stripes-v0", **STREAM), **keywords)
        needs_task = False
    except clenvs.ConfigError:
        needs_task = True
    before, after = (report["parameters"] for report in agent.reports)
    both = _read(agent, images, 0) & _read(agent, images, 1)
    return Behaviour(after > before, bool(both.any()), needs_task, torch.equal(*firsts))


def _read(agent: Any, images: torch.Tensor, task: int) -> torch.Tensor:
    """For each weight, whether a task's logits have a gradient by it."""
    weights = [weight.requires_grad_() for weight in agent.weights if weight.ndim > 1]
    total = agent.logits(images, task).square().sum()
    gradients = torch.autograd.grad(total, weights, materialize_grads=True)
    return torch.cat([gradient.flatten() != 0 for gradient in gradients])
