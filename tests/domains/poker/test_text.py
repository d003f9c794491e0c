import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import clenvs
from clenvs.core.env.text.domain import NotUnderstoodError
from clenvs.domains.poker.rules import ALL_IN, CALL, FOLD, HALF_POT, MIN_RAISE, POT

ID = "CL/PokerText-v0"


@pytest.fixture(scope="module")
def facing_a_raise():
    """The text form, where the opponent has opened to 3: the raises are to 5, 6, 9 and 100."""
    env = gym.make(ID)
    texts = (env.reset(seed=seed, options={"instance": 1})[0] for seed in range(100))
    assert any("opponent raises to 3\n" in text for text in texts)
    return env.unwrapped.lanes.domain.members[0]


@pytest.mark.parametrize(
    ("reply", "action"),
    [
        ("Fold.", FOLD),
        ("call (2 more)", CALL),
        ("I call", CALL),
        ("raise min", MIN_RAISE),
        ("min-raise", MIN_RAISE),
        ("RAISE_HALF", HALF_POT),
        ("bet half pot", HALF_POT),
        ("raise pot (to 9)", POT),
        ("all in!", ALL_IN),
        ("raise to 5.2", MIN_RAISE),
        ("raise by 3", HALF_POT),
        ("raise 10bb", POT),
        ("raise to 500", ALL_IN),
        ("I could fold, but it bluffs.\n\n**Action:** `call`\n", CALL),
        ("```\nraise pot\n```", POT),
        ('```json\n{\n "Action": "raise",\n "to": 6\n}\n```', HALF_POT),
        ('Weak hand. {"action": "fold", "amount": 0}', FOLD),
        ('{"action": "bet", "size": "pot"}', POT),
    ],
)
def test_replies_are_read_as_people_and_models_write_them(facing_a_raise, reply, action):
    assert facing_a_raise.parse(reply) == action


@pytest.mark.parametrize("reply", ["", "raise", "check", "don't fold", "raise to -3", '{"a": 1}'])
def test_an_unclear_reply_gets_the_legal_moves(facing_a_raise, reply):
    with pytest.raises(NotUnderstoodError, match=r"Your move: fold, call \(2 more\)"):
        facing_a_raise.parse(reply)


WORDS = [
    "raise ",
    "to ",
    "{",
    "}",
    '"action":',
    '"bet"',
    ",",
    '"to":',
    "9" * 5000,
    "1e9",
    ".",
    "\n",
]


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.text() | st.lists(st.sampled_from(WORDS)).map("".join))
def test_no_reply_raises_anything_else(facing_a_raise, reply):
    try:
        action = facing_a_raise.parse(reply)
    except NotUnderstoodError:
        return
    assert action in range(6)


@pytest.mark.parametrize("agent", ["random", "heuristic", "oracle"])
def test_an_agent_earns_the_same_from_the_text_as_from_the_numbers(agent):
    rewards = []
    for id in ID, "CL/Poker-v0":
        env = gym.make(id, schedule="short", runouts=2)
        player = clenvs.make_agent(agent, env)
        rewards.append([])
        for number in range(200):
            (seen, info), done = env.reset(seed=None if number else 0), False
            while not done:
                seen, reward, done, _, info = env.step(player.act(seen, info))
                rewards[-1].append(reward)
    assert rewards[0] == rewards[1]
    assert np.std(rewards[0]) > 1
