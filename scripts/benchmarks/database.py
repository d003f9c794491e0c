"""The database domain: a new world, a text step, PPO's share of time, and peak memory.

A step is timed by the wall clock, since a worker process runs the SQL.
"""

import itertools
import statistics
import time
from collections.abc import Iterator
from functools import partial

import gymnasium as gym

import clenvs
from benchmarks import Row, duration, peak_memory, timed
from clenvs.domains.database import tables
from clenvs.domains.database.hard import tables as hard_tables
from clenvs.domains.database.hard.world import concept_of
from clenvs.domains.database.world import layout_of
from clenvs.domains.parts.sql import commands, engine
from clenvs.domains.parts.sql.sandbox import Tables

NUMERIC, TEXT, HARD = "CL/Database-v0", "CL/DatabaseText-v0", "CL/DatabaseHard-v0"

# Four instances a world fill every cache of tables and connections, which is what takes memory.
_PEAK = """
import sys, clenvs
schedule = [{"concept": concept, "instances": 2} for concept in (0, 1)]
clenvs.evaluate(sys.argv[1], "adaptive", 256, env_kwargs={"schedule": schedule}, progress=False)
"""


def run() -> Iterator[Row]:
    yield from _text()
    yield from _hard()
    yield from _learning()
    for id in (NUMERIC, TEXT):
        gigabytes = peak_memory("-c", _PEAK, id) / 1000
        yield Row(f"{id}: peak memory for 256 worlds, worker included", gigabytes, "GB", at_most=2)


def _text() -> Iterator[Row]:
    with gym.make(TEXT, split="train") as env:
        env.reset(seed=0)
        first = duration(lambda: env.step("SHOW TABLES"))
        yield Row("the SQL worker's start and a first world", first, "s")

        worlds = [duration(partial(_open_world, env, seed)) for seed in range(1, 10)]
        yield Row("a new world, built and queried", statistics.median(worlds), "s", at_most=0.5)

        bare = _bare(tables.all_tables(layout_of(env.unwrapped.truth()["world"], 0)))
        oracle, extra = clenvs.make_agent("oracle", env), []
        for turn, instance in itertools.product(range(6), range(30)):
            sql = oracle.act(*env.reset(options={"instance": instance}))
            sql += f" -- {turn}"  # so that no result comes from the cache
            # In CPU time, or the worker's tidying up after the last step could add to it.
            alone = duration(lambda sql=sql: bare.execute(sql).fetchall(), time.thread_time)
            extra.append(duration(partial(env.step, sql)) - alone)
        name = "a text step, beyond the bare query"
        yield Row(name, 1000 * statistics.median(extra), "ms", at_most=1)


def _hard() -> Iterator[Row]:
    with gym.make(HARD, split="train") as env:
        worlds = [duration(partial(_open_world, env, seed)) for seed in range(10)]
        yield Row(f"{HARD}: the SQL worker's start and a first world", worlds[0], "s", at_most=2)
        yield Row(f"{HARD}: a new world, built and queried", max(worlds[1:]), "s", at_most=2)

        oracle, resets, alone, steps, remarks = clenvs.make_agent("oracle", env), [], [], [], []
        for seed in range(10):
            env.reset(seed=seed)
            bare = _bare(hard_tables.all_tables(concept_of(env.unwrapped.truth()["world"], 0)))
            for instance in range(20):
                reset = partial(env.reset, options={"instance": instance})
                resets.append(duration(reset))
                sql = commands.READER.read(oracle.act(*reset())).arguments["sql"]
                alone.append(duration(lambda db=bare, sql=sql: db.execute(sql).fetchall()))
                steps.append(duration(partial(env.step, sql)))
                if "," not in env.unwrapped.truth()["answer"]:  # it is a number
                    # No mistake explains this answer, so the diagnosis tries them all.
                    remarks.append(duration(partial(env.step, "ANSWER 0.123")))
        step, query = (1000 * statistics.median(each) for each in (steps, alone))
        yield Row(f"{HARD}: a step", step, "ms", "its bare query", query, at_most=1.5)
        for name, times in (("a reset", resets), ("the slowest kind of wrong answer", remarks)):
            yield Row(f"{HARD}: {name}", 1000 * statistics.median(times), "ms")


def _open_world(env: gym.Env, seed: int) -> None:
    env.reset(seed=seed)
    env.step("SHOW TABLES")


def _bare(content: Tables) -> engine.Connection:
    """The tables in this process, with no guard."""
    connection = engine.connect(256)
    for name, columns in content.items():
        engine.load(connection, name, columns)
    return connection


def _learning() -> Iterator[Row]:
    from sb3_contrib import MaskablePPO
    from stable_baselines3 import PPO

    for algorithm in (PPO, MaskablePPO):
        env = gym.make(NUMERIC, split="train")
        model = algorithm("MlpPolicy", env, seed=0, device="cpu")
        with timed(env, "step", "reset") as playing, timed(model, "train") as updating:
            model.learn(4 * model.n_steps)
        name = f"{algorithm.__name__}: time in {NUMERIC}"
        yield Row(name, sum(playing), "s", "its updates", sum(updating), at_most=1)
