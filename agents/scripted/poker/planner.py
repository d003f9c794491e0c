"""The best response to a model of the opponent, in a game where hands are levels of strength.

The opponent's hidden state is its grade, and which of four groups of opponents it comes from, so
even a planner without memory reads its moves within the hand. A *range* weighs those states, and a
*value* gives the chips won in each. The current street is searched move by move. Later streets are
solved beforehand by backward induction, for a few pot sizes and the ranges that lead to them.

The moves that can follow are the same at every level, so one search serves all the levels that it
is given ``endings`` for: each of them when solving, and the hand's own when deciding.
"""

import numpy as np

from clenvs.agents.scripted.poker import evidence, odds
from clenvs.agents.scripted.poker.levels import LEVEL_EDGES, LEVELS
from clenvs.agents.scripted.poker.vectors import WIDTH, Vector, filled, load, spread, store, total
from clenvs.core.batches import Array
from clenvs.core.kernels import draw
from clenvs.core.kernels.jit import Record, in_place, inlined, subroutine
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
#: The decisions that a plan has room to remember.
REMEMBERED = 1024

#: What a search works on, with a row for each level.
SEARCH = np.dtype(
    [
        ("best", np.float32, (LEVELS, WIDTH)),  # the value of the best action so far
        ("raising", np.float32, (LEVELS, WIDTH)),
        ("yielding", np.float32, (LEVELS, WIDTH)),
        ("worth", np.float64, 16),  # `best`, weighed by the range; 16 rows fill whole cache lines
        ("action", np.int64, 16),
    ]
)
PLAN = np.dtype(
    [
        ("policy", np.float32, (RIVER + 1, SPOTS, len(MOVES), WIDTH)),
        # The value for each chip bet, when a street's betting ends.
        ("endings", np.float32, (RIVER + 1, LEVELS, len(DEPTHS), WIDTH)),
        ("search", SEARCH),  # for solving
        # A situation's key, with the best action in place of the remainder that picked the slot.
        ("decisions", np.int64, REMEMBERED),
    ]
)

_PLACE = np.interp(np.log(np.maximum(np.arange(STACK + 1), 1)), np.log(DEPTHS), range(len(DEPTHS)))
_BELOW = np.minimum(_PLACE, len(DEPTHS) - 2).astype(np.int64)
#: By bet: the chips that count at the depth below it, and at the one above.
_CHIPS = (np.arange(STACK + 1) * [1 + _BELOW - _PLACE, _PLACE - _BELOW]).T.astype(np.float32).copy()
_EDGE = np.tile(odds.EDGE, GROUPS)
_DEALT = np.tile(odds.GRADE_CHANCES[0], GROUPS)
_FORWARD = np.tile(odds.NEXT_GRADE, GROUPS)
_BACKWARD = np.tile(odds.NEXT_GRADE.transpose(0, 2, 1), GROUPS)
_NEXT_LEVEL = odds.NEXT_LEVEL


@inlined
def _ending(endings: Array, bet: int) -> Vector:
    if bet == STACK:  # the commonest case, and the last depth itself
        return load(endings[len(DEPTHS) - 1]) * STACK
    below = _BELOW[bet]
    return load(endings[below]) * _CHIPS[bet, 0] + load(endings[below + 1]) * _CHIPS[bet, 1]


@inlined
def _raised(endings: Array, held: Vector, folds: Vector, mine: int, theirs: int) -> Vector:
    """The value of the best of folding, calling and going all-in, at the end of the search."""
    calling = _ending(endings, theirs)
    value = calling if total(held * (calling + mine)) >= 0 else filled(-mine)
    if theirs == STACK:
        return value
    shoving = folds * theirs + (1 - folds) * _ending(endings, STACK)
    return shoving if total(held * (shoving - value)) > 0 else value


