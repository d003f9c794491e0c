"""A concept as a working project, and its tests.

The project's code runs in the sandbox. What it should return never goes there: the values that
come back are compared here.
"""

import functools
import hashlib
import marshal
import random
import reprlib
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from clenvs.core.batches import objects
from clenvs.core.config.errors import RunStoppedError
from clenvs.core.kernels import draw
from clenvs.domains.codebase import flaws, sandbox, writing
from clenvs.domains.codebase import world as worlds
from clenvs.domains.codebase.world import COMMANDS, ENTRIES, FOLDERS, VISIBLE_SAMPLES

#: The most worlds in a chunk. Their projects, two each during a blend, all stay cached.
MAX_WORLDS = 32
ALL_COMMANDS = tuple(range(COMMANDS))
#: A slip is this much rarer than a swap in the same function.
SLIP_WEIGHT = 0.2

_REMEMBERED_VERDICTS = 256  # for each project
_SHORT = reprlib.Repr()
_SHORT.maxstring = _SHORT.maxother = 200


class Failure(NamedTuple):
    """A test that failed."""

    command: int
    sample: int
    #: Such as ``returned 3`` or ``raised TypeError: ...``.
    symptom: str
    #: Where an exception came from.
    place: str = ""


class Verdict(NamedTuple):
    """A run of tests. After a ``breakdown`` they all count as failed."""

    failures: tuple[Failure, ...]
    printed: str = ""
    breakdown: str = ""

    @property
    def passed(self) -> bool:
        return not (self.failures or self.breakdown)


