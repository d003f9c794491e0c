"""Samples the tables of hand strength that poker and its reference agents ship with.

    python scripts/training/poker_tables.py

It takes about ten seconds, and writes the same numbers every time.
"""

from pathlib import Path

import numpy as np

from clenvs.core.kernels import draw
from clenvs.core.kernels.jit import kernel
from clenvs.core.kernels.loops import pack
from clenvs.domains.poker import cards, holdings

DEALS = 12_000_000
KINDS = int(np.prod(holdings.SIZES)) * holdings.QUALITIES
BOARD_SIZE = (0, 3, 4, 5)
#: A rare kind of holding leans on its category, as if that had been seen this many times.
PRIOR_DEALS = 5


@kernel
def sample(source, count, tables):
    """Both seats' kinds of holding on each street, and seat 0's share of the pot."""
    kinds, shares = np.empty((count, 4, 2), np.int32), np.empty(count, np.float32)
    dealt, features = np.empty(9, np.int64), np.empty(len(holdings.SIZES), np.int8)
    for deal in range(count):
        used = board = 0
        for index in range(9):
            dealt[index] = cards.deal_card(source, used, tables)
            used |= 1 << dealt[index]
        for street in range(4):
            for index in range(BOARD_SIZE[street]):
                board |= 1 << dealt[4 + index]
            for seat in range(2):
                first, second = dealt[2 * seat], dealt[2 * seat + 1]
                if street:
                    kinds[deal, street, seat] = holdings.classify(
                        first, second, board, features, tables
                    )[0]
                else:
                    kinds[deal, street, seat] = holdings.starting(first, second, features)
        first = cards.evaluate(board | 1 << dealt[0] | 1 << dealt[1], tables)
        second = cards.evaluate(board | 1 << dealt[2] | 1 << dealt[3], tables)
        shares[deal] = 0.5 + 0.5 * np.sign(first - second)
    return kinds, shares


def strength_tables(kinds, shares):
    """Each kind's equity against a random hand, and each equity's percentile."""
    equity, percentile = np.empty((4, KINDS), np.uint8), np.empty((4, 256), np.float32)
    for street in range(4):
        first, second = kinds[:, street].T
        seen = np.bincount(first, None, KINDS) + np.bincount(second, None, KINDS)
        won = np.bincount(first, shares, KINDS) + np.bincount(second, 1 - shares, KINDS)
        seen, won = (each.reshape(holdings.FEATURES["category"], -1) for each in (seen, won))
        usual = won.sum(1, keepdims=True) / np.maximum(seen.sum(1, keepdims=True), 1)
        equity[street] = np.rint(255 * (won + PRIOR_DEALS * usual) / (seen + PRIOR_DEALS)).ravel()
        share = np.bincount(equity[street], seen.ravel(), 256) / seen.sum()
        percentile[street] = np.cumsum(share) - share / 2
    return {"equity": equity, "percentile": percentile}


def odds_tables(kinds, shares):
    """How the planner's levels fare against the opponent's grades, and how both change."""
    from clenvs.agents.scripted.poker.levels import LEVEL_EDGES, LEVELS
    from clenvs.domains.poker.strength import EQUITY, GRADE, GRADES, PERCENTILE

    def tally(rows, columns, shape, weights=None):
        cells = rows.astype(np.int32) * shape[1] + columns
        return np.bincount(cells, weights, shape[0] * shape[1]).reshape(shape)

    def chances(steps, count):
        counts = np.array([tally(*steps[s : s + 2], (count, count)) for s in range(3)])
        return counts / counts.sum(axis=2, keepdims=True)

    level = np.searchsorted(LEVEL_EDGES, PERCENTILE).astype(np.int8)
    mine = [level[street][EQUITY[street]][kinds[:, street, 0]] for street in range(4)]
    theirs = [GRADE[street][EQUITY[street]][kinds[:, street, 1]] for street in range(4)]
    met = np.array([tally(*pair, (LEVELS, GRADES)) for pair in zip(mine, theirs, strict=True)])
    won = np.array([tally(*p, (LEVELS, GRADES), shares) for p in zip(mine, theirs, strict=True)])
    return {
        "edge": 2 * won / met - 1,
        "grades": met.sum(axis=1) / len(shares),
        "next_level": chances(mine, LEVELS),
        "next_grade": chances(theirs, GRADES),
    }


if __name__ == "__main__":
    root = Path(__file__).parents[2]
    deals = sample(np.zeros(1, draw.SOURCE)[0], DEALS, pack(**cards.LOOKUPS)[0])
    np.savez_compressed(root / "clenvs/domains/poker/strength.npz", **strength_tables(*deals))
    odds = {name: table.astype(np.float32) for name, table in odds_tables(*deals).items()}
    np.savez_compressed(root / "agents/scripted/poker/odds.npz", **odds)
