"""Works out a question's answer from the records, without SQL."""

from typing import NamedTuple, TypeAlias

import numpy as np

from clenvs.core.batches import Array
from clenvs.domains.database.hard.policies import ADJUSTMENTS, Policies
from clenvs.domains.database.hard.questions import (
    PLACES,
    Cohort,
    Form,
    Measure,
    Period,
    Question,
    Trait,
)
from clenvs.domains.database.hard.records import ORDERS, SIZES, Company, Lines
from clenvs.domains.database.subjects import OWNERS, PARTY, STATUSES, VALUES

#: A number, or the values of an attribute in order.
Answer: TypeAlias = float | tuple[int, ...]


class UnfairError(Exception):
    """The answer would turn on a tie, or on an empty selection."""


class Books(NamedTuple):
    """A company's sales, read under some policies. ``rows`` are indices of lines."""

    company: Company
    lines: Lines
    policies: Policies

    def answer(self, question: Question) -> Answer | None:
        """A question's answer, or None if it has no clear one."""
        try:
            return self._answer(question)
        except UnfairError:
            return None

    def by_dimension(self, question: Question) -> Array:
        """The measure of each party, item or site that has any of the question's sales."""
        assert question.dimension is not None
        rows = self._selected(question, question.period)
        groups = self.lines.links[question.dimension][rows]
        totals = self._totals(question.measure, rows, groups, SIZES[question.dimension])
        return totals[np.bincount(groups, minlength=len(totals)) > 0]

    def _answer(self, q: Question) -> Answer:
        match q.form:
            case Form.ACTIVE:
                assert q.among
                values = self.company.values(q.among.attribute, self.policies.source)
                return float((self._active(q.period) & (values == q.among.value)).sum())
            case Form.LEADERS:
                totals = self.by_dimension(q)
                _require(q.number is not None and len(totals) > q.number)
                return float(np.sort(totals)[::-1][: q.number].sum())
            case Form.THRESHOLD:
                totals = self.by_dimension(q)
                # A sum of floats that should meet the threshold exactly could fall on either side.
                _require(q.measure is not Measure.REVENUE or q.number not in totals)
                return float((totals >= q.number).sum())
            case Form.ABOVE_AVERAGE:
                totals = self.by_dimension(q)
                _require(np.abs(totals - totals.mean()).min() > 1e-6)
                return float((totals > totals.mean()).sum())
            case Form.RANKING | Form.RISERS:
                totals = self._by_attribute(q, q.period)
                if q.earlier:
                    totals = totals - self._by_attribute(q, q.earlier)
                order = np.argsort(-totals)
                _require(np.diff(totals[order[: PLACES + 1]]).max() < -1e-6)
                _require(totals[order[PLACES - 1]] > 0)
                return tuple(order[:PLACES].tolist())
        rows = self._selected(q, q.period)
        total = self._total(q.measure, rows)
        if q.per:
            return total / self._total(q.per, rows)
        if q.part:
            return 100 * self._total(q.measure, self._having(q.part, rows)) / total
        if q.earlier:
            return 100 * (total / self._total(q.measure, self._selected(q, q.earlier)) - 1)
        return total

    def _counted(self, months: range) -> Array:
        """The rows of some months that the policies let count."""
        lines, policies = self.lines, self.policies
        first, after = np.searchsorted(lines.month, (months.start, months.stop))
        counts = np.zeros(STATUSES, bool)
        counts[list(policies.statuses)] = True
        kept = counts[lines.status[first:after]]
        if policies.internal:
            is_outside = self.company.markers[policies.internal.marker] != policies.internal.value
            kept &= is_outside[lines.links[PARTY, first:after]]
        return first + np.flatnonzero(kept)

    def _selected(self, question: Question, period: Period) -> Array:
        rows = self._counted(period.months(self.policies.fiscal))
        if question.only:
            rows = self._having(question.only, rows)
        if question.cohort:
            rows = rows[self._cohort(question)[self.lines.links[PARTY][rows]]]
        _require(len(rows) > 0)
        return rows

    def _cohort(self, question: Question) -> Array:
        """For each party, whether it belongs."""
        assert question.cohort_period
        if question.cohort is Cohort.ACTIVE:
            return self._active(question.cohort_period)
        rows = self._counted(question.cohort_period.months(self.policies.fiscal))
        if question.among:
            rows = self._having(question.among, rows)
        if question.cohort_size:
            revenue = self._by_party(Measure.REVENUE, rows)
            out, last = np.sort(revenue)[-question.cohort_size - 1 :][:2]
            _require(last > out)
            return np.asarray(revenue >= last)
        has_bought = self._by_party(Measure.UNITS, rows) > 0
        return ~has_bought if question.cohort is Cohort.ABSENT else has_bought

    def _active(self, period: Period) -> Array:
        end, (orders, months) = period.months(self.policies.fiscal).stop, self.policies.active
        return self._by_party(Measure.ORDERS, self._counted(range(end - months, end))) >= orders

    def _values(self, attribute: int, rows: Array) -> Array:
        values = self.company.values(attribute, self.policies.source)
        return values[self.lines.links[OWNERS[attribute]][rows]]

    def _having(self, trait: Trait, rows: Array) -> Array:
        return rows[self._values(trait.attribute, rows) == trait.value]

    def _by_attribute(self, question: Question, period: Period) -> Array:
        assert question.attribute is not None
        rows = self._selected(question, period)
        totals = self._totals(
            question.measure, rows, self._values(question.attribute, rows), VALUES
        )
        _require(totals.all())
        return totals

    def _by_party(self, measure: Measure, rows: Array) -> Array:
        return self._totals(measure, rows, self.lines.links[PARTY][rows], SIZES[PARTY])

    def _total(self, measure: Measure, rows: Array) -> float:
        return float(self._totals(measure, rows, np.zeros_like(rows), 1)[0])

    def _totals(self, measure: Measure, rows: Array, groups: Array, size: int) -> Array:
        """The measure of each of ``size`` groups."""
        lines = self.lines
        if measure is Measure.UNITS:
            return np.bincount(groups, lines.quantity[rows], size)
        if measure is Measure.REVENUE:
            cents = lines.cents[rows]
            for (kind, sign), amounts in zip(ADJUSTMENTS.items(), lines.adjustments, strict=True):
                if kind in self.policies.revenue:
                    cents += sign * amounts[rows]
            return np.bincount(groups, cents, size) / 100
        counted = lines.order if measure is Measure.ORDERS else lines.links[PARTY]
        pairs = np.sort(groups * ORDERS + counted[rows])
        return np.bincount(pairs[np.diff(pairs, prepend=-1) > 0] // ORDERS, minlength=size)


def _require(is_fair: object) -> None:
    if not is_fair:
        raise UnfairError
