import copy
import gc
import os
import pickle
import socket
import subprocess
import sys
import threading
import time

import numpy as np
import pytest

from clenvs.core.config.errors import ConfigError
from clenvs.domains.parts.sql import protocol, sandbox
from clenvs.domains.parts.sql.sandbox import Sandbox

COUNT = "SELECT count(*), sum(age) FROM people"


def tables():
    return {
        "people": {
            "age": np.array([30, 40, 50]),
            "name": np.array(["Ann", "Bo", "Çé"]),
            "born": np.array(["1990-01-02", "1980-03-04", "NaT"], "M8[D]"),
            "height": np.ma.array([1.5, 1.75, 0.0], mask=[0, 0, 1]),
            "member": np.array([True, False, True]),
        }
    }


@pytest.fixture(scope="module")
def ask():
    box = Sandbox(seconds=20)

    def ask(sql, box=box, key="test people"):
        sandbox._RESULTS.clear()  # so that every query really runs
        return box.query(sql, key, tables)

    yield ask
    box.close()


def test_arrays_become_typed_columns(ask):
    types = [row[1] for row in ask("DESCRIBE people").rows]
    assert types == ["BIGINT", "VARCHAR", "DATE", "DOUBLE", "BOOLEAN"]
    assert ask("FROM people").rows[::2] == (
        ("30", "Ann", "1990-01-02", "1.5", "true"),
        ("50", "Çé", "NULL", "NULL", "true"),
    )


@pytest.mark.parametrize(
    "sql",
    [
        "SHOW TABLES;",
        "PRAGMA table_info('people')",
        "SUMMARIZE people",
        "EXPLAIN SELECT 1",
        "PIVOT people ON member USING sum(age)",
        "SELECT column_name FROM information_schema.columns",
        "-- the query (for now)\nSELECT age AS today, 'now()' FROM people WHERE age > (SELECT 1)",
        "SELECT born, born, [age] FROM people; -- done",
    ],
)
def test_statements_that_read_are_run(ask, sql):
    assert ask(sql).rows, ask(sql).error


def test_histogram_is_allowed_as_an_aggregate_and_not_as_a_table(ask):
    assert ask("SELECT histogram(member)[true] FROM people").rows == (("2",),)
    assert "not available" in ask("SELECT histogram(bin) FROM HISTOGRAM(people, age)").error


#: A plain query has a parse tree, and the others only tokens.
PLACES = [
    "SELECT {} FROM people",
    "EXPLAIN SELECT {} FROM people",
    "PIVOT (SELECT member, {} AS x FROM people) ON member USING max(x)",
]


@pytest.mark.parametrize("place", PLACES)
def test_a_refusal_names_what_it_refuses(ask, place):
    calls = ["now", "today", "uuidv7", "get_current_time", "txid_current", "current_query_id"]
    named = {f"{name}()": name for name in [*calls, "pg_postmaster_start_time"]}
    keywords = ["current_date", "current_time", "current_timestamp", "localtime", "localtimestamp"]
    named |= {name.upper(): name for name in keywords}
    named |= {'main."NOW" /* é */ ()': "now", "ago(INTERVAL 1 DAY)": "ago"}
    for one in ["age(born)", "born.age()", "main.age(born)", "age([born, born][1])"]:
        named[one] = "age with one argument"
    for table in ["duckdb_settings()", "pg_settings", "duckdb_logs", "query('FROM people')"]:
        named[f"(SELECT count(*) FROM {table})"] = table.partition("(")[0]
    for sql, name in named.items():
        assert ask(place.format(sql)).error.startswith(f"{name} is not available"), sql


@pytest.mark.parametrize("place", PLACES)
def test_what_only_looks_refused_is_run(ask, place):
    for sql in [
        "age(DATE '2020-01-01', born)",
        "born.age(born)",
        "age - 1",
        "age / 2",
        "pg_size_pretty(age)",
        "'query now()'",
        "(SELECT 1 AS current_shop_id)",
        "(WITH histogram AS (SELECT 1), query AS (FROM histogram) FROM query)",
    ]:
        assert ask(place.format(sql)).rows, (sql, ask(place.format(sql)).error)


def test_no_setting_names_a_folder_of_the_user(ask):
    (row,) = ask(
        "SELECT current_setting('secret_directory'), current_setting('allowed_paths')[1]"
    ).rows
    assert [os.path.dirname(path) for path in row] == ["/", "/"]


