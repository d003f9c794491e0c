"""Chooses a move by searching short routes over what is known of the map.

Its constants were tuned on the training split, for the oracle's reward and the heuristic's.
"""

import numpy as np

from clenvs.agents.scripted.forage.belief import MEAN_GROWTH
from clenvs.core.batches import Array
from clenvs.core.kernels.jit import Record, inlined, kernel
from clenvs.domains.forage.rules import ACTIONS, STEPS, offset
from clenvs.domains.forage.world import CELLS, KINDS, NOTHING, SIGHT, STRIDE, TERRAINS

#: What a cell may hold besides a kind and NOTHING: a wall, or not yet seen, by its terrain. The
#: terrain after the last stands for an unknown one.
BLOCKED, UNSEEN = NOTHING + 1, NOTHING + 2
CONTENTS = UNSEEN + TERRAINS + 1

DEPTH, DISCOUNT = 8, 0.9
#: The spreads that are added to an item's mean worth in an instance's first step. None in its last.
OPTIMISM = 0.8
#: What is counted of an unseen cell's promise, of the best two items that could follow the one
#: carried, of the second of those, and of the riches around a route's end.
PROMISE, PROSPECT, SEQUEL, RICHES = 1.3, 0.6, 0.8, 0.7
#: The share of a cell's riches that reaches its neighbour.
SEEPAGE = 0.9

CHART = np.dtype(
    [
        ("contents", np.uint8, CELLS),
        ("riches", np.float32, CELLS),  # what lies in and around each cell
        ("means", np.float32, (KINDS + 1, KINDS)),  # by the kind carried and the kind picked up
        ("spreads", np.float32, (KINDS + 1, KINDS)),
        ("growth", np.float32, (TERRAINS, KINDS)),
        ("cell", np.int64),
        ("carried", np.int64),
        ("steps", np.int64),
    ],
    align=True,
)

#: The best route to a cell, among those of one length.
_ROUTE = np.dtype(
    [
        ("visited", np.uint64),
        ("gained", np.float32),
        ("carried", np.uint8),
        ("first_move", np.uint8),
    ],
    align=True,
)
_SCRATCH = np.dtype(
    [
        ("gains", np.float32, (KINDS + 1, CONTENTS)),  # of entering a cell, by the kind carried
        ("best", np.float32, KINDS + 1),  # of the items that could follow the one carried
        ("prospects", np.float32, KINDS + 1),  # the same with the item after that
        ("routes", _ROUTE, CELLS),
        ("scores", np.float32, CELLS),  # the routes' gains and prospects; -inf where none ends
        ("ends", np.uint8, (2, CELLS)),  # of the routes of odd length, and of even
    ],
    align=True,
)
#: A bit for each cell. Two that share one are too far apart to be on one route.
_BITS = np.array([1 << (c // STRIDE % 8 * 8 + c % STRIDE % 8) for c in range(CELLS)], np.uint64)
_MOVES, _NONE = len(ACTIONS), np.float32(-np.inf)


@kernel
def decide(charts: Array, lanes: Array) -> Array:
    """The first move of the best route, in each lane."""
    actions, scratch = np.empty(len(lanes), np.int64), np.zeros(1, _SCRATCH)
    for row, lane in enumerate(lanes):
        _price(charts[lane], scratch[0])
        _seep(charts[lane], scratch[0])
        actions[row] = _search(charts[lane], scratch[0])
    return actions


@inlined
def _price(chart: Record, scratch: Record) -> None:
    optimism, gains = np.float32(OPTIMISM * (STEPS - chart.steps) / STEPS), scratch.gains
    for carried in range(KINDS + 1):
        best = total = np.float32(0)
        for terrain in range(TERRAINS):
            gains[carried, UNSEEN + terrain] = 0
        for kind in range(KINDS):
            value = chart.means[carried, kind] + optimism * chart.spreads[carried, kind]
            wanted = max(value, np.float32(0))  # a bad one will be seen in time
            gains[carried, kind], best, total = value, max(best, wanted), total + wanted
            for terrain in range(TERRAINS):
                promise = np.float32(PROMISE) * chart.growth[terrain, kind]
                gains[carried, UNSEEN + terrain] += promise * wanted
        gains[carried, UNSEEN + TERRAINS] = PROMISE * MEAN_GROWTH * total
        scratch.best[carried] = best
    for carried in range(KINDS + 1):
        best = np.float32(0)
        for kind in range(KINDS):
            best = max(best, gains[carried, kind] + np.float32(SEQUEL) * scratch.best[kind])
        scratch.prospects[carried] = PROSPECT * best


@inlined
def _seep(chart: Record, scratch: Record) -> None:
    """With each step, the worth of what is left reaches one cell further."""
    before, first, last = scratch.scores, SIGHT * STRIDE, CELLS - SIGHT * STRIDE
    for cell in range(CELLS):
        before[cell] = chart.riches[cell] * np.float32(SEEPAGE)
    for cell in range(first, last):
        upright = max(before[cell - STRIDE], before[cell + STRIDE])
        chart.riches[cell] = max(upright, max(before[cell - 1], before[cell + 1]))
    for cell in range(first, last):
        content = chart.contents[cell]
        own = max(scratch.gains[np.uint8(chart.carried), content], np.float32(0))
        chart.riches[cell] += np.float32(1 - SEEPAGE) * own
        chart.riches[cell] *= np.float32(content != BLOCKED)


@inlined
def _search(chart: Record, scratch: Record) -> int:
    """Lengthen the routes a step at a time, and keep the best one to each cell."""
    depth, routes, scores = min(DEPTH, STEPS - chart.steps), scratch.routes, scratch.scores
    for cell in range(CELLS):
        scores[cell] = _NONE
    start = routes[chart.cell]
    start.visited, start.gained, start.carried = 0, 0, chart.carried
    scratch.ends[0, 0], count, weight = chart.cell, 1, np.float32(1)
    for length in range(depth):
        count = _lengthen(chart, scratch, length, count, weight)
        weight *= np.float32(DISCOUNT)

    beyond = weight * min(1.0, (STEPS - chart.steps - depth) / 4)
    best, chosen = -np.inf, 0
    for index in range(count):
        end = scratch.ends[depth & 1, index]
        promise = scratch.prospects[routes[end].carried] + RICHES * chart.riches[end]
        if routes[end].gained + beyond * promise > best:
            best, chosen = routes[end].gained + beyond * promise, routes[end].first_move
    return chosen


@inlined
def _lengthen(chart: Record, scratch: Record, length: int, count: int, weight: np.float32) -> int:
    """Returns the number of longer routes. As on a chessboard, none ends where a shorter does."""
    found = np.uint64(0)
    for index in range(count):
        end = scratch.ends[length & 1, np.uint64(index)]
        route, scratch.scores[end] = scratch.routes[end], _NONE
        for move in range(_MOVES):
            cell = np.uint64(end + offset(move))
            content = chart.contents[cell]
            if content == BLOCKED:
                continue
            content = np.uint8(NOTHING) if route.visited & _BITS[cell] else content
            carried = content if content < KINDS else route.carried
            gained = route.gained + weight * scratch.gains[route.carried, content]
            score = gained + weight * scratch.prospects[carried]
            scratch.ends[~length & 1, found] = cell
            found += np.uint64(scratch.scores[cell] == _NONE)
            if score > scratch.scores[cell]:
                longer, scratch.scores[cell] = scratch.routes[cell], score
                longer.visited, longer.gained = route.visited | _BITS[cell], gained
                longer.carried, longer.first_move = carried, route.first_move if length else move
    return np.int64(found)  # type: ignore[return-value]
