import collections
import itertools
import random
import subprocess
import sys

import gymnasium as gym
import pytest

from clenvs.domains.codebase.hard.conventions import BINDING, RIVALS, house_rules
from clenvs.domains.codebase.hard.project import project_of
from clenvs.domains.codebase.hard.tasks import task_of


@pytest.mark.parametrize("world", range(8))
def test_a_project_is_large_and_shows_every_rival_equally(world):
    project = project_of(world, 0, "auto")
    code = "".join(text for path, text in project.sources.items() if path.endswith(".py"))
    assert code.count("\n") > 3000
    assert "$" not in code
    texts = [project.world.units[command.handler].text for command in project.world.commands]
    registries = collections.Counter(command.registry for command in project.world.commands)
    for counts in (
        [registries[key] for key in RIVALS["registry"]],
        [sum(f"${key}(" in text for text in texts) for key in RIVALS["helper"]],
        [sum(f"${key}(" in text for text in texts) for key in ("coded", "abort", "failure")],
        [project.sources[project.world.names[key]].count("\n") for key in RIVALS["log"]],
    ):
        assert 0 < max(counts) - 1 <= min(counts)


def test_a_drift_refactors_the_project_or_changes_rules():
    with gym.make("CL/CodebaseHard-v0", schedule="abrupt", stretch=0.01) as env:
        truths = []
        for k in range(5):
            env.reset(seed=None if k else 3, options={"instance": k})
            truths.append(env.unwrapped.truth())
    changes = [
        (old["files"] != new["files"], sum(old[rule] != new[rule] for rule in RIVALS))
        for old, new in itertools.pairwise(truths)
    ]
    assert changes == [(True, 0), (False, 2), (True, 0), (False, 2)]


@pytest.mark.parametrize("changes", [0, 1, 2, 10**9])
def test_a_change_of_rules_bears_on_both_kinds_of_task(changes):
    old, new = (house_rules(random.Random(5), n) for n in (changes, changes + 1))
    assert all(any(old[rule] != new[rule] for rule in rules) for rules in BINDING.values())


def test_no_convention_is_the_rule_more_often_than_its_rivals():
    drawn = (house_rules(random.Random(world), 0).values() for world in range(1000))
    counts = collections.Counter(itertools.chain(*drawn))
    assert len(counts) == 20
    assert all(200 < count < 300 for count in counts.values())


def test_a_bug_is_one_line_in_another_file_than_its_report_names():
    project = project_of(0, 0, "auto")
    bugs = [task for key in range(30) if (task := task_of(project, key)).kind == "bug"]
    assert len({task.path for task in bugs}) > 8
    for task in bugs:
        healthy, bugged = (files[task.path].split("\n") for files in (project.sources, task.files))
        assert sum(a != b for a, b in zip(healthy, bugged, strict=True)) == 1
        assert task.path not in task.text


def test_pytest_finds_what_the_test_command_does(env, begin, say, tmp_path):
    begin("a bug in")
    passed, failed = say("test").partition(".")[0].split(", ")
    for path, text in env.unwrapped.files().items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(text)
    command = [sys.executable, "-B", "-m", "pytest", "-q", "--tb=no", "--assert=plain"]
    variables = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    run = subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True)
    assert f"{failed}, {passed}" in run.stdout
