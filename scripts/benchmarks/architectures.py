"""The fixed-size mask methods against ``finetune``: 784-400-400-10, batches of 128, one core."""

import tempfile
import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import torch

from benchmarks import Row, rates
from clenvs.agents.neural.structure.capacity import CapacityWarning
from clenvs.core.agent.factory import AgentFactory
from clenvs.evaluation.play.arm_run import ArmRun
from clenvs.evaluation.play.env_config import EnvConfig

METHODS = ("packnet", "piggyback", "supsup", "hat", "adahat", "wsn")
FIRST_TASK = 20


def run() -> Iterator[Row]:
    torch.set_num_threads(1)
    with noise() as config:
        for name in METHODS:
            with arm(config, name) as own, arm(config, "finetune") as plain:
                ours, peer = rates(lambda: own.advance() or 1, lambda: plain.advance() or 1)
            yield Row(name, ours, "batches/s", "finetune", peer, at_least=1 / 3)


@contextmanager
def noise() -> Iterator[EnvConfig]:
    """Two tasks of random images. The second is timed: by then there are weights to hold."""
    warnings.simplefilter("ignore", CapacityWarning)
    images = np.random.default_rng(0).integers(256, size=(6000, 28, 28), dtype=np.uint8)
    with tempfile.TemporaryDirectory() as folder:
        np.savez(path := Path(folder) / "noise.npz", images=images, labels=np.arange(6000) % 10)
        schedule = [{"concept": 0, "instances": FIRST_TASK}, {"concept": 1, "instances": 10**5}]
        env = {"data": path, "schedule": schedule, "scenario": "task"}
        yield EnvConfig("CL/PermutedMNIST-v0", env)


def arm(config: EnvConfig, name: str, device: str = "cpu") -> closing[ArmRun]:
    """A lifetime, at the start of its second task."""
    factory = AgentFactory(name, config.id, {"device": device})
    run = ArmRun(config, factory, np.arange(1), stateful=True)
    while run.played < FIRST_TASK:
        run.advance()
    return closing(run)
