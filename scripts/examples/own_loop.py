"""A plain training loop on poker, scored for gain.

python scripts/examples/own_loop.py [WORLDS]
"""

import sys

import gymnasium as gym
import numpy as np

import clenvs
from clenvs.wrappers import RecordLifetime, StatelessReset

ID = "CL/Poker-v0"
CALL, POT = 1, 4


class Bandit(clenvs.Agent):
    """Learns which pays more against this opponent: calling down, or betting the pot."""

    def __init__(self, observation_space, action_space, seed):
        super().__init__(observation_space, action_space, seed)
        self.values = np.zeros(2)
        self.style = None

    def act(self, observation, info):
        if self.style is None:
            self.style = np.argmax(self.values + self.rng.normal(0, 1, 2))
        return (CALL, POT)[self.style]

    def learn(self, step):
        if step.done:
            self.values[self.style] += 0.05 * (step.reward - self.values[self.style])
            self.style = None


def lifetime(env, agent, seed):
    env.reset(seed=seed)  # only a seed starts a lifetime
    for _ in range(len(env.unwrapped.schedule)):
        observation, info = env.reset()
        done = False
        while not done:
            action = agent.act(observation, info)
            after, reward, terminated, truncated, info = env.step(action)
            step = clenvs.Step(observation, action, reward, after, terminated, truncated, info)
            agent.learn(step)
            observation, done = after, step.done


def main(worlds=64):
    stateful, stateless = RecordLifetime(gym.make(ID)), RecordLifetime(gym.make(ID))
    for seed in range(worlds):
        lifetime(stateful, clenvs.make_agent(Bandit, stateful, seed), seed)
        agent = clenvs.make_agent(Bandit, stateless, seed)
        lifetime(StatelessReset(stateless, agent), agent, seed)
    result = clenvs.score(ID, stateful, stateless)
    print(f"gain {result.gain}, normalized reward {result.normalized_reward}")
    return result


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
