"""``clenvs serve``."""

import json
import subprocess
import sys
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import filelock
import gymnasium as gym
import numpy as np
import pytest

import clenvs
from clenvs.core.config import registry
from clenvs.core.env.text.tools import Call
from clenvs.serve.client_agent import INSTRUCTIONS
from clenvs.serve.refusals import ADVICE
from clenvs.serve.seat import Seat
from clenvs.serve.server import make_server
from clenvs.serve.transports import Address, Http
from clenvs.suite.choices import EnvChoice
from clenvs.suite.serving import Serving
from tests.agents.llm.tasks import COLOURS_ID
from tests.serve import program
from tests.serve.vault import VAULT, Policy, Vault

ROOT = Path(__file__).parents[2]
TOKEN = "0123456789abcdef"


@contextmanager
def served(out, seeds=(0,), id=VAULT, **keywords):
    """A server's address. Its client is gone once this ends."""
    env = EnvChoice(id, id, keywords, np.array(seeds), batch_size=1)
    serving, seat = Serving(env, "mcp", out, []), Seat()
    http = Http(make_server(seat, serving.commands, INSTRUCTIONS), Address())
    with serving.store.locked(), ThreadPoolExecutor(1) as pool:
        playing = pool.submit(serving.play, seat, False)
        playing.add_done_callback(lambda _: seat.stop())
        try:
            yield http.url
        finally:
            seat.leave()
            http.stop()
    assert playing.exception() is None or "the client has left" in str(playing.exception())


def play_on(call, codes=None):
    """Play what is left, and return how each instance was shown."""
    codes, starts = defaultdict(lambda: None, codes or {}), []
    while not (start := call("begin_instance"))["finished"]:
        starts.append(start)
        codes[start["namespace"]] = program.play(call, start, codes[start["namespace"]])
    return starts


def assert_same(result, expected):
    assert result.stateful.tolist() == expected.stateful.tolist()
    assert result.stateless.tolist() == expected.stateless.tolist()
    assert result.metrics == expected.metrics


def test_a_client_plays_both_arms_of_each_world_and_sees_nothing_hidden(tmp_path, monkeypatch):
    seeds, hidden, wire, post = [7_654_321, 1_234_567], {"salt": "pepper"}, [], program.post
    monkeypatch.setattr(program, "post", lambda *args: wire.append(post(*args)) or wire[-1])
    with served(tmp_path, seeds, **hidden) as url:
        client = {"protocolVersion": "2025-06-18", "capabilities": {}}
        program.post(url, "initialize", client | {"clientInfo": {"name": "a", "version": "1"}})
        tools = json.loads(program.post(url, "tools/list")[1])["result"]["tools"]
        starts = play_on(partial(program.call, url))

    assert [tool["name"] for tool in tools] == ["begin_instance", "look", "open"]
    assert tools[2]["inputSchema"]["required"] == ["code"]
    assert [start["forget"] for start in starts] == [True, False, False, False, *[True] * 4] * 2
    assert len({start["namespace"] for start in starts}) == 2 * (1 + 4)
    assert all((start["last_feedback"] is None) == start["forget"] for start in starts)
    said = " ".join(body for _, body in wire)
    assert "When told to forget" in said
    assert "Only tool calls are played" in said
    for word in (*seeds, "pepper", "seed", "salt", "concept", "drift", tmp_path.name):
        assert str(word) not in said
    result = clenvs.load(tmp_path)[VAULT, "mcp"]
    assert_same(result, clenvs.evaluate(VAULT, Policy, sorted(seeds), env_kwargs=hidden))
    assert result.stateful.tolist() == [[0.75, 1, 0, 1]] * 2
    assert result.oracle_reward.mean == 1
    assert {result.cost.tokens, result.cost.dollars, result.cost.memory_bytes} == {None}


def test_an_id_that_is_served_keeps_its_defaults(tmp_path):
    id = "Toy/OpenVault-v0"
    clenvs.register(id, Vault, "a vault that tells its concept", reveal="concept")
    entry = registry.ENVS[id]
    with served(tmp_path, id=id) as url:
        assert "concept" in play_on(partial(program.call, url))[0]
    assert registry.ENVS[id] == entry
    assert gym.make(id).unwrapped.clock.reveal == "concept"


