"""Each check can fail: one small sound domain, and five ways to break it."""

import json

import numpy as np
import pytest
from gymnasium import spaces

import clenvs
from tests.toys import BARE, Latest

SIGNS = 6
CHECKS = {"headroom", "shared_structure", "learning_signal", "plasticity", "stability"}


class Codebook(clenvs.Domain):
    """Each sign has a hidden answer, which feedback shows. A concept is a whole codebook."""

    observation_space = spaces.Discrete(SIGNS)
    action_space = spaces.Discrete(16)
    phase_length, window, audit_worlds = 20, 6, 24

    def __init__(self, flaw=None):
        self.flaw = flaw

    def make_world(self, rng):
        return 0 if self.flaw == "one world for all seeds" else rng.integers(2**32)

    def parameters(self):
        concept = self.cursor["concept"]
        label = {
            "independent instances": self.cursor["instance"],
            "a drift that changes nothing": 0,
            "concepts that never really return": self.cursor["instance"] - self.cursor["offset"],
        }.get(self.flaw, concept)
        return {"book": np.random.default_rng([self._world, label]).integers(16, size=SIGNS)}

    def begin(self, parameters, rng):
        self.sign = rng.integers(SIGNS)
        self.answer = parameters["book"][self.sign]
        return self.sign

    def step(self, action):
        reward = float(action == self.answer)
        return clenvs.Outcome(
            self.sign, reward, True, None if self.flaw == "no feedback" else self.answer
        )


class Scribe(clenvs.Agent):
    """Keeps a book for each concept, and on a mistake turns to one that fits, or a new one."""

    def __init__(self, observation_space, action_space, seed, drift=True, recall=True):
        super().__init__(observation_space, action_space, seed)
        self.books, self.drift, self.recall = [{}], drift, recall

    def act(self, observation, info):
        return self.books[-1].get(observation, 0)

    def learn(self, step):
        if "target" in step.info:
            sign, answer = step.observation, step.info["target"]
            if self.drift and self.books[-1].get(sign, answer) != answer:
                fitting = [book for book in self.books if self.recall and book.get(sign) == answer]
                self.books.append(fitting[-1] if fitting else {})
            self.books[-1].setdefault(sign, answer)


class Blank(Scribe):
    def learn(self, step):
        pass


class Told(Blank):
    privileged = True

    def act(self, observation, info):
        return self.told["book"][observation]


ID = "Toy/Codebook-v0"
clenvs.register(ID, Codebook)
clenvs.register_agent("adaptive", Scribe, ID)
clenvs.register_agent("stubborn", Scribe, ID, drift=False)
clenvs.register_agent("forgetful", Scribe, ID, recall=False)
clenvs.register_agent("heuristic", Blank, ID)
clenvs.register_agent("oracle", Told, ID)


def test_a_sound_domain_passes(cli):
    status, out, _ = cli("audit", ID, "--json")
    checks = json.loads(out)["checks"]
    assert (status, checks.keys()) == (0, CHECKS)
    assert all(
        each["passed"] and each["low"] <= each["mean"] <= each["high"] for each in checks.values()
    )


@pytest.mark.parametrize(
    ("flaw", "failing"),
    [
        ("independent instances", {"shared_structure", "learning_signal"}),
        ("one world for all seeds", {"headroom", "shared_structure"}),
        ("no feedback", {"learning_signal"}),
        ("a drift that changes nothing", {"plasticity"}),
        ("concepts that never really return", {"stability"}),
    ],
)
def test_a_broken_domain_fails(flaw, failing):
    found = clenvs.audit(ID, seeds=12, env_kwargs={"flaw": flaw})
    assert failing <= set(found.failed)
    assert not found.passed


def test_another_world_is_another_even_when_one_world_is_asked_for():
    headroom = clenvs.audit(ID, seeds=12, env_kwargs={"world": 3}).checks["headroom"]
    assert headroom.passed
    assert abs(headroom.claims[-1].estimate.mean) < 0.1


def test_random_timing_passes_a_sound_domain_and_fails_a_broken_one():
    assert clenvs.audit(ID, env_kwargs={"timing": "random"}).passed
    broken = {"timing": "random", "flaw": "concepts that never really return"}
    assert "stability" in clenvs.audit(ID, seeds=12, env_kwargs=broken).failed


def test_another_agent_takes_the_place_of_adaptive_and_a_failure_exits_1(cli):
    status, out, _ = cli("audit", ID, "--agent", "stubborn", "--seeds", 6)
    assert status == 1
    assert "FAILED" in next(line for line in out.splitlines() if line.startswith("plasticity"))


def test_a_check_without_its_agents_or_phases_is_skipped_and_never_passed():
    assert {check.passed for check in clenvs.audit(BARE, seeds=4).checks.values()} == {None}
    found = clenvs.audit(BARE, Latest, 32, env_kwargs={"schedule": "stationary"})
    verdicts = {name: check.passed for name, check in found.checks.items()}
    assert verdicts == dict.fromkeys(CHECKS) | {"shared_structure": True, "learning_signal": True}
    assert "no agent" in found.checks["headroom"].to_dict()["skipped"]
    assert not found.passed
    assert not found.failed


def test_an_oracle_is_no_learner():
    with pytest.raises(clenvs.ConfigError, match="privileged"):
        clenvs.audit(ID, "oracle")
