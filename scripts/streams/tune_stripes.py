"""Tunes the methods on Stripes' training split: eight settings each, on the same worlds."""

import jobs

RATES = [{"lr": lr} for lr in (1e-3, 3e-4, 3e-3, 1e-4, 1e-2, 3e-5, 3e-2, 1e-5)]


def crossed(name: str, *values: float, rates: tuple[float, float] = (1e-3, 1e-4)) -> list[dict]:
    return [{"lr": lr, name: value} for lr in rates for value in values]


#: ``frozen-ncm`` has nothing to tune.
GRIDS = {
    "finetune": RATES,
    "joint": RATES,
    "frozen-ridge": [{"ridge": ridge} for ridge in (1, 0.1, 10, 0.01, 100, 0.001, 1000, 10000)],
    "ewc": crossed("strength", 1e2, 1e4, 1e6, 1e8),
    "ewc-online": crossed("strength", 1e2, 1e4, 1e6, 1e8),
    "si": crossed("strength", 0.1, 10, 1e3, 1e5),
    "lwf": crossed("strength", 1, 0.3, 3, 10),
    "agem": RATES,
    "gpm": crossed("threshold", 0.5, 0.8, 0.95, 0.99, rates=(0.03, 0.3)),
    "replay": RATES,
    "derpp": crossed("alpha", 0.1, 0.03, 0.3, 1),
    "icarl": RATES,
}


def main() -> None:
    parser = jobs.parser(__doc__, seeds=1)
    parser.add_argument("--methods", nargs="+", choices=GRIDS, default=list(GRIDS))
    args = parser.parse_args()
    env = {"split": "train"}
    grids = {
        method: [jobs.Job("CL/Stripes-v0", method, args.seeds, env, each) for each in GRIDS[method]]
        for method in args.methods
    }
    jobs.tune(grids, args)


if __name__ == "__main__":
    jobs.finish(main)
