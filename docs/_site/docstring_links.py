"""Links the names and pages in docstrings, and says of each agent how it is registered."""

import functools
import inspect
import re
from collections import Counter
from pathlib import Path
from typing import Any

from generated_tables import keywords_text, registrations
from sphinx.application import Sphinx

from clenvs.core.config import registry


def skip_overrides(
    app: Sphinx, what: str, name: str, obj: Any, skip: bool, options: Any
) -> bool | None:
    """A method with no docstring would borrow its base's, and Gymnasium's don't describe ours."""
    return True if inspect.isfunction(obj) and not obj.__doc__ else None


def keep_prose(app: Sphinx, what: str, name: str, obj: Any, options: Any, lines: list[str]) -> None:
    """Napoleon would take whatever precedes an attribute's first colon for its type."""
    if lines and lines[0].startswith("Alias for field number"):  # a named tuple's filler
        lines.clear()
    elif lines and what in ("attribute", "property"):
        lines[0] = f": {lines[0]}"


def link_names(app: Sphinx, what: str, name: str, obj: Any, options: Any, lines: list[str]) -> None:
    """A name that the reference lacks stays plain code."""

    def link(found: re.Match[str]) -> str:
        owner = found[1].partition(".")[0]
        return f":py:obj:`{found[1]} <{homes().get(owner, '')}{found[1]}>`"

    lines[:] = [re.sub(r"``([A-Z][\w.]*|clenvs\.[\w.]+)``", link, line) for line in lines]
    lines[:] = [re.sub(r"``(docs/[\w/-]+)\.md``", r":doc:`\1.md </\1>`", line) for line in lines]


@functools.cache
def homes() -> dict[str, str]:
    """What precedes each class's name in the reference, unless two classes have that name."""
    pages = Path(__file__).parent.parent.glob("reference/*.md")
    text = "".join(page.read_text(encoding="utf-8") for page in pages)
    found = re.findall(r"auto(?:class|exception):: ([\w.]+\.)(\w+)", text)
    counts = Counter(name for _, name in found)
    return {name: home for home, name in found if counts[name] == 1}


def say_registered(
    app: Sphinx, what: str, name: str, obj: Any, options: Any, lines: list[str]
) -> None:
    if not inspect.isclass(obj):
        return
    clauses: list[str] = []
    for agent, ids, keywords in by_class().get(obj, []):
        where = ", ".join(f"``{registry.short_name(id)}``" for id in ids if id) or "any id"
        given = f", with {keywords_text(keywords).replace('`', '``')}" if keywords else ""
        clauses.append(f"{'' if clauses else f'Registered as ``{agent}`` '}for {where}{given}")
    if clauses:
        lines[:0] = ["; and ".join(clauses) + ".", ""]


@functools.cache
def by_class() -> dict[type, list[tuple[str, list[str | None], dict[str, Any]]]]:
    found: dict[type, list[tuple[str, list[str | None], dict[str, Any]]]] = {}
    for name, cls, ids, entry in registrations():
        found.setdefault(cls, []).append((name, ids, entry.keywords))
    return found


def setup(app: Sphinx) -> None:
    app.connect("autodoc-skip-member", skip_overrides)
    app.connect("autodoc-process-docstring", keep_prose, priority=400)  # before Napoleon
    app.connect("autodoc-process-docstring", link_names)
    app.connect("autodoc-process-docstring", say_registered)
