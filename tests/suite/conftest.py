import contextlib
import os
import sys

import pytest

from clenvs.suite import runner
from clenvs.suite.job import work
from tests.suite import MINE


class Inline:
    """An engine without processes, for the tests that are not about them."""

    slots = 1

    def __init__(self, workers):
        self.job = None

    def submit(self, job):
        self.job = job

    def events(self):
        return ((self.job, event) for event in work(self.job))

    def stop(self):
        return iter(())


@pytest.fixture
def inline(monkeypatch):
    monkeypatch.setattr(runner, "LocalEngine", Inline)
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)  # it only matters in a power cut


@pytest.fixture
def write_suite(tmp_path, monkeypatch):
    """Writes a suite file beside the user's module ``mine.py``."""
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "mine.py").write_text(MINE)

    def write(agents='"adaptive"', envs='"doors"', more="seeds = 4"):
        path = tmp_path / "suite.toml"
        path.write_text(
            f'imports = ["tests.toys", "mine"]\nenvs = [{envs}]\nagents = [{agents}]\n{more}\n'
        )
        return path

    yield write
    sys.modules.pop("mine", None)


@pytest.fixture
def play(write_suite, tmp_path):
    """Runs a suite into the store ``out``, without the report."""
    from clenvs.suite.spec import read_suite

    def run(*args, out="out", redo=(), workers=1, shard=None, **parts):
        suite = read_suite(write_suite(*args, **parts))
        return runner.run_suite(suite, tmp_path / out, redo=redo, workers=workers, shard=shard)

    return run


@pytest.fixture
def interrupted(monkeypatch):
    """A context whose command gets Ctrl-C once so many events of a kind have been dealt with."""

    @contextlib.contextmanager
    def after(count, kind="done"):
        def events(engine):
            nonlocal count
            for event in work(engine.job):
                yield engine.job, event
                if not (count := count - (event.kind == kind)):
                    raise KeyboardInterrupt

        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
            patch.setattr(Inline, "events", events)
            yield

    return after
