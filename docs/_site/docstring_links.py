"""Links the names and pages in docstrings, and says of each agent how it is registered."""

import functools
import inspect
import re
from typing import Any

from generated_tables import keywords_text, registrations
from sphinx.application import Sphinx

import clenvs
from clenvs.core.config import registry


def keep_prose(app: Sphinx, what: str, name: str, obj: Any, options: Any, lines: list[str]) -> None:
    """Napoleon would take whatever precedes an attribute's first colon for its type."""
    if lines and lines[0].startswith("Alias for field number"):  # a named tuple's filler
        lines.clear()
    elif lines and what in ("attribute", "property"):
        lines[0] = f": {lines[0]}"


def link_names(app: Sphinx, what: str, name: str, obj: Any, options: Any, lines: list[str]) -> None:
    """A name that the reference lacks stays plain code."""

    def link(found: re.Match[str]) -> str:
        is_exported = found[1].partition(".")[0] in clenvs.__all__
        return f":py:obj:`{found[1]} <{'clenvs.' * is_exported}{found[1]}>`"

    lines[:] = [re.sub(r"``([A-Z][\w.]*|clenvs\.[\w.]+)``", link, line) for line in lines]
    lines[:] = [re.sub(r"``(docs/[\w/-]+)\.md``", r":doc:`/\1`", line) for line in lines]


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
    app.connect("autodoc-process-docstring", keep_prose, priority=400)  # before Napoleon
    app.connect("autodoc-process-docstring", link_names)
    app.connect("autodoc-process-docstring", say_registered)
