import gymnasium as gym
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import clenvs
from clenvs.domains.database import answers, questions
from clenvs.domains.database.subjects import SUBJECTS
from clenvs.domains.parts.sql import sandbox

ID = "CL/DatabaseText-v0"
NUMBER, NAME = (
    questions.Question(0, questions.COUNT),
    questions.Question(0, questions.MOST, attribute=0),
)


@pytest.fixture(scope="module")
def env():
    with gym.make(ID, query_seconds=20) as env:
        env.reset(seed=0)
        yield env


def start(env, instance=0):
    env.reset(options={"instance": instance})
    return env.unwrapped.truth()["answer"]


def read(reply, question=NUMBER):
    return answers.read_answer(answers.find_answer(reply), question, SUBJECTS[0])


@pytest.mark.parametrize(
    "reply",
    [
        "ANSWER 1049",
        "answer 1,049",
        "Answer: $1049.00",
        "ANSWER 1049.",
        "ANSWER 1 049 orders (in 2021)",
        "ANSWER USD 1.049e3",
        "**ANSWER:** `1049`",
        "```\nANSWER 1049\n```",
        "The count was 1049 in 2021.\n\nFinal answer:\n1049",
        "The answer is 1,049.",
        "That settles it. ANSWER 1049",
    ],
)
def test_numbers_are_read_as_people_write_them(reply):
    assert read(reply) == 1049


def test_names_are_read_in_any_case_but_a_hedge_is_not():
    replies = [
        "ANSWER south",
        "ANSWER 'SOUTH'.",
        "answer: the South region",
        "ANSWER South or East",
    ]
    assert [read(reply, NAME) for reply in replies] == [1, 1, 1, None]


def test_an_answer_must_be_right_to_the_cent():
    assert [answers.is_right(each, 10.504) for each in (10.5, 10.51, 10.49, None)] == [1, 1, 0, 0]
    assert not answers.is_right(1049.01, 1049.0)
    assert read("ANSWER -1049") == -1049


def test_a_right_answer_earns_the_unused_share_and_a_wrong_one_nothing(env):
    truth = start(env)
    assert "Catalog Error" in env.step("SELECT * FROM nowhere")[0]
    assert "Queries used: 2 of 15" in env.step("Looking.\n```sql\nSHOW TABLES;\n```")[0]
    assert env.step("hello")[0].startswith("Not understood")
    assert env.step(f"answer {truth}.")[1:3] == (1 - 2 / 15, True)
    start(env)
    text, reward, done, _, info = env.step("ANSWER no idea")
    assert (reward, done, info["target"]) == (0.0, True, f"ANSWER {truth}")
    assert f"The true answer is {truth}." in text


def test_the_last_query_ends_the_instance(env):
    start(env)
    steps = [env.step("SELECT 1") for _ in range(15)]
    assert [step[2] for step in steps] == [False] * 14 + [True]
    assert steps[-1][1] == 0
    assert "The true answer" in steps[-1][0]


def test_sql_and_answers_are_told_apart(env):
    truth = start(env)
    for sql in [
        "SELECT 1 AS ANSWER FROM range(1)",
        "SELECT 1 AS\nanswer",
        "Final answer:\n```sql\nSELECT 1\n```",
    ]:
        assert "(1 row)" in env.step(sql)[0]
    assert env.step(f"I ran\n```sql\nSELECT 1\n```\nANSWER {truth}")[1] == 1 - 3 / 15
    for prose in ["From the result above:", "With cents converted, that is it."]:
        start(env)
        assert env.step(f"{prose}\nANSWER {truth}")[1] == 1


def test_prose_about_the_answer_beside_a_query_does_not_end_the_instance(env):
    truth, query = start(env), "```sql\nSELECT 1\n```"
    for reply in [
        f"The answer needs a join:\n{query}",
        f"The answer 104900 looks like cents. Checking:\n{query}",
        f"{query}\nThe answer will follow from this.",
    ]:
        assert "(1 row)" in env.step(reply)[0]
    for reply in [f"{query}\nThe answer is {truth}.", f"**Answer:** {truth}\n{query}"]:
        assert "more than one move" in env.step(reply)[0]
    assert env.step(f"ANSWER {truth}")[1] == 1 - 3 / 15


def test_nothing_carries_into_the_next_instance(env):
    start(env)
    listing = env.step("SHOW TABLES")[0].split("\n\n")[0]
    table = listing.splitlines()[2]
    for sql in [f"DROP TABLE {table}", "CREATE TEMP TABLE notes AS SELECT 1"]:
        assert "read-only" in env.step(sql)[0]
    start(env, 1)
    assert env.step("show tables")[0].startswith(listing)


def test_sql_sees_the_present_schema_alone_and_a_return_is_a_rollback(env):
    def schema(instance):
        start(env, instance)
        return env.step(f"SHOW ALL TABLES -- {instance}")[0].split("\n\n")[0]

    migrated, first, rolled_back = schema(30), schema(0), schema(60)
    assert first == rolled_back
    assert first.count("\n") < migrated.count("\n")


def test_a_stopped_query_costs_a_step_and_close_ends_the_worker(monkeypatch):
    monkeypatch.setattr(sandbox, "_worker", worker := sandbox._Worker())
    with gym.make(ID, query_seconds=1) as env:
        env.reset(seed=0)
        text = env.step("SELECT sleep_ms(100000)")[0]
        assert "time limit" in text
        assert "Queries used: 1 of 15" in text
        assert "(1 row)" in env.step("SELECT 'usable'")[0]
        process = worker.process
    assert process.poll() is not None


_PIECES = [
    "ANSWER ",
    "answer:",
    "SELECT ",
    "```",
    "\n",
    "1",
    ",",
    ".",
    "e999",
    "-",
    "$",
    "'",
    "\ud800",
    "²",
    "٣",
]


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.lists(st.text() | st.sampled_from(_PIECES), max_size=8).map("".join))
def test_no_reply_raises(env, reply):
    start(env)
    assert env.observation_space.contains(env.step(reply)[0])
    for question in (NUMBER, NAME):
        assert not answers.is_right(answers.read_answer(reply, question, SUBJECTS[0]), -7.25)


@pytest.mark.parametrize("piece", ["\n", " ", "1,", "1 ", "ANSWER ", "`", "/*", "(", "* "])
def test_a_reply_of_one_piece_repeated_is_read(env, piece):
    start(env)
    assert env.step(piece * (16_000 // len(piece) - 4) + "answer")[1] == 0


def test_sql_runs_in_the_daemons_of_an_async_vector_env():
    envs = gym.make_vec(ID, 2, vectorization_mode="async", query_seconds=20)
    envs.reset(seed=0)
    texts = envs.step(("SELECT 'é ☃' AS word", "SELECT 6 * 7 AS word"))[0]
    envs.close()
    assert [text.splitlines()[2] for text in texts] == ["é ☃", "42"]


def test_a_bad_keyword_is_named():
    with pytest.raises(clenvs.ConfigError, match="query_seconds"):
        gym.make(ID, query_seconds=-1)
