"""Draws the question, the warehouse's tables, the hidden policies and the feedback."""

import functools
import math
import re
import textwrap
from collections.abc import Sequence

from clenvs.core.batches import Array
from clenvs.domains.database.hard import remarks, tables
from clenvs.domains.database.hard.world import Concept
from clenvs.domains.database.subjects import SUBJECTS
from clenvs.domains.parts.canvas import (
    AMBER,
    BLUE,
    BOLD,
    FAINT,
    GREEN,
    GRID,
    INK,
    PANEL,
    RED,
    VIOLET,
    WIDTH,
    Canvas,
)

_COLOURS = {"live": INK, "stale": AMBER, "unrelated": FAINT}
_COLUMNS, _TOP, _BOTTOM = 5, 74, 268
_POLICIES = {
    "internal": "internal: {marker} {value}",
    "statuses": "counted: {counted}",
    "source": "{attribute}: from {trusted}",
    "revenue": "net: {formula}",
    "fiscal": "fiscal year: from {first}, named for when it {named}",
    "active": "active: {least} in {months} months",
}


def picture(
    concept: Concept, question: str, queries: Sequence[str], budget: int, verdict: str, remark: str
) -> Array:
    """For the onlooker: it shows the tables' roles and the policies, which the agent must find."""
    canvas = Canvas()
    canvas.text((16, 8), "\n".join(textwrap.wrap(question, 92, max_lines=4)), INK, 11, "la", BOLD)
    _warehouse(canvas, concept, set(re.findall(r"\w+", " ".join(queries[-1:]).lower())))
    _policies(canvas, concept)
    canvas.text((16, 342), textwrap.fill(remark, 112), INK, 10, "la")
    for query in range(budget):
        left = 16 + 11 * query
        canvas.box((left, 378), (left + 7, 388), BLUE if query < len(queries) else GRID, 2)
    canvas.text((22 + 11 * budget, 383), f"{len(queries)} of {budget} queries")
    canvas.text((WIDTH - 16, 383), verdict, GREEN if verdict.startswith("Right") else RED, 10, "rm")
    return canvas.pixels()


def _warehouse(canvas: Canvas, concept: Concept, queried: set[str]) -> None:
    roles = _roles(concept)
    rows, width = math.ceil(len(roles) / _COLUMNS), (WIDTH - 32) / _COLUMNS
    height = (_BOTTOM - _TOP) / rows
    for place, (name, role) in enumerate(roles):
        x, y = 16 + width * (place // rows), _TOP + height * (place % rows)
        if name.lower() in queried:
            canvas.box((x - 2, y - height / 2), (x + width - 4, y + height / 2), PANEL, 2, BLUE)
        canvas.text((x, y), name, _COLOURS[role], 7)
    left = 16.0
    for role, colour in (_COLOURS | {"in the last query": BLUE, "in no table": VIOLET}).items():
        canvas.text((left, _BOTTOM + 5), role, colour, 9)
        left += canvas.length(role, 9) + 14


def _policies(canvas: Canvas, concept: Concept) -> None:
    canvas.box((16, 284), (WIDTH - 16, 336), PANEL, 6)
    for place, (name, template) in enumerate(_POLICIES.items()):
        option = getattr(concept.policies, name)
        words = template.format_map(remarks.terms(name, option, SUBJECTS[concept.layout.subject]))
        canvas.text((24 + 230 * (place // 3), 295 + 15 * (place % 3)), words, VIOLET, 9)


@functools.lru_cache(16)
def _roles(concept: Concept) -> list[tuple[str, str]]:
    return sorted(
        (name, role) for role, own in tables.tables_by_role(concept).items() for name in own
    )
