"""Two threads against one, at 4,096 lanes. These are wall times, so they need two idle cores."""

import time
from collections.abc import Callable, Iterator

import gymnasium as gym

from benchmarks import Row, rates

LANES = 4096


def stepping(id: str, threads: int) -> Callable[[], float]:
    envs = gym.make_vec(id, num_envs=LANES, threads=threads)
    envs.reset(seed=0)
    envs.action_space.seed(0)
    actions = [envs.action_space.sample() for _ in range(8)]

    def work() -> float:
        for batch in actions:
            envs.step(batch)
        return len(actions) * LANES

    return work


def run() -> Iterator[Row]:
    for name in ("Poker", "Spectrum", "Sales", "Cohort"):
        works = [stepping(f"clenvs:CL/{name}-v0", threads) for threads in (2, 1)]
        two, one = rates(*works, seconds=0.1, rounds=15, clock=time.perf_counter)
        yield Row(f"{name}, two threads", two, "steps/s", "one thread", one, at_least=1.6)
