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

from clenvs.domains.codebase import sandbox
from clenvs.domains.codebase.hard import cases
from clenvs.domains.codebase.hard.cases import Case, Test
from clenvs.domains.codebase.hard.generator.layout import make_layout
from clenvs.domains.codebase.hard.generator.rivals import WITNESSES
from clenvs.domains.codebase.hard.generator.world import make_world
from clenvs.domains.codebase.hard.generator.writing import Writer
from clenvs.domains.codebase.hard.suite import Suite
from clenvs.domains.codebase.project import MAX_WORLDS, bytecode
from clenvs.domains.codebase.rules import ToolError

_REMEMBERED = 1024  # tasks, verdicts and outputs, for each project
_PROBE = Path(__file__).with_name("probe.py")

Files = Mapping[str, str]
T = TypeVar("T")


class BreakdownError(ToolError):
    """An agent's code gave no results. A busy machine can cause that, so it is not remembered."""


class Project:
    """A healthy project. It never changes, so copies of an environment share it."""

    def __init__(self, suite: Suite, refactorings: int, mode: str) -> None:
        self.suite, self.world, self.mode = suite, suite.world, mode
        self.layout = make_layout(self.world, refactorings)
        self.writer = Writer(self.world, self.layout)
        self.package = f"{self.world.root}{self.world.package}/"
        #: Every file but the tests.
        self.sources = self.writer.files()
        self._bytecode: dict[str, bytes] = {}
        self._remembered: dict[bytes, Any] = {}

    def __deepcopy__(self, memo: Any) -> "Project":
        return self

    def __getstate__(self) -> dict[str, Any]:
        # Bytecode belongs to one version of Python.
        return vars(self) | {"_bytecode": {}, "_remembered": {}}

    @functools.cached_property
    def tests(self) -> list[Test]:
        """The visible tests."""
        return self.suite.tests(self.world.commands)

    @functools.cached_property
    def files(self) -> dict[str, str]:
        """Every file that an agent can see, by path."""
        support = cases.support_files(self.world, self.layout.modules["app"])
        return self.sources | support | cases.files_of(self.tests)

    def remembered(self, key: object, compute: Callable[[], T]) -> T:
        """What ``compute`` gave for a key before, since an evaluation's arms repeat much work."""
        digest = hashlib.blake2b(ascii(key).encode(), digest_size=16).digest()
        if (known := self._remembered.get(digest)) is None:
            if len(self._remembered) >= _REMEMBERED:
                self._remembered.clear()
            known = self._remembered[digest] = compute()
        return known

    def code_among(self, files: Files) -> dict[str, str]:
        """The files that tests can depend on: modules and the package's data, but no logs."""
        return {p: t for p, t in files.items() if p.startswith(self.package) or p.endswith(".py")}

    def call(self, chosen: Sequence[Case], changed: Files) -> sandbox.Reply:
        """Make calls, with some files changed."""
        files = self.code_among({**self.sources, **changed})
        modules = self._modules(files)
        modules["_fixture"] = "<tests>", self._fixture(max(case.data for case in chosen) + 1)
        data = {p: t for p, t in files.items() if not p.endswith(".py")}
        samples = tuple(marshal.dumps(tuple(case)) for case in chosen)
        return self._reply(sandbox.Request(modules, data, "_probe", ("call",), samples))

    def run(self, code: str, changed: Files) -> str:
        """What a snippet prints, in a folder that holds the files as they are."""
        files = {**self.files, **changed}
        data = {f"./{path}": text for path, text in files.items()}
        samples = (marshal.dumps((code,)),)
        request = sandbox.Request(self._modules(files), data, "_probe", ("snippet",), samples)
        return str(self._reply(request).results[0][0])

    def _reply(self, request: sandbox.Request) -> sandbox.Reply:
        reply = sandbox.shared(self.mode).run(request)
        if reply.failure:
            raise BreakdownError(f"The code {reply.failure}.")
        return reply

    def _modules(self, files: Files) -> dict[str, tuple[str, str | bytes]]:
        modules: dict[str, tuple[str, str | bytes]] = {}
        for path, text in files.items():
            if path.endswith(".py"):
                stem = path.removeprefix(self.world.root).removesuffix(".py")
                name = stem.removesuffix("/__init__").replace("/", ".")
                modules[name] = path, self._code(path, text)
        for name in list(modules):  # a new folder is a package, as it would be on disk
            while (name := name.rpartition(".")[0]) and name not in modules:
                modules[name] = f"{self.world.root}{name.replace('.', '/')}/__init__.py", ""
        return modules | {"_probe": ("<tests>", _probe())}

    def _code(self, path: str, text: str) -> str | bytes:
        """Only healthy code is compiled in this process. Other code is sent as text."""
        if text != self.sources.get(path):
            return text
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


@functools.lru_cache(maxsize=3 * MAX_WORLDS)
def project_of(world_key: int, refactorings: int, mode: str) -> Project:
    """A world's project after some refactorings, whose code runs in the sandbox of a ``mode``."""
    return Project(_suite_of(world_key), refactorings, mode)


@functools.lru_cache(maxsize=2 * MAX_WORLDS)
def _suite_of(world_key: int) -> Suite:
    return Suite(make_world(random.Random(world_key)))


@functools.cache
def _probe() -> bytes:
    return bytecode("<tests>", _PROBE.read_text(encoding="utf-8"))
