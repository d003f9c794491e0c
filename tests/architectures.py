"""Small lifetimes of the methods that give each task a part of the network."""

import torch

from tests.streams import PERMUTED, Lifetime, phases


def lifetime(name, id=PERMUTED, tasks=3, length=10, env=(), **keywords):
    """A method that is told the task, before its first of ``tasks`` phases."""
    env = {"scenario": "task", "schedule": phases(*range(tasks), length=length), **dict(env)}
    own = {"tasks": tasks} if id == PERMUTED else {}
    return Lifetime(name, id, {**own, **env}, **{"lr": 0.01, **keywords})


@torch.no_grad()
def logits(life, images, task):
    life.agent.set_mode(training=False)
    return life.agent.logits(images, task)


def copies(tensors):
    return [tensor.detach().clone() for tensor in tensors]


def same(first, second):
    return all(torch.equal(a, b) for a, b in zip(first, second, strict=True))
