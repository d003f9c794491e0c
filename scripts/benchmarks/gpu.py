"""The domains and their learners on a GPU, beside one core of the same host, by the wall clock."""

import functools
import itertools
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing

import gymnasium as gym
import numpy as np
import torch

from benchmarks import Row, architectures, rates
from clenvs.core.agent.factory import AgentFactory
from clenvs.evaluation.play.arm_run import play_arm
from clenvs.evaluation.play.env_config import EnvConfig
from clenvs.evaluation.play.placement import player_for

DOMAINS = "Poker", "Spectrum", "Sales", "Cohort", "Forage"
PEER = "one core"


def run(device: str = "cuda", shrink: int = 1) -> Iterator[Row]:
    """``device="cpu"``, with sizes divided by ``shrink``, tries this file without a GPU."""
    if device == "cuda" and not torch.cuda.is_available():
        print("  skipped: PyTorch finds no GPU")
        return
    torch.set_num_threads(1)
    race = functools.partial(rates, seconds=1 / shrink, rounds=3, clock=time.perf_counter)

    lanes = 65_536 // shrink
    for name in DOMAINS:
        ours, peer = race(*(_stepping(f"CL/{name}-v0", lanes, where) for where in (device, None)))
        yield Row(f"{name}, {lanes:,} lanes", ours, "steps/s", PEER, peer, at_least=50)

    worlds = max(256 // shrink, 1)
    for agent in ("pqn", "batch-ppo"):
        with warnings.catch_warnings(action="ignore"), ExitStack() as stack:
            sides = (device, worlds), (None, min(worlds, 16))  # a few stay in the core's cache
            ours, peer = race(*(_training(agent, *side, 50 // shrink, stack) for side in sides))
        name = f"{agent}, Poker, {worlds} worlds of 64 lanes"
        yield Row(name, ours, "steps/s", PEER, peer)
        if agent == "pqn":
            yield Row(name, ours, "steps/s", at_least=1e7)

    for agent, id, target in (("online", "CL/Sales-v0", 20), ("rl2", "CL/Poker-v0", None)):
        count, config = 4096 // shrink, EnvConfig(id, {"stretch": 1 / min(shrink, 25)})
        sides = (device, count), (None, min(count, 128))
        ours, peer = race(*(functools.partial(_living, agent, config, *side) for side in sides))
        yield Row(f"{agent}, {count:,} lifetimes of {id}", ours, "lifetimes/s", PEER, peer, target)

    with architectures.noise() as config:
        for name in architectures.METHODS[:: min(shrink, 6)]:
            with (
                architectures.arm(config, name, device) as on,
                architectures.arm(config, name) as off,
            ):
                ours, peer = race(lambda: on.advance() or 1, lambda: off.advance() or 1)
            yield Row(f"{name}, 784-400-400-10", ours, "batches/s", PEER, peer)


def _stepping(id: str, lanes: int, device: str | None) -> Callable[[], int]:
    """Random actions through the public ``step``. A step that begins an instance counts too."""
    envs = gym.make_vec(id, lanes, device=device)
    envs.reset(seed=0)
    space, rng = envs.single_action_space, np.random.default_rng(0)
    space.seed(0)
    choices = np.array([space.sample() for _ in range(256)])
    rounds = [choices[rng.integers(256, size=lanes)] for _ in range(4 if device else 2)]
    if device:
        rounds = [torch.tensor(actions, device=device) for actions in rounds] * 8

    def step() -> int:
        for actions in rounds:
            envs.step(actions)
        if device == "cuda":
            torch.cuda.synchronize()
        return len(rounds) * lanes

    return step


def _training(
    agent: str, device: str | None, worlds: int, warmup: int, stack: ExitStack
) -> Callable[[], int]:
    config = EnvConfig("CL/Poker-v0", {"stretch": 20}, None, 64)
    factory = AgentFactory(agent, config.id, {"device": device or "cpu"}, device)
    player = stack.enter_context(closing(player_for(config, factory, np.arange(worlds))))
    instances = itertools.count()

    def play() -> int:
        """Only the steps that lanes really took count."""
        return int(player.play(next(instances))[1].sum())

    for _ in range(warmup):  # until each kind of update has been captured
        play()
    return play


def _living(agent: str, config: EnvConfig, device: str | None, count: int) -> int:
    factory = AgentFactory(agent, config.id, {"device": device or "cpu"}, device)
    return len(play_arm(config, factory, np.arange(count)).rewards)
