"""The best response to a model of the opponent, in a game where hands are levels of strength.

The opponent's hidden state is its grade, and which of four groups of opponents it comes from, so
even a planner without memory reads its moves within the hand. A *range* weighs those states, and a
*value* gives the chips won in each. The current street is searched move by move. Later streets are
solved beforehand by backward induction, for a few pot sizes and the ranges that lead to them.
"""

import numpy as np

from clenvs.agents.scripted.poker import evidence, odds
from clenvs.agents.scripted.poker.levels import LEVEL_EDGES, LEVELS
from clenvs.agents.scripted.poker.vectors import WIDTH, Vector, filled, load, store, total
from clenvs.core.batches import Array
from clenvs.core.kernels.jit import Record, inlined, kernel
from clenvs.domains.poker import observation as seen
from clenvs.domains.poker.opponent import FREE, MOVES, SPOT, SPOTS
from clenvs.domains.poker.rules import (
    ALL_IN,
    BIG_BLIND,
    CALL,
    FOLD,
    MIN_RAISE,
    RIVER,
    STACK,
    bet_after,
)
from clenvs.domains.poker.strength import GRADES

GROUPS = WIDTH // GRADES
#: The bets for which later streets are solved. Values between them are interpolated.
DEPTHS = np.array([BIG_BLIND, 6, 18, 36, 60, 108, STACK])

PLAN = np.dtype(
    [
        ("policy", np.float32, (RIVER + 1, SPOTS, len(MOVES), WIDTH)),
        # The value for each chip bet, when a street's betting ends.
        ("endings", np.float32, (RIVER + 1, LEVELS, len(DEPTHS), WIDTH)),
    ]
)

_PLACE = np.interp(np.log(np.maximum(np.arange(STACK + 1), 1)), np.log(DEPTHS), range(len(DEPTHS)))
_BELOW = np.minimum(_PLACE, len(DEPTHS) - 2).astype(np.int64)
#: By bet: the chips that count at the depth below it, and at the one above.
_CHIPS = (np.arange(STACK + 1) * [1 + _BELOW - _PLACE, _PLACE - _BELOW]).T.astype(np.float32).copy()
_EDGE = np.tile(odds.EDGE, GROUPS)
_DEALT = np.tile(odds.GRADE_CHANCES[0], GROUPS)
_FORWARD = np.kron(np.eye(GROUPS, dtype=np.float32), odds.NEXT_GRADE)
_BACKWARD = _FORWARD.transpose(0, 2, 1).copy()
_NEXT_LEVEL = odds.NEXT_LEVEL


@inlined
def _ending(endings: Array, bet: int) -> Vector:
    below = _BELOW[bet]
    return load(endings[below]) * _CHIPS[bet, 0] + load(endings[below + 1]) * _CHIPS[bet, 1]


@inlined
def _raised(
    policy: Array, endings: Array, held: Vector, mine: int, theirs: int, calling: Vector
) -> Vector:
    """The value of the best of folding, calling and going all-in, at the end of the search."""
    value = calling if total(held * (calling + mine)) >= 0 else filled(-mine)
    if theirs == STACK:
        return value
    folds = load(policy[SPOT[theirs, STACK], FOLD])
    shoving = folds * theirs + (1 - folds) * _ending(endings, STACK)
    return shoving if total(held * (shoving - value)) > 0 else value


@inlined
def _raising(policy: Array, endings: Array, held: Vector, theirs: int, bet: int) -> Vector:
    """The value of raising to ``bet``."""
    chances = policy[SPOT[theirs, bet]]
    value = load(chances[FOLD]) * theirs
    for move in range(CALL, len(MOVES)):
        chance, reply = load(chances[move]), bet_after(MOVES[move], bet, 0)
        outcome = _ending(endings, reply)
        if reply > bet:
            outcome = _raised(policy, endings, held * chance, bet, reply, outcome)
        value += chance * outcome
    return value


@kernel
def _best(
    policy: Array,
    endings: Array,
    held: Vector,
    mine: int,
    theirs: int,
    last_raise: int,
    calling: Vector,
) -> tuple[int, Vector]:
    """The best action against the range ``held``, and its value, given the value of calling."""
    choice, value, worth = CALL, calling, total(held * calling)
    if mine < theirs and worth < -mine * total(held):
        choice, value, worth = FOLD, filled(-mine), -mine * total(held)
    smaller = theirs
    for action in range(MIN_RAISE, ALL_IN + 1):
        bet = bet_after(action, theirs, last_raise)
        if smaller < bet and (action == ALL_IN or bet < bet_after(action + 1, theirs, last_raise)):
            smaller = bet
            raising = _raising(policy, endings, held, theirs, bet)
            if total(held * raising) > worth:
                choice, value, worth = action, raising, total(held * raising)
    return choice, value


