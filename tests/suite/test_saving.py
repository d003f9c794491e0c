"""``Result.save``."""

import dataclasses
import pickle
import threading

import numpy as np
import pytest

import clenvs
from clenvs import ConfigError
from clenvs.suite import store
from clenvs.suite.report.writer import write_report
from clenvs.wrappers import History
from tests.suite import rows
from tests.toys import BARE, DOORS, First, Latest, SharedLatest

pytestmark = pytest.mark.usefixtures("inline")

ARRAYS = ("seeds", "stateful", "stateless", "oracle", "heuristic", "retention", "untrained")


def assert_same(ours, theirs):
    for name in (*ARRAYS, "concepts", "logs"):
        np.testing.assert_equal(getattr(ours, name), getattr(theirs, name), err_msg=name)
    assert {**ours.to_dict(), "agent": ""} == {**theirs.to_dict(), "agent": ""}
    assert ours.schedules == theirs.schedules


@pytest.mark.parametrize(
    "more",
    [
        {"lanes": 3, "probes": 2, "keep": True},
        {"env_kwargs": {"timing": "random", "salt": "pepper", "schedule": "gradual"}, "probes": 1},
        {"wrappers": [History], "env_kwargs": {"noise": 0.5}},
        {"id": BARE},
    ],
    ids=lambda more: ",".join(more),
)
def test_any_result_reads_back_whole_and_moves_on_to_another_store(tmp_path, more):
    result = clenvs.evaluate(**{"id": DOORS, "agent": SharedLatest, "seeds": 3, **more})
    result = dataclasses.replace(result, warnings=("it is odd",))
    key = pickle.loads(pickle.dumps(result)).save(tmp_path / "a", label="mine")
    assert key == (result.env, "mine")
    clenvs.load(tmp_path / "a")[key].save(tmp_path / "b")
    for folder in "ab":
        (stored,) = clenvs.load(tmp_path / folder).values()
        assert_same(stored, result)
        assert [each.door for each in stored.agents or []] == [a.door for a in result.agents or []]


def test_a_store_is_copied_with_its_baselines_and_a_suite_goes_on_there(play, tmp_path):
    play('"adaptive", "heuristic"', more="seeds = 3")
    for result in clenvs.load(tmp_path / "out").values():
        key = result.save(tmp_path / "copy")
        assert_same(clenvs.load(tmp_path / "copy")[key], result)
    assert play('"heuristic"', out="copy").missing[DOORS, "heuristic"] == 2  # one world, two arms
    with pytest.raises(ConfigError, match="saved from a result"):
        play('"adaptive"', out="copy")


def test_a_saved_result_is_ranked_beside_a_suites(play, tmp_path):
    play('"adaptive"', '{ id = "doors", label = "hall" }', more="seeds = 8")
    before = rows(tmp_path / "out")
    first = clenvs.evaluate(DOORS, First, 8)
    without_costs = clenvs.score(DOORS, first.stateful, first.stateless, name="first")
    assert without_costs.save(tmp_path / "out") == ("hall", "first")
    assert rows(tmp_path / "out", "agent != 'first'") == before
    clenvs.evaluate(DOORS, "heuristic", 9).save(tmp_path / "out")
    (board,) = write_report(tmp_path / "out", ["csv"]).boards
    ranks = {entry.agent: entry.rank for entry in board.entries}
    assert ranks == {"adaptive": "1", "first": "2=", "heuristic": "2="}
    assert clenvs.load(tmp_path / "out")["hall", "first"].cost.seconds is None

    without_costs.save(tmp_path / "alone")
    assert write_report(tmp_path / "alone").boards[0].entries[0].agent == "first"


