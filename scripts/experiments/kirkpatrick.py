"""Games in turn, one network, with and without EWC: a small analogue of Kirkpatrick et al. (2017).

python scripts/experiments/kirkpatrick.py --plot games.png
python scripts/experiments/kirkpatrick.py --atari breakout space_invaders pong --instances 2000
"""

import argparse
import json
from contextlib import closing
from typing import Any

import numpy as np
from arcade import GAMES
from matplotlib.figure import Figure

from clenvs import ConfigError, Phase
from clenvs.core.agent.factory import AgentFactory
from clenvs.core.config import checks
from clenvs.evaluation.play.env_config import EnvConfig, seed_array
from clenvs.evaluation.play.player import Player
from clenvs.evaluation.play.probes import probe
from clenvs.evaluation.play.progress import progress_bar
from clenvs.evaluation.stats import plots
from clenvs.evaluation.stats.intervals import critical_t, mean_estimate

#: What suits the tiny games. Other games get the agents' defaults.
_SHARED = {"n_steps": 60, "batch_size": 60, "n_epochs": 6, "gamma": 0.9, "ent_coef": 0.1}
TUNED = {
    "ppo": {**_SHARED, "hidden": (32, 32), "learning_rate": 2e-3},
    "ppo-ewc": {**_SHARED, "hidden": (32, 32), "learning_rate": 4e-3, "strength": 5.0},
}


def scores(
    config: EnvConfig, factory: AgentFactory, seeds: np.ndarray, marks: list[int], probes: int
) -> np.ndarray:
    """Every game's score on held-out episodes: seeds by ``marks``, in instances, by games."""
    games, length = config.terms.schedule.concepts, len(config.terms.schedule)
    found = []
    with closing(Player(config, factory, seeds)) as player, progress_bar(length, None) as report:
        for instance in range(length + 1):
            if instance in marks:
                found.append(probe(player, games, probes, warmup=0)[0])
            if instance < length:
                player.play(instance)
                report(1, factory.name)
    return np.stack(found, axis=1)


def summary(found: np.ndarray, points: int) -> dict[str, Any]:
    """Intervals over seeds. The earlier games are all but the last."""
    earlier = np.arange(found.shape[2] - 1)
    left, end = found[:, (earlier + 1) * points, earlier].mean(1), found[:, -1, earlier].mean(1)
    return {
        "earlier games, when left": mean_estimate(left),
        "earlier games, at the end": mean_estimate(end),
        "forgetting": mean_estimate(left - end),
        "last game": mean_estimate(found[:, -1, -1]),
        "all games, at the end": mean_estimate(found[:, -1].mean(1)),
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
    rows[-1].set_xlabel("episodes played")
    figure.legend(
        *rows[0].get_legend_handles_labels(), loc="outside upper center", ncols=4, frameon=False
    )
    return figure


def run(args: argparse.Namespace) -> dict[str, np.ndarray]:
    games, points = (
        args.atari or args.envs,
        checks.whole("--points", args.points, 1, args.instances),
    )
    if len(games) < 2:
        raise ConfigError("give at least two games")
    if args.plot:
        plots.check_path(args.plot)
    # Like the paper's agent, ours is told when the game changes, and here it is never told which.
    keywords = {
        "schedule": [Phase(c, args.instances) for c in range(len(games))],
        "reveal": "drift",
    }
    keywords |= {"games" if args.atari else "envs": games, "split": args.split, **args.env_kwargs}
    config = EnvConfig("CL/Atari-v0" if args.atari else "CL/Sequence-v0", keywords)
    tuned = TUNED if games == list(GAMES) else {}
    factories = [
        AgentFactory(n, config.id, {**tuned.get(n, {}), **args.agent_kwargs}) for n in args.agents
    ]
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
    parser.add_argument("--envs", nargs="+", default=list(GAMES), help="Gymnasium ids")
    parser.add_argument("--atari", nargs="+", metavar="GAME", help="Atari games, in their place")
    parser.add_argument("--agents", nargs="+", default=["ppo", "ppo-ewc"])
    parser.add_argument("--instances", type=int, default=1000, help="episodes of each game")
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--points", type=int, default=4, help="rounds of probes during each game")
    parser.add_argument("--probes", type=int, default=20, help="episodes of each game in a round")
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
