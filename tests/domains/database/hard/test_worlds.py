import dataclasses
import pickle

import duckdb
import numpy as np
import pytest

from clenvs.domains.database.hard import grammar, tables, wording
from clenvs.domains.database.hard.books import Books
from clenvs.domains.database.hard.excerpts import MAX_CHARACTERS
from clenvs.domains.database.hard.naming import spelled
from clenvs.domains.database.hard.policies import ADJUSTMENTS, OPTIONS, REVISED, USUAL
from clenvs.domains.database.hard.questions import Cohort, Form
from clenvs.domains.database.hard.records import company_of, current_lines
from clenvs.domains.database.hard.world import SYSTEMS, Partition, concept_of
from clenvs.domains.database.naming import STYLES
from clenvs.domains.database.subjects import SUBJECTS


def differences(first, second):
    return [name for name, value in vars(first).items() if getattr(second, name) != value]


@pytest.mark.parametrize("world", range(6))
def test_a_warehouse_has_60_tables_whose_columns_fill_several_results(world):
    concept = concept_of(world, world % 3)
    content = tables.all_tables(concept)
    roles = tables.tables_by_role(concept).values()
    assert len({name.lower() for name in content}) == sum(map(len, roles)) >= 60
    names = sum(len("".join([name, *columns])) for name, columns in content.items())
    assert names > 2 * MAX_CHARACTERS


def test_no_two_tables_can_share_a_name_and_no_name_needs_quotes():
    unusable = "SELECT keyword_name FROM duckdb_keywords() WHERE keyword_category <> 'unreserved'"
    keywords = {word for (word,) in duckdb.connect().execute(unusable).fetchall()}
    for subject in range(len(SUBJECTS)):
        for style in range(len(STYLES)):
            names = spelled(subject, style)
            found = [*names.dimensions, *names.lookups, names.profiles]
            found += map(names.source, OPTIONS["source"])
            for system in SYSTEMS:
                found += [name for p in Partition for name in names.partitions(system, p, 2018)]
                nouns = "line", "status", "adjustment", *ADJUSTMENTS
                found += [names.beside(system, noun) for noun in nouns]
            found += [*names.dimension_keys, *names.lookup_keys, *names.labels, names.line_key]
            kinds = "date", "status", "quantity", "amount"
            found += [names.order_key, *(names.column(k, n) for k in kinds for n in range(3))]
            assert len({name.lower() for name in found} - keywords) == len(found), (subject, style)


def test_worlds_differ_in_every_part_of_their_shape():
    layouts = [concept_of(world, 0).layout for world in range(12)]
    assert len({part for each in layouts for part in differences(layouts[0], each)}) == 8
    varied = {part for each in layouts for part in differences(layouts[0].live, each.live)}
    assert varied == {field.name for field in dataclasses.fields(layouts[0].live)} - {"months"}


def test_a_drift_migrates_or_revises_and_a_lifetime_has_both():
    for world in range(20):
        first, *later = (concept_of(world, concept) for concept in range(3))
        migrated, revised = sorted(later, key=lambda each: each.layout == first.layout)
        assert migrated.policies == first.policies
        assert migrated.layout.live.system != first.layout.live.system
        assert migrated.key != first.key
        assert (revised.layout, revised.key) == (first.layout, first.key)
        assert len(differences(first.policies, revised.policies)) == REVISED


def test_the_tables_do_not_depend_on_the_policies():
    concept = concept_of(1, 0)
    usual = concept._replace(policies=USUAL)
    assert pickle.dumps(tables.all_tables(usual)) == pickle.dumps(tables.all_tables(concept))


@pytest.fixture(scope="module")
def drawn():
    rng = np.random.default_rng(0)
    books = [Books(company_of(n), current_lines(n), concept_of(n, 0).policies) for n in range(5)]
    return [(each, *grammar.draw_question(each, rng)) for each in books for _ in range(40)]


def test_questions_use_the_whole_grammar_and_each_policy_bears_on_many(drawn):
    questions = [question for _, question, _ in drawn]
    assert {question.form for question in questions} == set(Form)
    assert {question.cohort for question in questions} == {None, *Cohort}
    for name in OPTIONS:
        assert np.mean([name in question.policies for question in questions]) > 0.15


def test_an_answer_turns_on_the_policies_that_bear_on_it_and_on_no_other(drawn):
    for books, question, answer in drawn:
        assert books._replace(policies=USUAL).answer(question) != answer
        idle = [name for name in OPTIONS if name not in question.policies]
        others = {
            name: next(o for o in OPTIONS[name] if o != vars(books.policies)[name]) for name in idle
        }
        policies = dataclasses.replace(books.policies, **others)
        assert books._replace(policies=policies).answer(question) == answer


def test_the_splits_share_no_sentence():
    test, train = (wording.sentences(SUBJECTS[0], is_training) for is_training in (False, True))
    assert all(not set(test[part]) & set(train[part]) for part in test)