@inlined
def _raising(
    policy: Array, endings: Array, held: Vector, theirs: int, bet: int, values: Array
) -> None:
    """Fill in the values of raising to ``bet``."""
    chances = policy[SPOT[theirs, bet]]
    won = load(chances[FOLD]) * theirs
    for level in range(len(endings)):
        store(values[level], won)
    for move in range(CALL, len(MOVES)):
        chance, reply = load(chances[move]), bet_after(MOVES[move], bet, 0)
        if reply == bet:
            for level in range(len(endings)):
                _add(values[level], chance * _ending(endings[level], bet))
        else:
            folds = load(policy[SPOT[reply, STACK], FOLD])
            for level in range(len(endings)):
                outcome = _raised(endings[level], held * chance, folds, bet, reply)
                _add(values[level], chance * outcome)


@subroutine
def _best(
    policy: Array,
    endings: Array,
    held: Vector,
    mine: int,
    theirs: int,
    last_raise: int,
    search: Record,
) -> None:
    """Find the best actions against the range ``held``. ``search.best`` starts as calling's."""
    best, raising, worth, chosen = search.best, search.raising, search.worth, search.action
    folding = -mine * total(held)
    for level in range(len(endings)):
        chosen[level], worth[level] = CALL, total(held * load(best[level]))
        if mine < theirs and worth[level] < folding:
            chosen[level], worth[level] = FOLD, folding
            store(best[level], filled(-mine))
    smaller = theirs
    for action in range(MIN_RAISE, ALL_IN + 1):
        bet = bet_after(action, theirs, last_raise)
        if smaller < bet and (action == ALL_IN or bet < bet_after(action + 1, theirs, last_raise)):
            smaller = bet
            _raising(policy, endings, held, theirs, bet, raising)
            for level in range(len(endings)):
                value = load(raising[level])
                if total(held * value) > worth[level]:
                    chosen[level], worth[level] = action, total(held * value)
                    store(best[level], value)


@subroutine
def _yielding(policy: Array, endings: Array, held: Vector, bet: int, search: Record) -> None:
    """Find the values of letting the opponent check or bet, when both have ``bet`` in.

    They are left in ``search.best`` too, since checking is how one yields.
    """
    best, values = search.best, search.yielding
    for level in range(len(endings)):
        store(values[level], load(policy[FREE, CALL]) * _ending(endings[level], bet))
    for move in range(CALL + 1, len(MOVES) - 1):  # it never goes all-in unprovoked
        chance, theirs = load(policy[FREE, move]), bet_after(MOVES[move], bet, 0)
        for level in range(len(endings)):
            store(best[level], _ending(endings[level], theirs))
        _best(policy, endings, held * chance, bet, theirs, theirs - bet, search)
        for level in range(len(endings)):
            _add(values[level], chance * load(best[level]))
    for level in range(len(endings)):
        store(best[level], load(values[level]))


@inlined
def _add(row: Array, vector: Vector) -> None:
    store(row, load(row) + vector)


@inlined
def _across_streets(vector: Vector, chances: Array) -> Vector:
    """Each group's grades, times a matrix of the chances that one grade turns into another."""
    mixed = filled(0)
    for grade in range(GRADES):
        mixed += load(chances[grade]) * spread(vector, grade)
    return mixed


@inlined
def _range_at(plan: Record, street: int, bet: int) -> Vector:
    """The range as a street begins. The pot is taken to have grown evenly, by either's bets."""
    held, before = load(_DEALT), int(BIG_BLIND)
    for earlier in range(street):
        after = int(BIG_BLIND * (bet / BIG_BLIND) ** ((earlier + 1) / street) + 0.5)
        called = 1 - load(plan.policy[earlier, SPOT[before, after], FOLD])
        led = 1 - load(plan.policy[earlier, FREE, CALL])
        held *= called + led if after > before else 1 - led
        held, before = _across_streets(held, _FORWARD[earlier]), after
    return held


