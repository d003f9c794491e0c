"""Reads numbers and names as people and language models write them."""

import re
from collections.abc import Sequence

from clenvs.core.env.text.tools import NotUnderstoodError


def read_number(text: str) -> float:
    """The one number that a text gives. Raises ``NotUnderstoodError``."""
    try:
        return float(re.sub(r"[$,%]", "", text))
    except ValueError:
        raise NotUnderstoodError("Give just one number.") from None


def read_names(text: str, names: Sequence[str]) -> list[str]:
    """The ``names`` that a text lists, in its order. Raises ``NotUnderstoodError``."""
    known = {name.casefold(): name for name in names}
    return [known.get(each.strip().casefold(), each.strip()) for each in text.split(",")]
