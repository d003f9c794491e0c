"""The manual's reference, as Sphinx builds it, has every public name."""

import inspect
import re
import subprocess
import sys
import zlib
from pathlib import Path
from pkgutil import resolve_name

import pytest

from clenvs.cli.main import COMMANDS
from clenvs.core.config import registry

ROOT = Path(__file__).parent.parent
DOCS = ROOT / "docs"
EXPORTING = ("clenvs", "clenvs.wrappers", "clenvs.wrappers.vector", "clenvs.agents.llm")
INTERFACES = ("Result", "Agent", "BatchAgent", "Step", "Outcome", "Domain", "agents.Remedy")
#: What only the package itself calls, or keeps for release 0.1.0.
LEFT_OUT = {f"clenvs.Result.{name}" for name in ("of_arms", "arms", "figures")}
LEFT_OUT |= {"clenvs.Domain.enter"}


@pytest.mark.slow
def test_the_built_reference_has_every_public_name(tmp_path):
    """One test, since the build takes seconds. Sphinx drops a member that has no description."""
    pytest.importorskip("sphinx")
    only = ["-D", "include_patterns=docs/reference/*.md", "-D", "root_doc=docs/reference/ids"]
    command = [sys.executable, "-m", "sphinx", "--conf-dir", DOCS, *only, ROOT, tmp_path]
    built = subprocess.run(command, capture_output=True, text=True)
    assert built.returncode == 0, built.stderr
    inventory = zlib.decompress((tmp_path / "objects.inv").read_bytes().split(b"\n", 4)[4])
    described = set(re.findall(r"^(\S+) py:", inventory.decode(), re.MULTILINE))

    public = {f"{module}.{name}" for module in EXPORTING for name in resolve_name(module).__all__}
    for name in (*INTERFACES, "agents.llm.Memory"):
        public |= {f"clenvs.{name}.{member}" for member in members(f"clenvs.{name}")}
    assert public - described == LEFT_OUT
    assert set(learners_and_remedies()) - described == set()

    ids, commands = (
        (tmp_path / f"docs/reference/{page}.html").read_text(encoding="utf-8")
        for page in ("ids", "command-line")
    )
    assert [name for name in COMMANDS if f"<h2>clenvs {name}<" not in commands] == []
    assert "--lanes" in commands
    assert "CL/Forage-v0" in ids


def members(name):
    ours = [cls for cls in resolve_name(name).__mro__ if cls.__module__.startswith("clenvs.")]
    found = {member for cls in ours for member in (*vars(cls), *inspect.get_annotations(cls))}
    return {member for member in found if not member.startswith("_")}


def learners_and_remedies():
    from clenvs.agents.neural.remedies.names import REMEDIES, make_remedies

    classes = list(map(type, make_remedies(list(REMEDIES))))
    entries = {str(entry.agent) for own in registry.AGENTS.values() for entry in own.values()}
    classes += [resolve_name(entry) for entry in entries if entry.startswith("clenvs.")]
    names = [f"{cls.__module__}.{cls.__name__}" for cls in classes]
    return [name for name in names if ".scripted." not in name]  # those have a table instead


def test_every_example_is_listed():
    page = (DOCS / "reference/examples.md").read_text(encoding="utf-8")
    examples = {path.name for path in ROOT.glob("scripts/examples/*.py")}
    assert set(re.findall(r"^\| \[(\w+\.py)\]", page, re.MULTILINE)) == examples


def test_the_index_leads_to_every_page_on_github_too():
    linked = set(re.findall(r"\]\(([^)#]+)", (DOCS / "index.md").read_text(encoding="utf-8")))
    pages = {page.relative_to(DOCS).as_posix() for page in DOCS.rglob("*.md")}
    assert pages - linked == {"index.md"}
