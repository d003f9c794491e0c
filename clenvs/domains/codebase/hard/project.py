"""A world in one layout, as a working project whose code runs in the sandbox.

A run gets the files as the agent has them, and the inputs of the tests that it makes. Expected
values, the house rules and the healthy text of a bugged module stay in this process.
"""

import functools
import hashlib
import marshal
import random
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from string import Template
from typing import Any, TypeVar

from clenvs.core.config.errors import RunStoppedError
from clenvs.domains.codebase import sandbox
from clenvs.domains.codebase.hard import cases
from clenvs.domains.codebase.hard.cases import Case, Test
from clenvs.domains.codebase.hard.generator.layout import make_layout
from clenvs.domains.codebase.hard.generator.rivals import WITNESSES
from clenvs.domains.codebase.hard.generator.units import Command
from clenvs.domains.codebase.hard.generator.world import World, make_world
from clenvs.domains.codebase.hard.generator.writing import Writer
from clenvs.domains.codebase.project import MAX_WORLDS, bytecode
from clenvs.domains.codebase.rules import ToolError

_AMOUNTS = (2500, 4100, 7300, 0, 5200)
_REMEMBERED = 1024  # tasks, verdicts and outputs, for each project
_PROBE = Path(__file__).with_name("probe.py")
_compiled = functools.lru_cache(maxsize=256)(bytecode)

Files = Mapping[str, str]
T = TypeVar("T")


class BreakdownError(ToolError):
    """An agent's code gave no results. A busy machine can cause that, so it is not remembered."""


