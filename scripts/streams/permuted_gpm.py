"""Reproduces the Permuted MNIST accuracy of gradient projection memory (Saha et al., 2021).

Its results are in docs/results.md.
"""

import jobs

PUBLISHED, ALLOWED = 93.9, 1.5
# The authors train for 5 epochs on nine tenths of the images: as many steps as 4.5 on all.
STREAM = {"scenario": "domain", "tasks": 10, "batch_size": 10, "epochs": 4.5}
NETWORK = {"hidden": [100, 100], "bias": False}


def main() -> int:
    parser = jobs.parser(__doc__, seeds=1)
    parser.add_argument("data", help="a folder with the four MNIST files, or mnist to download")
    args = parser.parse_args()
    env = {"data": args.data, **STREAM}
    (result,) = jobs.run([jobs.Job("CL/PermutedMNIST-v0", "gpm", args.seeds, env, NETWORK)], args)
    off = 100 * result.accuracy.mean - PUBLISHED
    verdict = "within" if abs(off) <= ALLOWED else "NOT within"
    print(f"gpm {jobs.percent(result.accuracy)}, published {PUBLISHED}, {off:+.1f}: {verdict} 1.5")
    return int(abs(off) > ALLOWED)


if __name__ == "__main__":
    jobs.finish(main)
