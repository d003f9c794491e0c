"""Search by regular expression.

RE2, which Arrow brings, never backtracks: its time grows with the size of the text times that of
the pattern. So no search needs a timer, and none depends on the machine's speed.
"""

import math
import re
from collections.abc import Mapping

from clenvs.domains.codebase.rules import ToolError

#: The most that a pattern's length may come to, once its counted repeats are written out.
MAX_PATTERN_SIZE = 20_000
_MAX_REPEATS = 1000  # RE2's own limit, on nested counts too


def search(files: Mapping[str, str], pattern: str) -> list[tuple[str, int, str]]:
    """The lines that match: path, number from 1, and line."""
    import pyarrow as pa  # slow to import, and not every run searches
    import pyarrow.compute as pc

    counts = (max(int(count), 1) for count in re.findall(r"(\d{1,4}),?\}", pattern))
    if len(pattern) * min(math.prod(counts), _MAX_REPEATS) > MAX_PATTERN_SIZE:
        raise ToolError("The pattern is too large: use fewer or smaller counts in braces.")
    lines = [
        (path, number, line)
        for path, source in sorted(files.items())
        for number, line in enumerate(source.removesuffix("\n").split("\n") if source else (), 1)
    ]
    try:
        matches = pc.match_substring_regex(pa.array([x[2] for x in lines], pa.string()), pattern)
    except pa.ArrowInvalid as error:
        advice = "Look-around and back-references are not supported."
        raise ToolError(f"{str(error)[:200]}. {advice}") from None
    return [lines[index] for index in pc.indices_nonzero(matches).to_pylist()]
