"""Worlds are working projects, bugs are real, and drifts are refactorings."""

import subprocess
import sys
from collections import Counter

import numpy as np
import pytest

from clenvs.domains.codebase import flaws, layout, reading, sandbox, writing
from clenvs.domains.codebase.project import ALL_COMMANDS, project_of
from clenvs.domains.codebase.rules import Workspace
from clenvs.domains.codebase.world import VISIBLE_SAMPLES


@pytest.fixture(scope="module")
def projects():
    yield [project_of(key, key % 3 * 499_999, "auto") for key in range(30)]
    sandbox.shared("auto").close()


def failing_on_disk(files, folder):
    """The tests that fail when pytest itself runs the project, as a person would."""
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text)
    command = [sys.executable, "-B", "-m", "pytest", "-q", "--tb=no", "-p", "no:cacheprovider"]
    environment = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "COLUMNS": "300"}
    run = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    lines = run.stdout.splitlines()
    names = [line.split()[1].split("::") for line in lines if line.startswith("FAILED")]
    assert f"{40 - len(names)} passed" in lines[-1]
    return {(name[0], int(name[-1].removeprefix("test_"))) for name in names}


@pytest.mark.parametrize("style", ["pytest", "unittest"])
def test_pytest_on_disk_agrees_with_the_sandbox(projects, style, tmp_path):
    project = next(p for p in projects if p.world.style.test_format == style)
    world, workspace = project.world, Workspace(project, np.random.default_rng(0))
    failures = workspace.test().failures
    expected = {(writing.test_path(world, world.commands[f.command]), f.sample) for f in failures}
    assert expected
    assert failing_on_disk(workspace.files, tmp_path / "bug") == expected
    assert failing_on_disk(project.files, tmp_path / "healthy") == set()


def test_every_project_has_25_modules_of_logic_that_fit_the_observation(projects):
    for project in projects:
        assert len(set(project.paths.values())) == len(project.paths) >= 25
        for path in project.paths.values():
            source = project.files[path]
            assert set(reading.imported(path, source)) <= project.slots.keys()
            assert 0 <= len(flaws.patches(source)) < layout.PATCHES  # a slip adds one
            assert all(site.kind in flaws.SWAPS for site in flaws.patches(source))


def test_worlds_differ_in_layout_naming_helpers_configuration_and_tests(projects):
    for part in ("root", "package", "entry", "imports", "settings_format", "tests", "test_format"):
        assert len({getattr(project.world.style, part) for project in projects}) > 1
    assert len({project.world.units[-1].name for project in projects}) > 1
    for part in (lambda p: p.paths, lambda p: p.world.settings, lambda p: p.expected):
        assert len({repr(part(project)) for project in projects}) == len(projects)


def test_each_bug_fails_a_visible_and_a_hidden_test_and_a_candidate_patch_fixes_it(projects):
    kinds = Counter()
    for number, project in enumerate(projects):
        for seed in range(12):
            workspace = Workspace(project, np.random.default_rng([number, seed]))
            path, command = workspace.bug_path, workspace.report.command
            failures = project.test(workspace.edits, (command,), hidden=True).failures
            assert {failure.sample < VISIBLE_SAMPLES for failure in failures} == {True, False}
            broken = workspace.source(path)
            (fix,) = (s for s in flaws.patches(broken) if s.signature == workspace.bug.signature)
            assert project.test({path: fix.applied(broken)}, ALL_COMMANDS, hidden=True).passed
            kinds[workspace.bug.kind] += 1
    assert kinds.keys() == set(flaws.KINDS)
    assert len(kinds) >= 10


def test_a_drift_moves_and_splits_modules_renames_helpers_and_changes_a_convention():
    splits = renamed = 0
    for key in range(8):
        old, new = (project_of(key, concept, "auto") for concept in (0, 1))
        moved = [a.slot != b.slot for a, b in zip(old.world.units, new.world.units, strict=True)]
        assert 0.2 < np.mean(moved) < 0.7
        assert old.files["README.md"] != new.files["README.md"]
        assert old.world.commands == new.world.commands
        renamed += old.world.units[-1].name != new.world.units[-1].name
        splits += any(
            old.world.units[a].slot == old.world.units[b].slot
            and new.world.units[a].slot != new.world.units[b].slot
            for a, b in old.world.shared
        )
    assert min(splits, renamed) >= 4


def test_only_the_generators_own_spellings_count_as_a_variant():
    source = "def f(a):\n    return max(a, 1) + 2\n"
    assert all(flaws.is_variant(source, site.applied(source)) for site in flaws.sites(source))
    for other in (source + "import os\n", source.replace("2", "3"), source.replace("max", "exec")):
        assert not flaws.is_variant(source, other)


@pytest.mark.parametrize(
    ("right", "given", "symptom"),
    [
        ("12", "returned -3", "too low"),
        ("'pai:12'", "returned 'pai:13'", "too high"),
        ("{'total': 5, 'age': 1}", "returned {'age': 7, 'total': 5}", "same total"),
        ("[5, True]", "returned [5.5, True]", "wrong type"),
        ("5", "returned None", "wrong type"),
        ("5", "raised TypeError: no", "exception"),
    ],
)
def test_symptoms(right, given, symptom):
    assert reading.symptom(f"f() should return {right}, but {given}.") == symptom
