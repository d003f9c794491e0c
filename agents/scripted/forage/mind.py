"""What an agent keeps of a world, and how each step's sight and reward go into that."""

import numpy as np

from clenvs.agents.scripted.forage import belief
from clenvs.agents.scripted.forage.planner import BLOCKED, UNSEEN
from clenvs.core.batches import Array
from clenvs.core.kernels.jit import Record, inlined, kernel
from clenvs.domains.forage.observation import (
    CARRIED,
    CHANNELS,
    COLUMN,
    GROUND_LEVELS,
    ROW,
    TIME,
    WINDOW,
)
from clenvs.domains.forage.rules import STEPS
from clenvs.domains.forage.world import (
    CELLS,
    GREY,
    KINDS,
    NOTHING,
    RADIUS,
    SIGHT,
    SIZE,
    STRIDE,
    TERRAINS,
    WALL,
    cell_at,
)

#: In place of a terrain or a wall.
UNKNOWN = WALL + 1

MIND = np.dtype(
    [
        ("instances", np.int64),  # begun so far
        ("current", np.int64),  # which flora
        ("is_settled", np.bool_),  # whether this instance has shown that it is the right one
        ("ground", np.uint8, CELLS),
        ("seen", np.int32, CELLS),  # the instance in which each cell last was
    ],
    align=True,
)
HABITS = np.dtype(
    [
        ("hazard", np.float64),  # the chance of a drift between two instances
        ("span", np.float64),  # the mean life of a memory, in instances
        ("is_told", np.bool_),
        ("expects_new_looks", np.bool_),
    ],
    align=True,
)

_INSIDE = np.pad(np.ones((SIZE, SIZE), bool), SIGHT).ravel()


