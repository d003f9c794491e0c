"""Draws an instance as an editor would show it: the report, the tree, a file and the tests."""

import keyword
import re
import textwrap

from clenvs.core.batches import Array
from clenvs.domains.codebase import wording
from clenvs.domains.codebase.rules import BUDGET, Workspace
from clenvs.domains.codebase.world import COMMANDS, ENTRIES
from clenvs.domains.parts.canvas import (
    AMBER,
    BLUE,
    BOLD,
    FAINT,
    GREEN,
    GRID,
    INK,
    MONO,
    PANEL,
    RED,
    VIOLET,
    Canvas,
)

_TOKEN = re.compile(r'""".*"""|"[^"]*"|\w+|.')
_COLUMNS, _ROWS, _LINE_HEIGHT = 66, 17, 14


def picture(workspace: Workspace) -> Array:
    """A 640 by 400 image of what the agent has seen and done. It does not show the bug."""
    canvas = Canvas()
    for row, line in enumerate(textwrap.wrap(wording.report(workspace), 94)[:3]):
        canvas.text((12, 15 + 15 * row), line, AMBER, 12)
    _tree(canvas, workspace)
    path = workspace.visited[-1] if workspace.visited else ""
    editor(canvas, path, workspace.original(path), workspace.source(path) or "")
    _progress(canvas, workspace)
    return canvas.pixels()


def _tree(canvas: Canvas, workspace: Workspace) -> None:
    """A row for each folder and a square for each module: blue once read, amber if latest."""
    style = workspace.project.world.style
    canvas.box((8, 58), (156, 346), PANEL, 6)
    canvas.text((16, 70), f"{style.root}{style.package}/", INK, face=BOLD)
    for row, folder in enumerate(style.folders):
        canvas.text((20, 89 + 32 * row), f"{folder.replace('.', '/')}/"[-22:], INK, 10)
    colours = dict.fromkeys(workspace.visited, BLUE) | dict.fromkeys(workspace.visited[-1:], AMBER)
    for slot, path in workspace.project.paths.items():
        row, column = divmod(slot, ENTRIES)
        x, y = 21 + 16 * column, 98 + 32 * row
        canvas.box((x, y), (x + 11, y + 11), colours.get(path, GRID), 2)


def editor(canvas: Canvas, path: str, original: str, source: str, first: int = 1) -> None:
    """The open file, if there is a path, from its line ``first`` on. New lines are green."""
    canvas.box((164, 58), (632, 346), PANEL, 6)
    if not path:
        canvas.text((398, 202), "no file is open", FAINT, 12, "mm")
        return
    canvas.text((172, 70), path[-64:], INK, face=BOLD)
    before = original.split("\n")
    rows = [
        (number if start == 0 else None, line not in before, part)
        for number, line in enumerate(source.splitlines()[first - 1 :][:_ROWS], first)
        for start, part in _wrapped(line)
    ]
    for row, (number, is_new, tokens) in enumerate(rows[:_ROWS]):
        x, y = 192.0, 93 + _LINE_HEIGHT * row
        if is_new:
            canvas.box((166, y - _LINE_HEIGHT / 2), (630, y + _LINE_HEIGHT / 2), "#24402f")
        canvas.text((184, y), str(number or ""), anchor="rm", face=MONO)
        for token, colour in tokens:
            canvas.text((x, y), token, colour, face=MONO)
            x += canvas.length(token, face=MONO)


def _wrapped(line: str) -> list[tuple[int, list[tuple[str, str]]]]:
    """A line's coloured tokens, in rows that fit the panel."""
    rows: list[list[tuple[str, str]]] = [[]]
    for token in _TOKEN.findall(line[:400].encode("ascii", "replace").decode()):
        colour = GREEN if token[0] == '"' else VIOLET if keyword.iskeyword(token) else INK
        for word in re.findall(r"\S+|\s", token):
            if sum(len(text) for text, _ in rows[-1]) + len(word) > _COLUMNS:
                rows.append([(" " * 8, INK)])
            rows[-1].append((word, colour))
    return list(enumerate(rows))


def _progress(canvas: Canvas, workspace: Workspace) -> None:
    verdict = workspace.verdict or workspace.tested
    canvas.text((12, 362), "tests")
    failing = {failure.command for failure in verdict.failures} if verdict else set()
    for command in range(COMMANDS):
        is_red = verdict is not None and (verdict.breakdown or command in failing)
        canvas.dot((58 + 17 * command, 362), RED if is_red else GREEN if verdict else GRID, 5.5)
    canvas.text((630, 362), wording.status(workspace).strip("[]"), INK, anchor="rm")
    for step in range(BUDGET):
        x = 12 + 15.5 * step
        canvas.box((x, 380), (x + 12, 388), BLUE if step < workspace.used else GRID)
