"""Draws the table as one seat sees it."""

import numpy as np
from PIL import Image, ImageDraw

from clenvs.core.batches import Array
from clenvs.core.jit import Record
from clenvs.core.lettering import font
from clenvs.domains.poker import cards, history, narration
from clenvs.domains.poker.rules import STACK, STREETS

WIDTH, HEIGHT = 640, 400
#: Everything is drawn this many times too large and then shrunk, which smooths the edges.
ZOOM = 2
CARD_WIDTH, CARD_HEIGHT, GAP = 50, 70, 8
BACKGROUND, RAIL, FELT, INK, DIM, GOLD = (
    "#14181f",
    "#3b2c22",
    "#1d6b4a",
    "#f2f4f7",
    "#a9cdbb",
    "#f2c14e",
)
SUIT_SIGNS, SUIT_COLOURS = "♣♦♥♠", ("#1b1f27", "#c8323c", "#c8323c", "#1b1f27")


def picture(hand: Record, seat: int, won: float | None) -> Array:
    """The table as an RGB image. ``won`` is the seat's reward, once it has been paid."""
    image = Image.new("RGB", (WIDTH * ZOOM, HEIGHT * ZOOM), BACKGROUND)
    pen = ImageDraw.Draw(image)
    _box(pen, 12, 12, WIDTH - 24, HEIGHT - 24, 150, RAIL)
    _box(pen, 24, 24, WIDTH - 48, HEIGHT - 48, 138, FELT)
    board = history.board_cards(hand)
    for index in range(5):
        left = WIDTH / 2 + (index - 2.5) * (CARD_WIDTH + GAP) + GAP / 2
        _box(pen, left, 165, CARD_WIDTH, CARD_HEIGHT, 6, "#195c40")
        if index < len(board):
            _card(pen, left, 165, int(board[index]))
    _text(pen, 102, 186, "Pot", 13, DIM)
    _text(pen, 102, 208, narration.amount(hand["bets"].sum()), 22, GOLD)
    if won is None:
        _text(pen, 538, 200, STREETS[hand["street"]].title(), 15, DIM)
    else:
        _text(pen, 538, 186, "Result", 13, DIM)
        _text(pen, 538, 208, f"{won:+.4g}", 22, GOLD)
    _player(pen, hand, 1 - seat, seat, 42, 137)
    _player(pen, hand, seat, seat, HEIGHT - 42 - CARD_HEIGHT, 263)
    return np.array(image.reduce(ZOOM))


def _player(
    pen: ImageDraw.ImageDraw, hand: Record, seat: int, viewer: int, top: float, caption: float
) -> None:
    visible = seat == viewer or history.shown_down(hand)
    for index, card in enumerate(history.hole_cards(hand, seat).tolist()):
        left = WIDTH / 2 + (index - 1) * (CARD_WIDTH + GAP) + GAP / 2
        _card(pen, left, top, card if visible else None)
    _text(pen, 200, top + 25, "You" if seat == viewer else "Opponent", 15, INK)
    _text(pen, 200, top + 46, f"stack {narration.amount(STACK - hand['bets'][seat])}", 13, DIM)
    if hand["button"] == seat:
        _box(pen, 396, top + 21, 28, 28, 14, INK)
        _text(pen, 410, top + 35, "D", 14, BACKGROUND)
    deeds = [
        f"{STREETS[street].title()}: {narration.deed(move, street, viewer)}"
        for street in range(len(STREETS))
        for move in history.moves(hand, street)
        if move.seat == seat
    ]
    if deeds:
        _text(pen, WIDTH / 2, caption, deeds[-1], 14, INK)


def _card(pen: ImageDraw.ImageDraw, left: float, top: float, card: int | None) -> None:
    _box(pen, left, top, CARD_WIDTH, CARD_HEIGHT, 6, INK)
    if card is None:
        _box(pen, left + 4, top + 4, CARD_WIDTH - 8, CARD_HEIGHT - 8, 3, "#2f5597")
        return
    colour, rank = SUIT_COLOURS[card >> 4], cards.RANKS[card & 15].replace("T", "10")
    _text(pen, left + CARD_WIDTH / 2, top + 21, rank, 24, colour)
    _text(pen, left + CARD_WIDTH / 2, top + 49, SUIT_SIGNS[card >> 4], 26, colour)


def _box(
    pen: ImageDraw.ImageDraw,
    x: float,
    y: float,
    width: float,
    height: float,
    radius: int,
    fill: str,
) -> None:
    pen.rounded_rectangle([ZOOM * v for v in (x, y, x + width, y + height)], ZOOM * radius, fill)


def _text(pen: ImageDraw.ImageDraw, x: float, y: float, text: str, size: int, fill: str) -> None:
    pen.text((ZOOM * x, ZOOM * y), text, fill, font(ZOOM * size, "DejaVuSans-Bold"), "mm")
