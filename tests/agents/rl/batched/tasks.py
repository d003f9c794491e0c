"""Quick domains for the learners on many lanes."""

import numpy as np
from gymnasium import spaces

import clenvs
from clenvs.core.agent.factory import AgentFactory
from clenvs.evaluation.play.arm_run import play_arm
from clenvs.evaluation.play.env_config import EnvConfig
from clenvs.evaluation.play.player import Player

LEARNERS = ("batch-ppo", "pqn")


class Corridor(clenvs.BatchDomain):
    """Each concept has cells of its own, and in each cell one of three moves leads on.

    A wrong move ends the instance, and only the way out of the last cell pays. ``cut`` truncates
    an instance after so many steps; it then starts anywhere. A cell is seen as a dense vector, or
    as a picture with a dot.
    """

    action_space = spaces.Discrete(3)
    probe_warmup = False

    def __init__(self, size, cells=3, cut=100, pixels=False, pay=1.0):
        super().__init__(size)
        self.cells, self.max_steps, self.pixels, self.pay = cells, cut, pixels, pay
        self.observation_space = spaces.Box(-9, 9, (6,))
        if pixels:
            self.observation_space = spaces.Box(0, 255, (6, 6, 1), np.uint8)
        self.cell, self.concept, self.world = np.zeros((3, size), np.int64)
        self.looks = np.random.default_rng(0).normal(size=(4, cells + 1, 6)).astype(np.float32)

    def begin(self, lanes, cursors):
        self.concept[lanes], self.world[lanes] = cursors["concept"][lanes], cursors["world"][lanes]
        self.cell[lanes] = cursors["key"][lanes] % self.cells if self.max_steps < 100 else 0

    def step(self, lanes, actions):
        right = (
            actions
            == (self.world[lanes] >> 1 + 2 * self.cell[lanes] + 12 * self.concept[lanes]) % 3
        )
        self.cell[lanes] += right
        is_out = self.cell[lanes] == self.cells
        return self.pay * is_out, is_out | ~right

    def observe(self, lanes):
        if self.pixels:
            return 255 * np.eye(36, dtype=np.uint8)[7 * self.cell[lanes] + 7].reshape(-1, 6, 6, 1)
        return self.looks[self.concept[lanes], self.cell[lanes]]

    def parameters(self, lanes):
        return {}

    def describe(self, lane):
        return str(self.cell[lane])


class Sorting(clenvs.BatchDomain):
    """Name the largest of three features. The second concept shows them negated, with a faint copy
    beside them: one network can hold both, and may forget.
    """

    observation_space = spaces.Box(-2, 2, (6,))
    action_space = spaces.Discrete(3)
    probe_warmup = False

    def __init__(self, size):
        super().__init__(size)
        self.items, self.concept = np.zeros((size, 3)), np.zeros(size, np.int64)
        self.looks = np.array([np.eye(3, 6), np.eye(3, 6, 3) / 2 - np.eye(3, 6)])

    def begin(self, lanes, cursors):
        self.concept[lanes] = cursors["concept"][lanes] % 2
        self.items[lanes] = (cursors["key"][lanes, None] >> [0, 16, 32]) % 1000 / 500 - 1

    def step(self, lanes, actions):
        return (actions == self.items[lanes].argmax(1)).astype(float), np.ones(len(lanes), bool)

    def observe(self, lanes):
        return (self.items[lanes, None] @ self.looks[self.concept[lanes]])[:, 0].astype(np.float32)

    def parameters(self, lanes):
        return {}

    def describe(self, lane):
        return str(self.items[lane])


CORRIDOR, SORTING = "Toy/Corridor-v0", "Toy/Sorting-v0"
clenvs.register(CORRIDOR, Corridor)
clenvs.register(SORTING, Sorting)


def quick(keywords):
    usual = {"device": "cpu", "hidden": [16], "n_steps": 2, "batch_size": 32, "learning_rate": 0.01}
    return usual | keywords


def arm(id, name, seeds, env_kwargs, lanes=32, probes=0, **keywords):
    factory, config = (
        AgentFactory(name, id, quick(keywords)),
        EnvConfig(id, env_kwargs, None, lanes),
    )
    return play_arm(config, factory, np.array(seeds), probes=probes)


def played(id, name, instances, seeds=(0, 1, 2), env_kwargs=None, lanes=8, **keywords):
    """A player, after its first instances."""
    factory, config = (
        AgentFactory(name, id, quick(keywords)),
        EnvConfig(id, env_kwargs, None, lanes),
    )
    player = Player(config, factory, np.array(seeds))
    for instance in range(instances):
        player.play(instance)
    return player
