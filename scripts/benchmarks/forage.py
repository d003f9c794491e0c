"""Forage: its speed against CartPole, and that of its reference agents."""

from collections.abc import Callable, Iterator

import gymnasium as gym

import clenvs
from benchmarks import Row, rates
from benchmarks.one_step import cartpole

LANES = 1024


def steps(agent: str | None = None, **keywords: bool) -> Callable[[], float]:
    """A whole instance in each lane, with random actions or an agent's. Resets are not steps."""
    envs = gym.make_vec("CL/Forage-v0", num_envs=LANES, **keywords)
    envs.reset(seed=0)
    envs.action_space.seed(0)
    actions = [envs.action_space.sample() for _ in range(envs.unwrapped.lanes.domain.max_steps)]
    player, lanes = agent and clenvs.make_agent(agent, envs), envs.unwrapped.lanes.all

    def play() -> float:
        observations, info = envs.reset()
        for action in actions:
            chosen = player.act(observations, info, lanes) if player else action
            after, rewards, terminated, truncated, info = envs.step(chosen)
            if player:
                outcome = rewards, after, terminated, truncated, info
                player.learn(clenvs.Step(observations, chosen, *outcome), lanes)
            observations = after
        return len(actions) * LANES

    return play


def run() -> Iterator[Row]:
    for name, work, target in (
        ("random actions", steps(), 15),
        ("pixels", steps(pixels=True), None),
        ("played by adaptive", steps("adaptive"), None),
    ):
        ours, peer = rates(work, cartpole())
        yield Row(f"{LANES:,} lanes, {name}", ours, "steps/s", "CartPole-v1", peer, target)
