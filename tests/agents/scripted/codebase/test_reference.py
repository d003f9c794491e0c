"""The codebase's reference agents, on a few short lifetimes."""

import functools

import numpy as np
import pytest

from clenvs.agents.scripted.codebase import literacy
from clenvs.agents.scripted.codebase.memory import FixedMemory, Memory, form_key
from clenvs.core.agent.factory import AgentFactory
from clenvs.domains.codebase import flaws, sandbox
from clenvs.domains.codebase.project import project_of
from clenvs.evaluation.play.arm_run import play_arm
from clenvs.evaluation.play.env_config import EnvConfig

NUMERIC, TEXT = "CL/Codebase-v0", "CL/CodebaseText-v0"
SCHEDULE = [{"concept": concept, "instances": 20} for concept in (0, 1, 0)]


@functools.cache
def rewards(id, name, stateful=True):
    config = EnvConfig(id, {"schedule": SCHEDULE})
    return play_arm(config, AgentFactory(name, id), np.arange(2), stateful).rewards


def test_the_oracle_solves_everything_alike_in_both_forms():
    assert rewards(NUMERIC, "oracle").min() > 0.7
    assert np.array_equal(rewards(NUMERIC, "oracle"), rewards(TEXT, "oracle"))


@pytest.mark.parametrize("id", [NUMERIC, TEXT])
def test_adaptive_starts_as_the_heuristic_and_closes_half_the_gap(id):
    heuristic, adaptive, oracle = (rewards(id, n) for n in ("heuristic", "adaptive", "oracle"))
    assert np.array_equal(rewards(id, "adaptive", stateful=False), heuristic)
    assert 0.5 < (adaptive - heuristic).mean() / (oracle - heuristic).mean() < 1


def test_stubborn_suffers_from_a_drift_and_forgetful_from_a_return():
    adaptive = rewards(NUMERIC, "adaptive")
    assert np.array_equal(rewards(NUMERIC, "stubborn")[:, :20], adaptive[:, :20])
    assert rewards(NUMERIC, "stubborn")[:, 20:40].mean() < adaptive[:, 20:40].mean() - 0.02
    assert rewards(NUMERIC, "forgetful")[:, 40:].mean() < adaptive[:, 40:].mean() - 0.02


def version(number):
    return {("holds", file): number for file in range(12)}


def test_a_contradiction_recalls_the_version_that_fits():
    memory = Memory().after(version(0)).after(version(1)).after(version(2))
    assert memory.belief({}).facts == version(2)
    assert memory.belief({("holds", 3): 0}).facts == version(0)
    assert FixedMemory().after(version(0)).after(version(1)).belief({}).facts == version(0)


def test_memory_is_bounded_and_a_returning_version_is_stored_once():
    recurring = functools.reduce(Memory.after, (version(n % 2) for n in range(50)), Memory())
    assert len(recurring.earlier) == 2
    assert len(functools.reduce(Memory.after, map(version, range(99)), Memory()).earlier) == 24


def test_the_docstrings_and_the_readme_say_how_every_site_must_be():
    for key in range(20):
        project = project_of(key, key, "auto")
        conventions = literacy.conventions(project.files["README.md"])
        for path in project.paths.values():
            stated = conventions | literacy.documented(project.files[path])
            for site in flaws.patches(project.files[path]):
                assert stated[form_key(site.signature, site.kind)] == site.form
    sandbox.shared("auto").close()


def test_memory_of_other_worlds_costs_steps_but_does_not_stop_adaptive():
    config = EnvConfig(NUMERIC, {"schedule": SCHEDULE[:1], "world": "fresh"})
    earned = play_arm(config, AgentFactory("adaptive", NUMERIC), np.arange(2), True).rewards
    assert (earned > 0).mean() > 0.9
