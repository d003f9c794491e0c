"""Runs a world's commands in this process, to record what tests expect and to try out bugs.

Only the generator's own text runs here. It shares one namespace, so that a function is changed
by defining it again.
"""

import functools
from collections.abc import Iterator
from contextlib import contextmanager
from types import CodeType
from typing import Any

from clenvs.domains.codebase.hard.cases import Case, Test
from clenvs.domains.codebase.hard.generator.layout import SHARED_MODULES
from clenvs.domains.codebase.hard.generator.rivals import RIVAL_MODULES
from clenvs.domains.codebase.hard.generator.units import Unit
from clenvs.domains.codebase.hard.generator.world import World
from clenvs.domains.codebase.hard.probe import changes

_MODULES = ("store", "context", "decorator", "text", *RIVAL_MODULES)


class Rehearsal:
    """A world's code, whatever the layout. A function is defined when it is first needed."""

    def __init__(self, world: World) -> None:
        self._world = world
        self._handlers = {command.name: command.handler for command in world.commands}
        self._names: dict[str, Any] = {"DEFAULTS": dict(world.settings)}
        for module in _MODULES:
            exec(_compiled(SHARED_MODULES[module].text), self._names)

    def record(self, case: Case) -> Test:
        """The test that expects what a call does now."""
        tables, names, loaded = self._world.data[case.data], self._names, {}

        def load(table: str) -> list[dict[str, Any]]:
            loaded[table] = [*map(dict, tables[table])]
            return loaded[table]

        context = names["Context"](names["Store"](load), case.settings)
        try:
            result = self._defined(self._handlers[case.command])(context, **case.arguments)
        except (names["typed"], names["coded"], names["Halt"]) as error:
            result = error
        answer = result if isinstance(result, dict) else result.answer()
        return Test(case, answer, changes(tables, loaded) if case.data else {})

    def add(self, command: str, handler: Unit, settings: dict[str, int]) -> None:
        """Add a command, with its new settings."""
        self._handlers[command] = "new"
        self._define("new", handler)
        self._names["DEFAULTS"] |= settings

    @contextmanager
    def replacing(self, word: str, unit: Unit) -> Iterator[None]:
        """For a while, have a variant in a unit's place."""
        before = self._defined(word)
        self._define(word, unit)
        yield
        self._names[word] = before

    def _defined(self, word: str) -> Any:
        if word not in self._names:
            self._define(word, self._world.units[word])
        return self._names[word]

    def _define(self, word: str, unit: Unit) -> None:
        exec(_compiled(unit.spelled().replace("$name", word)), self._names)
        for callee in unit.words & self._world.units.keys():
            self._defined(callee)


@functools.lru_cache(maxsize=8192)
def _compiled(text: str) -> CodeType:
    return compile(text.replace("$", ""), "<generated>", "exec", dont_inherit=True)
