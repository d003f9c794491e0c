"""Draws a bug that the tests show, and whose fix they determine."""

import random
from typing import Any, NamedTuple

from clenvs.domains.codebase.hard.cases import Test
from clenvs.domains.codebase.hard.generator.units import Command, Unit
from clenvs.domains.codebase.hard.rehearsal import Rehearsal
from clenvs.domains.codebase.hard.suite import Suite

#: A bug fails at least this many visible tests.
MIN_FAILURES = 2
#: The most commands whose hidden tests are run for one bug.
_HIDDEN_COMMANDS = 4


class Bug(NamedTuple):
    """A variant of a unit, and a visible test in which a command then gives a wrong answer."""

    word: str
    unit: Unit
    command: Command
    test: Test
    answer: Any
    hidden: list[Test]


def draw_bug(suite: Suite, rng: random.Random) -> Bug:
    """A bug that fails visible and hidden tests. No one swap mends the first and not the second."""
    units, rehearsal = suite.world.units, Rehearsal(suite.world)
    words = [word for word in suite.callers if units[word].spellings]

    def passes(test: Test) -> bool:
        return bool(rehearsal.record(test.case).answer == test.answer)

    def misleads(word: str, variant: Unit, shown: list[Test], hidden: list[Test]) -> bool:
        with rehearsal.replacing(word, variant):
            return all(map(passes, shown)) and not all(map(passes, hidden))

    while True:
        word = rng.choice(words)
        unit, callers = rng.choice(list(units[word].variants())), suite.callers[word]
        commands = {c.name: c for c in rng.sample(callers, min(len(callers), _HIDDEN_COMMANDS))}
        visible = suite.tests(commands.values())
        with rehearsal.replacing(word, unit):
            if len(failing := [test for test in visible if not passes(test)]) < MIN_FAILURES:
                continue
            test, hidden = rng.choice(failing), suite.tests(commands.values(), hidden=True)
            command = commands[test.case.command]
            swaps = (
                (other, variant)
                for other in words
                if command in suite.callers[other]
                for variant in (unit if other == word else units[other]).variants()
            )
            if not all(map(passes, hidden)) and not any(
                misleads(*swap, failing + visible, hidden) for swap in swaps
            ):
                return Bug(word, unit, command, test, rehearsal.record(test.case).answer, hidden)
