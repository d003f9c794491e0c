import json

import gymnasium as gym
import numpy as np
import pytest
from PIL import Image, ImageSequence

import clenvs
from clenvs.core.agent.factory import AgentFactory
from clenvs.evaluation import film
from clenvs.evaluation.play.env_config import EnvConfig
from tests.toys import DOORS, SharedLatest

FORAGE = "CL/Forage-v0"


def frames(path):
    with Image.open(path) as gif:
        return [np.array(frame.convert("RGB"), int) for frame in ImageSequence.Iterator(gif)]


def test_a_film_shows_what_the_agent_did_on_each_side_of_the_drift(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(film, "MOST_FRAMES", 3)
    path, small = tmp_path / "new/forage.gif", ("--env-arg", "stretch=0.0625", "--seeds", "[7, 8]")
    status, out, _ = cli("run", "forage", *small, "--gif", path, "--json")
    assert (status, json.loads(out)["worlds"]) == (0, 2)

    env, ends = gym.make(FORAGE, stretch=0.0625, render_mode="rgb_array"), []
    agent = clenvs.make_agent("adaptive", env, seed=7)
    for instance in range(8):
        seen, info = env.reset(seed=None if instance else 7)
        for _ in range(48):
            action = agent.act(seen, info)
            after, reward, *over, info = env.step(action)
            agent.learn(clenvs.Step(seen, action, reward, after, *over, info))
            seen = after
        ends.append(env.render())
    shown = frames(path)
    assert len(shown) == 5 * 4
    for frame, instance in zip(shown[3::4], (2, 3, 4, 5, 7), strict=True):
        errors = [np.abs(frame[-400:] - end).mean() for end in ends]
        assert np.argmin(errors) == instance
        assert min(errors) < 3


def test_under_random_timing_it_follows_the_worlds_own_drift(tmp_path):
    config = EnvConfig(DOORS, {"timing": "random"}, lanes=3)
    made = film.Film(config, AgentFactory(SharedLatest, DOORS), 5, tmp_path / "a.gif")
    first, second = config.phases(np.array([5]))[0, :2, 1]
    assert first != 8
    assert list(made.captions) == [first - 2, first - 1, first, first + 1, first + second - 1]
    made.write()
    assert len(frames(tmp_path / "a.gif")) >= 10


@pytest.mark.parametrize("id", ["poker", "spectrumtext"])
def test_other_ids_are_filmed_beside_a_store(id, cli, tmp_path):
    small = "--schedule", "short", "--env-arg", "stretch=0.05", "--seeds", 2, "--workers", 1
    assert cli("run", id, *small, "--out", tmp_path, "--gif", tmp_path / "a.gif")[0] == 0
    assert len(frames(tmp_path / "a.gif")) >= 4


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("doors --gif a.png", "ends in .gif"),
        ("doors --gif a.gif --schedule stationary", "no drift to film"),
        ("pokertext --gif a.gif --agent llm-context", "would pay for"),
    ],
)
def test_a_film_that_cannot_be_made_is_refused_first(arguments, words, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    status, out, err = cli("run", *arguments.split())
    assert (status, out) == (2, "")
    assert words in err
