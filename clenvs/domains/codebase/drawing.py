"""Draws an instance as an editor would show it: the report, the tree, a file and the tests."""

import keyword
import re
import textwrap

import numpy as np
from PIL import Image, ImageDraw

from clenvs.core.batches import Array
from clenvs.core.lettering import font
from clenvs.domains.codebase import wording
from clenvs.domains.codebase.rules import BUDGET, Workspace
from clenvs.domains.codebase.world import COMMANDS, ENTRIES

_BACK, _PANEL, _DIM, _INK = "#14181f", "#1d232d", "#5c6878", "#dde3ea"
_BLUE, _AMBER, _GREEN, _RED, _VIOLET = "#5aa9f0", "#f0b04a", "#5cc689", "#ef6b6b", "#c397f0"
_TOKEN = re.compile(r'""".*"""|"[^"]*"|\w+|.')
_COLUMNS, _ROWS, _LINE_HEIGHT = 66, 17, 14


def picture(workspace: Workspace) -> Array:
    """A 640 by 400 image of what the agent has seen and done. It does not show the bug."""
    image = Image.new("RGB", (640, 400), _BACK)
    pen = ImageDraw.Draw(image)
    for row, line in enumerate(textwrap.wrap(wording.report(workspace), 94)[:3]):
        pen.text((12, 8 + 15 * row), line, _AMBER, font(12))
    _tree(pen, workspace)
    _file(pen, workspace)
    _progress(pen, workspace)
    return np.array(image)


def _tree(pen: ImageDraw.ImageDraw, workspace: Workspace) -> None:
    """A row for each folder and a square for each module: blue once read, amber if latest."""
    style = workspace.project.world.style
    pen.rounded_rectangle((8, 58, 156, 346), 6, _PANEL)
    pen.text((16, 63), f"{style.root}{style.package}/", _INK, font(11, "DejaVuSans-Bold"))
    for row, folder in enumerate(style.folders):
        pen.text((20, 83 + 32 * row), f"{folder.replace('.', '/')}/"[-22:], _INK, font(10))
    for slot, path in workspace.project.paths.items():
        row, column = divmod(slot, ENTRIES)
        x, y = 21 + 16 * column, 98 + 32 * row
        colour = _BLUE if path in workspace.visited else "#39434f"
        pen.rounded_rectangle(
            (x, y, x + 11, y + 11), 2, _AMBER if workspace.visited[-1:] == [path] else colour
        )


def _file(pen: ImageDraw.ImageDraw, workspace: Workspace) -> None:
    pen.rounded_rectangle((164, 58, 632, 346), 6, _PANEL)
    if not workspace.visited:
        pen.text((398, 202), "no file is open", _DIM, font(12), "mm")
        return
    path, mono = workspace.visited[-1], font(11, "DejaVuSansMono")
    pen.text((172, 63), path[-64:], _INK, font(11, "DejaVuSans-Bold"))
    before = workspace.original(path).split("\n")
    rows = [
        (number if start == 0 else None, line not in before, part)
        for number, line in enumerate((workspace.source(path) or "").splitlines()[:99], 1)
        for start, part in _wrapped(line)
    ]
    for row, (number, is_new, tokens) in enumerate(rows[:_ROWS]):
        x, y = 192.0, 86 + _LINE_HEIGHT * row
        if is_new:
            pen.rectangle((166, y, 630, y + _LINE_HEIGHT - 1), "#24402f")
        pen.text((184, y), str(number or ""), _DIM, mono, "ra")
        for token, colour in tokens:
            pen.text((x, y), token, colour, mono)
            x += mono.getlength(token)


def _wrapped(line: str) -> list[tuple[int, list[tuple[str, str]]]]:
    """A line's coloured tokens, in rows that fit the panel."""
    rows: list[list[tuple[str, str]]] = [[]]
    for token in _TOKEN.findall(line[:400].encode("ascii", "replace").decode()):
        colour = _GREEN if token[0] == '"' else _VIOLET if keyword.iskeyword(token) else _INK
        for word in re.findall(r"\S+|\s", token):
            if sum(len(text) for text, _ in rows[-1]) + len(word) > _COLUMNS:
                rows.append([(" " * 8, _INK)])
            rows[-1].append((word, colour))
    return list(enumerate(rows))


def _progress(pen: ImageDraw.ImageDraw, workspace: Workspace) -> None:
    verdict = workspace.verdict or workspace.tested
    pen.text((12, 356), "tests", _DIM, font(11))
    failing = {failure.command for failure in verdict.failures} if verdict else set()
    for command in range(COMMANDS):
        is_red = verdict is not None and (verdict.breakdown or command in failing)
        colour = _RED if is_red else _GREEN if verdict else "#39434f"
        pen.ellipse((52 + 17 * command, 357, 63 + 17 * command, 368), colour)
    pen.text((630, 356), wording.status(workspace).strip("[]"), _INK, font(11), "ra")
    for step in range(BUDGET):
        x = 12 + 15.5 * step
        pen.rectangle((x, 380, x + 12, 388), _BLUE if step < workspace.used else "#39434f")
