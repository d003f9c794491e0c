"""A suite whose learner and domain stay on a device."""

import numpy as np
import pytest

import clenvs
from clenvs.core.agent.factory import AgentFactory
from clenvs.evaluation.play.env_config import EnvConfig
from clenvs.suite import job


def test_jobs_play_on_the_device_with_checkpoints_and_the_store_names_it(
    write_suite, inline, cli, tmp_path, monkeypatch
):
    monkeypatch.setattr(AgentFactory, "takes_domain", property(lambda own: own.has_device_form))
    monkeypatch.setattr(job, "REPORT_INTERVAL", 0)
    suite = write_suite('"online"', '{ id = "sales", schedule = "short" }', "seeds = 3\nprobes = 1")
    assert cli("suite", suite, "--out", tmp_path / "out", "--keep")[0] == 0
    (stored,) = clenvs.load(tmp_path / "out").values()
    monkeypatch.undo()
    expected = clenvs.evaluate("sales", "online", 3, env_kwargs={"schedule": "short"}, probes=1)
    assert (stored.devices, expected.devices) == (("cpu, with the domain",), ("cpu",))
    np.testing.assert_allclose(stored.stateful, expected.stateful, atol=1e-4)
    np.testing.assert_allclose(stored.retention, expected.retention, atol=1e-4)
    assert len(stored.agents) == 3


@pytest.mark.parametrize(
    ("id", "agent", "lanes", "device", "sizes"),
    [
        ("sales", "online", 1, "cuda", [4096, 4096]),
        ("sales", "online", 1, "auto", [1024] * 8),
        ("poker", "pqn", 64, "cuda:1", [256] * 32),
    ],
)
def test_a_gpu_gets_more_worlds_at_once(id, agent, lanes, device, sizes):
    config = EnvConfig(id, None, None, lanes)
    factory = AgentFactory(agent, config.id, device=device)
    assert [len(chunk) for chunk in config.chunks(np.arange(8192), factory, None)] == sizes
