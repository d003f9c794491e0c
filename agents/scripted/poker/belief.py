"""A posterior over the library's opponents, and how a finished hand changes it."""

from typing import Any

import numpy as np

from clenvs.agents.scripted.poker import evidence, odds, planner
from clenvs.agents.scripted.poker.library import SIZE
from clenvs.agents.scripted.poker.planner import GROUPS
from clenvs.agents.scripted.poker.vectors import WIDTH, Vector, filled, load, store, total
from clenvs.core.batches import Array
from clenvs.core.kernels.jit import Record, in_place, inlined
from clenvs.domains.poker import holdings, world
from clenvs.domains.poker import observation as seen
from clenvs.domains.poker.rules import BOARD_SIZE, PREFLOP, RIVER
from clenvs.domains.poker.strength import GRADES

#: The opponents that stand for the posterior in a plan.
PANEL = 32
#: A new panel is drawn when the posterior's mean traits have moved this far.
REPLAN_DISTANCE = 0.8
#: The share of drifts that are expected to bring back an earlier opponent.
RECALL = 0.6
#: An opponent that is never met again fades from the past over this many hands.
HORIZON = 5000

BELIEF = np.dtype(
    [
        ("weights", np.float32, SIZE),
        ("past", np.float32, SIZE),  # the mean of all earlier posteriors
        ("usual", np.float32, len(world.TRAITS)),  # the mean traits of `past`
        ("planned", np.float32, len(world.TRAITS)),  # the mean traits when the panel was drawn
        ("panel", np.int16, PANEL),  # all 0 until the first is drawn
        ("hands", np.int64),
    ]
)

_TENDENCY = world.TENDENCY**2 / 3
_LEAK = (world.LARGEST_LEAK**3 - world.SMALLEST_LEAK**3) / (
    3 * (world.LARGEST_LEAK - world.SMALLEST_LEAK)
)
#: Tilting the prior by this times the usual traits gives a newcomer their share of tendency.
_TILT = _TENDENCY / (_TENDENCY + _LEAK) ** 2
_DEALT, _NEXT_GRADE = odds.GRADE_CHANCES[0], odds.NEXT_GRADE

#: What ``likelihoods`` works with.
_SCRATCH = np.dtype(
    [
        ("held", np.float32, (RIVER + 1, GRADES, WIDTH)),  # the forward algorithm's, by street
        ("grades", np.int64, RIVER + 1),
        ("features", np.uint8, (1, len(holdings.SIZES))),  # in rows, as a hand has them
    ],
    align=True,
)


def likelihoods(chances: Array, observations: Array, out: Array, tables: Record) -> None:
    """For each finished hand, the chance that each opponent would have played it so."""
    _likelihoods(chances, observations, out, evidence.room(), np.empty(1, _SCRATCH), tables)


