"""Reproduces the Permuted MNIST figure of gradient projection memory (Saha et al., 2021)."""

import jobs
import torch

from clenvs.agents.streams.examples import Examples
from clenvs.agents.streams.gpm import GPM

PUBLISHED, ALLOWED = 93.9, 1.5
# The authors train for 5 epochs on nine tenths of the images: as many steps as 4.5 on all.
STREAM = {"scenario": "domain", "tasks": 10, "batch_size": 1000, "epochs": 4.5}
NETWORK = {"hidden": [100, 100], "bias": False}
BATCH = 10


class SmallSteps(GPM):
    """Takes a step for every ``BATCH`` images of an instance.

    Steps so small are bound by Python, so on a GPU each task's are recorded once and replayed.
    """

    not_memory = (*GPM.not_memory, "graph", "slot")

    def begin_task(self, task: int) -> None:
        self.graph = None

    def train(self, batch: Examples) -> None:
        if self.graph is not None:
            self.slot.images.copy_(batch.images)
            self.slot.labels.copy_(batch.labels)
            self.graph.replay()
            return
        self.steps(batch)
        if self.device.type == "cuda":
            self.slot = Examples(batch.images.clone(), batch.labels.clone(), batch.task)
            self.graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(self.graph):  # records, and runs nothing
                self.steps(self.slot)

    def steps(self, batch: Examples) -> None:
        for part in batch.split(BATCH):
            super().train(part)


def main() -> int:
    parser = jobs.parser(__doc__, seeds=3)
    parser.add_argument("data", help="a folder with the four MNIST files, or mnist to download")
    args = parser.parse_args()
    env = {"data": args.data, **STREAM}
    job = jobs.Job("CL/PermutedMNIST-v0", "permuted_gpm:SmallSteps", args.seeds, env, NETWORK)
    (result,) = jobs.run([job], args)
    off = 100 * result.accuracy.mean - PUBLISHED
    verdict = "within" if abs(off) <= ALLOWED else "NOT within"
    print(f"gpm {jobs.percent(result.accuracy)}, published {PUBLISHED}, {off:+.1f}: {verdict} 1.5")
    return int(abs(off) > ALLOWED)


if __name__ == "__main__":
    jobs.finish(main)
