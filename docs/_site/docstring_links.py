"""Links the public names in docstrings, and says of each agent how it is registered."""

import functools
import inspect
import re
from typing import Any

from generated_tables import keywords_text, registrations
from sphinx.application import Sphinx

import clenvs
from clenvs.core.config import registry


def link_names(app: Sphinx, what: str, name: str, obj: Any, options: Any, lines: list[str]) -> None:
    """A name that the reference lacks stays plain code."""

    def link(found: re.Match[str]) -> str:
        is_exported = found[1].partition(".")[0] in clenvs.__all__
        return f":py:obj:`{found[1]} <{'clenvs.' * is_exported}{found[1]}>`"

    lines[:] = [re.sub(r"``([A-Z][\w.]*|clenvs\.[\w.]+)``", link, line) for line in lines]


def say_registered(
    app: Sphinx, what: str, name: str, obj: Any, options: Any, lines: list[str]
) -> None:
    if not inspect.isclass(obj):
        return
    sentences = []
    for agent, ids, keywords in by_class().get(obj, []):
        where = ", ".join(f"``{registry.short_name(id)}``" for id in ids if id) or "any id"
        sentences.append(f"On {where}" if sentences else f"Registered as ``{agent}`` for {where}")
        if keywords:
            lead = "," if len(sentences) == 1 else ""
            sentences[-1] += f"{lead} with {keywords_text(keywords).replace('`', '``')}"
    if sentences:
        lines[:0] = [". ".join(sentences) + ".", ""]


@functools.cache
def by_class() -> dict[type, list[tuple[str, list[str | None], dict[str, Any]]]]:
    found: dict[type, list[tuple[str, list[str | None], dict[str, Any]]]] = {}
    for name, cls, ids, entry in registrations():
        found.setdefault(cls, []).append((name, ids, entry.keywords))
    return found


def setup(app: Sphinx) -> None:
    app.connect("autodoc-process-docstring", link_names)
    app.connect("autodoc-process-docstring", say_registered)
