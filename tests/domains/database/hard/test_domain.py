from dataclasses import replace

import gymnasium as gym
import pytest

from clenvs.agents.scripted.database.hard import reading
from clenvs.agents.scripted.database.hard.statements import statement
from clenvs.domains.database.hard import remarks
from clenvs.domains.database.hard.domain import BUDGET, INSTRUCTIONS
from clenvs.domains.database.hard.excerpts import MAX_CHARACTERS
from clenvs.domains.database.hard.policies import OPTIONS
from clenvs.domains.database.hard.questions import Form, Unit
from clenvs.domains.database.hard.world import Deletion, History
from clenvs.domains.parts.sql.result import Result

ID = "CL/DatabaseHard-v0"


@pytest.fixture(scope="module")
def env():
    with gym.make(ID, schedule="stationary", query_seconds=20) as env:
        yield env


def start(env, wanted=lambda domain: True, seed=0):
    """The domain, at the first instance that is wanted."""
    env.reset(seed=seed, options={"instance": 0})
    domain = env.unwrapped.lanes.domain.members[0]
    for instance in range(500):
        env.reset(options={"instance": instance})
        if wanted(domain):
            return domain
    raise AssertionError("no such instance")


def remark_on(env, sql):
    """What is said of the answer that a statement gives."""
    result = Result.read(env.step(sql)[0].rpartition("\n\nQuestion: ")[0])
    feedback, reward, *_ = env.step(f"ANSWER {result.rows[0][0].replace('NULL', 'unknown')}")
    assert reward == 0
    return feedback.partition("A colleague remarks: ")[2]


def is_yearly_revenue(domain):
    question = domain.question
    is_plain = question.form is Form.TOTAL and not (question.period.quarter or question.cohort)
    return is_plain and question.unit is Unit.DOLLARS and not question.only


def test_a_right_answer_earns_less_for_each_query_and_gets_no_remark(env):
    start(env)
    env.step("SELECT 1")
    env.step("SELECT nonsense")
    truth = env.unwrapped.truth()["answer"]
    feedback, reward, done, _, info = env.step(f"ANSWER {truth}")
    assert (reward, done, info["target"]) == (0.95, True, f"ANSWER {truth}")
    assert feedback.endswith(f"Right. The true answer is {truth}. Reward: 0.950")


def test_after_the_last_query_only_an_answer_is_taken_and_it_still_pays(env):
    start(env)
    for _ in range(BUDGET):
        assert not env.step("SELECT 1")[2]
    assert env.step("SELECT 1")[0].startswith("Not understood. No queries are left.")
    assert env.step(f"ANSWER {env.unwrapped.truth()['answer']}")[1] == 0.5


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT * FROM information_schema.columns",
        "SELECT string_agg(sql) FROM duckdb_tables() GROUP BY table_oid % 30",
        "SELECT error(string_agg(sql, chr(10))) FROM duckdb_tables()",
        "SELECT " + ", ".join(["repeat('x', 400)"] * 20),
        "SELECT repeat(chr(70000), 300) FROM range(4)",
        "PIVOT (SELECT sql FROM duckdb_tables()) ON sql",
    ],
)
def test_no_result_shows_more_than_the_cap(env, sql):
    start(env)
    shown = env.step(sql)[0].rpartition("\n\nQuestion: ")[0]
    assert MAX_CHARACTERS / 3 < len(shown.encode()) <= MAX_CHARACTERS


def test_a_percentage_is_right_with_its_sign_or_as_a_fraction(env):
    def reward(written):
        truth = start(env, lambda domain: domain.question.unit is Unit.PERCENT).truth
        return env.step(f"ANSWER {written(truth)}")[1]

    assert reward(lambda truth: f"{truth:.2f}%") == reward(lambda truth: f"{truth / 100:.4f}") == 1
    assert reward(lambda truth: f"{truth + 0.02:.2f}") == reward(lambda truth: -truth) == 0


def test_names_count_in_order_and_a_list_that_cannot_be_right_is_asked_for_again(env):
    def step(written):
        start(env, lambda domain: domain.question.unit is Unit.NAMES)
        return env.step(f"ANSWER {', '.join(written(env.unwrapped.truth()['answer'].split(', ')))}")

    assert step(lambda names: map(str.upper, names))[1:3] == (1, True)
    assert step(reversed)[1:3] == (0, True)
    assert step(lambda names: names[:2])[0].startswith("Not understood. Give 3 names")
    assert "is named 'Atlantis'" in step(lambda names: [*names[:2], "Atlantis"])[0]


