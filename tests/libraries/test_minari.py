import gymnasium as gym
import numpy as np
import pytest

import clenvs
from tests.toys import DOORS

minari = pytest.importorskip("minari")
pytest.importorskip("jax")
pytestmark = pytest.mark.filterwarnings("ignore:.*is set to None")


@pytest.fixture(autouse=True)
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))


@pytest.mark.parametrize("name", ["Poker", "Spectrum", "SpectrumText", "DatabaseHard"])
def test_the_collector_records_one_lifetime_with_its_infos(name):
    from clenvs.wrappers.minari import DataCollector

    collector = DataCollector(gym.make(f"CL/{name}-v0"), record_infos=True)
    collector.action_space.seed(0)
    for instance in range(3):
        collector.reset(seed=None if instance else 4)
        while not any(collector.step(collector.action_space.sample())[2:4]):
            pass
    dataset = minari.load_dataset(collector.create_dataset("mine-v0").id)

    with dataset.recover_environment() as env:
        assert len(dataset) == 3
        for instance, episode in enumerate(dataset):
            assert np.array_equal(
                env.reset(seed=None if instance else 4)[0], episode.observations[0]
            )
            for action, reward in zip(episode.actions, episode.rewards, strict=True):
                _, paid, _, _, info = env.step(action)
                assert paid == reward
            assert set(episode.infos["instance"]) == {instance}
            assert not episode.infos["target_mask"][0].any()
            assert np.array_equal(episode.infos["target_mask"][-1], info.get("target_mask", 0))
    collector.close()


def test_minaris_own_collector_works_with_its_option_and_else_is_pointed_to_ours(monkeypatch):
    collector = minari.DataCollector(gym.make(DOORS))
    collector.reset(seed=4)
    collector.step(0)
    assert collector.reset(options={"minari_autoseed": False})[1]["instance"] == 1
    monkeypatch.setattr("secrets.randbits", lambda bits: 2**bits - 1)
    with pytest.raises(clenvs.ConfigError, match=r"use clenvs\.wrappers\.minari\.DataCollector"):
        collector.reset()
