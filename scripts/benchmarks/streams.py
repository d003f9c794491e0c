"""The image methods against a bare PyTorch loop: 784-400-400-10, batches of 128, one core."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path

import numpy as np
import torch
from torch import nn

from benchmarks import Row, rates
from clenvs.core.agent.factory import AgentFactory
from clenvs.evaluation.play.arm_run import ArmRun
from clenvs.evaluation.play.env_config import EnvConfig

BATCH = 128
TARGETS = {"finetune": 0.85, "ewc": 0.6, "replay": 0.5}


def run() -> Iterator[Row]:
    torch.set_num_threads(1)
    rng = np.random.default_rng(0)
    images, labels = rng.integers(256, size=(6000, 28, 28), dtype=np.uint8), np.arange(6000) % 10
    with tempfile.TemporaryDirectory() as folder:
        np.savez(path := Path(folder) / "noise.npz", images=images, labels=labels)
        # The second task is the one timed: by then EWC has a penalty, and replay a full buffer.
        schedule = [{"concept": 0, "instances": 20}, {"concept": 1, "instances": 10**5}]
        config = EnvConfig("CL/SplitMNIST-v0", {"data": path, "schedule": schedule})
        for name, target in TARGETS.items():
            factory = AgentFactory(name, config.id, {"device": "cpu"})
            with closing(ArmRun(config, factory, np.arange(1), stateful=True)) as arm:
                while arm.played < 20:
                    arm.advance()
                ours, peer = rates(lambda: arm.advance() or 1, _bare_loop(images, labels))
            yield Row(name, ours, "batches/s", "a bare PyTorch loop", peer, at_least=target)


def _bare_loop(images: np.ndarray, labels: np.ndarray) -> Callable[[], float]:
    """Loads a batch, predicts it and trains on it, with the same fused Adam as ours."""
    network = nn.Sequential(
        nn.Linear(784, 400), nn.ReLU(), nn.Linear(400, 400), nn.ReLU(), nn.Linear(400, 10)
    )
    optimizer = torch.optim.Adam(network.parameters(), lr=0.001, fused=True)
    pixels, targets = torch.tensor(images).flatten(1), torch.tensor(labels)

    def step() -> float:
        rows = torch.randint(len(pixels), (BATCH,))
        batch, wanted = pixels[rows] / 255, targets[rows]
        with torch.no_grad():
            (network(batch).argmax(1) == wanted).float().mean().item()
        optimizer.zero_grad()
        nn.functional.cross_entropy(network(batch), wanted).backward()
        optimizer.step()
        return 1

    return step
