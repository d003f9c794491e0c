"""A world's tests, which expect what its healthy code does. They hold in every layout."""

import functools
import random
from collections.abc import Iterable

from clenvs.domains.codebase.hard import cases
from clenvs.domains.codebase.hard.cases import Test
from clenvs.domains.codebase.hard.generator.units import Command
from clenvs.domains.codebase.hard.generator.world import World
from clenvs.domains.codebase.hard.rehearsal import Rehearsal

_AMOUNTS = (2500, 4100, 7300, 0, 5200)


class Suite:
    """Each command's tests are recorded when they are first needed."""

    def __init__(self, world: World) -> None:
        self.world = world
        self._tests: dict[tuple[str, bool], list[Test]] = {}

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

    def tests(self, commands: Iterable[Command], hidden: bool = False) -> list[Test]:
        """The visible tests of some commands, or their ``hidden`` ones."""
        found, rehearsal = [], None
        for command in commands:
            if (command.name, hidden) not in self._tests:
                rehearsal = rehearsal or Rehearsal(self.world)
                self._tests[command.name, hidden] = self._recorded(rehearsal, command, hidden)
            found += self._tests[command.name, hidden]
        return found

    def _recorded(self, rehearsal: Rehearsal, command: Command, hidden: bool) -> list[Test]:
        possible = cases.calls(command.entity, command.parameters, _AMOUNTS)
        if hidden:
            return [*map(rehearsal.record, cases.hidden_cases(command.name, possible))]
        rng = random.Random(f"{self.world.seed} {command.name}")
        chosen = cases.visible_cases(rng, command.name, possible)
        return cases.named(map(rehearsal.record, chosen), f"tests/test_{command.entity.table}.py")
