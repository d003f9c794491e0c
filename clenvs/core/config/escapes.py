"""Spells out the characters of a user's text that would act instead of showing."""

import re
import sys
from collections.abc import Iterable

#: Controls, which move a terminal's cursor; the marks that hide or reverse text; and the lone
#: surrogates of an undecodable file name, which UTF-8 can't hold.
_ACTIVE = re.compile(
    r"[\x00-\x1f\x7f-\x9f\xad\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ud800-\udfff"
    r"\ufeff\ufffe\uffff]"
)


def printable(text: str) -> str:
    """The text on one line, with Python's escape for each character that doesn't print."""
    return _ACTIVE.sub(lambda found: escape(found[0]), text)


def print_trace(lines: Iterable[str]) -> None:
    """Print a traceback's lines on standard error."""
    print(*map(printable, lines), sep="\n", file=sys.stderr)


def escape(character: str) -> str:
    r"""Such as ``\n`` or ``\u03bb``."""
    return character.encode("unicode_escape").decode()


def encodable(text: str) -> str:
    """The text with ``?`` for each lone surrogate: JSON can carry one, but UTF-8 can't."""
    return text.encode(errors="replace").decode()
