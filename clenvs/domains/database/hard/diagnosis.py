"""Finds what a wrong answer missed, from the answer and the queries that led to it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from clenvs.domains.database.hard import answers
from clenvs.domains.database.hard.books import Answer, Books
from clenvs.domains.database.hard.dimensions import has_past
from clenvs.domains.database.hard.naming import names_of
from clenvs.domains.database.hard.policies import (
    ADJUSTMENTS,
    CONVENTIONS,
    OPTIONS,
    SOURCES,
    Internal,
)
from clenvs.domains.database.hard.questions import Question, Unit
from clenvs.domains.database.hard.records import lines_of
from clenvs.domains.database.hard.world import Concept, Deletion, History
from clenvs.domains.database.subjects import PARTY

#: What can be missed though a query would have shown it.
SLIPS = ("stale", "deleted", "duplicates", "history", "spelling", "cents", "rounding")


class Attempt(NamedTuple):
    """A question, and an agent's wrong answer to it."""

    concept: Concept
    books: Books
    question: Question
    truth: Answer
    given: Answer | None
    #: The statements that ran without an error.
    queries: Sequence[str]

    def missed(self, turn: int) -> str:
        """One policy or slip. Each goes first in its ``turn``, so failures get round to all."""
        if not self.queries:
            return _in_turn(self.question.policies, list(OPTIONS), turn)
        suspects = self._suspects()
        topics = self._explanation(suspects) or self._stale() or suspects or self.question.policies
        return _in_turn(topics, [*OPTIONS, *SLIPS], turn)

    def _explanation(self, suspects: list[str]) -> Sequence[str]:
        """The mistakes that together give this very answer, if any are found."""
        given, truth, unit = self.given, self.truth, self.question.unit
        if given is None:
            return ()
        if isinstance(given, float) and isinstance(truth, float):
            if unit is Unit.DOLLARS and answers.is_right(given / 100, truth, unit):
                return ["cents"] if self.concept.layout.live.in_cents else ()
            rounded = [round(truth), round(truth, 1)]
            rounded += [round(truth / 100, 2)] * (unit is Unit.PERCENT)
            if unit is not Unit.COUNT and given in rounded and self._shows_internal():
                return ["rounding"]
        # A count or a ranking may match by chance, so the queries must not speak against it.
        is_coarse = unit is Unit.COUNT or isinstance(given, tuple)
        possible = {*suspects, "stale"} if is_coarse else {*OPTIONS, *SLIPS}
        for mistakes, books in self._hypotheses():
            is_possible = possible.issuperset(mistakes)
            if is_possible and answers.is_right(given, books.answer(self.question), unit):
                return mistakes
        return ()

    def _hypotheses(self) -> Iterator[tuple[Sequence[str], Books]]:
        """Sets of mistakes, the likeliest first, and the books as they would then be read."""
        true, bearing = self.books.policies, self.question.policies

        def others(name: str, options: Sequence[Any]) -> list[dict[str, Any]]:
            return [{name: option} for option in options if option != getattr(true, name)]

        def reading(wrong: dict[str, Any]) -> tuple[Sequence[str], Books]:
            return list(wrong), self.books._replace(policies=replace(true, **wrong))

        # Which accounts were left out is plain from the queries, which spares most of the guesses.
        named = self._internals_named()
        known = {} if true.internal in named else {"internal": next(iter(named), None)}
        unsure = [name for name in bearing if name != "internal"]
        assumed: list[dict[str, Any]] = [known]
        for name in unsure:
            assumed += [
                each | wrong for each in assumed for wrong in others(name, CONVENTIONS[name])
            ]
        yield from map(reading, sorted(filter(None, assumed), key=len))
        if not known:  # then it has learned something, and a policy may have changed since
            yield from (reading(wrong) for name in unsure for wrong in others(name, OPTIONS[name]))
            yield from self._careless_readings()

    def _careless_readings(self) -> Iterator[tuple[Sequence[str], Books]]:
        layout, lines = self.concept.layout, self.books.lines
        if layout.live.deletion is not Deletion.NONE:
            yield ["deleted"], self.books._replace(lines=lines_of(self.concept.world))
        doubled = {"duplicates": lines.repeated} if layout.live.has_duplicates else {}
        if layout.history is not History.NONE:
            doubled["history"] = has_past(lines.links[PARTY])
        for slip, is_doubled in doubled.items():
            rows = np.arange(len(is_doubled)).repeat(1 + is_doubled)
            yield [slip], self.books._replace(lines=lines.take(rows))
        for ledger in layout.stale:
            is_held = lines.month < 12 * layout.first_year + ledger.months
            yield ["stale"], self.books._replace(lines=lines.take(is_held))

    def _stale(self) -> list[str]:
        """If the last query on the sales read a stale ledger alone, little else matters."""
        layout = self.concept.layout
        live, *stale = (
            names_of(layout).orders(ledger.system).lower()
            for ledger in (layout.live, *layout.stale)
        )
        for sql in map(str.lower, reversed(self.queries)):
            if live in sql:
                break
            if any(name in sql for name in stale):
                return ["stale"]
        return []

    def _suspects(self) -> list[str]:
        """Whatever bears on the question, and is not seen to be minded in any query."""
        layout, policies = self.concept.layout, self.books.policies
        names, live = names_of(layout), layout.live
        statuses = names.subject.statuses
        months = self.question.period.months(policies.fiscal)
        first, last = (divmod(month, 12) for month in (months.start, months.stop - 1))
        is_typed = not live.is_coded or not all(
            layout.snowflaked[attribute] for attribute in self.question.attributes
        )
        is_minded = {
            "internal": self._shows_internal(),
            "statuses": self._names_just([statuses[n] for n in policies.statuses], statuses),
            "revenue": self._names_just(policies.revenue, list(ADJUSTMENTS)),
            "fiscal": self._finds(
                rf"{first[0]}-?{first[1] + 1:02}-?01|{last[0]}-?{last[1] + 1:02}-?(2[89]|3)"
            ),
            "source": self._names_just([policies.source], SOURCES),
            "deleted": live.deletion is Deletion.NONE or self._finds(names.mark(live.deletion)),
            "duplicates": not live.has_duplicates
            or self._finds(r"select\s+distinct|row_number|any_value|union\s+(?!all)"),
            "history": layout.history is History.NONE
            or not self._finds(rf"join\s+{names.dimensions[PARTY]}\b")
            or self._finds(names.mark(layout.history)),
            "spelling": not is_typed or self._finds("trim|ilike"),
        }
        topics = *self.question.policies, *(slip for slip in SLIPS if slip in is_minded)
        return [topic for topic in topics if not is_minded.get(topic)]

    def _shows_internal(self) -> bool:
        return self.books.policies.internal in self._internals_named()

    def _internals_named(self) -> list[Internal]:
        words = set(re.findall(r"[a-z]+", " ".join(self.queries).lower()))
        return [
            each for each in OPTIONS["internal"] if each.value.partition(".")[0].lower() in words
        ]

    def _names_just(self, wanted: Sequence[str], words: Sequence[str]) -> bool:
        """Whether some query names the wanted words and none of the others, however spelled."""
        spell = names_of(self.concept.layout).spell
        return any(
            {word for word in words if word in sql or spell(word).lower() in sql} == set(wanted)
            for sql in map(str.lower, self.queries)
        )

    def _finds(self, pattern: str) -> bool:
        return any(re.search(pattern, sql, re.I) for sql in self.queries)


def _in_turn(topics: Sequence[str], rota: list[str], turn: int) -> str:
    return min(topics, key=lambda topic: (rota.index(topic) - turn) % len(rota))