class Project:
    """A healthy project. It never changes, so copies of an environment share it."""

    def __init__(self, world: World, refactorings: int, mode: str) -> None:
        self.world, self.mode, self.layout = world, mode, make_layout(world, refactorings)
        self.writer = Writer(world, self.layout)
        self.package = f"{world.root}{world.package}/"
        self.files = self.writer.files() | cases.support_files(world, self.layout.modules["app"])
        self._bytecode: dict[str, bytes] = {}
        self.tests = self._visible_tests()
        self.files |= cases.files_of(self.tests)
        self._hidden: dict[str, list[Test]] = {}
        self._remembered: dict[bytes, Any] = {}

    def __deepcopy__(self, memo: Any) -> "Project":
        return self

    def __getstate__(self) -> dict[str, Any]:
        # Bytecode belongs to one version of Python.
        return vars(self) | {"_bytecode": {}, "_remembered": {}}

    def remembered(self, key: object, compute: Callable[[], T]) -> T:
        """What ``compute`` gave for a key before, since an evaluation's arms repeat much work."""
        digest = hashlib.blake2b(ascii(key).encode(), digest_size=16).digest()
        if (known := self._remembered.get(digest)) is None:
            if len(self._remembered) >= _REMEMBERED:
                self._remembered.clear()
            known = self._remembered[digest] = compute()
        return known

    @functools.cached_property
    def callers(self) -> dict[str, list[Command]]:
        """For each unit's word, the commands that can reach it."""
        units = self.world.units
        callees = {word: [w for w in unit.words if w in units] for word, unit in units.items()}
        callers: dict[str, list[Command]] = {}
        for command in self.world.commands:
            reached = [command.handler]
            for word in reached:
                reached += [callee for callee in callees[word] if callee not in reached]
                callers.setdefault(word, []).append(command)
        return callers

    def hidden_tests(self, commands: Sequence[Command]) -> list[Test]:
        """The hidden tests of some commands."""
        missing = [command for command in commands if command.name not in self._hidden]
        needed = [case for c in missing for case in cases.hidden_cases(c.name, _calls(c))]
        for test in self.record(needed) if needed else ():
            self._hidden.setdefault(test.case.command, []).append(test)
        return [test for command in commands for test in self._hidden[command.name]]

    def record(self, chosen: Sequence[Case], generated: Files | None = None) -> list[Test]:
        """Tests that expect what the project does, with some ``generated`` files in place."""
        reply = self.call(chosen, generated or {}, {})
        if errors := [result[0] for result in reply.results if len(result) > 1]:
            raise RunStoppedError(f"generated code raised {errors[0]}")
        return [Test(c, *result[0][:2]) for c, result in zip(chosen, reply.results, strict=True)]

    def call(self, chosen: Sequence[Case], generated: Files, edits: Files) -> sandbox.Reply:
        """Make calls, with the generator's changes to the files and then the agent's."""
        files = {**self.files, **generated, **edits}
        files = {path: text for path, text in files.items() if not path.startswith("tests/")}
        modules = self._modules(files, edits)
        modules["_fixture"] = "<tests>", self._fixture(max(case.data for case in chosen) + 1)
        data = {p: t for p, t in files.items() if p.startswith(self.package) and p[-3:] != ".py"}
        samples = tuple(marshal.dumps(tuple(case)) for case in chosen)
        request = sandbox.Request(modules, data, "_probe", ("call",), samples)
        return self._run(request, is_generated=not edits)

    def run(self, code: str, generated: Files, edits: Files) -> str:
        """What a snippet prints, in a folder that holds the files as they are."""
        files = {**self.files, **generated, **edits}
        data = {f"./{path}": text for path, text in files.items()}
        samples = (marshal.dumps((code,)),)
        request = sandbox.Request(
            self._modules(files, edits), data, "_probe", ("snippet",), samples
        )
        return str(self._run(request, is_generated=False).results[0][0])

    def _run(self, request: sandbox.Request, is_generated: bool) -> sandbox.Reply:
        reply = sandbox.shared(self.mode).run(request, is_generated)
        if reply.failure and is_generated:
            raise RunStoppedError(f"generated code could not be run: it {reply.failure}")
        if reply.failure:
            raise BreakdownError(f"The code {reply.failure}.")
        return reply

    def _modules(self, files: Files, edits: Files) -> dict[str, tuple[str, str | bytes]]:
        """Only generated code is compiled in this process. Edited code is sent as text."""
        modules: dict[str, tuple[str, str | bytes]] = {}
        for path, text in files.items():
            if path.endswith(".py"):
                stem = path.removeprefix(self.world.root).removesuffix(".py")
                name = stem.removesuffix("/__init__").replace("/", ".")
                modules[name] = path, text if path in edits else self._code(path, text)
        for name in list(modules) if edits else ():  # a new folder is a package, as on disk
            while (name := name.rpartition(".")[0]) and name not in modules:
                modules[name] = f"{self.world.root}{name.replace('.', '/')}/__init__.py", ""
        return modules | {"_probe": ("<tests>", _probe())}

    def _code(self, path: str, text: str) -> str | bytes:
        if path.startswith("tests/test_"):  # seldom imported
            return text
        if text is not self.files.get(path):
            return _compiled(path, text)
        if path not in self._bytecode:
            self._bytecode[path] = bytecode(path, text)
        return self._bytecode[path]

    def _fixture(self, data_sets: int) -> bytes:
        """A module that tells the probe where things are, and holds the first few sets of data."""
        if (key := f"<{data_sets} sets>") not in self._bytecode:
            layout, data = self.layout, self.world.data[:data_sets]
            tables = [{name: marshal.dumps(rows) for name, rows in each.items()} for each in data]
            witnesses = {
                (layout.path(rival), Template(function).substitute(layout.names)): rival
                for rival, function in WITNESSES.items()
            }
            source = f"APP, TABLES, WITNESSES = {(layout.modules['app'], tables, witnesses)!r}"
            self._bytecode[key] = bytecode("<tests>", source)
        return self._bytecode[key]

    def _visible_tests(self) -> list[Test]:
        rng, commands = random.Random(f"{self.world.seed} tests"), self.world.commands
        paths = {command.name: f"tests/test_{command.entity.table}.py" for command in commands}
        tests = self.record(
            [x for c in commands for x in cases.visible_cases(rng, c.name, _calls(c))]
        )
        return [
            test
            for path in dict.fromkeys(paths.values())
            for test in cases.named((t for t in tests if paths[t.case.command] == path), path)
        ]


@functools.lru_cache(maxsize=3 * MAX_WORLDS)
def project_of(world_key: int, refactorings: int, mode: str) -> Project:
    """A world's project after some refactorings, whose code runs in the sandbox of a ``mode``."""
    return Project(make_world(random.Random(world_key)), refactorings, mode)


def _calls(command: Command) -> list[dict[str, Any]]:
    return cases.calls(command.entity, command.parameters, _AMOUNTS)


@functools.cache
def _probe() -> bytes:
    return bytecode("<tests>", _PROBE.read_text(encoding="utf-8"))
