"""Draws the table as one seat sees it."""

from clenvs.core.batches import Array
from clenvs.core.kernels.jit import Record
from clenvs.domains.parts.canvas import AMBER, BOLD, HEIGHT, PAPER, WIDTH, Canvas
from clenvs.domains.poker import cards, history, narration
from clenvs.domains.poker.rules import STACK, STREETS

CARD_WIDTH, CARD_HEIGHT, GAP = 50, 70, 8
RAIL, FELT, WHITE, DIM = "#3b2c22", "#1d6b4a", "#f2f4f7", "#a9cdbb"
SUIT_SIGNS, SUIT_COLOURS = "♣♦♥♠", ("#1b1f27", "#c8323c", "#c8323c", "#1b1f27")


def picture(hand: Record, seat: int, won: float | None) -> Array:
    """The table as an RGB image. ``won`` is the seat's reward, once it has been paid."""
    canvas = Canvas()
    _box(canvas, 12, 12, WIDTH - 24, HEIGHT - 24, 150, RAIL)
    _box(canvas, 24, 24, WIDTH - 48, HEIGHT - 48, 138, FELT)
    board = history.board_cards(hand)
    for index in range(5):
        left = WIDTH / 2 + (index - 2.5) * (CARD_WIDTH + GAP) + GAP / 2
        _box(canvas, left, 165, CARD_WIDTH, CARD_HEIGHT, 6, "#195c40")
        if index < len(board):
            _card(canvas, left, 165, int(board[index]))
    _text(canvas, 102, 186, "Pot", 13, DIM)
    _text(canvas, 102, 208, narration.amount(hand["bets"].sum()), 22, AMBER)
    if won is None:
        _text(canvas, 538, 200, STREETS[hand["street"]].title(), 15, DIM)
    else:
        _text(canvas, 538, 186, "Result", 13, DIM)
        _text(canvas, 538, 208, f"{won:+.4g}", 22, AMBER)
    _player(canvas, hand, 1 - seat, seat, 42, 137)
    _player(canvas, hand, seat, seat, HEIGHT - 42 - CARD_HEIGHT, 263)
    return canvas.pixels()


def _player(
    canvas: Canvas, hand: Record, seat: int, viewer: int, top: float, caption: float
) -> None:
    visible = seat == viewer or history.shown_down(hand)
    for index, card in enumerate(history.hole_cards(hand, seat).tolist()):
        left = WIDTH / 2 + (index - 1) * (CARD_WIDTH + GAP) + GAP / 2
        _card(canvas, left, top, card if visible else None)
    _text(canvas, 200, top + 25, "You" if seat == viewer else "Opponent", 15, WHITE)
    _text(canvas, 200, top + 46, f"stack {narration.amount(STACK - hand['bets'][seat])}", 13, DIM)
    if hand["button"] == seat:
        _box(canvas, 396, top + 21, 28, 28, 14, WHITE)
        _text(canvas, 410, top + 35, "D", 14, PAPER)
    deeds = [
        f"{STREETS[street].title()}: {narration.deed(move, street, viewer)}"
        for street in range(len(STREETS))
        for move in history.moves(hand, street)
        if move.seat == seat
    ]
    if deeds:
        _text(canvas, WIDTH / 2, caption, deeds[-1], 14, WHITE)


def _card(canvas: Canvas, left: float, top: float, card: int | None) -> None:
    _box(canvas, left, top, CARD_WIDTH, CARD_HEIGHT, 6, WHITE)
    if card is None:
        _box(canvas, left + 4, top + 4, CARD_WIDTH - 8, CARD_HEIGHT - 8, 3, "#2f5597")
        return
    colour, rank = SUIT_COLOURS[card >> 4], cards.RANKS[card & 15].replace("T", "10")
    _text(canvas, left + CARD_WIDTH / 2, top + 21, rank, 24, colour)
    _text(canvas, left + CARD_WIDTH / 2, top + 49, SUIT_SIGNS[card >> 4], 26, colour)


def _box(
    canvas: Canvas, x: float, y: float, width: float, height: float, radius: int, fill: str
) -> None:
    canvas.box((x, y), (x + width, y + height), fill, radius)


def _text(canvas: Canvas, x: float, y: float, text: str, size: int, fill: str) -> None:
    canvas.text((x, y), text, fill, size, "mm", BOLD)
