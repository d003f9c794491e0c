"""Tasks in turn, one network, with and without EWC: after Kirkpatrick et al. (2017).

The tasks are three concepts of Forage with a visible cue, or else games.

python scripts/experiments/kirkpatrick.py --plot forage.png
python scripts/experiments/kirkpatrick.py --atari breakout space_invaders pong --instances 2000

Its results are in docs/results.md.
"""

import argparse
import json
from contextlib import closing
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from clenvs import ConfigError, Phase, published
from clenvs.core.agent.factory import AgentFactory
from clenvs.core.config import checks
from clenvs.evaluation.play.env_config import EnvConfig, seed_array
from clenvs.evaluation.play.player import Player
from clenvs.evaluation.play.probes import probe
from clenvs.evaluation.play.progress import progress_bar
from clenvs.evaluation.stats import plots
from clenvs.evaluation.stats.intervals import critical_t, mean_estimate

FORAGE_TASKS = ["concept 0", "concept 1", "concept 2"]
#: The defaults of --agents, --instances, --probes and --lanes.
ON_FORAGE = {"agents": ["batch-ppo", "batch-ppo+ewc", "batch-ppo+replay"], "instances": 64}
ON_FORAGE |= {"probes": 2, "lanes": 64}
ON_GAMES = {"agents": ["ppo", "ppo-ewc"], "instances": 1000, "probes": 20, "lanes": 1}


def agent(name: str, config: EnvConfig, keywords: dict[str, Any]) -> AgentFactory:
    """On Forage, a method of the benchmark has the settings that won on its forgetting track."""
    tuned = published("continual-rl").get(("forgetting", name))
    if tuned is None or config.id != tuned.terms.env:
        return AgentFactory(name, config.id, keywords)
    factory = AgentFactory(tuned.settings["name"], config.id, tuned.settings["keywords"] | keywords)
    factory.name = name
    return factory


def scores(
    config: EnvConfig, factory: AgentFactory, seeds: np.ndarray, marks: list[int], probes: int
) -> np.ndarray:
    """Every task's score on held-out episodes: seeds by ``marks``, in instances, by tasks."""
    games, length = config.terms.schedule.concepts, len(config.terms.schedule)
    found = []
    with closing(Player(config, factory, seeds)) as player, progress_bar(length, None) as report:
        for instance in range(length + 1):
            if instance in marks:
                found.append(player.mean_by_world(probe(player, games, probes, warmup=0)[0]))
            if instance < length:
                player.play(instance)
                report(1, factory.name)
    return np.stack(found, axis=1)


def summary(found: np.ndarray, points: int) -> dict[str, Any]:
    """Intervals over seeds. The earlier tasks are all but the last."""
    earlier = np.arange(found.shape[2] - 1)
    left, end = found[:, (earlier + 1) * points, earlier].mean(1), found[:, -1, earlier].mean(1)
    return {
        "earlier tasks, when left": mean_estimate(left),
        "earlier tasks, at the end": mean_estimate(end),
        "forgetting": mean_estimate(left - end),
        "last task": mean_estimate(found[:, -1, -1]),
        "all tasks, at the end": mean_estimate(found[:, -1].mean(1)),
    }


def draw(results: dict[str, np.ndarray], games: list[str], marks: list[int]) -> Figure:
    figure = Figure(figsize=(8, 0.9 + 1.5 * len(games)), layout="constrained")
    rows, length = figure.subplots(len(games), sharex=True), marks[-1] / len(games)
    for game, axes in enumerate(rows):
        axes.axvspan(game * length, (game + 1) * length, color="0.92", lw=0, label="in training")
        for (name, found), colour in zip(results.items(), plots.COLOURS, strict=False):
            mean, seeds = found[..., game].mean(0), len(found)
            axes.plot(marks, mean, color=colour, label=name)
            if seeds > 1:
                margin = critical_t(seeds) * found[..., game].std(0, ddof=1) / np.sqrt(seeds)
                axes.fill_between(
                    marks, mean - margin, mean + margin, color=colour, alpha=0.2, lw=0
                )
        axes.set(
            ylabel=f"{games[game].rpartition('/')[2].partition('-v')[0]}\nscore",
            xlim=(0, marks[-1]),
        )
        axes.spines[["top", "right"]].set_visible(False)
    rows[-1].set_xlabel("episodes played in each lane")
    figure.legend(
        *rows[0].get_legend_handles_labels(), loc="outside upper center", ncols=4, frameon=False
    )
    return figure


def run(args: argparse.Namespace) -> dict[str, np.ndarray]:
    games = args.atari or args.envs or FORAGE_TASKS
    for name, default in (ON_FORAGE if games is FORAGE_TASKS else ON_GAMES).items():
        vars(args)[name] = default if vars(args)[name] is None else vars(args)[name]
    points = checks.whole("--points", args.points, 1, args.instances)
    if len(games) < 2:
        raise ConfigError("give at least two games")
    if args.plot:
        plots.check_path(args.plot)
    # As in the paper, an agent may know when the task changes. It is never told which it is.
    keywords = {"schedule": [Phase(c, args.instances) for c in range(len(games))]}
    keywords |= {"reveal": "drift", "split": args.split}
    id, own = "CL/Forage-v0", {"cue": "visible"}
    if args.atari or args.envs:
        id, own = (
            ("CL/Atari-v0", {"games": games}) if args.atari else ("CL/Sequence-v0", {"envs": games})
        )
    config = EnvConfig(id, keywords | own | args.env_kwargs, lanes=args.lanes)
    factories = [agent(name, config, args.agent_kwargs) for name in args.agents]
    marks = [args.instances * point // points for point in range(points * len(games) + 1)]

    seeds, probes, results = seed_array(args.seeds), checks.whole("--probes", args.probes, 1), {}
    for factory in factories:
        chunks = config.chunks(seeds, factory, 1 if args.atari else None)  # frames fill memory
        found = np.concatenate([scores(config, factory, chunk, marks, probes) for chunk in chunks])
        results[factory.name] = found
        print(f"{factory.name}, {len(seeds)} seeds")
        for name, estimate in summary(found, points).items():
            print(f"  {name:<26} {estimate:.2f}", flush=True)
    if args.plot:
        plots.save(draw(results, games, marks), args.plot)
    return results


def main(argv: list[str] | None = None) -> dict[str, np.ndarray]:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--envs", nargs="+", help="Gymnasium ids, in place of Forage")
    parser.add_argument("--atari", nargs="+", metavar="GAME", help="Atari games, likewise")
    parser.add_argument("--agents", nargs="+")
    parser.add_argument("--instances", type=int, help="episodes of each task")
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--points", type=int, default=4, help="rounds of probes during each task")
    parser.add_argument("--probes", type=int, help="episodes of each task in a round")
    parser.add_argument("--lanes", type=int)
    parser.add_argument("--split", default="test")
    parser.add_argument("--env-kwargs", type=json.loads, default={}, help="as JSON")
    parser.add_argument("--agent-kwargs", type=json.loads, default={}, help="as JSON, for all")
    parser.add_argument("--plot")
    try:
        return run(parser.parse_args(argv))
    except ConfigError as error:
        parser.exit(2, f"{error}\n")


if __name__ == "__main__":
    main()
