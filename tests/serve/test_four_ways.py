"""One policy earns the same whichever way it plays."""

import asyncio
import json
import runpy
import sys
from pathlib import Path
from threading import Thread

import clenvs
from clenvs.agents.llm import Memory
from clenvs.core.config import registry
from clenvs.serve import transports
from clenvs.suite import runner
from clenvs.suite.report import writer
from tests.agents.llm.server import Server, completion
from tests.suite.conftest import Inline

EXAMPLE = Path(__file__).parents[2] / "scripts/examples/mcp_client.py"
POLICY = runpy.run_path(str(EXAMPLE))
ID, WAYS = "CL/SpectrumText-v0", ["in-process", "tools", "mcp", "command"]


def choose(notes, scan):
    return POLICY["choose"](POLICY["learn"](notes, scan))


class InProcess(clenvs.Agent):
    notes = None

    def act(self, observation, info):
        return json.dumps({"name": "mark", "arguments": choose(self.notes, observation)})

    def learn(self, step):
        self.notes = POLICY["learn"](self.notes, step.observation)


class Notes(Memory):
    notes = None

    def recall(self, observation, model):
        return f"NOTES {json.dumps(self.notes)}"

    def update(self, transcript, model):
        self.notes = POLICY["learn"](self.notes, transcript.turns[0][0])


def model(request):
    """Calls the tool that it is given, with the notes in its prompt."""
    (tool,), (system, scan) = request.body["tools"], request.body["messages"]
    notes, _ = json.JSONDecoder().raw_decode(system["content"].partition("NOTES ")[2])
    arguments = json.dumps(choose(notes, scan["content"]))
    function = {"name": tool["function"]["name"], "arguments": arguments}
    calls = [{"id": "call", "type": "function", "function": function}]
    return completion(None, "tool_calls", tool_calls=calls)


def test_all_four_stand_in_one_report_with_the_same_rewards(tmp_path, cli, monkeypatch):
    monkeypatch.setattr(runner, "LocalEngine", Inline)
    monkeypatch.setattr(writer, "charts", lambda *_, **__: [])  # they take seconds
    monkeypatch.setitem(registry.ENVS, ID, registry.ENVS[ID])  # a job registers its id anew
    store, schedule, endpoint = tmp_path / "store", tmp_path / "schedule.json", Server()
    endpoint.script = model
    schedule.write_text(json.dumps({"phases": [{"concept": 0, "instances": 2}]}))
    llm = {"memory": f"{__name__}:Notes", "tools": True, **endpoint.keywords}
    agents = [
        {"name": f"{__name__}:InProcess", "label": "in-process"},
        {"name": "llm-custom", "label": "tools", **llm},
        {"name": "command", "command": [sys.executable, str(EXAMPLE), "{url}"]},
    ]
    suite = {"seeds": 1, "envs": [{"id": ID, "schedule": str(schedule)}], "agents": agents}
    (tmp_path / "suite.json").write_text(json.dumps(suite))
    try:
        status, _, err = cli("suite", tmp_path / "suite.json", "--out", store, "--workers", 1)
    finally:
        endpoint.stop()
    assert status == 0, err

    class Visited(transports.Http):
        def __init__(self, *args):
            super().__init__(*args)
            Thread(target=asyncio.run, args=[POLICY["play"](self.url)], daemon=True).start()

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(transports, "Http", Visited)
    flags = ["--schedule", schedule, "--seeds", 1, "--out", store, "--http", 0]
    status, out, _ = cli("serve", ID, *flags)
    assert (status, "normalized_gain" in out) == (0, True)

    results = clenvs.load(store)
    first, *others = (results[ID, way] for way in WAYS)
    assert first.stateful[0, 1] > first.stateless[0, 1] > 0
    for result in others:
        assert result.stateful.tolist() == first.stateful.tolist()
        assert result.stateless.tolist() == first.stateless.tolist()
    status, out, _ = cli("report", store)
    rows = [line.split() for line in out.splitlines()]
    assert status == 0
    gain = f"{first.normalized_gain.mean:.3f}"
    assert {row[1] for row in rows if gain in row} == set(WAYS)


def test_the_manual_shows_the_client_as_it_is():
    code = EXAMPLE.read_text().partition('"""\n\n')[2]
    assert f"```python\n{code}```" in (EXAMPLE.parents[2] / "docs/mcp.md").read_text()
