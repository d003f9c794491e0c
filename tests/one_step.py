"""What the tests of Spectrum, Sales and Cohort share."""

import gymnasium as gym
import numpy as np

import clenvs
from clenvs.domains.parts.one_step.base import named

NAMES = ("Spectrum", "Sales", "Cohort")


def worlds(name, count, concept=0, instance=0, **keywords):
    """Many lanes at the start of an instance: the environments, observations and truth."""
    schedule = [{"concept": concept, "instances": 1}]
    envs = gym.make_vec(f"CL/{name}-v0", count, schedule=schedule, **keywords)
    observations, _ = envs.reset(seed=0, options={"instance": instance})
    return envs, named(observations, envs.lanes.domain.layout), envs.truth()


def play(envs, agent, learn=True):
    """Play the next instance of every lane, and return the rewards."""
    lanes = np.arange(envs.num_envs)
    observations, info = envs.reset()
    actions = agent.act(observations, info, lanes)
    after, rewards, terminated, truncated, info = envs.step(actions)
    if learn:
        step = clenvs.Step(observations, actions, rewards, after, terminated, truncated, info)
        agent.learn(step, lanes)
    return rewards
