import gymnasium as gym
import numpy as np
import pytest

import clenvs
from clenvs.domains.streams import gratings
from clenvs.domains.streams.stripes import Stripes


def tasks_of(**keywords):
    env = gym.make("CL/Stripes-v0", **keywords)
    env.reset(seed=0)
    for start in env.unwrapped.schedule.starts[:-1]:
        env.reset(options={"instance": start})
        yield env.unwrapped.truth()


def rows(frequencies):
    return {tuple(row) for row in frequencies.tolist()}


@pytest.mark.parametrize("keywords", [{}, {"size": 15, "bandwidth": 2.5, "shared_patterns": False}])
def test_changing_the_class_leaves_the_encoders_input_unchanged(keywords):
    domain = Stripes(**keywords)

    def image(coarse, fine):
        return domain.paint(coarse[None], fine[None], np.random.default_rng(0))

    def filtered(coarse, fine):
        return gratings.low_pass(image(coarse, fine), domain.layout.bandwidth)

    group, first = domain.coarse[-1], domain.fine[0]
    for fine in domain.fine[1:]:
        assert np.abs(image(group, fine) - image(group, first)).max() > 0.5
        assert np.abs(filtered(group, fine) - filtered(group, first)).max() < 1e-5
    for other in domain.coarse[:-1]:
        assert np.abs(filtered(other, first) - filtered(group, first)).max() > 0.5


def test_an_image_is_two_gratings_of_contrast_1_and_noise_of_the_given_deviation():
    coarse, fine = np.tile([1, -2], (200, 1)), np.tile([5, 3], (200, 1))
    clean, noisy = (
        Stripes(noise=noise).paint(coarse, fine, np.random.default_rng(0)) for noise in (0, 0.7)
    )
    spectrum = np.fft.fft2(clean[:, 0]) / 128
    assert np.abs(spectrum[:, [1, 5], [-2, 3]]) == pytest.approx(1, abs=1e-5)
    assert np.abs(spectrum).sum(axis=(1, 2)) == pytest.approx(4, abs=1e-3)
    assert np.abs(spectrum[:, [1, 5], [-2, 3]].mean(axis=0)).max() < 0.2, "phases are random"
    assert (noisy - clean).std() == pytest.approx(0.7, rel=0.02)


@pytest.mark.parametrize(("shared", "patterns"), [(True, 3), (False, 18)])
def test_each_phase_brings_whole_new_groups(shared, patterns):
    tasks = list(tasks_of(groups=6, group_size=3, tasks=3, shared_patterns=shared))
    assert [len(rows(task["coarse"])) for task in tasks] == [2, 2, 2]
    assert len(set.union(*(rows(task["coarse"]) for task in tasks))) == 6
    assert len(set.union(*(rows(task["fine"]) for task in tasks))) == patterns
    assert [set(task["labels"]) for task in tasks] == [set(range(k, k + 6)) for k in (0, 6, 12)]


@pytest.mark.parametrize(
    ("scenario", "labels", "told"), [("task", 0, 2), ("domain", 0, -1), ("class", 8, -1)]
)
def test_probes_withhold_the_task_outside_the_task_scenario(scenario, labels, told):
    env = gym.make("CL/Stripes-v0", scenario=scenario)
    env.reset(seed=0)
    assert env.reset(options={"instance": 400})[0]["task"] == [2]
    observation, _ = env.reset(options={"clenvs.probe": (2, 0)})
    assert observation["task"] == [told]
    assert (observation["labels"] == -1).all()
    answers = env.unwrapped.truth()["labels"].copy()
    answers[:32] ^= 1
    after, reward, terminated, _, info = env.step(answers)
    assert (reward, terminated) == (0.75, True)
    assert set(info["target"]) == set(after["labels"]) == set(range(labels, labels + 4))


def test_an_observation_tells_its_place_in_the_phase():
    schedule = [{"concept": 0, "instances": 2}, {"concept": 1, "instances": 8, "blend": 7}]
    env = gym.make("CL/Stripes-v0", schedule=schedule, batch_size=1)
    env.reset(seed=0)
    seen = [env.reset(options={"instance": k})[0] for k in range(10)]
    assert [each["last"] for each in seen] == [0, 1, *[0] * 7, 1]
    assert [each["progress"][0] for each in seen[:4]] == [0.5, 1, 0.125, 0.25]
    assert [each["fading"] for each in seen[2:]] == [1 - each["task"][0] for each in seen[2:]]
    assert any(each["fading"] for each in seen)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"groups": 15}, "15 coarse patterns are needed, .* has 14"),
        ({"bandwidth": 12}, "4 fine patterns are needed"),
        ({"tasks": 2}, "tasks must divide 5"),
        ({"scenario": "clas"}, "did you mean 'class'"),
        ({"noise": -1}, "noise must be"),
        ({"batch_size": 10**7}, "too large"),
    ],
)
def test_a_bad_keyword_is_named(keywords, message):
    with pytest.raises(clenvs.ConfigError, match=message):
        gym.make("CL/Stripes-v0", **keywords)