@subroutine
def solve(plan: Record) -> None:
    """Work out a plan's endings from its policy."""
    for slot in range(REMEMBERED):
        plan.decisions[slot] = 0
    for row in range((RIVER + 1) * LEVELS):
        street, level = divmod(row, LEVELS)
        for depth in range(len(DEPTHS)):
            store(plan.endings[street, level, depth], load(_EDGE[street, level]))
    search = plan.search
    first, second, gains = search.best, search.yielding, search.raising  # by who acts first
    for street in range(RIVER, 0, -1):
        policy, endings = plan.policy[street], plan.endings[street]
        for depth in range(len(DEPTHS) - 1):
            bet = DEPTHS[depth]
            held = _range_at(plan, street, bet)
            _yielding(policy, endings, held, bet, search)
            _best(policy, endings, held, bet, bet, BIG_BLIND, search)
            for level in range(LEVELS):
                # Only what betting adds to a showdown is carried back, as that is less exact.
                value = (load(first[level]) + load(second[level])) * (0.5 / bet)
                gain = value - load(_EDGE[street, level])
                store(gains[level], _across_streets(gain, _BACKWARD[street - 1]))
            for level in range(LEVELS):
                gain = filled(0)
                for later in range(LEVELS):
                    gain += load(gains[later]) * _NEXT_LEVEL[street - 1, level, later]
                _add(plan.endings[street - 1, level, depth], gain)


@in_place
def solve_each(plans: Array, chosen: Array) -> None:
    """``solve`` some of the plans."""
    for row in range(len(chosen)):
        solve(plans[chosen[row]])


@inlined
def _range_after(plan: Record, street: int, moves: Array, count: int) -> Vector:
    """The range on a street, given the opponent's moves so far."""
    held, done = load(_DEALT), 0
    for each in range(street + 1):
        while done < count and moves[done].street == each:
            move, chance = moves[done], filled(0)
            for index in range(move.first, move.last + 1):
                chance += load(plan.policy[each, move.spot, index])
            held *= chance
            held *= 1 / max(total(held), 1e-30)
            done += 1
        if each < street:
            held = _across_streets(held, _FORWARD[each])
    return held


@inlined
def _decide(plan: Record, observation: Array, moves: Array, search: Record) -> int:
    street = level = 0
    for each in range(RIVER + 1):
        street += each * (observation[seen.STREET + each] > 0)
    for index in range(len(LEVEL_EDGES)):
        level += observation[seen.STRENGTH + 1] > LEVEL_EDGES[index]
    mine = STACK - seen.chips_at(observation, seen.STACKS)
    theirs = max(STACK - seen.chips_at(observation, seen.STACKS + 1), BIG_BLIND)
    last_raise = seen.chips_at(observation, seen.LAST_RAISE)
    opens = seen.move_at(observation, street, 0) < 0
    count = evidence.gather(observation, moves)

    # Most situations recur. The key is a hash of all that the search depends on, a byte each.
    key = draw.derive(street | level << 8 | opens << 16, mine | theirs << 8 | last_raise << 16)
    for index in range(count):
        move = moves[index]
        key = draw.derive(key, move.street | move.spot << 8 | move.first << 16 | move.last << 24)
    slot = key % REMEMBERED
    action = plan.decisions[slot] - (key - slot)
    if not FOLD <= action <= ALL_IN:
        policy, endings = plan.policy[street], plan.endings[street, level : level + 1]
        held = _range_after(plan, street, moves, count)
        if opens:
            _yielding(policy, endings, held, theirs, search)
        else:
            store(search.best[0], _ending(endings[0], theirs))
        _best(policy, endings, held, mine, theirs, last_raise, search)
        action = search.action[0]
        plan.decisions[slot] = key - slot + action  # one write, so threads may share a plan
    return int(action)


def decide(plans: Array, chosen: Array, observations: Array) -> Array:
    """The best action for each observation, under the plan chosen for it."""
    actions = np.empty(len(observations), np.int64)
    _decide_each(plans, chosen, observations, evidence.room(), np.empty(1, SEARCH), actions)
    return actions


@in_place
def _decide_each(
    plans: Array, chosen: Array, observations: Array, moves: Array, search: Array, actions: Array
) -> None:
    for row in range(len(observations)):
        plan, observation = plans[chosen[row]], observations[row]
        over = observation[seen.OVER]
        actions[row] = CALL if over else _decide(plan, observation, moves, search[0])