def test_what_reveal_asks_for_is_told(tmp_path):
    with served(tmp_path, reveal="concept") as url:
        starts = play_on(partial(program.call, url))[1:4]
    assert [(start["drift"], start["concept"]) for start in starts] == [(0, 0), (1, 1), (0, 1)]


def test_an_instance_is_neither_skipped_nor_played_again(tmp_path):
    with served(tmp_path) as url:
        call = partial(program.call, url)
        assert call("look") == "Not played: call begin_instance first."
        first, seen = call("begin_instance"), call("look")
        again = call("begin_instance")
        assert again["history"] == [
            {"observation": first["observation"], "move": str(Call("look", {}))}
        ]
        assert again | {"history": []} == first | {"observation": seen["observation"]}
    with served(tmp_path) as url:
        call = partial(program.call, url)
        assert call("begin_instance") == again
        lost = call("open", {"code": 1})
        assert (lost["done"], lost["reward"]) == (True, 0)
        assert call("open", {"code": 2}) == "Not played: call begin_instance first."
    with served(tmp_path) as url:
        second, *_ = play_on(partial(program.call, url))
    assert (second["instance"], second["namespace"]) == (1, first["namespace"])
    assert second["last_feedback"] == lost["observation"]
    assert clenvs.load(tmp_path)[VAULT, "mcp"].stateful[0, 0] == -0.25


def test_a_client_that_gives_up_has_the_results_of_its_whole_worlds(tmp_path):
    with served(tmp_path, seeds=[0, 1]) as url:
        call = partial(program.call, url)
        for _ in range(2 * 4 + 1):
            program.play(call, call("begin_instance"), None)
    result = clenvs.load(tmp_path)[VAULT, "mcp"]
    assert (list(result.seeds), result.heuristic_reward.mean) == ([0], 0.75)


def test_calls_at_once_are_played_one_by_one(tmp_path):
    with served(tmp_path) as url, ThreadPoolExecutor(8) as pool:
        call = partial(program.call, url)
        call("begin_instance")
        looks = [view["observation"][:6] for view in pool.map(call, ["look"] * 8)]
        ends = list(pool.map(call, ["open"] * 8, [{"code": 1}] * 8))
        play_on(call)
    assert sorted(looks) == [f"Look {n}" for n in range(1, 9)]
    assert sum(isinstance(end, dict) for end in ends) == 1
    assert clenvs.load(tmp_path)[VAULT, "mcp"].stateful[0, 0] == -2


def test_calls_that_dont_fit_count_as_they_do_in_process(tmp_path):
    moves = [("open", {"code": "five"}), ("smash", {}), ("open", {"code": 3, "force": 1})]
    with served(tmp_path) as url, gym.make(VAULT) as env:
        env.reset(seed=0)
        program.call(url, "begin_instance")
        for move in moves:
            view = program.call(url, *move)
            observation, *outcome = env.step(str(Call(*move)))[:3]
            assert view["observation"] == observation.replace(Vault.reader.usage, ADVICE)
            assert [view["reward"], view["done"]] == outcome
    assert view["observation"].startswith("Not understood 3 times in a row")


def test_a_refusal_advises_a_tool_call_and_no_line_of_text(tmp_path):
    with served(tmp_path, id="CL/CohortText-v0", schedule=[clenvs.Phase(0, 2)]) as url:
        call = partial(program.call, url)
        first = call("begin_instance")["observation"]
        unfit = call("answer")["observation"]
        assert unfit == f"Not understood. In answer: 'rows' is a required property. {ADVICE}"
        wrong = call("answer", {"rows": [{"name": "C01", "values": [7, 7, 7]}]})["observation"]
        assert wrong.startswith("Not understood. C01 needs survival from 0 to 1")
        assert wrong.endswith(ADVICE)
        again = call("begin_instance")
        seen = [turn["observation"] for turn in (*again["history"], again)]
        assert seen == [first, unfit, wrong]


def test_an_id_without_tools_takes_replies(tmp_path):
    with served(tmp_path, id=COLOURS_ID, schedule=[clenvs.Phase(0, 2)]) as url:
        call = partial(program.call, url)
        tools = json.loads(program.post(url, "tools/list")[1])["result"]["tools"]
        assert [tool["name"] for tool in tools] == ["begin_instance", "reply"]
        call("begin_instance")
        assert call("reply", {"text": 5}).startswith("Not played")
        colour = call("reply", {"text": "black"})["observation"].split()[-1]
        call("begin_instance")
        assert call("reply", {"text": colour})["reward"] == 1


