import codecs
import json

import gymnasium as gym
import numpy as np
import pytest

from clenvs import ConfigError, Phase, Schedule
from clenvs.core.env.clock import concepts_played
from clenvs.core.env.schedule import standard_presets
from tests.toys import DOORS

TOML = """[[phases]]
concept = 0
instances = 60

[[phases]]
concept = 1
instances = 60
blend = 20
"""
MEANT = Schedule([Phase(0, 60), Phase(1, 60, 20)])
JSON = json.dumps({"phases": MEANT.to_list()}, indent=1)


def load(folder, name, content):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return gym.make(DOORS, schedule=str(folder / name)).unwrapped.schedule


@pytest.mark.parametrize(("name", "text"), [("s.toml", TOML), ("s.JSON", JSON), ("s.txt", JSON)])
@pytest.mark.parametrize(
    "save",
    [
        lambda text: text,
        lambda text: codecs.BOM_UTF8 + text.encode(),
        lambda text: text.encode("utf-16"),
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.upper(),
        lambda text: text.replace("60", "60.0"),
    ],
)
def test_a_file_means_the_same_however_it_was_saved(tmp_path, name, text, save):
    assert load(tmp_path, name, save(text)) == MEANT


@pytest.mark.parametrize("name", ["s.toml", "s"])
def test_a_path_may_start_at_home(tmp_path, monkeypatch, name):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / name).write_text(TOML)
    assert gym.make(DOORS, schedule=f"~/{name}").unwrapped.schedule == MEANT


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (TOML.replace("blend", "blnd"), "phase 2: unknown key 'blnd'; did you mean 'blend'"),
        (TOML.replace("phases", "phase"), "unknown key 'phase'; did you mean 'phases'"),
        ("", "the schedule is empty"),
        ("phases = []", "the schedule is empty"),
        ("phases = 3", "phases must be a list"),
        ("phases = [3]", "phase 1: expected concept and instances"),
        (TOML.replace("= 60", "= -60"), "phase 1: instances must be a whole number of 1 or more"),
        (TOML.replace("= 60", "= 60.5"), "not 60.5"),
        (TOML.replace("= 60", "= inf"), "not inf"),
        (TOML.replace("= 60", "= true"), "not True"),
        (TOML.replace("= 60", "= 1e13"), "the schedule's length must be"),
        (TOML.replace("= 20", "= 61"), "blend must be a whole number from 0 to 60"),
        (TOML.replace("concept = 0\n", ""), "the key 'concept' is missing"),
        (TOML + "Blend = 3", "'blend' is given twice"),
        ("[[phases]\n", "not valid TOML"),
        pytest.param(TOML + "#" * 2**20, "larger than the limit of 1 MiB", id="large"),
    ],
)
def test_a_wrong_file_gets_one_line_that_names_it(tmp_path, content, message):
    with pytest.raises(ConfigError, match=message) as raised:
        load(tmp_path, "s.toml", content)
    assert "s.toml: " in str(raised.value)
    assert "\n" not in str(raised.value)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"schedule": "abrubt"}, "did you mean 'abrupt'"),
        ({"schedule": "missing.toml"}, "missing.toml: can't read"),
        ({"schedule": 3}, "schedule must be"),
        ({"stretch": 0}, "stretch must be a number above 0"),
        ({"stretch": float("nan")}, "stretch must be"),
        ({"world": "frsh"}, "did you mean 'fresh'"),
        ({"world": -1}, "world must be"),
        ({"split": "val"}, "choose from test, train"),
        ({"reveal": True}, "unknown reveal"),
        ({"autoreset_mode": "SameStep"}, "vector environment only"),
    ],
)
def test_wrong_keywords(keywords, message):
    with pytest.raises(ConfigError, match=message):
        gym.make(DOORS, **keywords)


def test_stretch_scales_lengths_and_blends_and_keeps_every_phase():
    assert MEANT.stretched(2.5).phases == (Phase(0, 150), Phase(1, 150, 50))
    assert MEANT.stretched(0.001).phases == (Phase(0, 1), Phase(1, 1))


def test_arrivals_and_returns_ignore_a_phase_that_changes_nothing():
    schedule = Schedule([Phase(concept, 5) for concept in (3, 3, 1, 3, 2, 1, 1)])
    assert (schedule.arrivals, schedule.returns, schedule.concepts) == ([2, 4], [3, 5], [1, 2, 3])


def test_presets():
    presets = standard_presets(120, short=19)
    assert presets["default"].phases == tuple(Phase(c, 120) for c in (0, 1, 0, 2, 1))
    assert len(presets["short"]) == 19
    assert presets["long"].arrivals[-1] > 45
    assert presets["long"].returns[-1] > 45


def test_a_random_schedule_drifts_at_every_phase_and_at_other_times():
    schedules = [Schedule.random(seed, phases=8) for seed in range(20)]
    assert all(len(each.arrivals) + len(each.returns) == 7 for each in schedules)
    assert len({each.starts[1] for each in schedules}) > 10
    assert schedules[0] == Schedule.random(0, phases=8)


def test_during_a_blend_the_old_concept_gives_way_linearly():
    schedule = Schedule([Phase(0, 4, blend=2), Phase(1, 6, blend=3)])
    shares = concepts_played(schedule, np.arange(4000)).mean(axis=0)
    assert shares == pytest.approx([0, 0, 0, 0, 0.25, 0.5, 0.75, 1, 1, 1], abs=0.025)
