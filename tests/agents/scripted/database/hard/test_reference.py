import gymnasium as gym
import numpy as np
import pytest

import clenvs
from clenvs.agents.scripted.database.hard import reading
from clenvs.domains.database.hard import grammar, remarks, wording
from clenvs.domains.database.hard.books import Books
from clenvs.domains.database.hard.policies import OPTIONS, REVISED, draw_policies
from clenvs.domains.database.hard.records import company_of, current_lines
from clenvs.domains.database.subjects import SUBJECTS
from tests.toys import own_loop

ID = "CL/DatabaseHard-v0"


def rewards(name, seed, phases, **keywords):
    schedule = [clenvs.Phase(*phase) for phase in phases]
    with gym.make(ID, schedule=schedule, query_seconds=20, **keywords) as env:
        return np.array(own_loop(env, clenvs.make_agent(name, env, seed), seed=seed))


@pytest.fixture(scope="module", autouse=True)
def worker():
    """Keeps the SQL worker, and the warehouses that it holds, from test to test."""
    with gym.make(ID) as env:
        env.reset(seed=0)
        env.step("SELECT 'keeps the worker'")
        yield


@pytest.mark.parametrize("subject", range(len(SUBJECTS)))
def test_every_question_and_remark_is_read_back(subject):
    rng, words = np.random.default_rng(subject), SUBJECTS[subject]
    books = Books(company_of(0), current_lines(0), draw_policies(rng))
    for turn in range(30):
        question, _ = grammar.draw_question(books, rng)
        text = wording.phrase(question, words, bool(turn % 2), rng)
        opening = f"{wording.introduction(words)}\n\nQuestion: {text}\n"
        assert reading.read_opening(opening) == (subject, question)
    for name, options in OPTIONS.items():
        for option in options:
            for remark in remarks.on_policy(name, option, words):
                told = reading.read_remark(f"A colleague remarks: {remark}", subject)
                assert told == {name: option}


@pytest.mark.parametrize("seed", range(6))
def test_the_oracles_sql_gives_the_true_answer_in_one_query(seed):
    split = ("test", "train")[seed % 2]
    assert (rewards("oracle", seed, [(1, 6), (2, 6)], split=split) == 0.975).all()


def test_adaptive_learns_the_policies_and_recalls_what_comes_back():
    played = rewards("adaptive", 3, [(0, 12), (1, 2), (0, 2), (2, 14), (0, 12), (2, 12)])
    first, migrated, rolled_back, revised, *returns = np.split(played, [12, 14, 16, 30, 42])
    assert first[0] == 0
    assert (first[-4:] == 0.975).all()
    assert 0 < migrated[0] < rolled_back[0] < 0.975
    assert np.sum(revised == 0) >= REVISED
    assert [np.sum(each == 0) for each in returns] == [1, 1]


def test_stubborn_stays_wrong_after_a_migration_and_heuristic_is_seldom_right():
    assert rewards("stubborn", 0, [(0, 12), (1, 8)])[12:].mean() < 0.5
    assert rewards("heuristic", 0, [(0, 12)]).mean() < 0.2