@kernel
def _yielding(policy: Array, endings: Array, held: Vector, bet: int) -> Vector:
    """The value of letting the opponent check or bet, when both have ``bet`` in."""
    value = load(policy[FREE, CALL]) * _ending(endings, bet)
    for move in range(CALL + 1, len(MOVES) - 1):  # it never goes all-in unprovoked
        chance, theirs = load(policy[FREE, move]), bet_after(MOVES[move], bet, 0)
        calling = _ending(endings, theirs)
        value += (
            chance * _best(policy, endings, held * chance, bet, theirs, theirs - bet, calling)[1]
        )
    return value


@inlined
def _mix(weights: Array, rows: Array) -> Vector:
    mixed = filled(0)
    for index in range(len(weights)):
        mixed += load(rows[index]) * weights[index]
    return mixed


@kernel
def solve(plan: Record) -> None:
    """Work out a plan's endings from its policy."""
    for street in range(RIVER + 1):
        for level in range(LEVELS):
            for depth in range(len(DEPTHS)):
                store(plan.endings[street, level, depth], load(_EDGE[street, level]))
    scratch, gains = np.empty(WIDTH, np.float32), np.empty((LEVELS, WIDTH), np.float32)
    for street in range(RIVER, 0, -1):
        policy = plan.policy[street]
        for depth in range(len(DEPTHS) - 1):
            bet, held, before = DEPTHS[depth], load(_DEALT), int(BIG_BLIND)
            for earlier in range(street):  # the pot is taken to have grown evenly, by either's bets
                after = int(BIG_BLIND * (bet / BIG_BLIND) ** ((earlier + 1) / street) + 0.5)
                chances = plan.policy[earlier]
                called = 1 - load(chances[SPOT[before, after], FOLD])
                led = 1 - load(chances[FREE, CALL])
                store(scratch, held * (called + led if after > before else 1 - led))
                held, before = _mix(scratch, _FORWARD[earlier]), after
            for level in range(LEVELS):
                endings = plan.endings[street, level]
                second = _yielding(policy, endings, held, bet)
                first = _best(policy, endings, held, bet, bet, int(BIG_BLIND), second)[1]
                # Only what betting adds to a showdown is carried back, as that is less exact.
                store(scratch, (first + second) * (0.5 / bet) - load(_EDGE[street, level]))
                store(gains[level], _mix(scratch, _BACKWARD[street - 1]))
            for level in range(LEVELS):
                ending = plan.endings[street - 1, level, depth]
                store(ending, load(ending) + _mix(_NEXT_LEVEL[street - 1, level], gains))


@kernel
def decide(plans: Array, chosen: Array, observations: Array) -> Array:
    """The best action for each observation, under the plan chosen for it."""
    actions = np.empty(len(observations), np.int64)
    moves, scratch = np.empty(evidence.MAX_EVIDENCE, evidence.EVIDENCE), np.empty(WIDTH, np.float32)
    for row in range(len(observations)):
        plan, observation = plans[chosen[row]], observations[row]
        street = level = 0
        for each in range(RIVER + 1):
            street += each * (observation[seen.STREET + each] > 0)
        for edge in LEVEL_EDGES:
            level += observation[seen.STRENGTH + 1] > edge

        held, count, done = load(_DEALT), evidence.gather(observation, moves), 0
        for each in range(street + 1):
            while done < count and moves[done].street == each:
                chance = filled(0)
                for move in range(moves[done].first, moves[done].last + 1):
                    chance += load(plan.policy[each, moves[done].spot, move])
                held *= chance
                held *= 1 / max(total(held), 1e-30)
                done += 1
            if each < street:
                store(scratch, held)
                held = _mix(scratch, _FORWARD[each])

        mine = STACK - seen.chips_at(observation, seen.STACKS)
        theirs = max(STACK - seen.chips_at(observation, seen.STACKS + 1), BIG_BLIND)
        last_raise = seen.chips_at(observation, seen.LAST_RAISE)
        policy, endings = plan.policy[street], plan.endings[street, level]
        if seen.move_at(observation, street, 0) < 0:
            calling = _yielding(policy, endings, held, theirs)
        else:
            calling = _ending(endings, theirs)
        best = _best(policy, endings, held, mine, theirs, last_raise, calling)[0]
        actions[row] = CALL if observation[seen.OVER] else best
    return actions
