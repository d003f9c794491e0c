"""The one SQL statement that answers a question, for a layout and some policies."""

from typing import NamedTuple

from clenvs.agents.scripted.database.hard.sales import KEYS, sales
from clenvs.domains.database.hard.policies import Policies
from clenvs.domains.database.hard.questions import (
    PLACES,
    Cohort,
    Form,
    Measure,
    Period,
    Question,
    Trait,
)
from clenvs.domains.database.hard.world import Layout
from clenvs.domains.database.subjects import SUBJECTS, Subject

_AGGREGATES = {
    Measure.REVENUE: "sum(cents) FILTER ({}) / 100",
    Measure.UNITS: "sum(units) FILTER ({})",
    Measure.ORDERS: "count(DISTINCT sale) FILTER ({})",
    Measure.BUYERS: "count(DISTINCT party) FILTER ({})",
}
_OVER_GROUPS = {
    Form.LEADERS: "SELECT round(sum(x), 2) FROM ({groups} ORDER BY x DESC LIMIT {number})",
    Form.THRESHOLD: "SELECT count(*) FROM ({groups}) WHERE x >= {number}",
    Form.ABOVE_AVERAGE: "SELECT count(*) FROM (FROM ({groups}) QUALIFY x > avg(x) OVER ())",
}


def statement(question: Question, layout: Layout, policies: Policies, *beside: str) -> str:
    """Its one row has the answer, and then the expressions ``beside`` it."""
    query = _Writer(question, SUBJECTS[layout.subject], policies).query()
    columns = ", ".join([f"({query}) AS result", *beside])
    return f"WITH sales AS (\n{sales(question, layout, policies)}\n)\nSELECT {columns}"


class _Writer(NamedTuple):
    """Writes a question's parts as SQL on the table ``sales``."""

    question: Question
    subject: Subject
    policies: Policies

    def query(self) -> str:
        q = self.question
        if q.form is Form.ACTIVE:
            assert q.among
            return f"SELECT count(*) FROM ({self._active(q.period, self._has(q.among))})"
        now, rows = self._during(q.period), self._rows()
        total = _AGGREGATES[q.measure].format(now)
        before = q.earlier and _AGGREGATES[q.measure].format(self._during(q.earlier))
        if q.attribute is not None:
            score = f"{total} - {before}" if before else total
            groups = f"SELECT a{q.attribute} AS name, {score} AS x FROM {rows} GROUP BY 1"
            first = f"{groups} ORDER BY x DESC, name LIMIT {PLACES}"
            return f"SELECT string_agg(name, ', ' ORDER BY x DESC, name) FROM ({first})"
        if q.dimension is not None:
            groups = f"SELECT {total} AS x FROM {rows} GROUP BY {KEYS[q.dimension]} HAVING x > 0"
            return _OVER_GROUPS[q.form].format(groups=groups, number=q.number)
        if q.per:
            total = f"{total} / {_AGGREGATES[q.per].format(now)}"
        elif q.part:
            part = _AGGREGATES[q.measure].format(f"{now} AND {self._has(q.part)}")
            total = f"100 * {part} / ({total})"
        elif before:
            total = f"100 * ({total} / ({before}) - 1)"
        return f"SELECT round({total}, 2) FROM {rows}"

    def _rows(self) -> str:
        q = self.question
        conditions = [self._has(q.only)] if q.only else []
        if q.cohort:
            conditions.append(f"party {'NOT ' * (q.cohort is Cohort.ABSENT)}IN ({self._cohort()})")
        return f"sales WHERE {' AND '.join(conditions)}" if conditions else "sales"

    def _cohort(self) -> str:
        q = self.question
        assert q.cohort_period
        if q.cohort is Cohort.ACTIVE:
            return self._active(q.cohort_period)
        buyers = f"SELECT party FROM sales WHERE {self._during(q.cohort_period)}"
        if q.cohort is Cohort.TOP:
            return f"{buyers} GROUP BY 1 ORDER BY sum(cents) DESC, 1 LIMIT {q.cohort_size}"
        return f"{buyers} AND {self._has(q.among)}" if q.among else buyers

    def _active(self, period: Period, *conditions: str) -> str:
        end, (orders, months) = period.months(self.policies.fiscal).stop, self.policies.active
        where = " AND ".join([_within(range(end - months, end)), *conditions])
        having = f"count(DISTINCT sale) >= {orders}"
        return f"SELECT party FROM sales WHERE {where} GROUP BY 1 HAVING {having}"

    def _during(self, period: Period) -> str:
        return _within(period.months(self.policies.fiscal))

    def _has(self, trait: Trait) -> str:
        return f"a{trait.attribute} = '{self.subject.values[trait.attribute][trait.value].lower()}'"


def _within(months: range) -> str:
    first, after = (f"DATE '{n // 12}-{n % 12 + 1:02}-01'" for n in (months.start, months.stop))
    return f"day >= {first} AND day < {after}"
