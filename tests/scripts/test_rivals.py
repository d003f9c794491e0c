"""The rivals of the scripted learners, on a few worlds."""

import importlib
from pathlib import Path

import pytest

import clenvs


@pytest.fixture
def rivals(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "scripts" / "experiments")
    return importlib.import_module("rivals")


def test_counting_pays_under_fixed_timing_alone(rivals):
    fixed, random = (row[-1] for row in rivals.counting("spectrum", 6))
    assert fixed.low > 0.02 > random.high


def test_recall_tells_remembering_from_relearning(rivals):
    (_, reward, _, recall), (_, less, _, none) = rivals.recall("spectrum", 12)
    assert reward.mean - less.mean > 0.1
    assert recall.low > 0.2
    assert abs(none.mean) < 0.1


def test_online_experts_beats_the_moving_average(rivals):
    average = importlib.import_module("experts").MovingAverage
    theirs, ours = (clenvs.evaluate("spectrum", each, 4) for each in (average, "online-experts"))
    assert theirs.normalized_reward.mean > 0.6
    assert clenvs.compare(ours, theirs, "normalized_reward").low > 0
