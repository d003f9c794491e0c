"""What ``evaluate`` adds to the environment and the agent."""

import time
from collections.abc import Callable, Iterator
from typing import Any

import gymnasium as gym
import numpy as np

import clenvs
from benchmarks import Row, rates, timed
from clenvs.core.config import registry
from clenvs.evaluation.play.arena import NativeArena
from clenvs.evaluation.play.memory_check import MemoryCheck
from clenvs.wrappers import StatelessReset

NAMES = ("Poker", "Spectrum", "Sales", "Cohort")


class Idle(clenvs.BatchAgent):
    """Plays one action, everywhere and always."""

    def __init__(self, observation_space: Any, action_space: Any, seeds: Any) -> None:
        super().__init__(observation_space, action_space, seeds)
        self.actions = np.ones((self.size, *action_space.shape), action_space.dtype)

    not_memory = ("actions",)

    def act(self, observations: Any, info: Any, lanes: Any) -> Any:
        return self.actions[: len(lanes)]


class Counter(clenvs.Agent):
    """The least that a learner does: it reads each step, and has something to remember."""

    def __init__(self, observation_space: Any, action_space: Any, seed: int = 0) -> None:
        super().__init__(observation_space, action_space, seed)
        self.action, self.total = np.ones(action_space.shape, action_space.dtype)[()], 0.0

    not_memory = ("action",)

    def act(self, observation: Any, info: Any) -> Any:
        return self.action

    def learn(self, step: clenvs.Step) -> None:
        self.total += step.reward


def run() -> Iterator[Row]:
    for name in NAMES:
        # Under an id without baselines, `evaluate` plays the two arms and nothing else.
        clenvs.register(id := f"Benchmark/Bare{name}-v0", registry.ENVS[f"CL/{name}-v0"].domain)
        inside, outside = _idle(id)
        yield Row(f"{name}, bookkeeping", outside, "s", "the environment", inside, at_most=1)
        inside, outside = _checking(f"CL/{name}-v0")
        yield Row(f"{name}, the check of an agent", inside, "s", "the rest", outside)
        for worlds in (1, 8, 64):
            ours, peer = rates(_evaluating(id, worlds), _by_hand(id, worlds), seconds=0.2)
            label = f"{name}, a plain Agent, seeds={worlds}"
            target = 1 if worlds > 1 else 0.8
            yield Row(label, ours, "lifetimes/s", "a loop by hand", peer, at_least=target)


def _idle(id: str) -> tuple[float, float]:
    """The seconds of an evaluation of 1,024 worlds in the environment, and outside it."""
    keywords = {"env_kwargs": {"schedule": "short"}, "progress": False}
    clenvs.evaluate(id, Idle, 2, **keywords)
    with timed(NativeArena, "begin", "step") as spent:
        start = time.process_time()
        clenvs.evaluate(id, Idle, 1024, **keywords).gain  # noqa: B018
        total = time.process_time() - start
    return sum(spent), total - sum(spent)


def _checking(id: str) -> tuple[float, float]:
    """The seconds of an evaluation of 64 worlds in the replays of the check, and outside them."""
    clenvs.evaluate(id, Counter, 2, progress=False)
    with timed(MemoryCheck, "__init__", "finding") as spent:
        start = time.process_time()
        clenvs.evaluate(id, Counter, 64, progress=False)
        total = time.process_time() - start
    return sum(spent), total - sum(spent)


def _evaluating(id: str, worlds: int) -> Callable[[], float]:
    return lambda: len(clenvs.evaluate(id, Counter, worlds, progress=False).stateful)


def _by_hand(id: str, worlds: int) -> Callable[[], float]:
    def lifetime(seed: int, wiped: bool) -> list[float]:
        env: Any = gym.make(id)
        agent, rewards = Counter(env.observation_space, env.action_space, seed), []
        env = StatelessReset(env, agent) if wiped else env
        for instance in range(len(env.unwrapped.schedule)):
            (seen, info), total, done = env.reset(seed=None if instance else seed), 0.0, False
            while not done:
                action = agent.act(seen, info)
                after, reward, terminated, truncated, info = env.step(action)
                agent.learn(clenvs.Step(seen, action, reward, after, terminated, truncated, info))
                seen, total, done = after, total + reward, terminated or truncated
            rewards.append(total)
        return rewards

    return lambda: len([(lifetime(seed, False), lifetime(seed, True)) for seed in range(worlds)])
