"""The manual's reference has every public name. ``scripts/docs.sh`` checks that it builds."""

import inspect
import re
from pathlib import Path
from pkgutil import resolve_name

import pytest

from clenvs.cli.main import COMMANDS
from clenvs.core.config import registry
from clenvs.evaluation.stats.metrics import FORMULAS

DOCS = Path(__file__).parent.parent / "docs"
PAGES = {page.stem: page.read_text(encoding="utf-8") for page in DOCS.glob("reference/*.md")}
NAMES = re.findall(r"\.\. auto(?:class|function|exception):: ([\w.]+)", "".join(PAGES.values()))


@pytest.fixture
def tables(monkeypatch):
    pytest.importorskip("sphinx")
    monkeypatch.syspath_prepend(DOCS / "_site")
    return resolve_name("generated_tables")


@pytest.mark.parametrize(
    "module", ["clenvs", "clenvs.wrappers", "clenvs.wrappers.vector", "clenvs.agents.llm"]
)
def test_every_exported_name_is_described(module):
    exported = {f"{module}.{name}" for name in resolve_name(module).__all__}
    assert exported - set(NAMES) == set()


def test_every_learner_and_remedy_of_ours_is_described(tables):
    from clenvs.agents.neural.remedies.names import REMEDIES, make_remedies

    classes = {cls for _, cls, _, _ in tables.registrations()}
    classes |= set(map(type, make_remedies(list(REMEDIES))))
    ours = {cls for cls in classes if re.match(r"clenvs\.(?!agents\.scripted)", cls.__module__)}
    assert ours - set(map(resolve_name, NAMES)) == set()


@pytest.mark.parametrize(
    "name",
    [
        *("Result", "Agent", "BatchAgent", "Step", "Domain", "BatchDomain", "Outcome"),
        *("agents.Remedy", "agents.llm.Memory"),
    ],
)
def test_an_interface_has_no_member_without_a_description(name):
    """Sphinx would leave such a member out, and give no warning."""
    analyzer = pytest.importorskip("sphinx.pycode").ModuleAnalyzer
    members, described = set(), set(FORMULAS)
    for cls in resolve_name(f"clenvs.{name}").__mro__:
        if cls.__module__.startswith("clenvs."):
            members |= {*vars(cls), *inspect.get_annotations(cls)}
            comments = analyzer.for_module(cls.__module__).find_attr_docs()
            described |= {key for owner, key in comments if owner == cls.__name__}
            described |= {key for key, value in vars(cls).items() if _has_docstring(value)}
    assert {member for member in members - described if not member.startswith("_")} == set()


def _has_docstring(value):
    is_code = inspect.isroutine(value) or isinstance(value, property)
    return is_code and bool(value.__doc__)


@pytest.mark.parametrize(
    ("page", "entries"),
    [
        ("command-line", [*(f"## clenvs {name}\n" for name in COMMANDS), "| `--lanes N` |"]),
        ("ids", [f"| `{id}` |" for id in registry.ENVS if id.startswith("CL/")]),
        ("result", [f" Result.{name}\n" for name in FORMULAS]),
    ],
)
def test_a_generated_page_has_every_entry(tables, page, entries):
    text = tables.filled(PAGES[page])
    assert [entry for entry in entries if entry not in text] == []


def test_every_example_is_listed():
    examples = {path.name for path in DOCS.parent.glob("scripts/examples/*.py")}
    assert set(re.findall(r"^\| \[(\w+\.py)\]", PAGES["examples"], re.MULTILINE)) == examples


def test_the_index_leads_to_every_page_on_github_too():
    linked = set(re.findall(r"\]\(([^)#]+)", (DOCS / "index.md").read_text(encoding="utf-8")))
    pages = {page.relative_to(DOCS).as_posix() for page in DOCS.rglob("*.md")}
    assert pages - linked == {"index.md"}
