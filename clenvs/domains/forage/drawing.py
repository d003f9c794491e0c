"""Draws the whole map for an onlooker, dimmed outside the agent's window, beside the kinds."""

from clenvs.core.batches import Array
from clenvs.core.kernels.jit import Record
from clenvs.domains.forage.observation import GROUND_COLOURS
from clenvs.domains.forage.rules import STEPS
from clenvs.domains.forage.world import KINDS, NOTHING, SIGHT, SIZE, STRIDE, cell_at
from clenvs.domains.parts.canvas import FAINT, GREEN, INK, PAPER, RED, Canvas, Point

_LEFT, _TOP, _TILE = 16, 42, 31
_PANEL = 384
_GROUND_SHADE, _UNSEEN_SHADE = 0.7, 0.55


def picture(state: Record) -> Array:
    """The legend tells what the agent must find out: what each kind pays."""
    canvas = Canvas()
    canvas.text((_LEFT, 20), "Forage", INK, 15)
    canvas.text((624, 20), f"step {state['steps']} of {STEPS}", INK, 13, "rm")
    _map(canvas, state)
    canvas.text((_PANEL, 58), f"earned {state['earned']:.1f}", INK, 15)
    canvas.text((_PANEL, 104), "what each kind pays (hidden)")
    for kind in range(KINDS):
        y, worth, need = 134 + 34 * kind, state["worth"][kind], state["needs"][kind]
        _item(canvas, (_PANEL + 12, y), state["looks"][kind])
        colour = GREEN if worth > 0 else RED if worth < 0 else FAINT
        canvas.text((_PANEL + 58, y), f"{worth:+g}" if worth else "0", colour, 15, "rm")
        if need != NOTHING:
            canvas.text((_PANEL + 68, y), "right after", size=13)
            _item(canvas, (_PANEL + 154, y), state["looks"][need])
    canvas.text((_PANEL, 366), "picked up last", size=13)
    if state["carried"] != NOTHING:
        _item(canvas, (_PANEL + 112, 366), state["looks"][state["carried"]])
    return canvas.pixels()


def _map(canvas: Canvas, state: Record) -> None:
    down, across = (int(place) - SIGHT for place in divmod(state["cell"], STRIDE))
    for row in range(SIZE):
        for column in range(SIZE):
            cell, is_seen = (
                cell_at(row, column),
                max(abs(row - down), abs(column - across)) <= SIGHT,
            )
            ground = GROUND_COLOURS[state["ground"][cell]] * _GROUND_SHADE
            colour = _colour(ground * (1 if is_seen else _UNSEEN_SHADE))
            canvas.box(_at(row, column), _at(row + 1, column + 1), colour)
            if (kind := state["items"][cell]) != NOTHING:
                _item(
                    canvas, _at(row + 0.5, column + 0.5), state["looks"][kind], 9 if is_seen else 6
                )
    top, left = max(down - SIGHT, 0), max(across - SIGHT, 0)
    bottom, right = min(down + SIGHT + 1, SIZE), min(across + SIGHT + 1, SIZE)
    corners = (top, left), (top, right), (bottom, right), (bottom, left), (top, left)
    canvas.line((_at(*corner) for corner in corners), INK)
    canvas.box(_at(down + 0.15, across + 0.15), _at(down + 0.85, across + 0.85), INK, 4, PAPER)
    if state["carried"] != NOTHING:
        canvas.dot(_at(down + 0.5, across + 0.5), _colour(state["looks"][state["carried"]]), 6)


def _item(canvas: Canvas, at: Point, look: Array, radius: float = 9) -> None:
    canvas.dot(at, INK, radius + 1)
    canvas.dot(at, _colour(look), radius)


def _at(row: float, column: float) -> Point:
    return _LEFT + column * _TILE, _TOP + row * _TILE


def _colour(shades: Array) -> str:
    return "#" + bytes(map(int, shades)).hex()
