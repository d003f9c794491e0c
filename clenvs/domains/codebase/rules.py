"""One instance: a project with a planted bug, the tools, and the budget that they spend."""

import posixpath
from collections.abc import Collection, Sequence

import numpy as np

from clenvs.core.config.errors import RunStoppedError
from clenvs.domains.codebase import flaws
from clenvs.domains.codebase.project import ALL_COMMANDS, Failure, Project, Verdict
from clenvs.domains.codebase.world import COMMANDS, VISIBLE_SAMPLES

BUDGET = 40
MAX_FILE_CHARACTERS = 32_000


class ToolError(Exception):
    """A tool ran and could not do what was asked. The step is spent."""


class Workspace:
    """The agent's copy of a project, which exists in memory only. Each tool spends a step."""

    def __init__(self, project: Project, rng: np.random.Generator) -> None:
        self.project = project
        self.bug_path, self.bug, self.report = _planted(project, rng)
        #: The files that differ from the healthy project, or once did.
        self.edits = {self.bug_path: self.bug.applied(project.package_files[self.bug_path])}
        self.used = 0
        #: For the drawing: the paths read or edited, in order, and the latest run of tests.
        self.visited: list[str] = []
        self.tested: Verdict | None = None
        #: The hidden tests' verdict, once submitted.
        self.verdict: Verdict | None = None
        self._earlier: list[tuple[str, dict[str, str]]] = []

    @property
    def done(self) -> bool:
        return self.verdict is not None or self.used >= BUDGET

    @property
    def reward(self) -> float:
        return 1 - self.used / BUDGET if self.verdict and self.verdict.passed else 0.0

    @property
    def files(self) -> dict[str, str]:
        """Every file as it is now."""
        return self.project.files | self.edits

    def source(self, path: str) -> str | None:
        """A file as it is now, for no step."""
        for files in (self.edits, self.project.package_files):
            if path in files:
                return files[path]
        return self.project.files.get(path)

    def original(self, path: str) -> str:
        """A file as the instance began with it."""
        source = self.project.files.get(path, "")
        return self.bug.applied(source) if path == self.bug_path else source

    def spend(self) -> None:
        """Spend a step."""
        self.used += 1

    def listing(self, folder: str) -> list[str]:
        """A folder's ``entries``."""
        self.spend()
        return entries(self.files, folder)

    def read(self, path: str) -> str:
        """A file's text."""
        self.spend()
        source = self._existing(path)
        self.visited.append(inside(path))
        return source

    def search(self, text: str) -> list[tuple[str, int, str]]:
        """The lines that hold a text in any letter case: path, number from 1, and line."""
        self.spend()
        text = text.lower()
        return [
            (path, number, line)
            for path, source in self.files.items()
            if text in source.lower()
            for number, line in enumerate(source.split("\n"), 1)
            if text in line.lower()
        ]

    def edit(self, path: str, first: int, last: int, new: Sequence[str], indent: bool) -> None:
        """Replace the lines ``first`` to ``last``, counted from 1. One past the end appends.

        With ``indent``, the new lines are indented as the first old one was.
        """
        self.spend()
        lines = self._existing(path).removesuffix("\n").split("\n")
        if not 1 <= first <= last <= len(lines) + 1:
            raise ToolError(f"{path} has the lines 1 to {len(lines)}.")
        old = lines[first - 1] if indent and first <= len(lines) else ""
        margin = old.removesuffix(old.lstrip())
        lines[first - 1 : last] = [margin + line for line in new]
        self._store(inside(path), "\n".join(lines) + "\n")

    def write(self, path: str, text: str) -> None:
        """Replace a file, or add one."""
        self.spend()
        self._store(inside(path), text)

    def undo(self) -> str:
        """Take back the latest edit, and return its path."""
        self.spend()
        if not self._earlier:
            raise ToolError("There is no edit to undo.")
        path, self.edits = self._earlier.pop()
        return path

    def test(self, commands: tuple[int, ...] = ALL_COMMANDS) -> Verdict:
        """Run the visible tests."""
        self.spend()
        self.tested = self.project.test(self.edits, commands, hidden=False)
        return self.tested

    def submit(self) -> Verdict:
        """End the instance by running every test, the hidden ones too. It spends no step."""
        self.verdict = self.project.test(self.edits, ALL_COMMANDS, hidden=True)
        return self.verdict

    def _existing(self, path: str) -> str:
        source = self.source(inside(path))
        if source is None:
            raise ToolError(f"There is no file {path}.")
        return source

    def _store(self, path: str, text: str) -> None:
        style = self.project.world.style
        package = f"{style.root}{style.package}/"
        if not path.startswith(package):
            raise ToolError(f"Only files in {package} can be changed; the tests are read-only.")
        check_file(self.files, path, text)
        self.visited.append(path)
        self._earlier.append((path, self.edits))
        self.edits = self.edits | {path: text}


def inside(path: str) -> str:
    """A path in its plain form. It is only ever a key, and never reaches the file system."""
    plain = posixpath.normpath(path)
    if plain.startswith("/") or plain.partition("/")[0] == "..":
        raise ToolError("Paths are relative to the project and can't leave it.")
    return plain


def entries(paths: Collection[str], folder: str) -> list[str]:
    """The paths of the files directly in a folder, and of its folders, which end in ``/``."""
    prefix = f"{inside(folder)}/".removeprefix("./")
    rests = (path.removeprefix(prefix) for path in paths if path.startswith(prefix))
    names = sorted({prefix + "".join(rest.partition("/")[:2]) for rest in rests})
    if not names:
        raise ToolError(f"There is no folder {folder}.")
    return names


def check_file(paths: Collection[str], path: str, text: str) -> None:
    """Raise ``ToolError`` unless a file could be written to a disk that holds ``paths``."""
    if len(text) > MAX_FILE_CHARACTERS:
        raise ToolError(f"A file may have {MAX_FILE_CHARACTERS:,} characters at most.")
    if path not in paths:
        is_plain = len(path) <= 200 and path.isascii() and path.isprintable() and path != "."
        clashes = any(f.startswith(f"{path}/") or path.startswith(f"{f}/") for f in paths)
        if clashes or not is_plain:
            raise ToolError(f"No file can be made at {path}.")


def _planted(project: Project, rng: np.random.Generator) -> tuple[str, flaws.Site, Failure]:
    """A bug that a run proves to fail both a visible and a hidden test of one command."""
    command = int(rng.integers(COMMANDS))
    hazards = project.hazards(command)
    # Exponential clocks put the hazards in an order that follows their weights.
    times = rng.exponential(size=len(hazards)) / [weight for _, _, weight in hazards]
    for index in np.argsort(times):
        path, site, _ = hazards[index]
        edits = {path: site.applied(project.package_files[path])}
        verdict = project.test(edits, (command,), hidden=True)
        if verdict.breakdown:
            raise RunStoppedError(f"a planted bug could not be tested: it {verdict.breakdown}")
        failures = verdict.failures
        if failures and failures[0].sample < VISIBLE_SAMPLES <= failures[-1].sample:
            return path, site, failures[0]
    raise AssertionError("a handler that has lost its return fails every test")
