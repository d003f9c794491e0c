"""Writes the commands from the parser, the ids and agents from the registry, and the metrics.

A page asks for one with a comment, such as ``<!-- generated: commands -->``.
"""

import argparse
import inspect
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from sphinx.application import Sphinx

from clenvs.cli.main import make_parser
from clenvs.core.config import registry
from clenvs.core.config.loading import load
from clenvs.evaluation.stats.metrics import FORMULAS


def commands() -> str:
    parser = make_parser()
    (parsers,) = (a.choices for a in parser._actions if isinstance(a, argparse._SubParsersAction))
    return "\n".join(_command(own) for own in parsers.values())


def _command(parser: argparse.ArgumentParser) -> str:
    actions = [action for action in parser._actions if action.dest != "help"]
    formatter = argparse.HelpFormatter(parser.prog, width=200)
    needed = [action for action in actions if action.required or not action.option_strings]
    formatter.add_usage(None, needed, [], prefix="")
    rows = [
        (f"`{formatter._format_action_invocation(action)}`", _help(action)) for action in actions
    ]
    return (
        f"## {parser.prog}\n\n{_sentence(parser.description or '')}\n\n"
        f"```text\n{formatter.format_help().strip()} [options]\n```\n\n"
        f"{_table(('argument', 'meaning'), rows)}"
    )


def _help(action: argparse.Action) -> str:
    text = re.sub(r"(--[a-z][a-z-]*)", r"`\1`", action.help or "")
    notes = ["required"] if action.required and action.option_strings else []
    if action.default and str(action.default) not in text:
        notes.append(f"default: {action.default}")
    if isinstance(action, argparse._AppendAction) and "repeat" not in text:
        notes.append("may be repeated")
    return f"{text} ({'; '.join(notes)})" if notes else text


def metrics() -> str:
    entry = "```{{py:attribute}} Result.{}\n:module: clenvs\n\n{}\n```\n"
    return "\n".join(entry.format(name, formula) for name, formula in FORMULAS.items())


def ids() -> str:
    rows = [
        (f"`{id}`", f"`{registry.short_name(id)}`", entry.summary)
        for id, entry in registry.ENVS.items()
    ]
    return _table(("id", "short form", "what it is"), rows)


def agents() -> str:
    homes: dict[tuple[str, type], tuple[str, list[str | None]]] = {}
    for name, cls, own, entry in registrations():
        if not _is_scripted(cls):
            homes.setdefault((name, cls), (entry.summary, []))[1].extend(own)
    rows = [
        (f"{{py:class}}`{name} <{cls.__module__}.{cls.__name__}>`", summary, _where(own))
        for (name, cls), (summary, own) in homes.items()
    ]
    return _table(("agent", "what it is", "registered for"), rows)


def scripted_agents() -> str:
    homes: dict[str, tuple[str, dict[str, list[str | None]]]] = {}
    for name, cls, own, entry in registrations():
        if _is_scripted(cls):
            defaults = {
                key: each.default
                for key, each in inspect.signature(cls).parameters.items()
                if each.default is not each.empty and key != "seed"
            }
            by_keywords = homes.setdefault(name, (entry.summary, {}))[1]
            by_keywords.setdefault(keywords_text(defaults), []).extend(own)
    rows = [
        (
            f"`{name}`",
            summary,
            _where([id for own in by_keywords.values() for id in own]),
            "; ".join(f"{text} on {_where(own)}" for text, own in by_keywords.items() if text),
        )
        for name, (summary, by_keywords) in homes.items()
    ]
    return _table(("agent", "what it does", "registered for", "keywords"), rows)


def registrations() -> Iterator[tuple[str, type, list[str | None], registry.AgentEntry]]:
    """Each agent's name, class and entry, with the ids that share that entry. None is any id."""
    found: dict[tuple[str, str], tuple[registry.AgentEntry, list[str | None]]] = {}
    for id, own in registry.AGENTS.items():
        for name, entry in own.items():
            found.setdefault((name, repr(entry)), (entry, []))[1].append(id)
    for (name, _), (entry, homes) in found.items():
        yield name, load(str(entry.agent)), homes, entry


def keywords_text(keywords: Mapping[str, Any]) -> str:
    return ", ".join(f"`{key}={value!r}`" for key, value in keywords.items())


def _is_scripted(cls: type) -> bool:
    return cls.__module__.startswith("clenvs.agents.scripted.")


def _where(homes: Sequence[str | None]) -> str:
    if None in homes:
        return "any id"
    return ", ".join(registry.short_name(id) for id in registry.ENVS if id in homes)


def _sentence(text: str) -> str:
    return f"{text[:1].upper()}{text[1:]}."


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


TABLES = {
    "commands": commands,
    "metrics": metrics,
    "ids": ids,
    "agents": agents,
    "scripted agents": scripted_agents,
}


def fill(app: Sphinx, docname: str, source: list[str]) -> None:
    source[0] = re.sub(r"<!-- generated: (.*) -->", lambda found: TABLES[found[1]](), source[0])


def setup(app: Sphinx) -> None:
    app.connect("source-read", fill)
