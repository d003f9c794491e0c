"""Draws the warehouse's tables and join paths, with the last query and what came of it."""

import re
import textwrap

from clenvs.core.batches import Array
from clenvs.domains.database import naming as slots
from clenvs.domains.database import rules
from clenvs.domains.database.naming import table_slot
from clenvs.domains.database.subjects import OWNERS
from clenvs.domains.database.world import IN_LOOKUP, ISO, SECONDS, Layout, Storage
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
    WIDTH,
    Canvas,
)
from clenvs.domains.parts.sql.result import Result

_LEFTS = (16, 172, 350, 498)  # of the columns: side tables, facts, dimensions, lookups
_WIDTHS = (136, 146, 126, 126)
_TOP, _BOTTOM = 62, 244

Box = tuple[float, float, float, float]


def picture(
    layout: Layout, question: str, used: int, last: tuple[str, Result] | None, verdict: str
) -> Array:
    """For the onlooker: it shows the quirks, which the agent has to find."""
    canvas = Canvas()
    canvas.text((16, 10), "\n".join(textwrap.wrap(question, 78)[:3]), INK, 13, "la", BOLD)
    _schema(canvas, layout, set(re.findall(r"\w+", last[0].lower())) if last else set())
    canvas.box((16, 254), (WIDTH - 16, 366), PANEL, 6)
    if last:
        _query(canvas, *last)
    for query in range(rules.BUDGET):
        left = 16 + 13 * query
        canvas.box((left, 378), (left + 9, 388), BLUE if query < used else GRID, 2)
    canvas.text((218, 383), f"{used} of {rules.BUDGET} queries")
    canvas.text((WIDTH - 16, 383), verdict, GREEN if verdict.startswith("Right") else RED, 12, "rm")
    return canvas.pixels()


def _query(canvas: Canvas, sql: str, result: Result) -> None:
    for row, line in enumerate(textwrap.wrap(" ".join(sql.split()), 88, max_lines=6)):
        canvas.text((26, 266 + 14 * row), line, BLUE, face=MONO)
    cells = result.error or "; ".join(" ".join(row[:2]) for row in result.rows) or "no rows"
    shown = " ".join(cells.split())[:86]
    canvas.text((26, 353), f"> {shown}", RED if result.error else INK, face=MONO)


def _schema(canvas: Canvas, layout: Layout, words: set[str]) -> None:
    columns: list[dict[int, str]] = [{}, {}, {slots.DIMENSION + each: "" for each in range(3)}, {}]
    joins = []
    for storage in layout.live:
        fact = table_slot(storage.fact, storage.table)
        columns[1][fact] = _quirks(storage)
        joins += [(fact, dimension) for dimension in columns[2]]
        for variant, exists in ((slots.DETAILS, storage.split), (slots.CODES, any(storage.codes))):
            if exists:
                columns[0][table_slot(storage.fact, variant)] = ""
                joins.append((table_slot(storage.fact, variant), fact))
        copies = (each for each in layout.stale if each.fact == storage.fact)
        columns[0] |= {table_slot(each.fact, each.table): "stale" for each in copies}
    for attribute, place in enumerate(layout.places):
        if place == IN_LOOKUP:
            columns[3][slots.LOOKUP + attribute] = ""
            joins.append((slots.DIMENSION + OWNERS[attribute], slots.LOOKUP + attribute))
    columns[3] |= {slots.STAFF: "", slots.LOG: ""}

    boxes: dict[int, Box] = {}
    for column, left, width in zip(columns, _LEFTS, _WIDTHS, strict=True):
        half = 25 if column is columns[1] else 11
        for row, slot in enumerate(column):
            middle = _TOP + (_BOTTOM - _TOP) * (row + 0.5) / len(column)
            boxes[slot] = left, middle - half, left + width, middle + half
    names = layout.naming.tables
    queried = {slot for slot in boxes if names[slot].lower() in words}
    for ends in sorted(joins, key=queried.issuperset):
        start, end = (boxes[slot] for slot in ends)
        line = (start[2], (start[1] + start[3]) / 2), (end[0], (end[1] + end[3]) / 2)
        canvas.line(line, *((BLUE, 2) if queried.issuperset(ends) else (GRID, 1)))
    for column in columns:
        for slot, note in column.items():
            x, y, right, bottom = boxes[slot]
            canvas.box((x, y), (right, bottom), PANEL, 4, BLUE if slot in queried else GRID)
            canvas.text((x + 6, y + 11), names[slot], AMBER if note == "stale" else INK, 10)
            if note == "stale":
                canvas.text((right - 4, y - 5), "stale copy", AMBER, 8, "rm")
            else:
                canvas.text((x + 6, y + 21), textwrap.fill(note, 28), FAINT, 9, "la")


def _quirks(storage: Storage) -> str:
    clock = {ISO: "ISO dates", SECONDS: "epoch s"}.get(storage.clock, "epoch ms")
    maybe = {
        "coded": any(storage.codes),
        "soft deletes": storage.deleted,
        "duplicates": storage.duplicated,
    }
    return ", ".join(["cents" if storage.cents else "dollars", clock, *filter(maybe.get, maybe)])
