"""Compares the methods that give each task a part of the network, with the task given.

Its results are in docs/results.md.
"""

from pathlib import Path

import jobs
import lifetimes
import numpy as np
from behaviour import behaviour
from matplotlib.figure import Figure

from clenvs.catalog import ARCHITECTURE_METHODS
from clenvs.evaluation.stats import plots
from clenvs.evaluation.stats.intervals import mean_estimate

METHODS = ["finetune", *ARCHITECTURE_METHODS]
MLP, CONV = {"hidden": [200, 200]}, {"backbone": "conv", "channels": [8, 16], "hidden": [64]}
#: Each stream's id and keywords, and the network.
STREAMS = {
    "permuted": ("CL/PermutedMNIST-v0", {}, MLP),
    "split": ("CL/SplitMNIST-v0", {"epochs": 1}, MLP),
    "stripes": ("CL/Stripes-v0", {}, MLP),
    "split-conv": ("CL/SplitMNIST-v0", {"epochs": 1, "batch_size": 64}, CONV),
}


def main() -> None:
    parser = jobs.parser(__doc__, seeds=3, workers=False)
    parser.add_argument("data", help="a folder with the four MNIST files, or mnist to download")
    parser.add_argument("--stream", choices=STREAMS, default="permuted")
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS)
    parser.add_argument("--plot", type=Path, help="draw capacity against tasks here")
    args = parser.parse_args()
    if args.plot:
        plots.check_path(args.plot)
    id, env, network = STREAMS[args.stream]
    env = {**env, "data": args.data} if "MNIST" in id else env
    names = list(dict.fromkeys(["finetune", *args.methods]))
    listed = [jobs.Job(id, name, args.seeds, env, network) for name in names]
    found = dict(zip(names, lifetimes.run(listed, args), strict=True))
    print(table(found))
    if args.plot:
        plots.save(draw(found), args.plot)


def table(found: dict[str, list[lifetimes.Measured]]) -> str:
    """In Markdown. The lead is over ``finetune``, world by world."""
    rows = [["method", "family", "network", "shares weights", "needs the task", "exact"]]
    rows[0] += ["accuracy", "lead", "forgetting", "parameters", "seconds"]
    rows.append(["---"] * len(rows[0]))
    plain = np.array([life.accuracy for life in found["finetune"]])
    for name, lives in found.items():
        accuracies = np.array([life.accuracy for life in lives])
        rows.append(
            [
                f"`{name}`",
                ARCHITECTURE_METHODS.get(name, [""])[0],
                *behaviour(name).cells(),
                jobs.percent(mean_estimate(accuracies)),
                "" if name == "finetune" else jobs.percent(mean_estimate(accuracies - plain)),
                f"{100 * np.mean([life.forgetting for life in lives]):z.1f}",
                f"{np.mean([life.reports[-1]['parameters'] for life in lives]) / 1000:,.0f}k",
                f"{np.mean([life.seconds for life in lives]):.0f}",
            ]
        )
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def draw(found: dict[str, list[lifetimes.Measured]]) -> Figure:
    """The capacity that the fixed networks have used, and the size of those that grow."""
    figure = Figure(figsize=(10, 4.2), layout="constrained")
    fixed, growing = figure.subplots(1, 2)
    for name, lives in found.items():
        if name != "finetune":
            axes, key = (growing, "parameters") if behaviour(name).grows else (fixed, "capacity")
            values = np.mean([[report[key] for report in life.reports] for life in lives], axis=0)
            index, tasks = len(axes.lines), range(1, len(values) + 1)
            look = {"color": plots.COLOURS[index], "marker": "osD^vPX"[index], "markersize": 4}
            axes.plot(tasks, values, label=name, **look)
    fixed.set(title="Fixed networks", ylabel="capacity: share of weights in use", ylim=(0, 1.03))
    growing.set(title="Growing networks", ylabel="parameters", yscale="log")
    for axes in (fixed, growing):
        axes.set_xlabel("tasks learned")
        axes.xaxis.get_major_locator().set_params(integer=True)
        axes.spines[["top", "right"]].set_visible(False)
        if axes.lines:
            axes.legend(frameon=False, ncols=2)
    return figure


if __name__ == "__main__":
    jobs.finish(main)
