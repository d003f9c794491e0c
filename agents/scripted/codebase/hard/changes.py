"""Writes the diff of a fix or a feature, in chosen conventions."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from string import Template

from clenvs.agents.scripted.codebase.hard.diagnosis import Fix
from clenvs.agents.scripted.codebase.hard.landmarks import Line
from clenvs.agents.scripted.codebase.hard.tickets import Ticket
from clenvs.domains.codebase.hard.conventions import RIVALS
from clenvs.domains.codebase.hard.generator.features import body_of
from clenvs.domains.codebase.hard.generator.handlers import styled
from clenvs.domains.codebase.hard.generator.rivals import ERROR_CLASSES

_END = 9999  # a line past the end of any file


def diff(ticket: Ticket, fix: Fix | None, chosen: Sequence[str], lines: dict[str, Line]) -> str:
    """A change that keeps the ``chosen`` conventions. ``lines`` has its landmarks, by word."""
    number, command = ticket.terms["ticket"], ticket.terms["command"]
    hunks = [*(_fix(number, fix, chosen, lines) if fix else _feature(ticket, chosen, lines))]
    entry = f"* {number}: {'Fixed' if fix else 'Added'} {command}."
    hunks += [_inserted(lines[log].path, 2, entry) for log in RIVALS["log"] if log in chosen]
    files: dict[str, str] = {}
    for path, hunk in hunks:
        files[path] = files.get(path, f"--- {path}\n+++ {path}\n") + hunk
    return "".join(files.values())


def _fix(
    number: str, fix: Fix, chosen: Sequence[str], lines: dict[str, Line]
) -> Iterator[tuple[str, str]]:
    new = f"{fix.new}  # {number}" if "comment" in chosen else fix.new
    yield fix.path, f"@@ -{fix.number} @@\n-{fix.old}\n+{new}\n"
    for line in (lines[counter] for counter in ("revision", "build") if counter in chosen):
        raised = int(line.text.partition("=")[2]) + 1
        yield line.path, f"@@\n-{line.text}\n+{line.name} = {raised}\n"
    if "tag" in chosen:
        tag = lines["tag"]
        yield fix.path, f'@@\n+@{tag.name}("{number}")\n {fix.header}\n'
        yield _inserted(fix.path, 2, f"from {tag.module} import {tag.name}")


def _feature(
    ticket: Ticket, chosen: Sequence[str], lines: dict[str, Line]
) -> Iterator[tuple[str, str]]:
    assert ticket.feature is not None
    terms, settings = ticket.terms, lines["settings"]
    command, path = terms["command"], terms["path"]
    name = command.replace("-", "_")
    errors, helper = (next(k for k in chosen if k in RIVALS[r]) for r in ("errors", "helper"))
    body = textwrap.indent(styled(body_of(ticket.feature, terms), errors, helper), "    ")
    code = f"def {name}({', '.join(['ctx', *ticket.feature.parameters.split()])}):\n{body}"
    if "decorator" in chosen:
        code = f'@$decorator("{command}")\n{code}'
    if "exports" in chosen:
        code += f'\n\n\n{lines["exports"].name}["{command}"] = {name}'

    words = Template(code).get_identifiers()
    names = {word: ERROR_CLASSES.get(word) or lines[word].name for word in words}
    homes = {word: lines["typed" if word in ERROR_CLASSES else word].module for word in words}
    yield _inserted(path, 2, "\n".join(f"from {homes[w]} import {names[w]}" for w in words))
    yield _inserted(path, _END, f"\n\n{Template(code).substitute(names)}")
    yield _inserted(
        settings.path, settings.number, f'    "{terms["setting"]}": {terms["default"]},'
    )

    target = f"{Line(path, 0, '').module}:{name}"
    entries = {"routes": f'    "{command}": "{target}",', "manifest": f"{command} = {target}"}
    for key in (key for key in entries if key in chosen):
        yield _inserted(lines[key].path, lines[key].number, entries[key])


def _inserted(path: str, after: int, text: str) -> tuple[str, str]:
    return path, f"@@ -{after},0 @@\n{re.sub('(?m)^', '+', text)}\n"
