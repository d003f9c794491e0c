"""Small domains and agents that the tests of the core and of evaluation share."""

import numpy as np
from gymnasium import spaces

import clenvs

ARMS = 4


class Doors(clenvs.Domain):
    """One of four doors pays. An instance is one or two tries, and then shows the door."""

    observation_space = spaces.Box(0.0, 1.0, (ARMS + 1,))
    action_space = spaces.Discrete(ARMS)
    max_steps = 2
    phase_length = 8
    short_length = 10
    window = 2

    def __init__(self, noise=0.1):
        self.noise = noise

    def settings(self):
        return {"noise": self.noise}

    def make_world(self, rng):
        return rng.permutation(ARMS)

    def make_concept(self, world, concept, rng):
        return {"door": int(world[concept % ARMS])}

    def begin(self, parameters, rng):
        self.door, self.rng, self.tried = parameters["door"], rng, []
        self.tries = int(rng.integers(1, 3))
        return [0, 0, 0, 0, rng.random()]

    def action_mask(self):
        return [door not in self.tried for door in range(ARMS)]

    def step(self, action):
        self.tried.append(action)
        won = action == self.door
        reward = won / len(self.tried) + self.noise * self.rng.normal()
        if won or len(self.tried) == self.tries:
            return clenvs.Outcome(np.eye(ARMS + 1)[self.door], reward, True, target=self.door)
        return np.zeros(ARMS + 1), reward, False


class First(clenvs.Agent):
    """Always asks for door 0."""

    def act(self, observation, info):
        return 0


class Latest(clenvs.Agent):
    """Asks for the door that paid last."""

    door = 0

    def act(self, observation, info):
        return self.door

    def learn(self, step):
        if step.done:
            self.door = step.info["target"]


class BatchLatest(clenvs.BatchAgent):
    """``Latest`` for many worlds."""

    def __init__(self, observation_space, action_space, seeds):
        super().__init__(observation_space, action_space, seeds)
        self.doors = np.zeros(self.size, int)

    def act(self, observations, info, lanes):
        return self.doors[lanes]

    def learn(self, step, lanes):
        if step.done.any():
            self.doors[lanes[step.done]] = step.info["target"][step.done]


class SharedLatest(clenvs.BatchAgent):
    """Asks in every lane for the door that paid last in any, and logs it."""

    shared = True
    door = 0

    def act(self, observations, info, lanes):
        return np.full(len(lanes), self.door)

    def learn(self, step, lanes):
        if step.done.any():
            self.door = int(step.info["target"][step.done][-1])
            self.log(door=self.door)


class WorldsLatest(clenvs.BatchAgent):
    """``SharedLatest`` for many worlds."""

    shared = True
    run_keywords = ("lanes", "env_id")

    def __init__(self, observation_space, action_space, seeds, lanes=1, env_id=None):
        super().__init__(observation_space, action_space, seeds)
        self.lanes, self.env_id = lanes, env_id
        self.doors = np.zeros(self.size // lanes, int)

    def act(self, observations, info, lanes):
        return self.doors[lanes // self.lanes]

    def learn(self, step, lanes):
        if step.done.any():
            worlds = lanes[step.done] // self.lanes
            self.doors[worlds] = step.info["target"][step.done]
            self.log(np.unique(worlds), door=self.doors[np.unique(worlds)])


class SharesItsSnapshot(BatchLatest):
    def restore(self, state, lanes=None):
        self.doors = state["doors"]


class SnapshotsNothing(Latest):
    def snapshot(self):
        return {}


class Oracle(clenvs.Agent):
    privileged = True

    def act(self, observation, info):
        return self.told["door"]


DOORS, BARE = "Toy/Doors-v0", "Toy/Bare-v0"
clenvs.register(DOORS, Doors)
clenvs.register_agent("heuristic", First, DOORS)
clenvs.register_agent("adaptive", Latest, DOORS)
clenvs.register_agent("oracle", Oracle, DOORS)
clenvs.register(BARE, Doors)


def own_loop(env, agent, seed):
    """A lifetime's rewards, played as a user would write it."""
    rewards = []
    for k in range(len(env.unwrapped.schedule)):
        observation, info = env.reset(seed=None if k else seed)
        total, done = 0.0, False
        while not done:
            action = agent.act(observation, info)
            after, reward, terminated, truncated, info = env.step(action)
            agent.learn(
                clenvs.Step(observation, action, reward, after, terminated, truncated, info)
            )
            observation, total, done = after, total + reward, terminated or truncated
        rewards.append(total)
    return rewards
