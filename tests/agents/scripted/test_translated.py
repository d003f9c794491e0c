"""The text ids' ``adaptive``, where it is the numeric one behind a reader."""

import gymnasium as gym
import numpy as np
import pytest

import clenvs
from clenvs.domains.cohort.rules import OBSERVATION
from clenvs.domains.parts.one_step.base import named

NAMES = ["Poker", "Spectrum", "Sales", "Cohort"]


def learned_from(id, instances, **keywords):
    """The observations that a lifetime of ``adaptive`` gave the numeric agent to learn from."""
    with gym.make(id, **keywords) as env:
        agent, found = clenvs.make_agent("adaptive", env, seed=4), []
        numeric = agent.batch.inner if "Text" in id else agent.batch
        learn = numeric.learn

        def record(step, lanes):
            found.extend(step.next_observation[step.done].copy())
            learn(step, lanes)

        numeric.learn = record
        for instance in range(instances):
            (seen, _), done = env.reset(seed=None if instance else 4), False
            while not done:  # with no info, so that the text is all there is
                action = agent.act(seen, {})
                after, reward, done, *_ = env.step(action)
                agent.learn(clenvs.Step(seen, action, reward, after, done, False, {}))
                seen = after
    return np.array(found)


@pytest.mark.parametrize(
    ("name", "instances", "keywords"),
    [("Poker", 300, {"runouts": 2}), ("Spectrum", 20, {}), ("Sales", 20, {})],
)
def test_the_reader_recovers_the_observation_with_its_feedback(name, instances, keywords):
    numbers, read = (
        learned_from(f"CL/{name}{form}-v0", instances, **keywords) for form in ("", "Text")
    )
    assert len(read) == instances
    np.testing.assert_allclose(read, numbers, atol=1e-6)


def test_the_reader_recovers_a_studys_estimates_to_three_decimals():
    numbers, read = (
        named(learned_from(f"CL/Cohort{form}-v0", 20), OBSERVATION) for form in ("", "Text")
    )
    for field in ("pooled", "survival"):
        np.testing.assert_allclose(read[field], numbers[field], atol=0.000501)
    for field in ("patients", "members"):
        np.testing.assert_allclose(read[field], numbers[field], atol=1e-6)


@pytest.mark.parametrize("name", NAMES)
def test_it_gains_as_much_from_the_text_as_from_the_numbers(name):
    seeds, length = (2, 60) if name == "Poker" else (4, 10)
    keywords = {"schedule": [clenvs.Phase(0, length), clenvs.Phase(1, length)]}
    numbers, text = (
        clenvs.evaluate(f"CL/{name}{form}-v0", "adaptive", seeds=seeds, env_kwargs=keywords)
        for form in ("", "Text")
    )
    assert text.gain.mean != 0
    assert text.gain.mean == pytest.approx(numbers.gain.mean, rel=0.01)
