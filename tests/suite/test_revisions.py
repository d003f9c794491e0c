"""Rows and results of two revisions of an agent are never mixed."""

import json

import pytest

import clenvs
from clenvs import ConfigError
from clenvs.agents.scripted.random import Random
from clenvs.agents.scripted.translated import Translated
from clenvs.core.config.errors import RunStoppedError
from clenvs.suite import runner
from tests.suite import rows
from tests.suite.conftest import Inline
from tests.toys import DOORS, BatchLatest, Doors, Latest, Oracle

pytestmark = pytest.mark.usefixtures("inline")


def revise(monkeypatch, cls):
    monkeypatch.setattr(cls, "revision", 2, raising=False)


def test_another_revision_is_refused_until_it_is_redone(play, tmp_path, monkeypatch):
    play()
    before = rows(tmp_path / "out")
    revise(monkeypatch, Latest)
    with pytest.raises(ConfigError, match=r"revision was 1 and is now 2\): --redo adaptive"):
        play(more="seeds = 8")
    assert rows(tmp_path / "out") == before
    play(redo=["adaptive"])
    assert clenvs.load(tmp_path / "out")[DOORS, "adaptive"].agent_revision == 2


def test_a_baseline_is_not_revised_under_stored_results(play, tmp_path, monkeypatch):
    play(more="seeds = 8")
    before = rows(tmp_path / "out")
    revise(monkeypatch, Oracle)
    with pytest.raises(ConfigError, match="--redo oracle"):
        play('"random"')
    assert rows(tmp_path / "out") == before
    assert play('"random"', redo=["oracle"]).missing[DOORS, "oracle"] == 8
    result = clenvs.load(tmp_path / "out")[DOORS, "adaptive"]
    assert result.baseline_revisions == {"oracle": 2, "heuristic": 1}


def without_revisions(folder):
    """Make a store as release 0.1.0 wrote it."""
    manifest = json.loads((folder / "manifest.json").read_text())
    for entry in manifest["envs"][DOORS]["agents"].values():
        del entry["settings"]["revision"]
    (folder / "manifest.json").write_text(json.dumps(manifest))


def test_a_missing_revision_is_1(play, tmp_path, monkeypatch):
    play('"random"')
    without_revisions(tmp_path / "out")
    assert clenvs.load(tmp_path / "out")[DOORS, "random"].agent_revision == 1
    assert not any(play('"random"').missing.values())
    without_revisions(tmp_path / "out")
    revise(monkeypatch, Random)
    with pytest.raises(ConfigError, match="revision was 1 and is now 2"):
        play('"random"')


def test_an_unedited_class_that_always_had_a_revision_resumes(play, tmp_path, monkeypatch):
    revise(monkeypatch, Latest)
    play()
    without_revisions(tmp_path / "out")
    assert not any(play().missing.values())
    assert clenvs.load(tmp_path / "out")[DOORS, "adaptive"].agent_revision == 2


class Mine(Random):
    revision = 5


def test_a_subclass_does_not_hide_a_new_revision_of_ours(play, monkeypatch):
    play(f'"{__name__}:Mine"')
    revise(monkeypatch, Random)
    with pytest.raises(ConfigError, match="Random's revision was not set and is now 2"):
        play(f'"{__name__}:Mine"')


def test_a_text_agent_is_revised_with_the_numeric_one_within(monkeypatch):
    revise(monkeypatch, Random)
    assert type("InWords", (Translated,), {"numeric": Random}).revision == 2
    assert type("InWords", (Translated,), {"numeric": Random, "revision": 2}).revision == 3


def test_a_worker_with_another_revision_stores_nothing(play, tmp_path, monkeypatch):
    class Elsewhere(Inline):
        def submit(self, job):
            revise(monkeypatch, Latest)
            super().submit(job)

    monkeypatch.setattr(runner, "LocalEngine", Elsewhere)
    with pytest.raises(RunStoppedError, match=r"revisions \(1, 2\), not \(1, 1\)"):
        play()
    assert not rows(tmp_path / "out", "agent = 'adaptive'")


def test_results_are_compared_only_on_the_same_baselines(monkeypatch):
    first = clenvs.evaluate(DOORS, Latest, 4)
    revise(monkeypatch, Oracle)
    revise(monkeypatch, BatchLatest)
    agent = BatchLatest(Doors.observation_space, Doors.action_space, [0])
    second = clenvs.evaluate(DOORS, agent, 4)
    assert second.to_dict()["agent_revision"] == 2
    assert clenvs.compare(first, second, "gain").mean == 0
    for metric in ("normalized_reward", "normalized_gain", "stability"):
        with pytest.raises(ConfigError, match="oracle at revisions 1 and 2"):
            clenvs.compare(first, second, metric)