def test_an_interval_keeps_its_months(ask):
    result = ask("; SELECT age(DATE '2020-03-05', born) AS é, name FROM people LIMIT 1; -- é")
    assert (result.columns, result.rows) == (("é", "name"), (("30 years 2 months 3 days", "Ann"),))


@pytest.mark.parametrize("keyword", ["USING SAMPLE", "tablesample /* é */"])
def test_every_form_of_sample_repeats(ask, keyword):
    shares = ["30%", ".3e2 PERCENT", "(30%)", "30% (system)", "30% (bernoulli)", "30% (reservoir)"]
    shares += ["system(30%)", '"bernoulli"(30 PERCENT)', "reservoir(30%)", "9", "system(9000 ROWS)"]
    for share in shares:
        sample = f"FROM range(50000) {keyword} {share}"
        for sql in [
            f"SELECT sum(range) {sample}",
            f"WITH a AS ({sample}) SELECT sum(range), (SELECT sum(range) {sample}) FROM a",
            f"PIVOT (SELECT range % 2 AS odd, range {sample}) ON odd USING sum(range)",
        ]:
            assert ask(sql).rows == ask(sql).rows != (), sql


def test_samples_differ_from_each_other_and_keep_a_seed_of_their_own(ask):
    def sums(*shares):
        each = (f"(SELECT sum(range) FROM range(5000) USING SAMPLE {share})" for share in shares)
        return ask(f"SELECT {', '.join(each)}, 'USING SAMPLE 5%'").rows[0]

    first, second, text = sums("bernoulli(30%)", "bernoulli(30%)")
    assert (first != second, text) == (True, "USING SAMPLE 5%")
    assert len(set(sums("bernoulli(30%) REPEATABLE (7)", "30% (bernoulli, 7)")[:2])) == 1


def test_errors_are_in_the_words_of_duckdb(ask):
    assert ask("SELECT agee FROM people").text.startswith("Error: Binder Error")
    assert "Parser Error" in ask("SELECT FROM WHERE \ud800").error


@pytest.mark.parametrize(
    "sql",
    [
        "DELETE FROM people",
        "WITH gone AS (DELETE FROM people RETURNING *) SELECT * FROM gone",
        "SELECT 1; DROP TABLE people",
        "COMMIT; DELETE FROM people",
        "SELECT 1\0; DELETE FROM people",
        "CREATE TEMP TABLE people AS SELECT 1 AS age",
        "CREATE TEMP MACRO sum(x) AS 7",
        "EXPLAIN ANALYZE DELETE FROM people",
        "SET VARIABLE note = 1",
        "SET threads = 2",
        "PRAGMA disable_optimizer",
        "ATTACH ':memory:' AS notes",
        "FROM enable_logging()",
        'FROM system.main."ENABLE_LOGGING" /* */ ()',
        'FROM U&"enable_loggin\\0067"()',
        "FROM query('FROM enable_' || 'logging()')",
        "SELECT txid_current()",
        "SELECT now()",
        "SELECT current_date",
        "FROM duckdb_databases",
        "",
    ],
)
def test_nothing_is_written_and_nothing_carries_over(ask, sql):
    assert ask(sql).error
    assert ask(COUNT).rows == (("3", "120"),)


def test_a_temporary_table_goes_with_its_cursor(ask):
    ask("CREATE TEMP TABLE people AS PIVOT people ON member USING sum(age)")
    assert ask(COUNT).rows == (("3", "120"),)


def test_files_and_the_network_are_out_of_reach(ask, tmp_path):
    secret, written = tmp_path / "secret.csv", tmp_path / "written.csv"
    secret.write_text("word\nswordfish\n")
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}"
        for sql in [
            f"FROM '{secret}'",
            f"FROM read_text('{secret}')",
            f"FROM glob('{tmp_path}/*')",
            f"COPY people TO '{written}'",
            f"COPY (PIVOT people ON member) TO '{written}'",
            f"FROM read_csv('{url}/a.csv')",
            f"INSTALL httpfs FROM '{url}'",
        ]:
            assert ask(sql).error, sql
            assert "swordfish" not in ask(sql).text
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    assert not written.exists()


@pytest.mark.parametrize("name", ["arrays", "connection", "sql", "cursor"])
def test_python_variables_are_not_tables(ask, name):
    assert "does not exist" in ask(f"FROM {name}").error


def test_the_settings_that_make_results_repeat(ask):
    settings = "current_setting('threads'), current_setting('lock_configuration')"
    assert ask(f"SELECT {settings}, to_timestamp(86400)").rows == (
        ("1", "true", "1970-01-02 00:00:00+00:00"),
    )
    for sql in ["SELECT random(), uuid()", "FROM range(100000) USING SAMPLE 5"]:
        assert ask(sql).rows == ask(sql).rows != ()


