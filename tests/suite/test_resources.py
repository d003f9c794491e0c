"""The cores and GPUs that jobs take, and what a killed one leaves."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

import clenvs
from clenvs.core.agent import pulse, scratch
from clenvs.core.agent.factory import AgentFactory
from clenvs.core.agent.place import Place
from clenvs.core.agent.worlds import device_of
from clenvs.core.config import cgroups, limits
from clenvs.core.config.limits import cores
from clenvs.suite.backlog import missing_jobs
from clenvs.suite.plan import make_plan
from clenvs.suite.spec import read_suite
from clenvs.suite.store import Store

V1, V2 = "cgroup cgroup rw,cpu,cpuacct", "cgroup2 cgroup2 rw"


def mount(tmp_path, groups, root, system, files):
    mounts = f"1 0 8:1 / / rw - ext4 /dev/a rw\n2 1 0:2 {root} {tmp_path} rw shared:9 - {system}"
    for name, text in {"cgroup": groups, "mountinfo": mounts, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")


def v1(folder, quota):
    return {f"{folder}/cpu.cfs_quota_us": quota, f"{folder}/cpu.cfs_period_us": 100000}


@pytest.mark.parametrize(
    ("groups", "root", "system", "files", "expected"),
    [
        ("0::/", "/", V2, {"cpu.max": "250000 100000"}, 3),
        ("0::/", "/", V2, {"cpu.max": "max 100000"}, 64),
        ("0::/", "/", V2, {"cpu.max": "10000 100000"}, 1),
        ("0::/", "/", V2, {"cpu.max": "9900000 100000"}, 64),
        ("0::/a/b/c", "/", V2, {"a/cpu.max": "2000 1000", "a/b/cpu.max": "8000 1000"}, 2),
        ("0::/a", "/", V2, {"a/cpu.max": "4000 1000", "other/cpu.max": "1000 1000"}, 4),
        ("3:cpuset:/x\n2:cpu,cpuacct:/a/b\n0::/", "/", V1, v1("a", 500000) | v1("a/b", -1), 5),
        ("2:cpu,cpuacct:/docker/id", "/docker/id", V1, v1(".", 200000), 2),
        ("2:cpu,cpuacct:/elsewhere", "/docker/id", V1, v1(".", 200000), 64),
    ],
)
def test_cores_keep_within_every_quota(
    groups, root, system, files, expected, tmp_path, monkeypatch
):
    mount(tmp_path, groups, root, system, files)
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: range(64), raising=False)
    monkeypatch.setattr(cgroups, "PROCESS", tmp_path)
    assert cores() == expected
    monkeypatch.setattr(cgroups, "PROCESS", tmp_path / "no cgroups")
    assert cores() == 64


@pytest.mark.parametrize(
    ("groups", "system", "files"),
    [
        ("0::/", V2, {"memory.max": 2**27}),
        ("0::/a/b", V2, {"a/memory.max": 2**27, "a/b/memory.max": "max", "c/memory.max": 1}),
        (
            "3:cpu:/c\n2:memory:/a",
            "cgroup cgroup rw,memory",
            {"a/memory.limit_in_bytes": 2**27, "c/memory.limit_in_bytes": 1},
        ),
    ],
)
def test_memory_keeps_within_every_limit(groups, system, files, tmp_path, monkeypatch):
    mount(tmp_path, groups, "/", system, files)
    monkeypatch.setattr(cgroups, "PROCESS", tmp_path)
    assert limits.memory() == 2**27
    monkeypatch.setattr(cgroups, "PROCESS", tmp_path / "no cgroups")
    assert limits.memory() > 2**27


def test_the_jobs_of_an_agent_on_an_endpoint_ask_for_no_gpu(write_suite, tmp_path):
    pytest.importorskip("openai")
    agent = '{ name = "llm-notepad", model = "served", base_url = "http://127.0.0.1:1/v1" }'
    plan = make_plan(read_suite(write_suite(agent, '"Toy/Password-v0"')), baselines=False)
    assert {job.device for job in missing_jobs(Store(tmp_path / "out"), plan, [], set())} == {None}


@pytest.mark.parametrize(
    ("keywords", "device"),
    [
        ({"model": "served", "embedder": "served-too"}, None),
        ({"model": "served", "device": "CUDA"}, "cuda"),
        ({"model": "served", "embedder": "hf:small"}, "auto"),
        ({"model": "hf:small"}, "auto"),
        ({"model": "py:mine:reply"}, "auto"),
    ],
)
def test_a_language_agent_asks_for_a_gpu_if_it_may_compute_here(keywords, device):
    factory = AgentFactory("llm-notepad", "CL/PokerText-v0", keywords)
    assert factory.device_for(gym.spaces.Text(9)) == device


def test_each_reply_of_a_batch_is_timed_apart():
    seen = []
    env = gym.make_vec("CL/PokerText-v0", 3)
    agent = clenvs.make_agent(
        "llm-notepad", env, model=lambda text: seen.append(pulse.current.beats) or ""
    )
    agent.act(*env.reset(seed=0), np.arange(3))
    assert len(set(seen)) == 3


def test_an_sb3_learner_asks_for_a_gpu_for_images_alone():
    pytest.importorskip("stable_baselines3")
    factory = AgentFactory("ppo", "CL/Poker-v0")
    assert factory.device_for(gym.spaces.Box(0, 1, (9,))) is None
    assert factory.device_for(gym.spaces.Box(0, 255, (84, 84, 3), np.uint8)) == "auto"


@pytest.mark.parametrize("name", ["ppo", "llm-notepad"])
def test_a_result_names_the_device_of_a_model_within_its_agent(name, monkeypatch):
    pytest.importorskip("stable_baselines3")
    import torch

    if name == "ppo":
        agent = clenvs.make_agent(name, gym.make_vec("CL/Poker-v0", 1))
        model = agent.members[0].model
    else:
        agent = clenvs.make_agent(name, gym.make_vec("CL/PokerText-v0", 1), model=str)
        model = agent.meter.model
    assert device_of(agent) == "cpu"
    model.device = torch.device("cuda")
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda device: "H100")
    assert device_of(agent) == "cuda (H100)"


HOLDER = """
from clenvs.core.agent.place import Place
place = Place()
print(place.folder, flush=True)
input()
"""


def test_a_killed_process_has_its_folders_deleted_and_a_living_one_keeps_them(
    tmp_path, monkeypatch
):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", HOLDER], **pipes) as process:
        theirs = Path(process.stdout.readline().strip())
        scratch.sweep()
        assert theirs.is_dir()
        process.kill()
    monkeypatch.setattr(scratch, "_swept", set())  # as in a new process
    ours = (place := Place()).folder
    scratch.sweep()
    assert list(tmp_path.iterdir()) == [ours.parent]
    place.release()
    assert not list(tmp_path.iterdir())
