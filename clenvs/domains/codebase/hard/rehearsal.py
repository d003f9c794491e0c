"""Tries out bugs and fixes in this process, which is many times faster than in the sandbox.

Only the generator's own text runs here. It shares one namespace, so that a function is changed
by defining it again.
"""

import functools
from collections.abc import Iterator
from contextlib import contextmanager
from types import CodeType
from typing import Any

from clenvs.domains.codebase.hard.cases import Case
from clenvs.domains.codebase.hard.generator.layout import SHARED_MODULES
from clenvs.domains.codebase.hard.generator.rivals import RIVAL_MODULES
from clenvs.domains.codebase.hard.generator.units import Unit
from clenvs.domains.codebase.hard.generator.world import World

_MODULES = ("store", "context", "decorator", "text", *RIVAL_MODULES)


class Rehearsal:
    """A world's commands, whatever the layout."""

    def __init__(self, world: World) -> None:
        self._world = world
        self._handlers = {command.name: command.handler for command in world.commands}
        self._names: dict[str, Any] = {"DEFAULTS": world.settings}
        for module in _MODULES:
            exec(_compiled(SHARED_MODULES[module].text), self._names)

    def answer(self, case: Case) -> Any:
        """The answer to a call that is no error."""
        tables, names = self._world.data[case.data], self._names
        store = names["Store"](lambda table: [*map(dict, tables[table])])
        return self._defined(self._handlers[case.command])(
            names["Context"](store), **case.arguments
        )

    @contextmanager
    def replacing(self, word: str, unit: Unit) -> Iterator[None]:
        """For a while, have a variant in a unit's place."""
        before = self._defined(word)
        self._define(word, unit)
        yield
        self._names[word] = before

    def _defined(self, word: str) -> Any:
        if word not in self._names:
            unit = self._world.units[word]
            self._define(word, unit)
            for callee in unit.words & self._world.units.keys():
                self._defined(callee)
        return self._names[word]

    def _define(self, word: str, unit: Unit) -> None:
        exec(_compiled(unit.spelled().replace("$name", word)), self._names)


@functools.lru_cache(maxsize=2048)
def _compiled(text: str) -> CodeType:
    return compile(text.replace("$", ""), "<generated>", "exec")
