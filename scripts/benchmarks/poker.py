"""Poker against OpenSpiel and PettingZoo, with random legal actions, observations and resets."""

import random
import resource
from collections.abc import Callable, Iterator

import gymnasium as gym
import numpy as np

from benchmarks import Row, rates
from clenvs.core.batches import Array
from clenvs.core.kernels import draw
from clenvs.core.kernels.jit import kernel
from clenvs.domains.poker.rules import MASKS

ID, ACTIONS, LANES, STEPS = "CL/Poker-v0", 6, 1024, 10_000_000
#: By set of legal actions, as bits: each of them equally often, since 1 to 6 all divide 60.
CHOICES = np.array([np.resize(mask.nonzero()[0], 60) for mask in MASKS], np.int8)
#: Heads-up no-limit with 100 big blinds, and fold, call, pot and all-in.
OPEN_SPIEL_GAME = (
    "universal_poker(betting=nolimit,numPlayers=2,numRounds=4,blind=2 1,firstPlayer=2 1 1 1,"
    "numSuits=4,numRanks=13,numHoleCards=2,numBoardCards=0 3 1 1,stack=200 200,"
    "bettingAbstraction=fcpa)"
)


def run() -> Iterator[Row]:
    ours, peer = rates(_vector(), _open_spiel())
    yield Row(f"poker, {LANES} lanes", ours, "hands/s", "OpenSpiel", peer, at_least=100)
    ours, peer = rates(_single(), _pettingzoo())
    yield Row("poker, gym.make", ours, "hands/s", "PettingZoo", peer, at_least=20)
    yield Row(f"poker, memory added by {STEPS:,} steps", _growth(), "MB", at_most=1)


def _vector() -> Callable[[], float]:
    envs, source = gym.make_vec(ID, num_envs=LANES), np.zeros(1, draw.SOURCE)
    _, info = envs.reset(seed=0)

    def step() -> float:
        nonlocal info
        _, _, terminated, _, info = envs.step(_random_legal(source, info["action_mask"]))
        return np.count_nonzero(terminated)

    return step


@kernel
def _random_legal(source: Array, masks: Array) -> Array:
    actions = np.empty(len(masks), np.int64)
    for lane in range(len(masks)):
        legal = 0
        for action in range(ACTIONS):
            legal |= masks[lane, action] << action
        actions[lane] = CHOICES[legal, draw.integer(source[0], CHOICES.shape[1])]
    return actions


def _single() -> Callable[[], float]:
    env, rng = gym.make(ID), random.Random(0)
    env.reset(seed=0)

    def hand() -> float:
        (_, info), done = env.reset(), False
        while not done:
            _, _, done, _, info = env.step(rng.choice(info["action_mask"].nonzero()[0].tolist()))
        return 1

    return hand


def _open_spiel() -> Callable[[], float]:
    import pyspiel

    game, rng = pyspiel.load_game(OPEN_SPIEL_GAME), random.Random(0)

    def hand() -> float:
        state = game.new_initial_state()
        while not state.is_terminal():
            if not state.is_chance_node():
                state.observation_tensor()
            state.apply_action(rng.choice(state.legal_actions()))  # all cards are equally likely
        state.returns()
        return 1

    return hand


def _pettingzoo() -> Callable[[], float]:
    import pettingzoo

    env, rng = pettingzoo.make("aec", "classic/texas_holdem_no_limit-v6"), random.Random(0)
    env.reset(seed=0)

    def hand() -> float:
        env.reset()
        for _ in env.agent_iter():
            seen, _, done, _, _ = env.last()
            env.step(None if done else rng.choice(seen["action_mask"].nonzero()[0].tolist()))
        return 1

    return hand


def _growth() -> float:
    step = _vector()
    for _ in range(100):
        step()
    before = _resident()
    for _ in range(STEPS // LANES + 1):
        step()
    return (_resident() - before) / 1e6


def _resident() -> int:
    """Bytes in memory now. The peak would hide growth below what the peers once took."""
    with open("/proc/self/statm") as pages:
        return int(pages.read().split()[1]) * resource.getpagesize()
