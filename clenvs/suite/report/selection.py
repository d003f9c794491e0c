"""Which of a board's agents its plots name, how each looks, and which set the axes."""

from collections.abc import Iterable
from itertools import count
from typing import Any

from clenvs.evaluation.stats.labels import legible
from clenvs.evaluation.stats.plots import COLOURS
from clenvs.suite.report.leaderboard import Board, Entry

#: A plot of up to ``CROWD`` agents names them all. Of more it names ``NAMED``, and greys the rest.
CROWD, NAMED = 24, 11
#: An agent that is this far below the best in normalized reward has failed, and sets no axis.
FAR_BEHIND = 3
GREY = "0.75"

_MARKERS = "osDP*X"  # triangles are for what is off an axis
_LOOKS = len(COLOURS) * len(_MARKERS)


class Selection:
    """An agent's place in ``agents`` gives it its look, which is then the same in every plot."""

    def __init__(self, board: Board, agents: list[str], in_browser: bool) -> None:
        self.board, self.in_browser = board, in_browser
        self._places = {agent: place for place, agent in enumerate(agents)}
        self._looks: dict[str, int] = {}
        rivals = [
            entry
            for entry in board.entries
            if entry.agent != "random" and entry.note not in ("privileged", "control")
        ]
        scores = {e.agent: f.mean for e in rivals if (f := e.metrics.get("normalized_reward"))}
        best = max(scores.values(), default=0)
        self._rivals = {e.agent for e in rivals if scores.get(e.agent, best) >= best - FAR_BEHIND}

    def rivals(self, entries: list[Entry]) -> list[Entry]:
        """Those of the entries that an axis serves. If there are none, all."""
        return [entry for entry in entries if entry.agent in self._rivals] or entries

    def split(
        self, entries: list[Entry], also: Iterable[Entry] = ()
    ) -> tuple[list[Entry], list[Entry]]:
        """The entries to name and the rest, each the best first. The store's own come first."""
        if len(entries) <= CROWD:
            return entries, []
        own_first = sorted(entries, key=lambda entry: entry.is_published)
        wanted = [*dict.fromkeys(entry.agent for entry in (*own_first[:NAMED], *also))][:CROWD]
        named = [entry for entry in entries if entry.agent in wanted]
        return named, [entry for entry in entries if entry.agent not in wanted]

    def name(self, entry: Entry) -> str:
        return legible(entry.agent, self.in_browser) + " (may be wrong)" * bool(entry.warnings)

    def look(self, entry: Entry) -> dict[str, Any]:
        """The colour and the marker of a named agent. An unranked one is hollow."""
        if entry.agent not in self._looks:
            taken = set(self._looks.values()) if len(self._looks) < _LOOKS else set()
            places = (place % _LOOKS for place in count(self._places[entry.agent]))
            self._looks[entry.agent] = next(place for place in places if place not in taken)
        look = self._looks[entry.agent]
        colour, marker = COLOURS[look % len(COLOURS)], _MARKERS[look % len(_MARKERS)]
        face = "white" if entry.note else colour
        return {"color": colour, "marker": marker, "markerfacecolor": face}


def others(entries: list[Entry]) -> str:
    """What a legend calls those that it doesn't name."""
    return f"{len(entries):,} other agent{'s' * (len(entries) > 1)}"