def test_a_huge_result_is_capped_and_not_computed(ask):
    result = ask("SELECT range, DATE '2020-01-01' FROM range(100000000000)")
    assert (len(result.rows), result.more) == (40, True)


def test_a_query_past_the_time_limit_is_stopped(ask):
    assert "time limit of 0.2 s" in ask("SELECT sleep_ms(100000)", Sandbox(0.2)).error
    assert ask(COUNT).rows == (("3", "120"),)


@pytest.mark.skipif(sys.platform != "linux", reason="the hard limit is Linux's")
def test_a_query_past_the_memory_limit_is_stopped(ask):
    assert "memory limit" in ask("SELECT length(repeat('x', 3000000000))").error
    assert ask(COUNT).rows == (("3", "120"),)


def test_a_database_that_was_dropped_is_loaded_again_and_results_are_kept(ask):
    box, loads = Sandbox(20), []

    def query(number, sql="FROM t"):
        def content():
            loads.append(number)
            return {"t": {"x": np.array([number])}}

        return box.query(sql, ("test numbers", number), content).rows

    numbers = [*range(protocol.OPEN_DATABASES + 1)]
    assert [query(number) for number in [*numbers, 0]] == [((str(n),),) for n in [*numbers, 0]]
    assert loads == numbers
    assert query(0, "SELECT x FROM t") == (("0",),)
    assert loads == [*numbers, 0]


def test_threads_get_their_own_answers(ask):
    answers = {}

    def work(number):
        answers[number] = [ask(f"SELECT {number}, {turn}").rows for turn in range(20)]

    threads = [threading.Thread(target=work, args=[number]) for number in range(3)]
    [thread.start() for thread in threads]
    [thread.join() for thread in threads]
    assert answers == {n: [((str(n), str(turn)),) for turn in range(20)] for n in range(3)}


def test_a_sandbox_in_use_can_be_copied(ask):
    box = Sandbox(20)
    ask(COUNT, box)
    for twin in [copy.deepcopy(box), pickle.loads(pickle.dumps(box))]:
        assert ask(COUNT, twin).rows == (("3", "120"),)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_has_a_worker_of_its_own(ask):
    ask(COUNT)
    ours = sandbox._worker.process.pid
    if not (child := os.fork()):
        try:
            box = Sandbox(20)
            right = ask(COUNT, box).rows == (("3", "120"),) and sandbox._worker.process.pid != ours
            box.close()
            os._exit(not right or sandbox._worker.process is not None)
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0
    assert ask(COUNT).rows
    assert sandbox._worker.process.pid == ours


def test_the_worker_starts_late_and_ends_with_its_last_user(ask, monkeypatch):
    monkeypatch.setattr(sandbox, "_worker", worker := sandbox._Worker())
    first, second = Sandbox(20), Sandbox(20)
    assert worker.process is None
    ask(COUNT, first), ask(COUNT, second)
    process = worker.process
    first.close()
    assert process.poll() is None
    del second
    gc.collect()
    assert process.poll() is not None


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_busy_worker_ends_when_its_parent_is_killed(tmp_path):
    program = (
        "from clenvs.domains.parts.sql import sandbox\n"
        "box, tables = sandbox.Sandbox(1000), lambda: {}\n"
        "box.query('SELECT 1', 0, tables)\n"
        "print(sandbox._worker.process.pid, flush=True)\n"
        "box.query('SELECT sleep_ms(60000)', 0, tables)"
    )
    env = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path), "TMPDIR": str(tmp_path)}
    command = [sys.executable, "-c", program]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=env, cwd=tmp_path) as parent:
        worker = int(parent.stdout.readline())
        time.sleep(0.2)
        parent.kill()

    def is_running():
        try:
            with open(f"/proc/{worker}/stat") as status:
                return status.read().rsplit(")")[-1].split()[0] != "Z"
        except OSError:
            return False

    deadline = time.monotonic() + 20
    while is_running() and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not is_running()
    assert not list(tmp_path.iterdir())


def test_a_kept_result_does_not_lift_a_shorter_time_limit(ask):
    slow = "SELECT sleep_ms(300)"
    assert ask(slow).rows
    assert "time limit" in Sandbox(0.05).query(slow, "test people", tables).error


def test_a_bad_time_limit_is_refused():
    with pytest.raises(ConfigError, match="time limit"):
        Sandbox(0)
