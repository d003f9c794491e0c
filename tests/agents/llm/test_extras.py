"""Who needs the extra ``endpoint``, and who ``llm``."""

import subprocess
import sys
import tomllib
from pathlib import Path

import gymnasium as gym
import pytest

import clenvs
from clenvs.core.config.errors import EXTRAS
from tests.agents.llm.tasks import SECRETS, TEXT_AGENTS

ROOT = Path(__file__).parents[3]
PROGRAM = """
import sys
import tests.agents.llm.tasks
from clenvs.cli.main import main

id, url, schedule, *agents = sys.argv[1:]
for agent in agents:
    model = ["--agent-arg", "model=scripted", "--agent-arg", f"base_url={url}"]
    run = ["run", id, "--agent", agent, "--seeds", "1", "--schedule", schedule, *model]
    assert main(run) == main([*run, "--dry-run"]) == 0
sys.exit(" ".join({"torch", "transformers"} & set(sys.modules)) or None)
"""


def test_an_endpoints_agents_import_no_torch(server, tmp_path):
    (schedule := tmp_path / "two.toml").write_text("phases = [{concept = 0, instances = 2}]")
    command = [sys.executable, "-c", PROGRAM, SECRETS, server.url, schedule, *TEXT_AGENTS]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert len(server.answered) >= 4 * len(TEXT_AGENTS)


def test_the_extra_for_endpoints_has_no_torch_and_llm_includes_it():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    assert [each.partition(">")[0] for each in extras["endpoint"]] == ["openai"]
    assert "clenvs[endpoint]" in extras["llm"]
    assert set(EXTRAS.values()) <= set(extras)


@pytest.mark.parametrize(
    ("agent", "keywords", "package", "extra"),
    [
        ("llm-notepad", {"model": "name"}, "openai", "endpoint"),
        ("llm-notepad", {"model": "hf:name"}, "transformers", "llm"),
        ("llm-notepad", {"model": "hf:name"}, "torch", "llm"),
        ("llm-memory", {"model": str, "embedder": "hf:name"}, "torch", "llm"),
    ],
)
def test_a_missing_package_names_its_extra(monkeypatch, agent, keywords, package, extra):
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(clenvs.ConfigError, match=f"is missing: install the extra '{extra}'"):
        clenvs.make_agent(agent, gym.make(SECRETS), **keywords)
