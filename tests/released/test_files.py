"""What a release stored opens, whole, and goes on as it would have there."""

import functools
import json
import pickle
import shutil
import sys
from pathlib import Path

import pytest

from clenvs.agents.llm import LanguageAgent
from clenvs.domains.poker.text import PokerText
from clenvs.evaluation.play.arm_run import ArmRun
from clenvs.suite import runner
from tests.released import command, go_on, outcome
from tests.suite.conftest import Inline

RELEASES = {
    path.parent.name: json.loads(path.read_text())
    for path in sorted(Path(__file__).parent.glob("*/expected.json"))
}
#: stable-baselines3 stores bytecode, which only the Python that wrote it can run.
WITH_BYTECODE = ("runs/", "stores/learners")


def files(kind):
    return pytest.mark.parametrize(
        ("release", "name"),
        [(r, name) for r in RELEASES for name in RELEASES[r]["outcomes"] if name.startswith(kind)],
    )


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    @functools.cache
    def unpack(release):
        folder = tmp_path_factory.mktemp("released")
        shutil.unpack_archive(
            Path(__file__).parent / release / "files.tar.xz", folder, filter="data"
        )
        return folder

    return unpack


@pytest.fixture
def path(unpacked, release, name):
    if name.startswith(WITH_BYTECODE) and RELEASES[release]["python"] != [*sys.version_info[:2]]:
        pytest.skip("it was written by another Python")
    return unpacked(release) / name


@pytest.fixture
def expected(release, name):
    outcomes = RELEASES[release]["outcomes"][name]
    return {key: pytest.approx(value, rel=1e-5) for key, value in outcomes.items()}


@files(("runs", "pickles", "weights"))
def test_a_file_gives_what_it_gave_in_its_release(path, name, release, expected):
    if release == "0.1.0" and name.endswith("Text"):  # they word a refusal otherwise since then
        with pytest.warns(UserWarning, match="it had revision 1, and now has"):
            assert outcome(path).keys() == expected.keys()
    else:
        assert outcome(path) == expected


@files("stores")
def test_an_interrupted_store_goes_on_from_its_checkpoints(path, name, expected, monkeypatch):
    resumed, resume = [], ArmRun.resume
    monkeypatch.setattr(ArmRun, "resume", lambda *given: resumed.append(resume(*given)))
    monkeypatch.setattr(runner, "LocalEngine", Inline)
    monkeypatch.setattr(sys, "path", list(sys.path))
    go = functools.partial(command, "suite", path.with_suffix(".toml"), "--out", path)
    if name == "stores/language":  # rows of two revisions never mix, but its files still load
        status, said = go()
        assert (status, "revision was 1 and is now" in said) == (2, True)
        monkeypatch.setattr(PokerText, "revision", 1)
        monkeypatch.setattr(LanguageAgent, "revision", 1)
    status, said = go()
    assert status == 0, said
    assert outcome(path) == expected
    assert len(resumed) == len(expected)


@pytest.mark.parametrize(("release", "name"), [("0.1.0", "stores/scripted")])
def test_an_interrupted_store_goes_on_in_shards(release, name, expected, tmp_path, monkeypatch):
    shutil.unpack_archive(Path(__file__).parent / release / "files.tar.xz", tmp_path, filter="data")
    monkeypatch.setattr(runner, "LocalEngine", Inline)
    monkeypatch.setattr(sys, "path", list(sys.path))
    path = tmp_path / name
    for shard in ("1/2", "2/2"):
        command("suite", path.with_suffix(".toml"), "--out", path, "--shard", shard)
    assert command("merge", path)[0] == 0
    assert outcome(path) == expected


@files("pickles")
@pytest.mark.filterwarnings("ignore:.*it had revision")
def test_an_old_pickle_can_be_pickled_again_at_every_step(path, name):
    if name == "pickles/result":
        again = pickle.loads(pickle.dumps(pickle.loads(path.read_bytes())))
        assert again.to_dict()["baseline_revisions"] == {}
        return
    kept, repickled = (pickle.loads(path.read_bytes()) for _ in range(2))
    for _ in range(3):
        before, repickled = repickled, pickle.loads(pickle.dumps(repickled))
        before.close()
        assert go_on(repickled, 2) == go_on(kept, 2)
    kept.close()
    repickled.close()
