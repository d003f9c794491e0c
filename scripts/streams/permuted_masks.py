"""Reproduces the Permuted MNIST accuracies of PackNet, SupSup and WSN.

Its results are in docs/results.md.
"""

import jobs

ALLOWED = 1.5
# Table 1 of Kang et al. (2022). They train for 5 epochs on nine tenths of the images.
KANG = {"scenario": "task", "tasks": 10, "batch_size": 10, "epochs": 4.5}
SMALL = {"hidden": [100, 100], "bias": False}
# The notebook of SupSup's authors. Its optimiser is RMSprop, which is Adam without momentum.
NOTEBOOK = {"scenario": "task", "tasks": 5}, {"hidden": [300, 300], "lr": 0.0001}
#: Each row's method, stream, arguments and published accuracy.
ROWS = {
    "packnet": ("packnet", KANG, SMALL, 96.4),
    "supsup": ("supsup", KANG, {**SMALL, "spare": 0}, 96.3),
    "wsn": ("wsn", KANG, {**SMALL, "density": 0.3}, 96.4),
    "supsup-wide": ("supsup", *NOTEBOOK, 92.4),
    "supsup-inferred": ("supsup", {**NOTEBOOK[0], "scenario": "domain"}, NOTEBOOK[1], 92.4),
}


def main() -> int:
    """Prints ours beside the published. The exit status is 1 if an accuracy is too far off."""
    parser = jobs.parser(__doc__, seeds=1)
    parser.add_argument("data", help="a folder with the four MNIST files, or mnist to download")
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=list(ROWS))
    args = parser.parse_args()
    rows = {name: ROWS[name] for name in args.rows}
    listed = [
        jobs.Job("CL/PermutedMNIST-v0", method, args.seeds, {"data": args.data, **env}, keywords)
        for method, env, keywords, _ in rows.values()
    ]
    missed = False
    for (name, (*_, published)), result in zip(rows.items(), jobs.run(listed, args), strict=True):
        off = 100 * result.accuracy.mean - published
        missed |= abs(off) > ALLOWED
        print(
            f"{name:16}{jobs.percent(result.accuracy):12} published {published}, "
            f"{off:+.1f}: {'within' if abs(off) <= ALLOWED else 'NOT within'} {ALLOWED}"
        )
    return int(missed)


if __name__ == "__main__":
    jobs.finish(main)
