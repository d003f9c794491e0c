"""HAT against AdaHAT on more tasks than the network has room for, as in Wang et al. (2024).

Its results are in docs/results.md.
"""

import jobs
import lifetimes
import numpy as np

from clenvs.evaluation.stats.intervals import mean_estimate

STREAM = {"batch_size": 128, "epochs": 2}
SHARED = {"hidden": [256, 100, 64], "sparsity": 0.1, "gate_lr": 0.001}
ROWS = {
    "hat": ("hat", {}),
    "adahat": ("adahat", {}),
    "adahat-authors": ("adahat", {"alpha": 1e-6, "scale": "gradient"}),
}


def main() -> None:
    parser = jobs.parser(__doc__, seeds=1, workers=False)
    parser.add_argument("data", help="a folder with the four MNIST files, or mnist to download")
    parser.add_argument("--tasks", type=int, default=20, help="(default: 20)")
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=list(ROWS))
    args = parser.parse_args()
    env = {"data": args.data, "tasks": args.tasks, **STREAM}
    listed = [
        jobs.Job("CL/PermutedMNIST-v0", method, args.seeds, env, {**SHARED, **own})
        for method, own in map(ROWS.get, args.rows)
    ]
    for name, lives in zip(args.rows, lifetimes.run(listed, args), strict=True):
        accuracy = mean_estimate(np.array([life.accuracy for life in lives]))
        full = [report["task"] for report in lives[0].reports if report["full"]]
        print(
            f"{name}: accuracy {jobs.percent(accuracy)}, "
            f"forgetting {100 * np.mean([life.forgetting for life in lives]):z.1f}, "
            f"last five when learned {100 * np.mean([life.learned[-5:] for life in lives]):.1f}, "
            + (f"full from task {full[0]}" if full else "never full")
        )


if __name__ == "__main__":
    jobs.finish(main)
