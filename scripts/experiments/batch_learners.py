"""The measurements of ``batch-ppo`` and ``pqn`` on Poker, other than their speed.

python scripts/experiments/batch_learners.py parity   # batch-ppo against MaskablePPO
python scripts/experiments/batch_learners.py null     # pqn against itself, 40 times

Its results are in docs/results.md.
"""

import argparse
import sys
from functools import partial
from pathlib import Path

import numpy as np
import torch

import clenvs
from clenvs.wrappers.sb3 import make_vec_env
from clenvs.wrappers.vector import RecordLifetime

sys.path.append(str(Path(__file__).parents[1]))

from benchmarks.batch_ppo import ID, LANES, ROLLOUT, SETTINGS, maskable_ppo

EPOCHS = 2


def stock_run(world: int, env_kwargs: dict) -> RecordLifetime:
    """MaskablePPO's lifetime in a world, on the instances that ``evaluate`` plays there."""
    together = partial(RecordLifetime, together=True)
    envs = make_vec_env(ID, LANES, wrappers=[together], world=world, **env_kwargs)
    model = maskable_ppo(envs, EPOCHS, seed=world * LANES, normalize=True)
    while not envs.vector.finished:
        model.learn(ROLLOUT, reset_num_timesteps=False)
    return envs.vector


def parity(args: argparse.Namespace) -> None:
    """With equal settings, the two PPOs' rewards should not be told apart."""
    env_kwargs, rng = {"stretch": args.stretch or 3}, np.random.default_rng(0)
    keywords = {**SETTINGS, "n_epochs": EPOCHS, "device": "cpu"}
    worlds = args.seeds or 16
    ours = clenvs.evaluate(
        ID, "batch-ppo", worlds, env_kwargs=env_kwargs, agent_kwargs=keywords, lanes=LANES
    )

    def untrained(observations: np.ndarray, info: dict) -> np.ndarray:
        return (rng.random(info["action_mask"].shape) * info["action_mask"]).argmax(1)

    runs = [stock_run(world, env_kwargs) for world in range(worlds)]
    theirs = clenvs.score(ID, runs, untrained, env_kwargs=env_kwargs, name="MaskablePPO")
    for result in (ours, theirs):
        print(
            f"{result.agent}: reward {result.reward:.2f}, untrained {result.stateless_reward:.2f}"
        )
    print(f"difference {clenvs.compare(ours, theirs):.2f}")


def null(args: argparse.Namespace) -> None:
    """Each pair has worlds and two training seeds of its own, so the pairs are independent."""
    worlds, winners = args.seeds or 8, 0
    terms = {"env_kwargs": {"stretch": args.stretch or 0.25}, "lanes": 16, "progress": False}
    for pair in range(args.pairs):
        seeds = range(pair * worlds, (pair + 1) * worlds)
        first, second = (
            clenvs.evaluate(ID, "pqn", seeds, agent_kwargs={"training_seed": seed}, **terms)
            for seed in (2 * pair, 2 * pair + 1)
        )
        difference = clenvs.compare(first, second)
        winners += not difference.low <= 0 <= difference.high
        print(f"pair {pair + 1}: {difference:.2f}", flush=True)
    print(f"a winner in {winners} of {args.pairs} comparisons")


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("experiment", choices=["parity", "null"])
    parser.add_argument("--seeds", type=int, help="worlds (default: 16 for parity, 8 for null)")
    parser.add_argument("--stretch", type=float, help="(default: 3 for parity, 0.25 for null)")
    parser.add_argument("--pairs", type=int, default=40)
    args = parser.parse_args(argv)
    torch.set_num_threads(1)
    {"parity": parity, "null": null}[args.experiment](args)


if __name__ == "__main__":
    main()
