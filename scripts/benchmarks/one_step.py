"""Spectrum, Sales and Cohort: their speed against CartPole, and how time grows on ``long``."""

import time
from collections.abc import Callable, Iterator

import gymnasium as gym

import clenvs
from benchmarks import Row, rates

LANES = 1024
#: Instances a second, as a multiple of a single CartPole's steps.
TARGETS = {"Spectrum": 4.0, "Sales": 4.0, "Cohort": 0.5}


def cartpole() -> Callable[[], float]:
    env = gym.make("CartPole-v1")
    env.reset(seed=0)
    env.action_space.seed(0)
    actions = [int(env.action_space.sample()) for _ in range(1000)]

    def play() -> float:
        for action in actions:
            if any(env.step(action)[2:4]):
                env.reset()
        return len(actions)

    return play


def instances(id: str) -> Callable[[], float]:
    """Random actions in the default vector environment, where an instance takes two calls."""
    envs = gym.make_vec(id, num_envs=LANES)
    envs.reset(seed=0)
    envs.action_space.seed(0)
    actions = [envs.action_space.sample() for _ in range(4)]
    return lambda: sum(envs.step(action)[2].sum() for action in actions)


def seconds_an_instance(id: str, schedule: str) -> float:
    start = time.process_time()
    result = clenvs.evaluate(id, "adaptive", 8, env_kwargs={"schedule": schedule}, progress=False)
    return (time.process_time() - start) / result.stateful.size


def run() -> Iterator[Row]:
    for name, target in TARGETS.items():
        id = f"CL/{name}-v0"
        ours, peer = rates(instances(id), cartpole())
        yield Row(f"{name}, {LANES:,} lanes", ours, "instances/s", "CartPole-v1", peer, target)

        _, long, default = (seconds_an_instance(id, each) for each in ("short", "long", "default"))
        yield Row(
            f"{name}, evaluating adaptive on long",
            1e6 * long,
            "µs/instance",
            "on default",
            1e6 * default,
            at_most=1.25,
        )
