"""Caps what a query shows, whatever it packs into its rows, its header or its error."""

from clenvs.domains.parts.sql.result import Result

MAX_CHARACTERS = 1500
_CUT = "\n[cut]"


def excerpt(result: Result) -> str:
    """As many whole rows as fit. If not even one does, the text is cut."""
    while len(text := _plain(result.text)) > MAX_CHARACTERS and len(result.rows) > 1:
        result = result._replace(rows=result.rows[:-1], more=True)
    return text if len(text) <= MAX_CHARACTERS else text[: MAX_CHARACTERS - len(_CUT)] + _CUT


def _plain(text: str) -> str:
    """The data are ASCII, and any other character could carry several of those."""
    return text.encode("ascii", "backslashreplace").decode()