class Project:
    """A healthy project. It never changes, so copies of an environment share it."""

    def __init__(self, world: worlds.World, mode: str) -> None:
        self.world, self.mode = world, mode
        self.package_files = writing.package_files(world)
        #: The path of the module in each slot that has one.
        self.paths = {
            u.slot: writing.path_of(world, writing.module_of(world, u)) for u in world.units
        }
        self.slots = {path: slot for slot, path in self.paths.items()}
        self._samples = tuple(marshal.dumps(sample) for sample in world.samples)
        self._verdicts: dict[bytes, Verdict] = {}
        reply = self._run({}, ALL_COMMANDS, len(self._samples))
        if reply.failure or any(len(result) > 1 for result in reply.results):
            raise RunStoppedError(f"a healthy project did not run: {reply.failure or 'it raised'}")
        values, count = [result[0] for result in reply.results], len(self._samples)
        #: What each command returns for each sample.
        self.expected = [values[start : start + count] for start in range(0, len(values), count)]

    def __deepcopy__(self, memo: Any) -> "Project":
        return self

    def __getstate__(self) -> dict[str, Any]:
        # Bytecode belongs to one version of Python.
        return {k: v for k, v in vars(self).items() if k != "_compiled"} | {"_verdicts": {}}

    @functools.cached_property
    def files(self) -> dict[str, str]:
        """Every file that an agent can see, by path."""
        return self.package_files | writing.other_files(self.world, self.expected)

    @functools.cached_property
    def parameters(self) -> dict[str, Any]:
        """What an oracle is told: by slot, the healthy modules and how fragile they are."""
        paths = [self.paths.get(slot, "") for slot in range(FOLDERS * ENTRIES)]
        odds = np.zeros((COMMANDS, len(paths)))
        for command in ALL_COMMANDS:
            for path, _, weight in self.hazards(command):
                odds[command, self.slots[path]] += weight
        return {
            "commands": objects(self.world.commands),
            "handlers": np.array([unit.slot for unit in self.world.units[:COMMANDS]]),
            "paths": objects(paths),
            "sources": objects([self.package_files.get(path, "") for path in paths]),
            "odds": odds / odds.sum(1, keepdims=True),
        }

    def hazards(self, command: int) -> list[tuple[str, flaws.Site, float]]:
        """The bugs that could be planted in the code that a command runs, with their weights."""
        reached, found = [command], []
        for number in reached:
            unit = self.world.units[number]
            reached += [called for called in unit.calls.values() if called not in reached]
            path = self.paths[unit.slot]
            found += [
                (path, site, unit.fragility * (1 if site.kind in flaws.SWAPS else SLIP_WEIGHT))
                for site in flaws.sites(self.package_files[path])
                if site.function in (unit.name, f"{unit.name}_down", f"{unit.name}_up")
            ]
        return found

    def test(self, edits: Mapping[str, str], commands: tuple[int, ...], hidden: bool) -> Verdict:
        """Run the visible tests of some commands, or those and the ``hidden`` ones, with edits."""
        changes = {
            p: text for p, text in sorted(edits.items()) if text != self.package_files.get(p)
        }
        key = hashlib.blake2b(ascii((changes, commands, hidden)).encode(), digest_size=16).digest()
        if (known := self._verdicts.get(key)) is not None:
            return known
        count = len(self._samples) if hidden else VISIBLE_SAMPLES
        reply = self._run(changes, commands, count)
        cases = ((command, sample) for command in commands for sample in range(count))
        failures = (
            _failure(command, sample, result)
            for (command, sample), result in zip(cases, reply.results, strict=False)
            if result != [self.expected[command][sample]]
        )
        verdict = Verdict(tuple(failures), reply.printed[:2000], reply.failure)
        if not verdict.breakdown:  # which a busy machine may have caused
            if len(self._verdicts) >= _REMEMBERED_VERDICTS:
                self._verdicts.clear()
            self._verdicts[key] = verdict
        return verdict

    @functools.cached_property
    def _compiled(self) -> dict[str, tuple[str, str | bytes]]:
        """Only generated code is compiled in this process. Edited code is sent as text."""
        return {
            self._module(path): (path, bytecode(path, text))
            for path, text in self.package_files.items()
            if path.endswith(".py")
        }

    def _module(self, path: str) -> str:
        stem = path.removeprefix(self.world.style.root).removesuffix(".py")
        return stem.removesuffix("/__init__").replace("/", ".")

    def _run(self, edits: dict[str, str], commands: tuple[int, ...], count: int) -> sandbox.Reply:
        style, files = self.world.style, self.package_files | edits
        edited = {self._module(p): (p, text) for p, text in edits.items() if p.endswith(".py")}
        modules = self._compiled | edited
        for name in edited:  # a new folder is a package, as it would be on disk
            while name := name.rpartition(".")[0]:
                modules.setdefault(name, (f"{style.root}{name.replace('.', '/')}/__init__.py", ""))
        request = sandbox.Request(
            modules,
            {path: text for path, text in files.items() if not path.endswith(".py")},
            f"{style.package}.{style.entry}",
            tuple(self.world.commands[command] for command in commands),
            self._samples[:count],
        )
        is_generated = all(
            path in self.slots and flaws.is_variant(self.package_files[path], text)
            for path, text in edits.items()
        )
        return sandbox.shared(self.mode).run(request, is_generated)


@functools.lru_cache(maxsize=3 * MAX_WORLDS)
def project_of(world_key: int, concept: int, mode: str) -> Project:
    """The project of a world's concept, whose code runs in the sandbox of a ``mode``."""
    world = worlds.make_world(random.Random(world_key))
    rng = random.Random(int(draw.derive(world_key, concept)))
    return Project(worlds.refactored(world, concept, rng), mode)


def shown(value: Any) -> str:
    """A value as a report gives it, however large it is."""
    return _SHORT.repr(value)[:200]


def bytecode(path: str, source: str) -> bytes:
    """A module, compiled for the sandbox."""
    return marshal.dumps(compile(source, path, "exec", dont_inherit=True, optimize=0))


def _failure(command: int, sample: int, result: list[Any]) -> Failure:
    if len(result) > 1:
        error, place = (str(part)[:200] for part in result)
        return Failure(command, sample, f"raised {error}", place)
    return Failure(command, sample, f"returned {shown(result[0])}")