@in_place
def _likelihoods(
    chances: Array, observations: Array, out: Array, moves: Array, scratch: Array, tables: Record
) -> None:
    held, grades, features = scratch[0].held, scratch[0].grades, scratch[0].features[0]
    for row in range(len(observations)):
        observation, hand = observations[row], out[row]
        count, showdown = evidence.gather(observation, moves), observation[seen.THEIR_CARDS] > 0
        if showdown:
            _grades_shown(observation, features, grades, tables)
        for block in range(SIZE // WIDTH):
            if showdown:
                likelihood = filled(1)
                for index in range(count):
                    move = moves[index]
                    likelihood *= _chance(chances, move, block, grades[move.street])
            else:
                likelihood = _over_all_grades(chances, moves, count, block, held)
            store(hand, likelihood + 1e-12, block * WIDTH)  # no hand rules an opponent out for good


@inlined
def _over_all_grades(chances: Array, moves: Array, count: int, block: int, held: Array) -> Vector:
    """The likelihood of moves whose grades were not shown, by the forward algorithm."""
    likelihood, street = filled(1), 0
    for grade in range(GRADES):
        store(held[street, grade], filled(_DEALT[grade]))
    for index in range(count):
        move = moves[index]
        if move.street > street:
            for grade in range(GRADES):
                mixed = filled(0)
                for was in range(GRADES):
                    mixed += load(held[street, was]) * _NEXT_GRADE[street, was, grade]
                store(held[street + 1, grade], mixed)
            street += 1
        likelihood = filled(0)
        for grade in range(GRADES):
            joint = load(held[street, grade]) * _chance(chances, move, block, grade)
            store(held[street, grade], joint)
            likelihood += joint
    return likelihood


@inlined
def _chance(chances: Array, move: Record, block: int, grade: int) -> Vector:
    chance = load(chances[move.street, move.spot, move.first, block, grade])
    for index in range(move.first + 1, move.last + 1):
        chance += load(chances[move.street, move.spot, index, block, grade])
    return chance


@inlined
def _grades_shown(observation: Array, features: Array, grades: Array, tables: Record) -> None:
    # As a hand holds them, so that the rules are not compiled for a second type.
    first: Any = np.uint8(seen.card_at(observation, seen.THEIR_CARDS))
    second: Any = np.uint8(seen.card_at(observation, seen.THEIR_CARDS + 2))
    board = 0
    grades[PREFLOP] = tables.grade[
        PREFLOP, tables.equity[PREFLOP, holdings.starting(first, second, features)]
    ]
    for street in range(1, RIVER + 1):
        for index in range(BOARD_SIZE[street]):
            board |= 1 << seen.card_at(observation, seen.BOARD + 2 * index)
        kind, _ = holdings.classify(first, second, board, features, tables)
        grades[street] = tables.grade[street, tables.equity[street, kind]]


@inlined
def _dot(left: Array, right: Array) -> float:
    sums = filled(0)
    for start in range(0, SIZE, WIDTH):
        sums += load(left, start) * load(right, start)
    return total(sums)


def update(beliefs: Array, lanes: Array, hands: Array, traits: Array, hazard: float) -> None:
    """Weigh in the likelihoods of a hand, and allow for a drift with chance ``hazard``.

    A drift brings back an opponent of the past, or a newcomer who leans as the past has.
    """
    newcomer, mean = np.empty(SIZE, np.float32), np.empty(len(traits), np.float32)
    _update(beliefs, lanes, hands, traits, hazard, newcomer, mean)


@in_place
def _update(
    beliefs: Array,
    lanes: Array,
    hands: Array,
    traits: Array,
    hazard: float,
    newcomer: Array,
    mean: Array,
) -> None:
    for row in range(len(lanes)):
        belief, likelihood = beliefs[lanes[row]], hands[row]
        weights, past = belief.weights, belief.past
        belief.hands += 1
        scale, rate = 1 / _dot(weights, likelihood), 1 / min(belief.hands, HORIZON)
        for start in range(0, SIZE, WIDTH):
            # The floor keeps out subnormal numbers, which are slow.
            posterior = load(weights, start) * load(likelihood, start) * scale + 1e-20
            store(weights, posterior, start)
            store(past, load(past, start) * (1 - rate) + posterior * rate, start)
            lean = filled(1)
            for trait in range(len(world.TRAITS)):
                lean += load(traits[trait], start) * (0.5 * _TILT * belief.usual[trait])
            store(newcomer, lean, start)
        returning, new = hazard * RECALL, hazard * (1 - RECALL) / _dot(newcomer, newcomer)
        for start in range(0, SIZE, WIDTH):
            lean = load(newcomer, start)
            drifted = load(past, start) * returning + lean * lean * new
            store(weights, load(weights, start) * (1 - hazard) + drifted, start)

        moved = 0.0
        for trait in range(len(traits)):
            mean[trait] = _dot(weights, traits[trait])
            belief.usual[trait] += rate * (mean[trait] - belief.usual[trait])
            moved += (mean[trait] - belief.planned[trait]) ** 2
        if moved > REPLAN_DISTANCE**2:
            for trait in range(len(traits)):
                belief.planned[trait] = mean[trait]
            _draw_panel(weights, belief.panel)


@inlined
def _draw_panel(weights: Array, panel: Array) -> None:
    """The opponents at evenly spaced quantiles of the weights, numbered from 1."""
    passed, reached = 0, 0.0
    for seat in range(PANEL):
        while passed < SIZE and reached < (seat + 0.5) / PANEL:
            reached += weights[passed]
            passed += 1
        panel[seat] = passed


def choose_plans(
    beliefs: Array, lanes: Array, policies: Array, plans: Array, panels: Array
) -> Array:
    """Each lane's plan, brought up to date. The last plan is the prior's, for lanes with no panel.

    ``policies`` has a row of cells by grades for each opponent, and ``panels`` are those for
    which the plans were last solved.
    """
    chosen, stale = np.empty((2, len(lanes)), np.int64)
    if count := _adopt_panels(beliefs, lanes, panels, chosen, stale):
        cells = plans["policy"].reshape(len(plans), -1, GROUPS, GRADES)
        _average(panels, stale[:count], policies, np.empty(policies.shape[1], np.float32), cells)
        planner.solve_each(plans, stale[:count])
    return chosen


@in_place
def _adopt_panels(beliefs: Array, lanes: Array, panels: Array, chosen: Array, stale: Array) -> int:
    """Fill in each lane's plan, and list the lanes whose panel is new. Returns their number."""
    count = 0
    for row in range(len(lanes)):
        lane = lanes[row]
        panel, is_new = beliefs[lane].panel, False
        chosen[row] = lane if panel[0] else len(panels)
        if panel[0]:
            for seat in range(PANEL):
                is_new |= panel[seat] != panels[lane, seat]
                panels[lane, seat] = panel[seat]
            stale[count] = lane
            count += is_new
    return count


@in_place
def _average(panels: Array, lanes: Array, policies: Array, sums: Array, cells: Array) -> None:
    """Give each group of a lane's plan the mean policy of its share of the panel."""
    for row in range(len(lanes)):
        lane = lanes[row]
        for group in range(GROUPS):
            for start in range(0, len(sums), WIDTH):
                summed = filled(0)
                for seat in range(PANEL // GROUPS):
                    member = panels[lane, group * PANEL // GROUPS + seat]
                    summed += load(policies[member - 1], start)
                store(sums, summed * (GROUPS / PANEL), start)
            for cell in range(cells.shape[1]):
                for grade in range(GRADES):
                    cells[lane, cell, group, grade] = sums[cell * GRADES + grade]
