"""Search by regular expression.

RE2, which Arrow brings, never backtracks: its time grows with the size of the text times that of
the pattern. So no search needs a timer, and none depends on the machine's speed.
"""

import math
import re
from collections.abc import Mapping

from clenvs.domains.codebase.rules import ToolError

#: The most that a pattern's length may come to, once its counted repeats are written out.
MAX_PATTERN_SIZE = 600
_COUNT = re.compile(r"(\)?)\{(?:\d+,)?(\d{1,9}),?\}")


def search(files: Mapping[str, str], pattern: str) -> list[tuple[str, int, str]]:
    """The lines that match: path, number from 1, and line."""
    import pyarrow as pa  # slow to import, and not every run searches
    import pyarrow.compute as pc

    if _size(pattern) > MAX_PATTERN_SIZE:
        raise ToolError("The pattern is too large: shorten it, or lower its counts in braces.")
    lines = [
        (path, number, line)
        for path, source in sorted(files.items())
        for number, line in enumerate(source.removesuffix("\n").split("\n") if source else (), 1)
    ]
    try:
        matches = pc.match_substring_regex(pa.array([x[2] for x in lines], pa.string()), pattern)
    except pa.ArrowInvalid as error:
        raise ToolError(f"{str(error)[:200]} (the syntax is RE2's)") from None
    return [lines[index] for index in pc.indices_nonzero(matches).to_pylist()]


def _size(pattern: str) -> int:
    """An upper bound: a count adds to the length, or after a group multiplies it."""
    counts = [(bool(group), max(int(count), 1)) for group, count in _COUNT.findall(pattern)]
    length = len(pattern) + sum(count for is_group, count in counts if not is_group)
    return length * math.prod(count for is_group, count in counts if is_group)
