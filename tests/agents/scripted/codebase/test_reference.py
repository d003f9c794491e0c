"""The codebase's reference agents, on a few short lifetimes."""

import functools
import itertools

import gymnasium as gym
import numpy as np
import pytest

import clenvs
from clenvs.agents.scripted.codebase import idioms, literacy
from clenvs.agents.scripted.codebase.clues import Clues
from clenvs.agents.scripted.codebase.memory import FixedMemory, Memory, form_key
from clenvs.core.agent.factory import AgentFactory
from clenvs.domains.codebase import flaws, sandbox, wording
from clenvs.domains.codebase.project import project_of
from clenvs.domains.codebase.vocabulary import SUBJECTS
from clenvs.evaluation.play.arm_run import play_arm
from clenvs.evaluation.play.env_config import EnvConfig
from tests.toys import own_loop

NUMERIC, TEXT = "CL/Codebase-v0", "CL/CodebaseText-v0"
SCHEDULE = [{"concept": concept, "instances": 20} for concept in (0, 1, 0)]


@functools.cache
def rewards(id, name, stateful=True):
    config = EnvConfig(id, {"schedule": SCHEDULE})
    return play_arm(config, AgentFactory(name, id), np.arange(2), stateful).rewards


def steps(id, name):
    """The steps that each instance took. One that was not solved counts as all 40."""
    return np.rint(40 * (1 - rewards(id, name)))


def test_the_oracle_solves_everything():
    assert rewards(NUMERIC, "oracle").min() > 0.7


def test_in_text_the_oracle_mostly_needs_its_edit_alone_and_is_never_beaten():
    oracle = steps(TEXT, "oracle")
    assert oracle.mean() < 1.2
    assert (oracle <= np.minimum(steps(TEXT, "heuristic"), steps(TEXT, "adaptive"))).all()


def test_in_text_the_heuristic_solves_everything_in_about_three_steps():
    assert steps(TEXT, "heuristic").mean() < 3.2


@pytest.mark.parametrize(("id", "least"), [(NUMERIC, 0.5), (TEXT, 0.2)])
def test_adaptive_starts_as_the_heuristic_and_closes_part_of_the_gap(id, least):
    heuristic, adaptive, oracle = (rewards(id, n) for n in ("heuristic", "adaptive", "oracle"))
    assert np.array_equal(rewards(id, "adaptive", stateful=False), heuristic)
    assert least < (adaptive - heuristic).mean() / (oracle - heuristic).mean() < 1


def test_in_text_adaptive_is_not_misled_by_a_drift_at_every_instance():
    schedule = [{"concept": concept, "instances": 1} for concept in (0, 1, 2) * 10]
    config = EnvConfig(TEXT, {"schedule": schedule})
    assert play_arm(config, AgentFactory("adaptive", TEXT), np.arange(2), True).rewards.min() > 0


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


def test_healthy_code_and_its_readme_are_read_as_healthy():
    for key in range(20):
        project = project_of(key, key, "auto")
        clues = Clues(project.world.style.subject)
        for path in ("README.md", *project.paths.values()):
            clues.read(path, wording.numbered(path, project.files[path]))
        assert len(clues.places) == len(project.world.units)
        stated = {name: clues.facts[form_key(0, kind)] for kind, name in flaws.CONVENTIONAL.items()}
        for function, place in clues.places.items():
            variants = idioms.variants(clues.subject, function.idiom)
            possible = itertools.compress(variants, clues.possible(function.idiom, place))
            assert any(not v.bug and v.forms | stated == stated | v.forms for v in possible)
    sandbox.shared("auto").close()


def test_a_line_that_a_search_left_out_is_a_clue_unless_the_result_was_cut():
    hit = 'shopkit/core/rates.py:2: """The mean amount."""'

    def bugs(result):
        clues = Clues(SUBJECTS[0])
        clues.searched("mean", hit)
        clues.searched("return", result)
        [(function, place)] = clues.places.items()
        variants = idioms.variants(clues.subject, function.idiom)
        possible = itertools.compress(variants, clues.possible(function.idiom, place))
        return {variant.bug and variant.bug.kind for variant in possible}

    other = "shopkit/core/terms.py:9: return total"
    assert bugs(other) == {"lost return"}
    assert None in bugs(f"{other}\n... and 3 more")


@pytest.mark.parametrize("id", [NUMERIC, TEXT])
def test_memory_of_other_worlds_does_not_stop_adaptive(id):
    config = EnvConfig(id, {"schedule": SCHEDULE[:1], "world": "fresh"})
    earned = play_arm(config, AgentFactory("adaptive", id), np.arange(2), True).rewards
    assert (earned > 0).mean() > 0.9


def test_in_text_adaptive_knows_another_project_of_the_same_name():
    with gym.make(TEXT, schedule=SCHEDULE[:1]) as env:
        packages = [env.reset(seed=seed)[0].partition(":")[0] for seed in range(12)]
        shared = max(packages, key=packages.count)
        seeds = [seed for seed, package in enumerate(packages) if package == shared]
        agent = clenvs.make_agent("adaptive", env)
        assert len(seeds) > 1
        assert all(min(own_loop(env, agent, seed=seed)) > 0 for seed in seeds)
