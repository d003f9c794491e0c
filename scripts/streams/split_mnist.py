"""Reproduces table 4 of van de Ven and Tolias (2019), Split MNIST in three scenarios."""

import argparse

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
STRENGTHS = {
    "ewc": (1e3, 1e5, 1e7, 1e9, 1e11),
    "ewc-online": (1e3, 1e5, 1e7, 1e9, 1e11),
    "si": (1e0, 3e1, 1e3, 3e4, 1e6),
}


def main() -> int:
    parser = jobs.parser(__doc__, seeds=3)
    parser.add_argument("data", help="a folder with the four MNIST files, or mnist to download")
    parser.add_argument("--methods", nargs="+", choices=PUBLISHED, default=list(PUBLISHED))
    parser.add_argument("--scenarios", nargs="+", choices=SCENARIOS, default=SCENARIOS)
    parser.add_argument("--shuffle", action="store_true", help="each world pairs the digits anew")
    parser.add_argument("--tune", action="store_true", help="try strengths on the training split")
    args = parser.parse_args()
    return tune(args) if args.tune else reproduce(args)


def job(args: argparse.Namespace, method: str, scenario: str, **keywords: float) -> jobs.Job:
    env = {"data": args.data, "scenario": scenario, "shuffle_classes": args.shuffle}
    env["split"] = "train" if args.tune else "test"
    return jobs.Job("CL/SplitMNIST-v0", method, args.seeds, env, keywords)


def reproduce(args: argparse.Namespace) -> int:
    """Prints ours beside the published. The exit status is 1 if a figure is too far off."""
    cells = [(method, scenario) for method in args.methods for scenario in args.scenarios]
    results = jobs.run([job(args, *cell) for cell in cells], args)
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


def tune(args: argparse.Namespace) -> int:
    grids = {
        f"{method}, {scenario}": [job(args, method, scenario, strength=s) for s in strengths]
        for scenario in args.scenarios
        for method, strengths in STRENGTHS.items()
        if method in args.methods
    }
    jobs.tune(grids, args)
    return 0


if __name__ == "__main__":
    jobs.finish(main)
