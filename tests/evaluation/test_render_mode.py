import gymnasium as gym
import pytest

import clenvs
from tests.toys import DOORS, First


def test_wrappers_can_render_in_both_arms_and_in_probes():
    frames = []

    class Film(gym.Wrapper):
        def step(self, action):
            frames.append(self.env.render())
            return self.env.step(action)

    setting = {"schedule": "short", "render_mode": "ansi"}
    filmed = clenvs.evaluate(DOORS, First, 2, env_kwargs=setting, wrappers=[Film], probes=1)
    assert {type(frame) for frame in frames} == {str}
    assert filmed.terms == clenvs.evaluate(DOORS, First, 2, env_kwargs={"schedule": "short"}).terms


def test_a_mode_that_it_cannot_give_is_named():
    with pytest.warns(UserWarning, match="can't render as 'human'"):
        clenvs.evaluate(DOORS, First, 2, env_kwargs={"schedule": "short", "render_mode": "human"})
