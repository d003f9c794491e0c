import itertools

import numba
import numpy as np
import pokerkit
import pytest
from scipy import stats

from clenvs.core.kernels import draw
from clenvs.domains.poker import cards, holdings, strength
from clenvs.domains.poker.tables import TABLES


def as_set(dealt):
    return sum(1 << int(card) for card in dealt)


@numba.njit
def values_of(sets, tables):
    return np.array([cards.evaluate(each, tables) for each in sets])


def test_all_five_card_hands_fall_into_the_known_numbers():
    bits = 1 << cards.DECK.astype(np.int64)
    sets = bits
    for _ in range(4):
        sets = np.concatenate([sets[sets < bit] | bit for bit in bits])
    values = values_of(sets, TABLES)
    counts = [1_302_540, 1_098_240, 123_552, 54_912, 10_200, 5_108, 3_744, 624, 40]
    assert np.bincount(values >> 26).tolist() == counts
    assert len(np.unique(values)) == 7_462


def test_pokerkit_orders_hands_alike():
    rng = np.random.default_rng(0)
    rank, suit = cards.DECK % 16, cards.DECK // 16
    # Small decks make the rare categories, and the ways they overlap, common.
    decks = [rank >= 0, suit < 2, (rank < 4) | (rank == 12), rank > 8, (suit < 2) & (rank > 6)]
    hands = [
        rng.choice(cards.DECK[deck], size, replace=False)
        for deck, size in itertools.product(decks, [5, 6, 7, 7])
        for _ in range(100)
    ]
    ours = [cards.evaluate(as_set(hand), TABLES) for hand in hands]
    theirs = [pokerkit.StandardHighHand.from_game(cards.name(h, "")).entry.index for h in hands]
    assert {cards.category(value) for value in ours} == set(range(9))
    assert stats.rankdata(ours).tolist() == stats.rankdata(theirs).tolist()


def test_a_deal_is_uniform_and_has_no_card_twice():
    source, deals = np.zeros(1, draw.SOURCE)[0], np.empty((40_000, 9), np.uint8)
    for deal in deals:
        cards.deal_nine(source, deal, TABLES)
    assert (np.diff(np.sort(deals).astype(int)) > 0).all()
    places = np.searchsorted(cards.DECK, deals)
    for first, second in itertools.combinations(places.T, 2):
        pairs = np.bincount(52 * first + second, minlength=52 * 52)
        assert stats.chisquare(pairs[~np.eye(52, dtype=bool).ravel()]).pvalue > 1e-4


@pytest.mark.parametrize(
    ("hole", "board", "features"),
    [
        ("Ah Kh", "2h 7h Ts", {"flush_draw": 1}),
        ("9c 8d", "7h 6s Kd", {"straight_draw": 2}),
        ("9c 8d", "7h 5s Kd", {"straight_draw": 1}),
        ("9c 8c", "7c 6c Kd 2h Ah", {}),
        ("2c 2d", "9h Th Jh Qs", {"category": 1, "board_suited": 1, "board_connected": 1}),
        ("Ac 9d", "9h 9s 4d", {"category": 3, "board_paired": 1}),
    ],
)
def test_a_holding_has_its_features(hole, board, features):
    found = np.empty(len(holdings.FEATURES), np.uint8)
    holdings.classify(*cards.parse(hole), as_set(cards.parse(board)), found, TABLES)
    assert {name: n for name, n in zip(holdings.FEATURES, found, strict=True) if n} == features


def test_tabled_equity_is_near_that_of_the_very_cards():
    rng, features, errors = np.random.default_rng(0), np.empty(6, np.uint8), []
    for street, shown in [(0, 0), (1, 3), (2, 4), (3, 5)] * 50:
        deck = rng.permutation(cards.DECK).astype(np.int64)
        hole, board = deck[:2], as_set(deck[2 : 2 + shown])
        rest = 1 << rng.permuted(np.tile(deck[2 + shown :], (2000, 1)), axis=1)
        boards = board | rest[:, 2 : 7 - shown].sum(axis=1)
        lead = values_of(boards | as_set(hole), TABLES) - values_of(
            boards | rest[:, :2].sum(axis=1), TABLES
        )
        kind = (
            holdings.classify(*hole, board, features, TABLES)[0]
            if street
            else holdings.starting(*hole, features)
        )
        errors.append(strength.EQUITY[street, kind] / 255 - (np.sign(lead).mean() + 1) / 2)
    assert np.std(errors) < 0.035
    assert abs(np.mean(errors)) < 0.01
