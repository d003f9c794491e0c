import gymnasium as gym
import numpy as np
import pytest

import clenvs

SPLIT, PERMUTED = "CL/SplitMNIST-v0", "CL/PermutedMNIST-v0"

pytestmark = pytest.mark.filterwarnings("ignore:.*numbered.npz.*on one scale")


@pytest.fixture(scope="module")
def numbered(tmp_path_factory):
    """120 training images and 40 test images, each as bright as its number."""
    numbers = np.arange(160, dtype=np.uint8)
    images, labels = numbers[:, None, None] + np.zeros((2, 2), np.uint8), numbers % 10
    path = tmp_path_factory.mktemp("data") / "numbered.npz"
    np.savez(
        path, x_train=images[:120], y_train=labels[:120], x_test=images[120:], y_test=labels[120:]
    )
    return path


def dealt(env, places, seed=0):
    """The numbers of the images at these instances or probes, and their labels."""
    env.reset(seed=seed)
    numbers, labels = [], []
    for place in places:
        key = "instance" if isinstance(place, int) else "clenvs.probe"
        numbers += np.rint(env.reset(options={key: place})[0]["images"][:, 0, 0, 0] * 255).tolist()
        labels += env.unwrapped.truth()["labels"].tolist()
    return np.array(numbers, int), np.array(labels)


def test_the_defaults_are_the_published_protocol(numbered):
    env = gym.make(SPLIT, data=numbered)
    assert env.unwrapped.schedule.phases == tuple(clenvs.Phase(task, 2000) for task in range(5))
    assert env.action_space == gym.spaces.MultiDiscrete([10] * 128)
    numbers, labels = dealt(env, [2000])
    assert np.array_equal(numbers % 10, labels)
    assert set(labels) == {2, 3}


def test_each_epoch_deals_every_image_once_in_a_new_order(numbered):
    env = gym.make(SPLIT, data=numbered, batch_size=16, epochs=2, scenario="domain")
    assert env.unwrapped.schedule.phases[1] == (1, 3, 0)
    numbers, labels = dealt(env, [3, 4, 5])
    own = [number for number in range(120) if number % 10 in (2, 3)]
    assert sorted(numbers[:24]) == sorted(numbers[24:]) == own
    assert numbers[:24].tolist() != numbers[24:].tolist()
    assert np.array_equal(labels, numbers % 2)


def test_probes_are_held_out_and_tuning_never_meets_the_test_images(numbered):
    test, train = (gym.make(SPLIT, data=numbered, batch_size=4, split=s) for s in ("test", "train"))
    assert sorted(dealt(test, [(0, 0), (0, 1)])[0]) == [120, 121, 130, 131, 140, 141, 150, 151]
    trained, probed = set(dealt(train, range(12))[0]), set(dealt(train, [(0, 0)])[0])
    assert (len(trained), len(probed)) == (20, 4)
    assert trained | probed == set(dealt(test, range(12))[0])
    assert train.unwrapped.lanes.domain.settings()["held_out"] == 4


def test_classes_can_be_shuffled_or_left_out(numbered):
    env = gym.make(SPLIT, data=numbered, shuffle_classes=True)
    assert len({frozenset(dealt(env, [0], seed)[0] % 10) for seed in range(4)}) > 1
    with pytest.raises(clenvs.ConfigError, match="10 classes don't divide into 3 tasks"):
        gym.make(SPLIT, data=numbered, tasks=3)
    with pytest.raises(clenvs.ConfigError, match="need more classes"):
        gym.make(SPLIT, data=numbered, tasks=3, classes_per_task=4)
    env = gym.make(SPLIT, data=numbered, tasks=3, classes_per_task=2)
    assert set(dealt(env, [4000])[0] % 10) == {4, 5}


def test_a_permuted_task_has_its_own_pixel_order_and_keeps_it(tmp_path):
    pixels = np.arange(36, dtype=np.uint8)
    np.savez(tmp_path / "a.npz", images=np.tile(pixels, (12, 1)), labels=np.arange(12) % 2)
    env = gym.make(PERMUTED, data=tmp_path / "a.npz", tasks=3, batch_size=2, scenario="class")
    env.reset(seed=0)
    shown = [env.reset(options={"clenvs.probe": (c, 0)})[0]["images"][0].ravel() for c in range(5)]
    assert len({image.tobytes() for image in shown}) == 3
    assert np.array_equal(shown[1], shown[4])
    assert set(env.unwrapped.truth()["labels"]) <= {2, 3}
    assert np.sort(shown[2]) == pytest.approx((pixels - pixels.mean()) / pixels.std(), abs=1e-6)
