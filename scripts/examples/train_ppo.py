"""Trains stock PPO against one poker opponent, and measures its gain.

python scripts/examples/train_ppo.py --plot gain.png
"""

import argparse
import time
from typing import Any

import gymnasium as gym
import numpy as np
from matplotlib.figure import Figure
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecNormalize

import clenvs
from clenvs.evaluation.stats.intervals import mean_estimate
from clenvs.wrappers.sb3 import make_vec_env
from clenvs.wrappers.vector import RecordLifetime

LANES = 256
POINTS = 8  # on the plot


def main(argv: list[str] | None = None) -> clenvs.Result:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--id", default="CL/Poker-v0")
    parser.add_argument("--world", type=int, default=0)
    parser.add_argument("--split", default="test")
    parser.add_argument("--steps", type=int, default=1_000_000)
    parser.add_argument("--lifetimes", type=int, default=128, help="played to measure the model")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--plot", metavar="FILE", help="draw the gain through training")
    args = parser.parse_args(argv)

    # `world` gives every lane the same opponent. Without it, each lane's seed would pick its own.
    env_kwargs = {"world": args.world, "split": args.split, "schedule": "stationary"}
    envs = VecNormalize(make_vec_env(args.id, LANES, **env_kwargs), norm_obs=False, clip_reward=100)
    model = PPO(
        "MlpPolicy",
        envs,
        learning_rate=lambda left: 2e-3 * max(left, 0),
        n_steps=32,
        batch_size=1024,
        n_epochs=4,
        gamma=1.0,
        ent_coef=0.01,
        seed=args.seed,
        device="cpu",
    )
    played: dict[int, RecordLifetime] = {}  # by steps of training

    def measure() -> None:
        # Other seeds than those of training deal other cards in the same world.
        record = RecordLifetime(gym.make_vec(args.id, args.lifetimes, **env_kwargs))
        observations, _ = record.reset(seed=args.seed + LANES)
        while not record.finished:
            observations, *_ = record.step(model.predict(observations, deterministic=True)[0])
        played[model.num_timesteps] = record

    def on_step(*_: Any) -> bool:
        if args.plot and max(played) + args.steps / POINTS <= model.num_timesteps < args.steps:
            measure()
        return True

    measure()
    start = time.process_time()
    model.learn(args.steps, on_step)
    print(f"trained for {model.num_timesteps:,} steps in {time.process_time() - start:.0f} CPU s")
    measure()

    # The model's memory is its weights, so its stateless arm is the model before training.
    # It is frozen, so the lanes are independent: the intervals are over this one model's play.
    result = clenvs.score(
        args.id, played[max(played)], played[0], env_kwargs=env_kwargs, name="ppo", independent=True
    )
    print(f"reward {result.reward}, heuristic {result.heuristic_reward}")
    print(f"lead over the heuristic {mean_estimate((result.stateful - result.heuristic).mean(1))}")
    print(f"gain {result.gain}, normalized reward {result.normalized_reward}")
    if args.plot:
        plot(played, result).savefig(args.plot, dpi=130)
    return result


def plot(played: dict[int, RecordLifetime], result: clenvs.Result) -> Figure:
    """The gain through training, with its 95% band, and where the baselines would stand."""
    figure = Figure(figsize=(7, 3.6), layout="constrained")
    axes = figure.add_subplot(xlabel="steps of training", ylabel="gain over the untrained model")
    gains = [mean_estimate((each.rewards - result.stateless).mean(1)) for each in played.values()]
    mean, low, high = np.array(gains, float).T
    axes.plot(list(played), mean, "o-", label="PPO")
    axes.fill_between(list(played), low, high, alpha=0.2)
    for name, style in (("oracle", "--"), ("heuristic", ":")):
        lead = (getattr(result, name) - result.stateless).mean()
        axes.axhline(lead, color="0.3", linestyle=style, label=name)
    axes.legend(loc="lower right")
    return figure


if __name__ == "__main__":
    main()
