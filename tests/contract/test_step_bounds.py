"""Rule 8: by its own rules, an instance ends within the steps that its domain's page states."""

import re
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces

from clenvs.domains.codebase import layout
from clenvs.domains.database import rules as database
from clenvs.domains.poker import rules as poker
from tests.contract import IDS, action_for, keywords

PAGES = Path(__file__).parents[2] / "docs/domains"
#: These have no end of their own making: the keyword ``max_steps`` cuts them.
GAMES = ("CL/Sequence-v0", "CL/Drift-v0", "CL/Atari-v0")
#: A reply that is understood, and that makes an instance last.
IDLE_REPLIES = {"CL/PokerText-v0": "raise min", "CL/CodebaseText-v0": "list"}
IDLE_REPLIES["CL/CodebaseHard-v0"] = "undo"
#: What to play where it is legal, and what only where nothing else is.
STALLING = {
    "CL/Poker-v0": ([poker.MIN_RAISE], [poker.FOLD, poker.HALF_POT, poker.POT, poker.ALL_IN]),
    "CL/Database-v0": (database.OPTIONS, [database.ANSWER]),
    "CL/Codebase-v0": (range(layout.GO, layout.OPEN), [layout.SUBMIT]),
}


def stated(id):
    prose = " ".join(word for page in PAGES.glob("*.md") for word in page.read_text().split())
    (steps,) = re.findall(rf"`{id}`[^.]*? ends within (\d+) steps?", prose)
    return int(steps)


def stalling(id, space, info, step):
    if isinstance(space, spaces.Text):
        return IDLE_REPLIES.get(id, "SELECT 1") if step % 3 == 2 else "¿qué?"
    if id in STALLING:
        liked, shunned = STALLING[id]
        legal = np.flatnonzero(info["action_mask"])
        ranks = np.isin(legal, liked).astype(int) - np.isin(legal, shunned)
        info = {**info, "action_mask": np.isin(range(space.n), legal[ranks == ranks.max()])}
    return action_for(space, info, step)


@pytest.mark.parametrize("id", [id for id in IDS if id.startswith("CL/") and id not in GAMES])
def test_an_agent_that_stalls_meets_the_end_within_the_stated_steps(id, make):
    env, bound, lengths = make(), stated(id), []
    domain = env.unwrapped.lanes.domain
    assert domain.max_steps == bound
    domain.max_steps = 10 * bound  # so that it is not the limit that ends an instance
    for k in range(300 if "Poker" in id else 3):
        _, info = env.reset(seed=None if k else 5)
        for step in range(bound):
            _, _, terminated, truncated, info = env.step(stalling(id, env.action_space, info, step))
            if terminated or truncated:
                break
        assert terminated
        assert not truncated
        lengths.append(step + 1)
    assert max(lengths) > bound / 2, "the agent does stall"


@pytest.mark.parametrize("id", GAMES)
def test_a_game_is_cut_at_max_steps(id):
    with gym.make(id, **keywords(id, max_steps=3)) as env:
        env.reset(seed=5)
        ends = [env.step(0)[2:4] for _ in range(3)]
    assert ends == [(False, False), (False, False), (False, True)]
