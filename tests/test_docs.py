"""The docs' code runs, and their links and paths lead somewhere."""

import re
import shlex
import sys
from pathlib import Path

import pytest

from clenvs.cli.main import COMMANDS, make_parser

ROOT = Path(__file__).parent.parent
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])


def blocks(page):
    found = re.findall(r"(<!-- not run -->\n+)?```python\n(.*?)```", page.read_text(), re.DOTALL)
    return [code for skipped, code in found if not skipped]


def run_page(page):
    names = {"__name__": f"docs_{page.stem}"}
    for code in blocks(page):
        exec(compile(code, str(page), "exec"), names)
    return names


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page)], ids=lambda page: page.stem
)
def test_a_pages_code_runs(page):
    names = run_page(page)
    assert len(names) > 2
    if page.stem == "own-domain":
        assert names["result"].gain.low > 0
        assert names["result"].normalized_gain is None
        assert names["found"].checks["shared_structure"].passed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_a_pages_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_files_that_a_page_names_exist(page):
    named = re.findall(r"(?<![\w/.])(?:scripts|agents|clenvs|tests)/[\w/.-]*\w", page.read_text())
    assert [path for path in named if not (ROOT / path).exists()] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_a_pages_commands_parse(page):
    text = page.read_text().replace("\\\n", " ")
    for command in re.findall(rf"(?:^|`)clenvs ((?:{'|'.join(COMMANDS)}) [^`\n]*)", text, re.M):
        if "[" not in command and not re.search(r"--(seeds|workers) [A-Z]", command):  # a synopsis
            assert make_parser().parse_args(shlex.split(command, comments=True)).execute
