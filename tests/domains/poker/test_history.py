"""PokerKit referees recorded hands."""

import collections

import gymnasium as gym
import numpy as np
import pettingzoo
import pokerkit
import pytest

import clenvs
from clenvs.domains.poker.rules import ALL_IN, BIG_BLIND, CALL, FOLD, MIN_RAISE, STACK

ID = "CL/Poker-v0"
#: Weights of the actions: for many showdowns, long raising wars, anything, and large pots.
STYLES = np.array(
    [[1, 30, 3, 3, 3, 1], [1, 6, 30, 3, 3, 0.1], [1, 1, 1, 1, 1, 1], [0.1, 1, 3, 9, 30, 1]]
)


def pick(rng, mask, style):
    weights = STYLES[style % len(STYLES)] * mask
    return int(rng.choice(len(mask), p=weights / weights.sum()))


def replay(text):
    """Each player's winnings by PokerKit, which must need no move that the text lacks."""
    record = pokerkit.HandHistory.loads(text)
    *_, state = record
    assert not state.status
    assert state.stacks == record.finishing_stacks
    made = collections.Counter(type(each).__name__ for each in state.operations)
    verbs = collections.Counter(line.split()[1] for line in record.actions)
    assert (made["CheckingOrCalling"], made["Folding"]) == (verbs["cc"], verbs["f"])
    assert verbs["sm"] == 2 * (not verbs["f"])
    return {n: (s - STACK) / BIG_BLIND for n, s in zip(record.players, state.stacks, strict=True)}


def test_pokerkit_replays_thousands_of_hands_to_the_same_stacks():
    envs = gym.make_vec(ID, 64, record=True, autoreset_mode="same_step")
    rng, rewards = np.random.default_rng(0), []
    _, info = envs.reset(seed=0)
    while len(rewards) < 2000:
        actions = [pick(rng, mask, lane) for lane, mask in enumerate(info["action_mask"])]
        _, reward, done, truncated, info = envs.step(actions)
        assert not truncated.any()
        for lane in np.flatnonzero(done):
            assert replay(envs.hand_history(lane))["agent"] == reward[lane]
            rewards.append(reward[lane])
    assert {0, 0.5, -0.5, 1, 100, -100} <= set(rewards)


def test_pokerkit_allows_the_same_moves_between_two_agents():
    env, rng = pettingzoo.make("aec", ID, record=True), np.random.default_rng(0)
    short_all_ins = longest = 0
    for number in range(300):
        env.reset(seed=None if number else 0)
        turns, rewards = [], {}
        for agent in env.agent_iter():
            seen, rewards[agent], done, _, _ = env.last()
            action = None if done else pick(rng, seen["action_mask"], number)
            turns += [] if done else [(agent, seen["action_mask"], action)]
            env.step(action)
        assert replay(env.hand_history()) == rewards
        longest = max(longest, len(turns))

        record, asked = pokerkit.HandHistory.loads(env.hand_history()), []
        for state, _ in record.state_actions:
            if (actor := state.actor_index) is not None:
                least = state.min_completion_betting_or_raising_to_amount
                stack = state.stacks[actor] + state.bets[actor]
                asked.append(
                    (record.players[actor], state.checking_or_calling_amount, least, stack)
                )
        totals = iter(int(line.split()[2]) for line in record.actions if " cbr " in line)
        for (agent, mask, action), (player, owed, least, stack) in zip(turns, asked, strict=True):
            assert (agent, mask[FOLD], mask[ALL_IN]) == (player, owed > 0, least is not None)
            total = next(totals) if action > CALL else None
            assert action != MIN_RAISE or total == least
            assert action != ALL_IN or total == stack
            short_all_ins += action == ALL_IN and least == stack
    assert short_all_ins > 0
    assert longest > 30


def test_a_history_hides_cards_that_were_not_shown():
    env = gym.make(ID, record=True)
    env.reset(seed=0)
    env.step(FOLD)
    assert "d dh p1 ????" in env.unwrapped.hand_history()


@pytest.mark.parametrize(("record", "message"), [(False, "record=True"), (True, "until a hand")])
def test_a_history_needs_a_recorded_hand(record, message):
    env = gym.make(ID, record=record)
    env.reset(seed=0)
    with pytest.raises(clenvs.ConfigError, match=message):
        env.unwrapped.hand_history()
