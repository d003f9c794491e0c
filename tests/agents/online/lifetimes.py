"""Tiny domains for the online learners, one for each kind of action and of feedback."""

import numpy as np
from gymnasium import spaces

import clenvs
from clenvs.core.agent.factory import AgentFactory
from clenvs.evaluation.play.arm_run import play_arm
from clenvs.evaluation.play.env_config import EnvConfig
from clenvs.evaluation.play.player import Player

LEARNERS = {
    "online": {},
    "online-replay": {"capacity": 6},
    "online-ewc": {"period": 4},
    "online-cbp": {"replacement": 0.03, "maturity": 3},
}
ACTIONS = {
    "discrete": spaces.Discrete(3, start=2),
    "multi": spaces.MultiDiscrete([2, 3], start=[0, -1]),
    "binary": spaces.MultiBinary((2, 2)),
    "box": spaces.Box(10.0, 30.0, (2,)),
}


class Cues(clenvs.Domain):
    """Each of two cues has its right action. A target shows about half of it."""

    observation_space = spaces.Dict(cue=spaces.Discrete(2), noise=spaces.Box(-np.inf, np.inf, (2,)))

    def __init__(self, actions="discrete", targets=True, steps=1):
        self.action_space, self.targets, self.max_steps = ACTIONS[actions], targets, steps

    def make_concept(self, world, concept, rng):
        self.action_space.seed(int(rng.integers(2**31)))
        return {"right": np.array([self.action_space.sample() for _ in range(2)])}

    def begin(self, parameters, rng):
        self.right, self.rng, self.left = parameters["right"], rng, self.max_steps
        return self.look()

    def look(self):
        self.cue = int(self.rng.integers(2))
        return {"cue": self.cue, "noise": self.rng.normal(size=2).astype(np.float32)}

    def step(self, action):
        right, self.left = self.right[self.cue], self.left - 1
        is_box = isinstance(self.action_space, spaces.Box)
        reward = np.mean(1 - np.abs(action - right) / 10 if is_box else action == right)
        done, shown = not self.left, self.rng.random(np.shape(right)) < 0.5
        feedback = (right * shown, shown) if done and self.targets else ()
        return clenvs.Outcome(self.look(), reward / self.max_steps, done, *feedback)


CUES = "Toy/Cues-v0"
clenvs.register(CUES, Cues)


def phases(*lengths):
    return [{"concept": concept, "instances": n} for concept, n in enumerate(lengths)]


def rewards(id, name, seeds, env_kwargs, stateful=True, **kwargs):
    factory = AgentFactory(name, id, {"device": "cpu", **kwargs})
    return play_arm(EnvConfig(id, env_kwargs), factory, np.array(seeds), stateful).rewards


def played(id, name, instances, seeds=(0, 1, 2), env_kwargs=None, **kwargs):
    """A player, after its first instances."""
    factory = AgentFactory(name, id, {"device": "cpu", **LEARNERS[name], **kwargs})
    player = Player(EnvConfig(id, env_kwargs), factory, np.array(seeds))
    for instance in range(instances):
        player.play(instance)
    return player
