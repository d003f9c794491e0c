import re
from collections import Counter

import numpy as np
import pytest

from clenvs.domains.database import naming, questions, tables, warehouse, wording
from clenvs.domains.database.questions import KINDS, NONE, Question
from clenvs.domains.database.records import company_of, records_of
from clenvs.domains.database.subjects import OWNERS, SUBJECTS
from clenvs.domains.database.world import layout_of

WORLDS = range(200)


@pytest.mark.parametrize("world", range(4))
def test_a_warehouse_has_ten_tables_and_about_100_000_rows(world):
    rows = [
        len(next(iter(each.values()))) for each in tables.all_tables(layout_of(world, 0)).values()
    ]
    assert len(rows) >= 10
    assert 80_000 < sum(rows) < 120_000


def test_every_world_has_every_quirk_in_some_facts_only():
    for world in WORLDS:
        layout = layout_of(world, 0)
        assert len(tables.builders(layout)) >= 10
        assert layout.stale
        for quirk in ("cents", "clock", "deleted", "duplicated"):
            assert {bool(getattr(fact, quirk)) for fact in layout.live} == {False, True}
        assert {any(fact.codes) for fact in layout.live} == {False, True}


def test_worlds_differ():
    layouts = [layout_of(world, 0) for world in WORLDS]
    assert len({layout.subject for layout in layouts}) == len(SUBJECTS)
    assert len({layout.places for layout in layouts}) > 25
    assert len({tuple(tables.builders(layout)) for layout in layouts}) == len(layouts)


@pytest.mark.parametrize("concept", [1, 2, 10**6])
def test_a_migration_splits_converts_and_renames(concept):
    for world in WORLDS:
        before, after = layout_of(world, 0), layout_of(world, concept)
        pairs = list(zip(before.live, after.live, strict=True))
        [(old, new)] = (pair for pair in pairs if pair[1].split)
        assert after.stale[-1]._replace(share=1.0) == old
        assert len({each.table for each in (new, *after.stale) if each.fact == new.fact}) > 1
        assert len({each[:2] for each in after.live + after.stale}) == 5
        assert sum(old.cents != new.cents for old, new in pairs) == 1
        assert sum(old[2:6] != new[2:6] for old, new in pairs) == 1
        assert before.places != after.places


def test_names_are_distinct_and_need_no_quotes():
    sql = "SELECT string_agg(keyword_name) FROM duckdb_keywords() WHERE keyword_category"
    reserved = {
        word
        for half in "<>"
        for word in warehouse.run(
            layout_of(0, 0), f"{sql} IN ('reserved', 'type_function') AND keyword_name {half} 'j'"
        )
        .rows[0][0]
        .split(",")
    }
    assert {"as", "order", "with"} <= reserved
    for subject in range(len(SUBJECTS)):
        for style in range(len(naming.STYLES)):
            names = naming.Naming(subject, style)
            keys = names.fact_keys + names.dimension_keys + names.lookup_keys
            for group in (names.tables, names.columns + keys):
                folded = {name.lower() for name in group}
                assert len(folded) == len(group), Counter(group).most_common(1)
                assert not folded & reserved


def _by_hand(world, question):
    """The answer in plain Python, record by record."""
    records, company = records_of(world, question.fact), company_of(world)
    months = records.seconds.astype("M8[s]").astype("M8[M]").astype(int)
    values = company.attributes[question.attribute][records.links[OWNERS[question.attribute]]]
    amounts = {naming.MONEY: records.cents / 100, naming.QUANTITY: records.quantity}
    amounts[NONE] = np.ones(len(months))
    columns = records.deleted, months, records.status, values, records.links[0]
    rows = [
        (amount, value, party)
        for gone, month, status, value, party, amount in zip(
            *(each.tolist() for each in (*columns, amounts[question.measure])), strict=True
        )
        if not gone
        and (not question.months or 0 <= month - question.start < question.months)
        and question.status in (NONE, status)
        and question.value in (NONE, value)
    ]
    values, totals = [row[0] for row in rows], Counter()
    for amount, value, _ in rows:
        totals[value] += amount
    return [
        *(len(rows), len({row[2] for row in rows})),
        *(sum(values), sum(values) / len(rows), max(values), min(values)),
        *(max(totals, key=totals.get), min(totals, key=totals.get)),
    ][question.aggregate]


def test_every_kind_is_asked_and_its_answer_is_right():
    rng, kinds = np.random.default_rng(0), {}
    for _ in range(400):
        question, answer = questions.draw_question(1, rng)
        filters = question.value != NONE, question.status != NONE, question.months > 0
        kinds[question.aggregate, question.measure, filters] = question, answer
    assert len(kinds) == len(KINDS) >= 20
    for question, answer in kinds.values():
        assert answer == pytest.approx(_by_hand(1, question), abs=1e-4)


def test_a_question_that_no_record_matches_has_no_answer():
    assert questions.true_answer(1, Question(0, questions.COUNT, months=12, start=0)) is None


def test_one_question_has_many_wordings():
    question, rng = (
        Question(0, questions.TOTAL, naming.MONEY, 0, 1, 2, 3, 615),
        np.random.default_rng(0),
    )
    texts = {wording.phrase(question, SUBJECTS[0], rng) for _ in range(300)}
    assert len(texts) > 100
    assert all(
        re.search("Q2|second", text) and "2021" in text and "South" in text for text in texts
    )
