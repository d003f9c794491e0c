"""Publishes the continual-RL benchmark, and prints its results for docs/results.md.

python scripts/experiments/continual_rl.py publish results/continual-rl   # a finished suite's store
python scripts/experiments/continual_rl.py tables --plot continual-rl.png  # of what is published
python scripts/experiments/continual_rl.py memoryless                      # is `heuristic` enough?
"""

import argparse
from contextlib import closing
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import clenvs
from clenvs.core.agent.factory import AgentFactory
from clenvs.evaluation.play.arm_run import ArmRun, play_arm
from clenvs.evaluation.play.env_config import EnvConfig
from clenvs.evaluation.stats import plots
from clenvs.evaluation.stats.intervals import Estimate, estimate
from clenvs.suite import published

FORAGE = "CL/Forage-v0"
SHIPPED = Path(published.__file__).parent / "builtin" / "continual-rl.json"
#: What stands beside each track's ranking metric.
BESIDE = {
    "forgetting": ["forgetting"],
    "plasticity": ["normalized_early_reward", "normalized_late_reward"],
    "recall-forage": ["recall"],
    "recall-poker": ["recall"],
}


def publish(args: argparse.Namespace) -> None:
    published.write(clenvs.load(args.store), args.to)
    print(f"{args.to}: {Path(args.to).stat().st_size:,} bytes")


def lead(results: published.PublishedResults, track: str, agent: str) -> Estimate | None:
    """Over the plain learner, in the track's ranking metric. None for that learner itself."""
    own, plain = results[track, agent], results[track, agent.partition("+")[0]]
    return None if own is plain else clenvs.compare(own, plain, own.ranked_by)


def cell(value: Estimate | None, bold: bool = False) -> str:
    if value is None:
        return ""
    return f"**{value:z.3f}**" if bold else f"{value:z.3f}"


def table(header: list[str], rows: list[list[str]]) -> None:
    for row in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(row)} |")
    print()


def tables(args: argparse.Namespace) -> None:
    """Each track, and then all of them. Bold marks a remedy that beats its plain learner."""
    results = clenvs.published("continual-rl")
    agents = list(dict.fromkeys(agent for _, agent in results))
    overview = {agent: [f"`{agent}`"] for agent in agents}
    for track, beside in BESIDE.items():
        rows, ranked_by = [], results[track, agents[0]].ranked_by
        for agent in agents:
            own, ahead = results[track, agent], lead(results, track, agent)
            wins, score = bool(ahead and ahead.low > 0), own.metrics[ranked_by]
            more = [cell(own.metrics[name]) for name in beside]
            rows.append([f"`{agent}`", cell(score), cell(ahead, wins), *more])
            overview[agent].append(cell(score, wins))
        print(f"{track}\n")
        names = [ranked_by, "lead over plain", *beside]
        table(["agent", *(name.replace("_", " ") for name in names)], rows)
    table(["agent", *BESIDE], list(overview.values()))
    if args.plot:
        plots.save(draw(results, agents), args.plot)


def draw(results: published.PublishedResults, agents: list[str]) -> Figure:
    """Each remedy's paired lead over its plain learner."""
    figure = Figure(figsize=(11, 3.4), layout="constrained")
    learners = [agent for agent in agents if "+" not in agent]
    remedies = list(dict.fromkeys(agent.partition("+")[2] for agent in agents if "+" in agent))
    for axes, track in zip(figure.subplots(1, len(BESIDE), sharey=True), BESIDE, strict=True):
        for index, learner in enumerate(learners):
            mean, low, high = np.array([lead(results, track, f"{learner}+{r}") for r in remedies]).T
            rows, colour = np.arange(len(remedies)) + 0.3 * index - 0.15, plots.COLOURS[index]
            axes.errorbar(mean, rows, xerr=[mean - low, high - mean], fmt="o", color=colour, ms=4)
            axes.containers[-1].set_label(learner)
        axes.axvline(0, color="0.6", linewidth=1, zorder=0)
        axes.set(title=track, xlabel="lead over the plain learner")
        axes.set_yticks(range(len(remedies)), remedies)
        axes.set_ylim(len(remedies) - 0.5, -0.5)
        axes.locator_params("x", nbins=4)
        axes.spines[["top", "right"]].set_visible(False)
    handles, labels = axes.get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside lower center", ncols=2, frameon=False)
    return figure


def memoryless(args: argparse.Namespace) -> Estimate | None:
    """Trains one network across the training split's worlds, and plays it frozen in test worlds."""

    def fresh_worlds(split: str, instances: int) -> EnvConfig:
        schedule = [clenvs.Phase(0, instances)]
        keywords = {"world": "fresh", "split": split, "schedule": schedule, "cue": args.cue}
        return EnvConfig(FORAGE, keywords, lanes=args.lanes)

    learner, seed = AgentFactory("batch-ppo", FORAGE, {"ent_coef": 0.02}), np.array([0])
    with closing(ArmRun(fresh_worlds("train", args.instances), learner, seed, True)) as run:
        while not run.finished:
            run.advance()
        trained = run.player.snapshot()
    fifths = [f"{part.mean():.2f}" for part in np.array_split(run.arm.rewards[0], 5)]
    print(f"reward in each fifth of training: {', '.join(fifths)}")

    test = fresh_worlds("test", args.tests)
    with closing(ArmRun(test, learner, seed, False, blank=trained)) as run:
        while not run.finished:
            run.advance()
    low, high = (
        play_arm(test, AgentFactory(name, FORAGE), seed).rewards[0]
        for name in ("heuristic", "oracle")
    )
    ours = run.arm.rewards[0]
    print(f"reward {ours.mean():.2f}, heuristic {low.mean():.2f}, oracle {high.mean():.2f}")
    print(f"normalized reward {(normalized := estimate(ours - low, high - low))}")
    return normalized


def main(argv: list[str] | None = None) -> Estimate | None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    for command in (publish, tables, memoryless):
        commands.add_parser(command.__name__).set_defaults(command=command)
    commands.choices["publish"].add_argument("store")
    commands.choices["publish"].add_argument("--to", default=SHIPPED)
    commands.choices["tables"].add_argument("--plot")
    commands.choices["memoryless"].add_argument("--cue", default="hidden")
    commands.choices["memoryless"].add_argument("--lanes", type=int, default=256)
    commands.choices["memoryless"].add_argument("--instances", type=int, default=1000)
    commands.choices["memoryless"].add_argument("--tests", type=int, default=16)
    args = parser.parse_args(argv)
    return args.command(args)


if __name__ == "__main__":
    main()
