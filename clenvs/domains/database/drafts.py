"""A query as a series of choices, and the SQL that they compile to."""

import functools
from collections.abc import Mapping

from clenvs.domains.database import naming as slots
from clenvs.domains.database import questions
from clenvs.domains.database.naming import VARIANTS, Naming, column_slot, table_slot
from clenvs.domains.database.questions import NONE, Question
from clenvs.domains.database.subjects import OWNERS, PARTY, STATUSES
from clenvs.domains.database.world import IN_DIMENSION, IN_FACT, IN_LOOKUP, ISO, SECONDS

#: The choices, in the order in which they are made, and how many options each has.
CHOICES = {
    "table": VARIANTS,
    "join": 3,  # to the attribute: none, its dimension, or on to its own table
    "attribute": VARIANTS,
    "details": 2,  # whether to join the table of details for the measure
    "measure": VARIANTS,
    "unit": 2,  # dollars, cents
    "date": VARIANTS,
    "clock": 3,  # ISO dates, epoch seconds, epoch milliseconds
    "status": VARIANTS,
    "code": 1 + STATUSES,  # the word, or a code
    "deleted": 1 + VARIANTS,  # no filter, or one on this mark
    "distinct": 2,
    "aggregate": len(questions.AGGREGATES),
}

#: The choices made so far.
Draft = Mapping[str, int]

_KEEP = ("NOT {}", "{}", "{} IS NULL")  # by the variant of the column that marks deleted records
_FUNCTIONS = {
    questions.TOTAL: "sum",
    questions.AVERAGE: "avg",
    questions.HIGHEST: "max",
    questions.LOWEST: "min",
}


def choices_for(question: Question) -> tuple[str, ...]:
    """The choices that a question's query needs."""
    return _choices(
        question.attribute != NONE, question.measure, question.months > 0, question.status != NONE
    )


@functools.cache
def _choices(attribute: bool, measure: int, period: bool, status: bool) -> tuple[str, ...]:
    needed = {"unit": measure == slots.MONEY}
    needed |= dict.fromkeys(["join", "attribute"], attribute)
    needed |= dict.fromkeys(["details", "measure"], measure != NONE)
    needed |= dict.fromkeys(["date", "clock"], period)
    needed |= dict.fromkeys(["status", "code"], status)
    return tuple(choice for choice in CHOICES if needed.get(choice, True))


def holder(choice: str, question: Question, draft: Draft) -> int:
    """The slot of the table in which a draft looks for the column that a choice is about."""
    if choice == "attribute" and draft["join"] == IN_DIMENSION:
        return slots.DIMENSION + OWNERS[question.attribute]
    if choice == "attribute" and draft["join"] == IN_LOOKUP:
        return slots.LOOKUP + question.attribute
    if choice in ("measure", "unit") and draft["details"]:
        return table_slot(question.fact, slots.DETAILS)
    return table_slot(question.fact, draft["table"])


def column_kind(choice: str, question: Question) -> int:
    """The kind of column that a choice is about."""
    if choice in ("join", "attribute"):
        return slots.ATTRIBUTE + question.attribute
    if choice in ("details", "measure", "unit"):
        return question.measure
    if choice in ("date", "clock"):
        return slots.DATE
    return slots.STATUS if choice in ("status", "code") else slots.DELETED


def to_sql(question: Question, draft: Draft, naming: Naming) -> str:
    """The statement that a finished draft means. Nothing checks that its names exist."""
    key = naming.fact_keys[question.fact]

    def column(choice: str) -> str:
        name = naming.columns[column_slot(column_kind(choice, question), draft[choice])]
        return f"{naming.tables[holder(choice, question, draft)]}.{name}"

    main = naming.tables[table_slot(question.fact, draft["table"])]
    source, selected, conditions = [main], [], []
    if question.attribute != NONE:
        owner, attribute = OWNERS[question.attribute], question.attribute
        if draft["join"] != IN_FACT:
            source.append(
                f"{naming.tables[slots.DIMENSION + owner]} USING ({naming.dimension_keys[owner]})"
            )
        if draft["join"] == IN_LOOKUP:
            source.append(
                f"{naming.tables[slots.LOOKUP + attribute]} USING ({naming.lookup_keys[attribute]})"
            )
        if question.value == NONE:
            selected.append(f"{column('attribute')} AS name")
        else:
            value = naming.subject.values[attribute][question.value]
            conditions.append(f"{column('attribute')} = '{value}'")
    if question.measure != NONE:
        if draft["details"]:
            source.append(f"{naming.tables[holder('measure', question, draft)]} USING ({key})")
        selected.append(f"{column('measure')}{' / 100' * draft.get('unit', 0)} AS x")
    elif draft["aggregate"] == questions.DISTINCT:
        selected.append(f"{main}.{naming.dimension_keys[PARTY]} AS x")
    if question.months:
        first, after = _period(question, draft["clock"])
        conditions.append(f"{column('date')} >= {first} AND {column('date')} < {after}")
    if question.status != NONE:
        word = f"'{naming.subject.statuses[question.status]}'"
        conditions.append(f"{column('status')} = {draft['code'] or word}")
    if draft["deleted"]:
        mark = naming.columns[column_slot(slots.DELETED, draft["deleted"] - 1)]
        conditions.append(_KEEP[draft["deleted"] - 1].format(f"{main}.{mark}"))

    rows = f"SELECT {'DISTINCT ' * draft['distinct']}{', '.join([f'{main}.{key}', *selected])}"
    rows += f"\n  FROM {' JOIN '.join(source)}\n  WHERE {' AND '.join(conditions)}"
    return _aggregated(rows, draft["aggregate"], question.measure != NONE)


def _period(question: Question, clock: int) -> list[str]:
    if clock == ISO:
        return [f"DATE '{day}'" for day in question.period]
    unit = "M8[s]" if clock == SECONDS else "M8[ms]"
    return [str(day.astype(unit).astype("i8")) for day in question.period]


def _aggregated(rows: str, aggregate: int, measured: bool) -> str:
    if aggregate in (questions.MOST, questions.LEAST):
        order = f"{'sum(x)' if measured else 'count(*)'}{' DESC' * (aggregate == questions.MOST)}"
        return f"SELECT name FROM (\n  {rows}\n) GROUP BY name ORDER BY {order}, name LIMIT 1"
    if aggregate in _FUNCTIONS:
        value = f"round({_FUNCTIONS[aggregate]}(x), 2)"
    else:
        value = "count(*)" if aggregate == questions.COUNT else "count(DISTINCT x)"
    return f"SELECT {value} AS result FROM (\n  {rows}\n)"