@contextmanager
def over_stdio(tmp_path):
    """Calls of the real command, which is then killed. Every line that it writes must be JSON."""
    (tmp_path / "noisy.py").write_text("import tests.serve.vault\nprint('imported')")
    argv = ["serve", VAULT, "--import", tmp_path / "noisy.py", "--out", tmp_path, "--seeds", "1"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-m", "clenvs", *argv], cwd=ROOT, **pipes) as server:

        def send(method, **fields):
            print(json.dumps({"jsonrpc": "2.0", "method": method, **fields}), file=server.stdin)
            server.stdin.flush()
            return fields and json.loads(server.stdout.readline())["result"]

        def call(name, arguments=None):
            params = {"name": name, "arguments": arguments}
            return send("tools/call", id=1, params=params)["structuredContent"]

        try:
            client = {"protocolVersion": "2025-06-18", "capabilities": {}}
            send("initialize", id=0, params=client | {"clientInfo": {"name": "a", "version": "1"}})
            send("notifications/initialized")
            yield call
        finally:
            server.kill()


def test_a_stdio_server_that_is_killed_goes_on_within_its_instance(tmp_path):
    with over_stdio(tmp_path) as call:
        first = call("begin_instance")
        code = program.play(call, first, None)
        call("begin_instance")
        seen = call("look")
    with served(tmp_path) as url:
        resumed, *_ = play_on(partial(program.call, url), {first["namespace"]: code})
    assert (resumed["instance"], resumed["observation"]) == (1, seen["observation"])
    assert clenvs.load(tmp_path)[VAULT, "mcp"].stateful.tolist() == [[0.75, 0.75, 0, 1]]


def test_http_refuses_another_host_and_a_wrong_token():
    http = Http(make_server(Seat(), [], ""), Address(), TOKEN)
    right = {"Authorization": f"Bearer {TOKEN}"}
    asked = [right, {}, {"Authorization": f"Bearer {TOKEN}0"}]
    asked += [right | {"Host": "rebound.test:80"}, right | {"Origin": "http://rebound.test"}]
    statuses = [program.post(http.url, "tools/list", **headers)[0] for headers in asked]
    with pytest.raises(clenvs.ConfigError, match="can't listen"):
        Http(make_server(Seat(), [], ""), Address.parse(http.url.split("/")[2]))
    http.stop()
    assert statuses == [200, 401, 401, 421, 403]


@pytest.mark.parametrize(
    ("arguments", "token", "message"),
    [
        ([VAULT, "--http", "0.0.0.0:8000"], "", "needs a token: set CLENVS_TOKEN"),
        ([VAULT, "--http", "[::]:8000"], "", "needs a token"),
        ([VAULT, "--http", "localhost.test:8000"], "", "needs a token"),
        ([VAULT, "--http", "0.0.0.0:8000"], "hunter2", "at least 16"),
        ([VAULT, "--http", "70000"], "", "PORT or HOST:PORT"),
        ([VAULT, "--redo", "mpc"], "", "did you mean 'mcp'"),
        ([VAULT, "--label", "oracle"], "", "unchanged baseline's"),
        (["tests.toys:Toy/Doors-v0"], "", "only text ids"),
    ],
)
def test_a_mistake_is_refused_before_anything_listens(
    cli, tmp_path, monkeypatch, arguments, token, message
):
    monkeypatch.setenv("CLENVS_TOKEN", token)
    monkeypatch.setattr("socket.create_server", None)
    status, out, err = cli("serve", *arguments, "--out", tmp_path / "store")
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err
    assert "hunter2" not in err
    assert not (tmp_path / "store").exists()


def test_a_second_server_listens_only_once_the_store_is_free(cli, tmp_path, monkeypatch):
    def acquire(lock, timeout=None):
        raise KeyboardInterrupt if timeout is None else filelock.Timeout(lock.lock_file)

    monkeypatch.setattr(filelock.FileLock, "acquire", acquire)
    _, _, err = cli("serve", VAULT, "--out", tmp_path, "--http", 0)
    assert "waiting for another command" in err
    assert "serving at" not in err


def test_other_settings_are_not_mixed_into_a_begun_lifetime(tmp_path):
    with served(tmp_path) as url:
        program.call(url, "begin_instance")
    with pytest.raises(clenvs.ConfigError, match="the salt differs"), served(tmp_path, salt="new"):
        pass
