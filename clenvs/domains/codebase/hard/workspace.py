"""One instance: the agent's copy of a project, the tools, and the budget."""

import functools
import math
import random
from collections.abc import Sequence

from clenvs.domains.codebase import rules as paths
from clenvs.domains.codebase.hard import editing, review, searching
from clenvs.domains.codebase.hard.probe import SNIPPET_CHARACTERS
from clenvs.domains.codebase.hard.project import Project
from clenvs.domains.codebase.hard.tasks import task_of
from clenvs.domains.codebase.hard.verdicts import Verdict, run_tests
from clenvs.domains.codebase.rules import ToolError, inside

BUDGET = 1000
COMMAND_COST = 10
#: The bytes that a credit pays for, of a command's arguments and of its output.
WRITTEN_BYTES, READ_BYTES = 50, 100


class Workspace:
    """The files exist in memory only. A tool that fails changes none."""

    def __init__(self, project: Project, rules: dict[str, str], key: int) -> None:
        self.project, self.rules, self.key = project, rules, key
        self.task = task_of(project, key)
        #: The files that differ from the ``original`` ones.
        self.edits: dict[str, str] = {}
        self.spent = 0
        #: For the drawing: each path read or edited with its first line, and the latest tests.
        self.visited: list[tuple[str, int]] = []
        self.tested: Verdict | None = None
        #: Once submitted: the verdict of all tests, and the reviewer's objection, if any.
        self.verdict: Verdict | None = None
        self.remark = ""
        self._earlier: list[dict[str, str]] = []

    @functools.cached_property
    def original(self) -> dict[str, str]:
        """Every file as the instance began with it."""
        return self.project.files | self.task.files

    @property
    def files(self) -> dict[str, str]:
        """Every file as it is now."""
        return self.original | self.edits

    @property
    def done(self) -> bool:
        return self.verdict is not None or self.spent >= BUDGET

    @property
    def is_accepted(self) -> bool:
        return self.verdict is not None and self.verdict.passed and not self.remark

    @property
    def reward(self) -> float:
        return 1 - self.spent / BUDGET if self.is_accepted else 0.0

    def spend(self, written: int, read: int) -> None:
        """Pay for a command with that many bytes of arguments and of output."""
        cost = COMMAND_COST + math.ceil(written / WRITTEN_BYTES + read / READ_BYTES)
        self.spent = min(self.spent + cost, BUDGET)

    def read(self, path: str, first: int, last: int | None) -> list[tuple[int, str]]:
        """Some lines of a file, with their numbers."""
        source = self._existing(path)
        lines = source.removesuffix("\n").split("\n")
        if first > min(last or first, len(lines)):
            raise ToolError(f"{path} has the lines 1 to {len(lines)}.")
        self.visited.append((inside(path), first))
        return list(enumerate(lines, 1))[first - 1 : last]

    def search(self, pattern: str, path: str) -> list[tuple[str, int, str]]:
        """The lines that match, in a file or below a folder."""
        prefix = f"{inside(path)}/".removeprefix("./")
        files = {name: text for name, text in self.files.items() if f"{name}/".startswith(prefix)}
        if not files:
            raise ToolError(f"There is no file or folder {path}.")
        return searching.search(files, pattern)

    def edit(self, path: str, changes: Sequence[dict[str, str]]) -> None:
        """Replace texts in a file."""
        self.write({path: editing.replaced(self._existing(path), changes)})

    def patch(self, diff: str) -> list[str]:
        """Apply a unified diff, and return its paths."""
        texts: dict[str, str] = {}
        for file in editing.parse_diff(diff):
            path = inside(file.path)
            if file.is_new and (path in texts or path in self.files):
                raise ToolError(f"{path} exists already.")
            if path not in texts:
                texts[path] = "" if file.is_new else self._existing(path)
            texts[path] = editing.patched(texts[path], file)
        self.write(texts)
        return list(texts)

    def write(self, texts: dict[str, str]) -> None:
        """Replace or add files: all of them, or none."""
        texts, files = {inside(path): text for path, text in texts.items()}, self.files
        for path, text in texts.items():
            if path.partition("/")[0] == "tests":
                raise ToolError("The tests are read-only.")
            paths.check_file(files, path, text)
            files[path] = text
        self.visited += [(path, self._first_change(path, text)) for path, text in texts.items()]
        self._earlier.append(self.edits)
        self.edits = {p: t for p, t in (self.edits | texts).items() if t != self.original.get(p)}

    def undo(self) -> None:
        """Take back the latest edit, patch or write."""
        if not self._earlier:
            raise ToolError("There is nothing to undo.")
        self.edits = self._earlier.pop()

    def run(self, code: str) -> str:
        """What a snippet prints. Whatever it does to files is lost."""
        given = code, self.task.files | self.edits
        printed = self.project.remembered(given, lambda: self.project.run(*given))
        return printed[:SNIPPET_CHARACTERS] + ("\n[cut]" if printed[SNIPPET_CHARACTERS:] else "")

    def test(self, name: str) -> Verdict:
        """Run the visible tests whose names hold a text."""
        part = name.removeprefix("./").lower().replace("-", "_")
        tests = self.project.tests + self.task.visible
        if not (tests := [test for test in tests if part in test.name or part == "all"]):
            raise ToolError(f"No test's name holds {name}.")
        self.tested = run_tests(self.project, tests, self.task.files | self.edits)
        return self.tested

    def submit(self) -> None:
        """End the instance: run every test, and if they pass, have the change reviewed."""
        project, task = self.project, self.task
        if not project.code_among(self.edits):  # every task begins with tests that fail
            self.verdict = Verdict(0, breakdown="No code was changed.")
            return
        tests = project.tests + task.visible + task.hidden
        self.verdict = verdict = run_tests(project, tests, task.files | self.edits)
        if not verdict.passed:
            return
        if broken := review.breaches(project, task, self.edits, verdict, self.rules):
            rng = random.Random(f"{self.key} review")
            rule = rng.choice(list(broken))
            self.remark = review.remark(rng, self.rules[rule], broken[rule], project.layout.names)

    def _existing(self, path: str) -> str:
        if (source := self.files.get(inside(path))) is None:
            raise ToolError(f"There is no file {path}.")
        return source

    def _first_change(self, path: str, text: str) -> int:
        pairs = zip(self.original.get(path, "").split("\n"), text.split("\n"), strict=False)
        return next((number for number, (old, new) in enumerate(pairs, 1) if old != new), 1)
