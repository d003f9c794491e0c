"""Draws the warehouse's tables and join paths, with the last query and what came of it."""

import re
import textwrap

import numpy as np
from PIL import Image, ImageDraw

from clenvs.core.batches import Array
from clenvs.core.lettering import font
from clenvs.domains.database import naming as slots
from clenvs.domains.database import rules
from clenvs.domains.database.naming import table_slot
from clenvs.domains.database.subjects import OWNERS
from clenvs.domains.database.world import IN_LOOKUP, ISO, SECONDS, Layout, Storage
from clenvs.domains.sql.result import Result

WIDTH, HEIGHT = 640, 400

_BACK, _PANEL, _LINE, _DIM, _INK = "#14181f", "#1e2530", "#36404f", "#8591a3", "#dde3ea"
_USED, _STALE, _RIGHT, _WRONG = "#58a6ff", "#d9a441", "#56d08a", "#f27a72"
_LEFTS = (16, 172, 350, 498)  # of the columns: side tables, facts, dimensions, lookups
_WIDTHS = (136, 146, 126, 126)
_TOP, _BOTTOM = 62, 244

Box = tuple[float, float, float, float]


def picture(
    layout: Layout, question: str, used: int, last: tuple[str, Result] | None, verdict: str
) -> Array:
    """For the onlooker: it shows the quirks, which the agent has to find."""
    image = Image.new("RGB", (WIDTH, HEIGHT), _BACK)
    pen = ImageDraw.Draw(image)
    lines = "\n".join(textwrap.wrap(question, 78)[:3])
    pen.multiline_text((16, 10), lines, _INK, font(13, "DejaVuSans-Bold"), spacing=2)
    _schema(pen, layout, set(re.findall(r"\w+", last[0].lower())) if last else set())

    pen.rounded_rectangle((16, 254, WIDTH - 16, 366), 6, _PANEL)
    if last:
        sql, result = (re.sub(r"\s+", " ", last[0]).strip(), last[1])
        cells = result.error or "; ".join(" ".join(row[:2]) for row in result.rows) or "no rows"
        mono = font(11, "DejaVuSansMono")
        for row, line in enumerate(textwrap.wrap(sql, 88, max_lines=6)):
            pen.text((26, 260 + 14 * row), line, _USED, mono)
        pen.text(
            (26, 347), "> " + " ".join(cells.split())[:86], _WRONG if result.error else _INK, mono
        )

    for query in range(rules.BUDGET):
        left = 16 + 13 * query
        pen.rounded_rectangle((left, 378, left + 9, 388), 2, _USED if query < used else _LINE)
    pen.text((218, 383), f"{used} of {rules.BUDGET} queries", _DIM, font(11), "lm")
    colour = _RIGHT if verdict.startswith("Right") else _WRONG
    pen.text((WIDTH - 16, 383), verdict, colour, font(12), "rm")
    return np.array(image)


def _schema(pen: ImageDraw.ImageDraw, layout: Layout, words: set[str]) -> None:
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
        line = start[2], (start[1] + start[3]) / 2, end[0], (end[1] + end[3]) / 2
        pen.line(line, *((_USED, 2) if queried.issuperset(ends) else (_LINE, 1)))
    for column in columns:
        for slot, note in column.items():
            x, y = boxes[slot][:2]
            pen.rounded_rectangle(boxes[slot], 4, _PANEL, _USED if slot in queried else _LINE)
            pen.text(
                (x + 6, y + 11),
                names[slot],
                _STALE if note == "stale" else _INK,
                font(10),
                "lm",
            )
            if note == "stale":
                pen.text((boxes[slot][2] - 4, y - 5), "stale copy", _STALE, font(8), "rm")
            else:
                pen.multiline_text(
                    (x + 6, y + 21), textwrap.fill(note, 28), _DIM, font(9), spacing=2
                )


def _quirks(storage: Storage) -> str:
    clock = {ISO: "ISO dates", SECONDS: "epoch s"}.get(storage.clock, "epoch ms")
    maybe = {
        "coded": any(storage.codes),
        "soft deletes": storage.deleted,
        "duplicates": storage.duplicated,
    }
    return ", ".join(["cents" if storage.cents else "dollars", clock, *filter(maybe.get, maybe)])
