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
#: Behind the curves of one of the store's agents among published ones, as behind its row.
HIGHLIGHT = "#fff3cd"

_STAR = "*"
_MARKERS = "osDP*X"  # triangles are for what is off an axis
_LOOKS = len(COLOURS) * len(_MARKERS)


class Selection:
    """An agent's place in ``agents`` gives it its look, which is then the same in every plot."""

    def __init__(self, board: Board, agents: list[str], in_browser: bool) -> None:
        self.board, self.in_browser = board, in_browser
        self._places = {agent: place for place, agent in enumerate(agents)}
        self._looks: dict[str, int] = {}
        own = (entry.agent for entry in board.entries if board.stands_out(entry))
        self._own = sorted(own, key=self._places.__getitem__)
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
        entries = sorted(entries, key=lambda entry: entry.is_published)
        if len(entries) <= CROWD:
            return entries, []
        wanted = [*dict.fromkeys(entry.agent for entry in (*entries[:NAMED], *also))][:CROWD]
        named = [entry for entry in entries if entry.agent in wanted]
        return named, [entry for entry in entries if entry.agent not in wanted]

    def name(self, entry: Entry) -> str:
        return legible(entry.agent, self.in_browser) + " (may be wrong)" * bool(entry.warnings)

    def look(self, entry: Entry, size: float = 6) -> dict[str, Any]:
        """The colour and the marker of a named agent. An unranked one is hollow.

        Among published agents, the store's own are large, outlined and in front, and only they
        are stars, for as long as the colours last.
        """
        if entry.agent in self._own[: len(COLOURS)]:
            colour, marker = COLOURS[self._own.index(entry.agent)], _STAR
        else:
            colour, marker = self._colour_and_marker(entry)
        face = "white" if entry.note else colour
        look = {"color": colour, "marker": marker, "markerfacecolor": face, "markersize": size}
        if entry.agent in self._own:
            scale = 2.6 if marker == _STAR else 1.6
            look |= {"markersize": scale * size, "markeredgecolor": "black", "zorder": 4}
        return look

    def _colour_and_marker(self, entry: Entry) -> tuple[str, str]:
        if entry.agent not in self._looks:
            stars = range(_MARKERS.index(_STAR), _LOOKS, len(_MARKERS)) if self._own else ()
            taken = {*self._looks.values(), *stars}
            taken = taken if len(taken) < _LOOKS else {*stars}
            places = (place % _LOOKS for place in count(self._places[entry.agent]))
            self._looks[entry.agent] = next(place for place in places if place not in taken)
        look = self._looks[entry.agent]
        return COLOURS[look % len(COLOURS)], _MARKERS[look % len(_MARKERS)]


def others(entries: list[Entry]) -> str:
    """What a legend calls those that it doesn't name."""
    return f"{len(entries):,} other agent{'s' * (len(entries) > 1)}"
