"""Slowly-changing regression (Dohare et al., arXiv 2306.13812), with each plasticity remedy.

    python scripts/experiments/slow_regression.py --plot plasticity.png

A fixed teacher of 100 threshold units reads 20 bits. Five are drawn for each example, and the other
15 are drawn anew every 10,000. A learner of 5 ReLUs takes a step of SGD on each example. The task
never gets harder, so a rising error is a loss of plasticity.

Its results are in docs/results.md.
"""

import argparse
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
import torch
from gymnasium import spaces
from matplotlib.figure import Figure

from clenvs.agents.neural import diagnostics
from clenvs.agents.neural.heads import Reals
from clenvs.agents.neural.networks import Architecture
from clenvs.agents.neural.optimisers import SGD
from clenvs.agents.neural.population import Population
from clenvs.agents.neural.remedies.names import make_remedies
from clenvs.evaluation.stats import plots
from clenvs.evaluation.stats.intervals import mean_estimate

BITS, SLOW_BITS, TEACHER, LEARNER = 20, 15, 100, 5
#: About the share of a threshold unit's inputs that must agree with their weights.
AGREEMENT = 0.7
#: Examples between draws of the slow bits, in an update, and in a point of a curve.
PERIOD, UPDATE, BIN = 10_000, 100, 40_000
#: The published error at the start, and after a million examples.
PUBLISHED = 0.62, 1.25

#: Periods and rates are in updates.
REMEDIES = {
    "none": [],
    "shrink-perturb": {"name": "shrink-perturb", "shrink": 0.01, "perturb": 0.01, "period": 1},
    "l2-init": {"name": "l2-init", "strength": 0.01},
    "redo": {"name": "redo", "period": 10},
    "cbp": {"name": "cbp", "replacement": 0.01, "maturity": 1},
}


def examples(runs: int) -> Iterator[dict[str, torch.Tensor]]:
    """Batches of ``UPDATE`` examples, from a teacher for each run."""
    rng = np.random.default_rng(0)
    first, second = (
        torch.tensor(rng.choice([-1.0, 1.0], (runs, *shape)), dtype=torch.float32)
        for shape in ((BITS + 1, TEACHER), (TEACHER + 1, 1))
    )
    # The last row is the bias, which counts here as it does in the authors' experiments.
    thresholds = AGREEMENT * (BITS + 1) - (first[:, :-1] < 0).sum(1, True) - first[:, -1:] / 2
    while True:
        slow = rng.integers(2, size=(runs, 1, SLOW_BITS))
        for _ in range(PERIOD // UPDATE):
            bits = torch.ones(runs, UPDATE, BITS + 1)
            bits[..., :SLOW_BITS] = torch.tensor(slow)
            bits[..., SLOW_BITS:-1] = torch.tensor(rng.integers(2, size=(runs, UPDATE, 5)))
            targets = (bits @ first > thresholds).float() @ second[:, 1:] + second[:, :1]
            yield {"inputs": bits[..., :-1], "targets": targets, "legal": bits[..., -1:]}


@torch.inference_mode()
def train(remedy: str, runs: int, steps: int) -> tuple[np.ndarray, float]:
    """The squared error before each step, as runs by updates; and the final dormant share."""
    torch.set_num_threads(1)
    population = Population(
        np.arange(runs),
        [(BITS, LEARNER), (LEARNER, 1)],
        Architecture(),
        Reals(spaces.Box(-np.inf, np.inf, (1,))),
        SGD(0.01),
        make_remedies(REMEDIES[remedy]),
        np.float32([[0] * BITS, [1] * BITS]),
        torch.device("cpu"),
        tracks_inputs=False,
    )
    seen: list[torch.Tensor] = []

    def errors(outputs: torch.Tensor, batch: dict[str, torch.Tensor]) -> torch.Tensor:
        seen.append(outputs - batch["targets"])
        return 2 * seen[-1]

    def loss(outputs: torch.Tensor, batch: dict[str, torch.Tensor]) -> torch.Tensor:
        return (outputs - batch["targets"]).square()

    squares = np.empty((runs, steps // UPDATE))
    for number, batch in zip(range(steps // UPDATE), examples(runs), strict=False):
        with population.updating(np.arange(runs), batch, loss, print) as update:
            update.epochs(1, 1, errors, shuffle=False)
        squares[:, number] = torch.cat(seen, 1).square().mean((1, 2)).numpy()
        seen.clear()
    return squares, float(diagnostics.dormant_share(update.forward(update.inputs).hidden).mean())


def draw(curves: dict[str, np.ndarray], path: str) -> None:
    figure = Figure(figsize=(7, 3.6), layout="constrained")
    axes = figure.add_subplot()
    for (name, bins), colour in zip(curves.items(), plots.COLOURS, strict=False):
        mean, low, high = np.array([mean_estimate(column) for column in bins.T], float).T
        middles = (np.arange(len(mean)) + 0.5) * BIN / 1000
        axes.plot(middles, mean, color=colour, label=name)
        axes.fill_between(middles, low, high, color=colour, alpha=0.15, linewidth=0)
    axes.set(xlabel="thousands of examples", ylabel="squared error")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside right center", title="remedy", frameon=False)
    plots.save(figure, path)


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--remedies", nargs="+", choices=REMEDIES, default=list(REMEDIES))
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--bins", type=int, default=25, help=f"of {BIN:,} examples each")
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument("--plot", metavar="FILE")
    args = parser.parse_args(argv)
    if args.plot:
        plots.check_path(args.plot)

    print(f"published, with no remedy: from {PUBLISHED[0]} to {PUBLISHED[1]}\n")
    print("| remedy | first error | last error | dormant share |\n| --- | --- | --- | --- |")
    curves, work = {}, partial(train, runs=args.runs, steps=args.bins * BIN)
    with ProcessPoolExecutor(args.workers) as pool:
        results = (pool.map if args.workers > 1 else map)(work, args.remedies)
        for name, (squares, dormant) in zip(args.remedies, results, strict=True):
            bins = curves[name] = squares.reshape(args.runs, args.bins, -1).mean(2)
            first, last = (mean_estimate(bins[:, column]) for column in (0, -1))
            print(f"| {name} | {first:.2f} | {last:.2f} | {dormant:.2f} |", flush=True)
    if args.plot:
        draw(curves, args.plot)


if __name__ == "__main__":
    main()