@kernel
def perceive(
    minds: Array, floras: Array, charts: Array, habits: Array, lanes: Array, observations: Array
) -> None:
    """Bring each lane's chart up to date."""
    for row, lane in enumerate(lanes):
        mind, chart, seen = minds[lane], charts[lane], observations[row]
        chart.steps = _whole(seen[TIME], STEPS, STEPS - 1)
        last = SIZE - 1
        chart.cell = cell_at(_whole(seen[ROW], last, last), _whole(seen[COLUMN], last, last))
        if not chart.steps or not mind.instances:
            _set_out(mind, floras[lane], chart, habits[0])
        if not mind.is_settled:
            _recognise(mind, floras[lane], chart, habits[0], seen)
        for first in range(0, CARRIED, CHANNELS):
            look = _look(seen, first)
            if look != 0 and not _holds(floras[lane, mind.current], look):
                _enter(mind, floras[lane], chart, habits[0], look)
        flora = floras[lane, mind.current]
        for index in range(WINDOW * WINDOW):
            cell = chart.cell + (index // WINDOW - SIGHT) * STRIDE + index % WINDOW - SIGHT
            # The wall around the map keeps the planner within bounds, whatever is observed.
            ground = _ground(seen[index * CHANNELS + 3]) if _INSIDE[cell] else WALL
            kind = _kind(flora, seen, index * CHANNELS)
            if chart.contents[cell] >= UNSEEN and ground != WALL and cell != chart.cell:
                flora.found[ground, kind] += 1
            chart.contents[cell] = BLOCKED if ground == WALL else kind
            mind.ground[cell], mind.seen[cell] = ground, mind.instances
        chart.carried = _kind(flora, seen, CARRIED)
        if not habits[0].is_told:
            belief.estimate_growth(flora, chart.growth)


@kernel
def taste(
    minds: Array,
    floras: Array,
    charts: Array,
    lanes: Array,
    before: Array,
    rewards: Array,
    after: Array,
) -> None:
    """Learn from the steps that picked something up, which are those with a reward."""
    for row, lane in enumerate(lanes):
        flora = floras[lane, minds[lane].current]
        kind = _kind(flora, after[row], CARRIED)
        if rewards[row] != 0 and kind != NOTHING:
            belief.weigh(flora, _kind(flora, before[row], CARRIED), kind, rewards[row])
            belief.appraise(flora, charts[lane].means, charts[lane].spreads)


@kernel
def _set_out(mind: Record, floras: Array, chart: Record, habits: Record) -> None:
    """An instance begins."""
    flora = floras[mind.current]
    if not habits.is_told:
        if not mind.instances or not habits.span:
            belief.clear(flora)
        elif habits.span < np.inf:
            belief.fade(flora, 1 - 1 / habits.span)
        elif habits.hazard:
            belief.allow_for_drift(flora, habits.hazard)
        for cell in range(CELLS):
            if not mind.seen[cell] or mind.instances - mind.seen[cell] >= habits.span:
                mind.ground[cell] = UNKNOWN if _INSIDE[cell] else WALL
    mind.instances += 1
    mind.is_settled, flora.used = False, mind.instances
    _start_chart(mind, flora, chart, habits)


@kernel
def _start_chart(mind: Record, flora: Record, chart: Record, habits: Record) -> None:
    for cell in range(CELLS):
        ground = mind.ground[cell]
        chart.contents[cell] = BLOCKED if ground == WALL else UNSEEN + min(ground, TERRAINS)
        chart.riches[cell] = 0
    if not habits.is_told:
        belief.appraise(flora, chart.means, chart.spreads)


@kernel
def _recognise(mind: Record, floras: Array, chart: Record, habits: Record, seen: Array) -> None:
    """Turn to the flora that has a look in sight, if there is one."""
    for first in range(0, CARRIED, CHANNELS):
        look = _look(seen, first)
        for index in range(len(floras) if look else 0):
            if not mind.is_settled and _holds(floras[index], look):
                _turn_to(index, mind, floras, chart, habits)


@kernel
def _enter(mind: Record, floras: Array, chart: Record, habits: Record, look: int) -> None:
    """A new look joins the current flora, or begins another in place of the longest unused."""
    known = floras[mind.current].known
    if habits.expects_new_looks and (known == KINDS or (known > 0 and not mind.is_settled)):
        oldest = 0
        for index in range(len(floras)):
            oldest = index if floras[index].used < floras[oldest].used else oldest
        belief.clear(floras[oldest])
        _turn_to(oldest, mind, floras, chart, habits)
    flora = floras[mind.current]
    if flora.known < KINDS:
        flora.looks[flora.known], mind.is_settled = look, True
        flora.known += 1


@kernel
def _turn_to(index: int, mind: Record, floras: Array, chart: Record, habits: Record) -> None:
    mind.current, mind.is_settled, floras[index].used = index, True, mind.instances
    _start_chart(mind, floras[index], chart, habits)


@inlined
def _holds(flora: Record, look: int) -> bool:
    found = False
    for kind in range(KINDS):
        found |= flora.looks[kind] == look
    return found


@inlined
def _look(seen: Array, first: int) -> int:
    """A colour's three bytes as one number, or 0 for no item."""
    red, green, blue = seen[first], seen[first + 1], seen[first + 2]
    if red == 0 and green == 0 and blue == 0:
        return 0
    return _byte(red) << 16 | _byte(green) << 8 | _byte(blue)


@inlined
def _byte(shade: float) -> int:
    return int(GREY + 0.5 + RADIUS * shade) & 255


@inlined
def _kind(flora: Record, seen: Array, first: int) -> int:
    """The kind that has a look, or else the most alike."""
    look, nearest, least = _look(seen, first), NOTHING, 1 << 30
    for kind in range(KINDS if look else 0):
        distance = 0
        for shift in (0, 8, 16):
            distance += ((look >> shift & 255) - (flora.looks[kind] >> shift & 255)) ** 2
        if distance < least:
            nearest, least = kind, distance
    return nearest


@inlined
def _ground(level: float) -> int:
    ground = 0
    for terrain in range(TERRAINS):
        ground += level > GROUND_LEVELS[terrain]
    return ground


@inlined
def _whole(value: float, top: int, most: int) -> int:
    """A number that is 0 at -1 and ``top`` at 1. It stays in range whatever a wrapper has done."""
    return min(max(round((value + 1) * top / 2), 0), most)
