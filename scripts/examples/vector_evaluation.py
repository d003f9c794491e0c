"""Many lifetimes in one vector environment.

    python scripts/examples/vector_evaluation.py [WORLDS]

This is ``clenvs.evaluate`` written out, for a loop of your own. It gives the same results.
"""

import sys

import gymnasium as gym
import numpy as np

import clenvs
from clenvs.wrappers.vector import RecordLifetime, StatelessReset

ID = "CL/Spectrum-v0"


def play(worlds, stateless):
    # With autoreset off there are no filler steps to keep the agent from learning from.
    envs = gym.make_vec(ID, num_envs=worlds, autoreset_mode="disabled")
    agent = clenvs.make_agent("adaptive", envs)
    envs = RecordLifetime(StatelessReset(envs, agent) if stateless else envs)
    lanes = np.arange(worlds)
    envs.reset(seed=0)
    while not envs.finished:
        observations, info = envs.reset()  # a scan is one step, so all lanes keep in time
        actions = agent.act(observations, info, lanes)
        after, rewards, terminated, truncated, info = envs.step(actions)
        step = clenvs.Step(observations, actions, rewards, after, terminated, truncated, info)
        agent.learn(step, lanes)
    return envs


def main(worlds=256):
    result = clenvs.score(ID, play(worlds, stateless=False), play(worlds, stateless=True))
    print(f"gain {result.gain}, normalized reward {result.normalized_reward}")
    return result


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
