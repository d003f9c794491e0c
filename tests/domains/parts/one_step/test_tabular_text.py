import copy

import gymnasium as gym
import numpy as np
import pytest

from clenvs.core.env.text.domain import NotUnderstoodError
from clenvs.domains.parts.one_step.tabular_text import QUERIES, read_rows
from clenvs.domains.parts.sql.result import Result

NAMES = ["C01", "C02", "C03"]


@pytest.fixture(scope="module")
def envs():
    made = {name: gym.make(f"CL/{name}Text-v0") for name in ("Sales", "Cohort")}
    yield made
    for env in made.values():
        env.close()


def rows(env, sql):
    return Result.read(env.step(sql)[0].rpartition("\n")[0]).rows


@pytest.mark.parametrize(
    "reply",
    [
        "ANSWER\nC01: 0.9 0.8 0.5\nC03: 0.6 0.4 0.25",
        "c1 = .9, .8, .5; c3 = 6e-1, 0.4, 0.25.",
        "C01 90% 80% 50%\nC03 60 % 40 % 25 %\n\n2 cohorts are enough.",
        "1. **C01** (ct low): 0.9, 0.8, 0.5\n2. **C03** (n=40, mri low): 0.6, 0.4, 0.25",
        "- C01 - 0.9 - 0.8 - 0.5\n- C03 - 0.6 - 0.4 - 0.25",
        "| cohort | 12 | 24 | 36 |\n|--|--|--|--|\n| C01 | .9 | .8 | .5 |\n| C03 | .6 | .4 | .25 |",
        '```json\n{"C01": [\n0.9,\n0.8,\n0.5\n],\n"C03": [0.6, 0.4, 0.25]}\n```',
        '{"C01": {"12": 0.9, "24": 0.8, "36": 0.5}, "C03": {"s12": 0.6, "s24": 0.4, "s36": 0.25}}',
        '[{"id": "C01", "s": [0.9, 0.8, 0.5]}, {"id": "C03", "s": [0.6, 0.4, 0.25]}]',
        "C02 is unclear, and C01: 0.1 0.1 0.1 too low.\nC01: 0.9 0.8 0.5\nC03: 0.6 0.4 0.25",
        "I ignore C02 (23 patients), and C02: 23 is few.\nANSWER\nC01: .9 .8 .5\nC03: .6 .4 .25",
        "C01: 0.9 0.8 0.5\nC03: 0.6 0.4 0.25\nI kept C01 0.3 above the rest.",
    ],
)
def test_rows_are_read_as_people_write_them(reply):
    expected = [[0.9, 0.8, 0.5], [np.nan] * 3, [0.6, 0.4, 0.25]]
    np.testing.assert_allclose(read_rows(reply, NAMES, (3,)), expected)


def test_one_number_fills_a_row_and_rest_fills_the_others():
    table = read_rows('{"rest": 7, "C02": [1, 2]}\nUnlike the rest, C02 2 weeks on', NAMES, (1, 2))
    assert table.tolist() == [[7, 7], [1, 2], [7, 7]]


@pytest.mark.parametrize(
    ("name", "reply", "hint"),
    [
        ("Sales", "P01: 1 2 3\nrest: 4", "P01 needs 5 numbers, not 3"),
        ("Sales", "P21: 1", "no P21: use P01 to P20"),
        ("Sales", "P00: 1", "no P00"),
        ("Sales", "\n".join(f"P{n}: 5" for n in range(1, 19)), "no forecast for P19, P20"),
        ("Sales", "hello", "No move found. Answer with a line for each product"),
        ("Cohort", "C04: 81 64 50", "C04 needs survival from 0 to 1"),
        ("Cohort", "the pooled estimate is biased", "Answer with a line"),
    ],
)
def test_a_bad_answer_is_told_what_is_wrong(envs, name, reply, hint):
    with pytest.raises(NotUnderstoodError, match=hint):
        envs[name].unwrapped.lanes.domain.members[0].parse(reply)


def test_the_sales_tables_are_the_report(envs):
    env = envs["Sales"]
    for seed in (0, 1):
        report = " ".join(env.reset(seed=seed)[0].split())
        past = "string_agg(units || '@' || price, ' ' ORDER BY week) FROM sales"
        planned = "string_agg(price::text, ' ' ORDER BY week) FROM plan"
        found = [rows(env, f"SELECT product, {each} GROUP BY 1") for each in (past, planned)]
        assert list(map(len, found)) == [6, 20]
        assert all(" ".join(row) in report for row in found[0] + found[1])


def test_the_report_of_a_study_can_be_computed_in_sql(envs):
    env = envs["Cohort"]
    report, _ = env.reset(seed=0)
    [(column, variable, level, code), *_] = rows(
        env,
        "SELECT column_name, variable, min(level) AS only_level, code FROM codebook GROUP BY ALL "
        "HAVING count(*) = 1 AND only_level <> 'mid' ORDER BY ALL",
    )
    [(survival, count)] = rows(
        env,
        f"""```sql
        WITH risk AS (
            SELECT months, sum(died) AS deaths, sum(count(*)) OVER (ORDER BY months DESC) AS n
            FROM patients WHERE {column} = '{code}' GROUP BY months)
        SELECT product(1 - deaths / n) FILTER (months <= 36), max(n) FROM risk
        ```""",
    )
    assert f"{float(survival):.3f}  ({variable} {level}, n={count})" in report


def test_queries_are_few_and_free_and_start_again_with_each_instance(envs):
    env, answer = envs["Sales"], "With these prices, I expect:\nP01: 30\nrest: 20"
    env.reset(seed=0)
    plain = env.step(answer)
    assert plain[2]
    env.reset(seed=0)
    assert "Error" in env.step("DROP TABLE sales")[0]
    for left in reversed(range(QUERIES - 1)):
        text, reward, done, *_ = env.step("SELECT count(*) FROM sales WHERE product <> 'P99'")
        assert ("24" in text, text.endswith(f"left: {left}"), reward, done) == (
            True,
            True,
            0,
            False,
        )
    assert "No queries are left" in env.step("SELECT 1")[0]
    twin = copy.deepcopy(env)
    assert env.step(answer) == twin.step(answer) == plain
    env.reset()
    assert env.step("SELECT 1")[0].endswith(f"left: {QUERIES - 1}")


@pytest.mark.parametrize("name", ["Sales", "Cohort"])
def test_an_agent_that_only_queries_ends_with_the_default(envs, name):
    env = envs[name]
    env.reset(seed=0)
    steps = [env.step("SELECT 1") for _ in range(QUERIES + 3)]
    assert [step[2] for step in steps] == [False] * (QUERIES + 2) + [True]
    assert "played: ANSWER" in steps[-1][0]


def test_cohorts_left_out_get_the_pooled_estimate(envs):
    env = envs["Cohort"]
    env.reset(seed=0)
    assert env.step("Answer: pooled.")[1] == pytest.approx(0, abs=1e-6)
    env.reset(seed=0)
    truth = env.unwrapped.truth()["survival"][10]
    assert 0 < env.step(f"C11: {truth}")[1] < 0.1