def test_nothing_is_mixed_or_lost(play, tmp_path):
    out, result = tmp_path / "out", clenvs.evaluate(DOORS, Latest, 2)
    play()
    result.save(out, "mine")
    before = rows(out)
    result.save(out, "mine")
    other = dataclasses.replace(result, stateful=result.stateful + 1)
    later = clenvs.evaluate(DOORS, Latest, [5, 6])
    for refused, label, reason in [
        (result, "adaptive", "run by a command"),
        (result, "oracle", "unchanged baseline's"),
        (result, " ", "label must be text"),
        (other, "mine", "rewards in the same worlds differ"),
        (later, "mine", "extend=True"),
        (clenvs.evaluate(DOORS, First, 2), "mine", "name was 'Latest'"),
        (clenvs.evaluate(DOORS, Latest, 2, probes=1), "mine", "probes was 0"),
        (clenvs.evaluate(DOORS, SharedLatest, 2, lanes=2), "new", "lanes was 1 and is now 2"),
        (dataclasses.replace(result, baseline_revisions={"oracle": 2}), "new", "revision 2"),
    ]:
        with pytest.raises(ConfigError, match=reason):
            refused.save(out, label)
        assert rows(out) == before

    later.save(out, "mine", extend=True)
    clenvs.evaluate(DOORS, Latest, 3).save(out, "mine")
    whole = clenvs.evaluate(DOORS, Latest, [0, 1, 2, 5, 6])
    assert clenvs.load(out)[DOORS, "mine"].metrics == whole.metrics
    other.save(out, "mine", redo=True)
    assert_same(clenvs.load(out)[DOORS, "mine"], other)


def test_a_save_that_was_cut_short_leaves_nothing_to_mix(tmp_path, monkeypatch):
    clenvs.evaluate(DOORS, Latest, 1).save(tmp_path)
    odd, commit = clenvs.evaluate(DOORS, Latest, [1, 2]), store.Store.commit

    def failing(self, key, job, files):
        if job.startswith("stateless"):
            raise KeyboardInterrupt
        commit(self, key, job, files)

    with monkeypatch.context() as patched:
        patched.setattr(store.Store, "commit", failing)
        with pytest.raises(KeyboardInterrupt):
            dataclasses.replace(odd, stateful=-odd.stateful).save(tmp_path, extend=True)
    clenvs.evaluate(DOORS, Latest, [2]).save(tmp_path, extend=True)
    assert len(rows(tmp_path, "arm = 'stateful'")) == 2 * 40
    assert (
        clenvs.load(tmp_path)[DOORS, "Latest"].reward
        == clenvs.evaluate(DOORS, Latest, [0, 2]).reward
    )


def test_a_saved_result_is_not_ranked_once_the_stores_baselines_have_changed(
    play, tmp_path, monkeypatch
):
    play()
    clenvs.evaluate(DOORS, Latest, 4).save(tmp_path / "out")
    monkeypatch.setattr(First, "revision", 2)
    play(redo=["heuristic"])
    (board,) = write_report(tmp_path / "out").boards
    assert {e.agent: e.note for e in board.entries} == {"adaptive": "", "Latest": "other baselines"}


def test_agents_that_cannot_be_pickled_cost_no_rows(tmp_path):
    result = clenvs.evaluate(DOORS, Latest, 2, keep=True)
    result.agents[0].lock = threading.Lock()
    (tmp_path / "logs").mkdir()  # a folder of the user's own
    with pytest.warns(UserWarning, match="saved without its agents"):
        key = result.save(tmp_path)
    assert_same(clenvs.load(tmp_path)[key], result)


def test_agents_are_not_dropped_in_silence_where_their_rows_are_stored(tmp_path):
    key = clenvs.evaluate(DOORS, Latest, 2).save(tmp_path)
    kept = clenvs.evaluate(DOORS, Latest, 3, keep=True)
    with pytest.warns(UserWarning, match="2 of these lifetimes already, without their agents"):
        kept.save(tmp_path)
    kept.save(tmp_path, redo=True)
    assert [a.door for a in clenvs.load(tmp_path)[key].agents] == [a.door for a in kept.agents]


def test_a_refusal_names_the_saved_results_that_its_cure_would_delete(play, tmp_path):
    clenvs.evaluate(DOORS, SharedLatest, 2, lanes=2).save(tmp_path / "out", "mine")
    with pytest.raises(ConfigError, match="replaces them and deletes the saved mine"):
        play()
