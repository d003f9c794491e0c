"""A run into a store that stops, and goes on."""

import duckdb
import pytest

from clenvs.suite import runner
from clenvs.suite.engines.local import LocalEngine
from tests.agents.llm import tasks
from tests.agents.llm.server import completion, error
from tests.agents.llm.tasks import SECRETS, diligent, secrets_in
from tests.suite.conftest import Inline

KEY = "sk-a-key-that-must-stay-secret"
#: Two worlds of three instances: 9 replies in each arm, and 6 updates of the notepad.
CALLS = 24


@pytest.fixture
def run(cli, server, tmp_path, monkeypatch):
    monkeypatch.setattr(runner, "LocalEngine", Inline)

    def run(out, agent="llm-notepad", **keywords):
        pairs = [f"--agent-arg={k}={v}" for k, v in {**server.keywords, **keywords}.items()]
        env = ["--import", tasks.__name__, '--env-arg=schedule=[{"concept": 0, "instances": 3}]']
        store = ["--out", tmp_path / out, "--workers", 1]
        return cli("run", SECRETS, *env, "--agent", agent, "--seeds", 2, *pairs, *store)

    return run


def rows(store):
    files = f"{store}/instances/**/*.parquet"
    return duckdb.sql(f"SELECT seed, arm, instance, reward FROM '{files}' ORDER BY ALL").fetchall()


def prompts(server):
    """Takes the prompts that were answered so far."""
    texts, server.answered = sorted(request.text for request in server.answered), []
    return texts


@pytest.mark.parametrize(("answers", "usage"), [(7, {}), (9, {"usage": None}), (20, {})])
def test_a_run_resumed_after_an_outage_asks_nothing_twice(answers, usage, run, server, tmp_path):
    def healthy(request):
        reply = diligent(request.text)
        return completion(
            "no" if reply == "yes" and not secrets_in(request.text) else reply, **usage
        )

    server.script = healthy
    assert run("whole")[0] == 0
    unbroken = prompts(server)
    assert len(unbroken) == CALLS

    left = list(range(answers))
    server.script = lambda request: healthy(request) if left and left.pop() + 1 else error(503)
    status, _, errors = run("broken", concurrency=1, retries=1)
    assert (status, len(server.answered)) == (3, answers)
    assert "no reply in 2 tries" in errors
    server.script = healthy
    assert run("broken")[0] == 0
    assert prompts(server) == unbroken
    assert rows(tmp_path / "broken") == rows(tmp_path / "whole")


def test_a_budget_holds_across_a_resumed_run_and_no_file_has_the_key(
    run, server, tmp_path, monkeypatch
):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    for calls, status in ((8, 3), (8, 3), (18, 3), (CALLS, 0)):
        if calls == 18:  # the last two runs have real workers
            monkeypatch.setattr(runner, "LocalEngine", LocalEngine)
        outcome, printed, errors = run("store", max_tokens_total=110 * calls)
        assert (outcome, len(server.requests)) == (status, calls)
        files = [path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()]
        assert KEY.encode() not in b"".join([*files, printed.encode(), errors.encode()])
    assert f"{110 * CALLS:,} tokens" in printed
    assert server.requests[0].authorization == f"Bearer {KEY}"


def test_an_edit_to_a_users_memory_is_not_mixed_into_a_store(run, server, tmp_path):
    source = tmp_path / "edited_memory.py"
    source.write_text("from clenvs.agents.llm.context import History as Mine\n")
    assert run("store", "llm-custom", memory=f"{source}:Mine")[0] == 0
    source.write_text(source.read_text() + "LIMIT = 3\n")
    status, _, errors = run("store", "llm-custom", memory=f"{source}:Mine")
    assert status == 2
    assert "--redo" in errors