@pytest.mark.parametrize("name", OPTIONS)
def test_the_remark_is_on_the_one_policy_that_was_missed(env, name):
    _, layout, policies, _ = start(env).concept
    other = next(option for option in OPTIONS[name] if option != getattr(policies, name))
    wrong = replace(policies, **{name: other})

    def is_affected(domain):
        answer = domain.books._replace(policies=wrong).answer(domain.question)
        return domain.question.unit is Unit.DOLLARS and answer not in (None, domain.truth)

    domain = start(env, is_affected)
    sql = statement(domain.question, layout, wrong)
    assert remark_on(env, sql) in remarks.on_policy(name, getattr(policies, name), domain.subject)


def test_the_remark_is_on_a_slip_that_explains_the_answer(env):
    def is_messy(seed):
        layout = start(env, seed=seed).concept.layout
        is_marked = layout.live.deletion is not Deletion.NONE and layout.history is not History.NONE
        return is_marked and layout.live.in_cents and layout.live.has_duplicates

    seed = next(filter(is_messy, range(100)))
    domain = start(env, is_yearly_revenue, seed)
    question, (_, layout, policies, _) = domain.question, domain.concept
    right = statement(question, layout, policies)
    unmarked = replace(layout, live=replace(layout.live, deletion=Deletion.NONE))
    for slip, sql in {
        "deleted": statement(question, unmarked, policies),
        "duplicates": right.replace("DISTINCT *", "*"),
        "cents": right.replace(" / 100", ""),
        "rounding": right.replace(", 2) FROM sales", ") FROM sales"),
    }.items():
        start(env, is_yearly_revenue, seed)
        assert remark_on(env, sql) in remarks.on_slip(slip, layout), slip


def test_dollars_taken_for_cents_are_not_called_rounded(env):
    domain = start(env, is_yearly_revenue)
    _, layout, policies, _ = domain.concept
    env.step(statement(domain.question, layout, policies))
    feedback = env.step(f"ANSWER {domain.truth / 100:.2f}")[0]
    assert "remarks" in feedback
    assert not any(remark in feedback for remark in remarks.on_slip("rounding", layout))


def test_a_count_that_matches_by_chance_does_not_blame_what_the_queries_have_right(env):
    def remark(last_day):
        env.reset(seed=203, options={"instance": 4})  # the fiscal year ends in October
        env.step(f"SELECT 'elstow.example', 'confirmed', 'waitlisted', '{last_day}'")
        return env.step("ANSWER 33")[0].partition("remarks")[2].lower()

    assert "fiscal" in remark("2020-12-31")
    assert "fiscal" not in remark("2020-10-31")


def test_after_a_migration_an_old_query_runs_and_the_remark_names_the_live_tables():
    schedule = [{"concept": concept, "instances": 1} for concept in (1, 2)]
    with gym.make(ID, schedule=schedule, query_seconds=20) as env:
        domain = start(env, lambda each: each.concept.migration and is_yearly_revenue(each))
        layout = domain.concept.layout
        old = replace(layout, live=layout.stale[-1])
        sql = statement(domain.question, old, domain.concept.policies)
        assert remark_on(env, sql) in remarks.on_slip("stale", layout)


@pytest.mark.parametrize("queries", [[], ["SHOW TABLES"]])
def test_repeated_failure_gets_round_to_every_policy_and_to_none_that_is_beside_the_point(
    env, queries
):
    domain, heard = start(env), {}
    for instance in range(40):
        env.reset(options={"instance": instance})
        feedback = [env.step(reply) for reply in [*queries, "ANSWER unknown"]][-1][0]
        told = reading.read_remark(feedback, domain.concept.layout.subject)
        assert set(told) <= set(domain.question.policies)
        heard |= told
    assert heard == vars(domain.concept.policies)


def test_the_instructions_give_no_policy_away():
    for word in ("internal", "fiscal", "refund", "discount", "status", "active", "crm", "billing"):
        assert word not in INSTRUCTIONS.lower()
