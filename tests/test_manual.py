"""What the manual's first pages promise, beyond that their code runs."""

import inspect
import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import clenvs
from clenvs.evaluation.stats.metrics import FORMULAS

DOCS = Path(__file__).parent.parent / "docs"


def fenced(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)


def section(page, heading):
    return (DOCS / page).read_text().partition(f"\n## {heading}\n")[2].partition("\n## ")[0]


def python(folder, *arguments):
    done = subprocess.run([sys.executable, *arguments], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.slow
def test_the_recipe_for_a_domain_works_step_by_step(tmp_path):
    *steps, script = fenced("own-domain.md", "python")

    def after(count, command):
        (tmp_path / "cafe.py").write_text("\n\n".join(steps[:count]))
        return json.loads(python(tmp_path, "-m", *shlex.split(command), "--json"))

    raw, normalized, audit = map(after, (2, 3, 3), fenced("own-domain.md", "sh"))
    assert raw["gain"]["low"] > 0
    assert raw["normalized_reward"] is None
    assert normalized["normalized_reward"]["low"] > 0.5
    assert [check["passed"] for check in audit["checks"].values()] == [True] * 5
    assert all(f"| `{name}` |" in section("own-domain.md", "The audit") for name in audit["checks"])
    assert float(python(tmp_path, "-c", script).split()[0]) > 0.5


def test_every_method_of_an_agent_is_explained():
    hooks = section("agents.md", "Hooks")
    methods = {
        name
        for cls in (clenvs.Agent, clenvs.BatchAgent)
        for name, _ in inspect.getmembers(cls, inspect.isroutine)
        if not name.startswith("_")
    }
    assert {"close", "rekey"} <= methods
    assert {name for name in methods if not re.search(rf"`(self\.)?{name}\(", hooks)} == set()


def test_every_metric_is_explained():
    metrics = section("concepts.md", "Metrics")
    assert [name for name in FORMULAS if f"`{name}`" not in metrics] == []
