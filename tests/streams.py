"""Small streams, and a user's own loop over one, for the tests of the methods."""

import gymnasium as gym
import numpy as np
import torch

import clenvs
from clenvs.core.config.checks import keywords_of
from clenvs.core.config.loading import load
from clenvs.core.config.registry import resolve_agent
from tests import images

STRIPES, SPLIT, PERMUTED = clenvs.catalog.STREAMS


def phases(*tasks, length=10):
    return [{"concept": task, "instances": length} for task in tasks]


def small_network(name, id=SPLIT, **keywords):
    """A method's keywords, with a small network if it has one."""
    has_network = "hidden" in keywords_of(load(resolve_agent(name, id).agent))[0]
    return {"device": "cpu", **({"hidden": 24} if has_network else {}), **keywords}


class Lifetime:
    """A method on a small stream, played a phase at a time."""

    def __init__(self, name, id=SPLIT, env=(), seed=0, **keywords):
        own = {"batch_size": 16} if id == STRIPES else images.small()
        self.env = gym.make(id, **{**own, "schedule": phases(0, 1, 2), **dict(env)})
        if isinstance(name, str):
            keywords = small_network(name, id, **keywords)
        self.agent = clenvs.make_agent(name, self.env, seed, **keywords)
        self.observation, self.info = self.env.reset(seed=seed)

    def step(self):
        """Play one instance. Returns whether it was its phase's last."""
        before, action = self.observation, self.agent.act(self.observation, self.info)
        after, reward, *rest = self.env.step(action)
        self.agent.learn(clenvs.Step(before, action, reward, after, *rest))
        self.observation, self.info = self.env.reset()
        return before["last"]

    def play(self, count=1):
        """Play ``count`` phases."""
        for _ in range(count):
            while not self.step():
                pass
        return self

    def probes(self, task, count=2):
        """Held-out observations of a task, each with its labels."""
        env = gym.make(self.env.spec)
        env.reset(seed=int(self.env.unwrapped.clock.cursors["seed"][0]))
        for index in range(count):
            observation, _ = env.reset(options={"clenvs.probe": (task, index)})
            yield observation, env.unwrapped.truth()["labels"]

    def images(self, task):
        """A batch of a task's held-out images."""
        return torch.tensor(next(self.probes(task))[0]["images"], device=self.agent.device)

    def accuracy(self, *tasks):
        probes = [probe for task in tasks for probe in self.probes(task)]
        return np.mean(
            [self.agent.act(observation, {}) == labels for observation, labels in probes]
        )

    def weights(self):
        return torch.cat([weight.detach().flatten() for weight in self.agent.weights])
