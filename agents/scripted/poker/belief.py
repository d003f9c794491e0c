"""A posterior over the library's opponents, and how a finished hand changes it."""

import numpy as np

from clenvs.agents.scripted.poker import evidence, odds, planner
from clenvs.agents.scripted.poker.library import SIZE
from clenvs.agents.scripted.poker.planner import GROUPS
from clenvs.agents.scripted.poker.vectors import WIDTH, filled, load, store, total
from clenvs.core.batches import Array
from clenvs.core.kernels.jit import Record, inlined, kernel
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


@kernel
def likelihoods(chances: Array, observations: Array, out: Array, tables: Record) -> None:
    """For each finished hand, the chance that each opponent would have played it so.

    Unless a showdown tells the grades, the forward algorithm sums over them.
    """
    moves = np.empty(evidence.MAX_EVIDENCE, evidence.EVIDENCE)
    features, shown = np.empty(len(holdings.SIZES), np.int8), np.empty(RIVER + 1, np.int64)
    held, moved = np.empty((GRADES, WIDTH), np.float32), np.empty((GRADES, WIDTH), np.float32)
    for row in range(len(observations)):
        observation = observations[row]
        count, showdown = evidence.gather(observation, moves), observation[seen.THEIR_CARDS] > 0
        if showdown:
            _grades_shown(observation, features, shown, tables)
        for start in range(0, SIZE, WIDTH):
            likelihood, street = filled(1), 0
            if showdown:
                for move in moves[:count]:
                    likelihood *= _chance(chances, move, shown[move.street], start)
            else:
                for grade in range(GRADES):
                    store(held[grade], filled(_DEALT[grade]))
                for move in moves[:count]:
                    if move.street > street:
                        for grade in range(GRADES):
                            mixed = filled(0)
                            for was in range(GRADES):
                                mixed += load(held[was]) * _NEXT_GRADE[street, was, grade]
                            store(moved[grade], mixed)
                        for grade in range(GRADES):
                            store(held[grade], load(moved[grade]))
                        street += 1
                    likelihood = filled(0)
                    for grade in range(GRADES):
                        store(held[grade], load(held[grade]) * _chance(chances, move, grade, start))
                        likelihood += load(held[grade])
            store(out[row, start:], likelihood + 1e-12)  # no hand rules an opponent out for good


@inlined
def _chance(chances: Array, move: Record, grade: int, start: int) -> Array:
    chance = filled(0)
    for index in range(move.first, move.last + 1):
        chance += load(chances[move.street, move.spot, index, grade][start:])
    return chance


@inlined
def _grades_shown(observation: Array, features: Array, grades: Array, tables: Record) -> None:
    first = seen.card_at(observation, seen.THEIR_CARDS)
    second = seen.card_at(observation, seen.THEIR_CARDS + 2)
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
        sums += load(left[start:]) * load(right[start:])
    return total(sums)


@kernel
def update(beliefs: Array, lanes: Array, hands: Array, traits: Array, hazard: float) -> None:
    """Weigh in the likelihoods of a hand, and allow for a drift with chance ``hazard``.

    A drift brings back an opponent of the past, or a newcomer who leans as the past has.
    """
    newcomer, mean = np.empty(SIZE, np.float32), np.empty(len(traits), np.float32)
    for row, lane in enumerate(lanes):
        belief, likelihood = beliefs[lane], hands[row]
        weights, past = belief.weights, belief.past
        belief.hands += 1
        scale, rate = 1 / _dot(weights, likelihood), 1 / min(belief.hands, HORIZON)
        for start in range(0, SIZE, WIDTH):
            posterior = load(weights[start:]) * load(likelihood[start:]) * scale
            # The floors keep out subnormal numbers, which are slow.
            store(weights[start:], posterior + 1e-20)
            store(past[start:], load(past[start:]) * (1 - rate) + (posterior + 1e-20) * rate)
            lean = filled(1)
            for trait in range(len(traits)):
                lean += load(traits[trait][start:]) * (0.5 * _TILT * belief.usual[trait])
            store(newcomer[start:], lean)
        returning, new = hazard * RECALL, hazard * (1 - RECALL) / _dot(newcomer, newcomer)
        for start in range(0, SIZE, WIDTH):
            lean = load(newcomer[start:])
            drifted = load(past[start:]) * returning + lean * lean * new
            store(weights[start:], load(weights[start:]) * (1 - hazard) + drifted)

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


@kernel
def choose_plans(
    beliefs: Array, lanes: Array, policies: Array, plans: Array, panels: Array
) -> Array:
    """Each lane's plan, brought up to date. The last plan is the prior's, for lanes with no panel.

    ``policies`` has a row of cells by grades for each opponent, and ``panels`` are those for
    which the plans were last solved.
    """
    chosen = np.empty(len(lanes), np.int64)
    sums = np.empty(policies.shape[1], np.float32)
    for row, lane in enumerate(lanes):
        panel, stale = beliefs[lane].panel, False
        chosen[row] = lane if panel[0] else len(plans) - 1
        for seat in range(PANEL):
            stale |= panel[seat] != panels[lane, seat]
        if not (stale and panel[0]):
            continue
        cells = plans[lane].policy.reshape(-1, GROUPS, GRADES)
        for group in range(GROUPS):
            for start in range(0, len(sums), WIDTH):
                summed = filled(0)
                for seat in range(group * PANEL // GROUPS, (group + 1) * PANEL // GROUPS):
                    summed += load(policies[panel[seat] - 1][start:])
                store(sums[start:], summed * (GROUPS / PANEL))
            for cell in range(len(cells)):
                for grade in range(GRADES):
                    cells[cell, group, grade] = sums[cell * GRADES + grade]
        planner.solve(plans[lane])
        for seat in range(PANEL):
            panels[lane, seat] = panel[seat]
    return chosen
