"""Reproduces table 4 of van de Ven and Tolias (2019), Split MNIST in three scenarios.

Its results are in docs/results.md.
"""

import jobs

SCENARIOS = ("task", "domain", "class")
PUBLISHED = {
    "finetune": (87.2, 59.2, 19.9),
    "ewc": (98.6, 64.0, 20.0),
    "ewc-online": (99.1, 64.3, 20.0),
    "si": (99.1, 65.4, 20.0),
    "lwf": (99.6, 71.5, 23.9),
    "joint": (99.7, 98.4, 97.9),
}


def main() -> int:
    """Prints ours beside the published. The exit status is 1 if an accuracy is too far off."""
    parser = jobs.parser(__doc__, seeds=2)
    parser.add_argument("data", help="a folder with the four MNIST files, or mnist to download")
    parser.add_argument("--methods", nargs="+", choices=PUBLISHED, default=list(PUBLISHED))
    parser.add_argument("--scenarios", nargs="+", choices=SCENARIOS, default=SCENARIOS)
    parser.add_argument("--shuffle", action="store_true", help="each world pairs the digits anew")
    args = parser.parse_args()
    cells = [(method, scenario) for method in args.methods for scenario in args.scenarios]
    env = {"data": args.data, "shuffle_classes": args.shuffle}
    results = jobs.run(
        [jobs.Job("CL/SplitMNIST-v0", m, args.seeds, {**env, "scenario": s}, {}) for m, s in cells],
        args,
    )
    missed = False
    for (method, scenario), result in zip(cells, results, strict=True):
        published = PUBLISHED[method][SCENARIOS.index(scenario)]
        allowed = 4 if method == "finetune" or scenario == "domain" else 2
        off = 100 * result.accuracy.mean - published
        missed |= abs(off) > allowed
        print(
            f"{method:11}{scenario:7}{jobs.percent(result.accuracy):12} published {published}, "
            f"{off:+.1f}: {'within' if abs(off) <= allowed else 'NOT within'} {allowed}"
        )
    return int(missed)


if __name__ == "__main__":
    jobs.finish(main)
