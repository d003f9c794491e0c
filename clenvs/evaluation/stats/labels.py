"""Users' text in a plot: shown as it is, and within the picture."""

import hashlib
import re
from collections.abc import Sequence
from functools import cache
from typing import Any

from matplotlib import rcParams
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, get_font

from clenvs.core.config.escapes import escape, printable

#: Longer text loses its middle.
MAX_CHARACTERS = 200
#: The height of a line, in inches for each point of the font's size.
LINE = 1.3 / 72
#: The properties under which ``literal`` holds, whatever a matplotlibrc says.
AS_TEXT: dict[str, Any] = {"usetex": False, "parse_math": True}

_LEGEND_POINTS = 10
_HANDLE = 0.7  # inches: a legend's sample, and the gaps around it
_UNKNOWN_WIDTH = 1.2  # in ems: of a character that the fonts lack
_SLACK = 1.08  # renderers round widths differently


def literal(text: str) -> str:
    """Text that Matplotlib shows as it is, and never as mathematics."""
    return text.replace("$", r"\$")


def legible(text: str, in_browser: bool = False) -> str:
    """With an escape for each character that the fonts lack, unless a browser will set it."""
    text = printable(text)
    if len(text) > MAX_CHARACTERS:  # the digest tells apart those that differ in the middle
        digest, half = hashlib.sha256(text.encode()).hexdigest()[:6], MAX_CHARACTERS // 2 - 4
        text = f"{text[:half]}…{digest}…{text[-half:]}"
    fonts = _fonts()
    return "".join(each if in_browser or _ems(each, fonts) else escape(each) for each in text)


def width(text: str, points: float, bold: bool = False) -> float:
    """The inches that a line takes, at most."""
    fonts = _fonts()
    ems = sum(found[bold] if (found := _ems(each, fonts)) else _UNKNOWN_WIDTH for each in text)
    return _SLACK * ems * points / 72


def wrapped(text: str, inches: float, points: float, bold: bool = False) -> str:
    """Legible text as ``literal`` lines of that width, broken between words where it can be."""
    lines = [""]
    for word in re.findall(r"[^ ,\[/]*[ ,\[/]?", text):
        for piece in [word] if width(word, points, bold) <= inches else word:
            if lines[-1] and width(lines[-1] + piece, points, bold) > inches:
                lines.append("")
            lines[-1] += piece
    return literal("\n".join(line.rstrip(" ") for line in lines))


def add_title(figure: Figure, text: str) -> None:
    """Put a title above the plots, and make room for its further lines."""
    title = wrapped(legible(text), figure.get_figwidth() - 0.3, 12, bold=True)
    figure.set_figheight(figure.get_figheight() + title.count("\n") * 12 * LINE)
    figure.suptitle(title, fontsize=12, fontweight="bold", **AS_TEXT)


def add_notes(figure: Figure, notes: Sequence[str], across: int) -> None:
    """Put legible small print under each panel that has any, and make room for it."""
    room = figure.get_figwidth() / min(across, len(notes)) - 1
    texts = [wrapped(note, room, 8) for note in notes]
    style = {"ha": "center", "va": "top", "fontsize": 8, "color": "0.35", **AS_TEXT}
    for axes, text in zip(figure.axes, texts, strict=False):
        if text:
            axes.annotate(text, (0.5, 0), (0, -2), axes.xaxis.label, "offset points", **style)
    for start in range(0, len(texts), across):
        lines = max(len(text.splitlines()) for text in texts[start : start + across])
        figure.set_figheight(figure.get_figheight() + lines * 8 * LINE)


def add_legend(figure: Figure, named: Sequence[tuple[Any, str]]) -> None:
    """Name artists below the plots, in the columns that fit, and make room for the rows."""
    if not named:
        return
    room = figure.get_figwidth() - 0.2
    widths = [width(name, _LEGEND_POINTS) + _HANDLE for _, name in named]
    rows = 1 if sum(widths) <= room else -(-len(named) // max(int(room // max(widths)), 2))
    columns = -(-len(named) // rows)
    each = room if sum(widths) <= room else room / columns - _HANDLE
    names = [wrapped(name, each, _LEGEND_POINTS) for _, name in named]
    legend = figure.legend(
        [artist for artist, _ in named],
        ["name"] * len(named),  # Matplotlib drops an entry whose name starts with an underscore
        loc="outside lower center",
        ncols=columns,
        fontsize=_LEGEND_POINTS,
        frameon=False,
    )
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set(text=name, **AS_TEXT)
    lines = rows + sum(sorted(name.count("\n") for name in names)[-rows:])
    figure.set_figheight(figure.get_figheight() + 0.07 * rows + lines * _LEGEND_POINTS * LINE)


def _fonts() -> tuple[tuple[str, str], ...]:
    """The files of each font family that Matplotlib is set to try: the regular, and the bold."""
    settings: Any = "font.family", "font.sans-serif", "font.serif", "font.monospace"
    return _files(*(tuple(rcParams[name]) for name in settings))  # all are keys of the cache


@cache
def _files(families: tuple[str, ...], *_: tuple[str, ...]) -> tuple[tuple[str, str], ...]:
    def file(family: str, weight: str) -> str:
        return findfont(FontProperties(family=[family], weight=weight))

    return tuple((file(family, "normal"), file(family, "bold")) for family in families)


@cache
def _ems(character: str, fonts: tuple[tuple[str, str], ...]) -> tuple[float, ...]:
    """A character's regular and bold widths, in the first family that has it. Empty if none has."""
    for files in fonts:
        faces = [get_font(file) for file in files]
        if all(face.get_char_index(ord(character)) for face in faces):
            for face in faces:
                face.set_size(72, 72)
            return tuple(
                face.load_char(ord(character)).linearHoriAdvance / 65536 / 72 for face in faces
            )
    return ()
