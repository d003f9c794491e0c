"""Meta-trains the weights of ``rl2`` for one id, on the training split.

python scripts/training/train_rl2.py poker poker.npz
clenvs run poker --agent rl2 --agent-arg weights=poker.npz
"""

import argparse
import json
import time
from dataclasses import fields
from pathlib import Path

import numpy as np
import torch

from clenvs.agents.rl.meta_training import MetaTrainer, Recipe
from clenvs.core.config import checks
from clenvs.core.config.errors import ConfigError
from clenvs.core.config.registry import resolve_id
from clenvs.core.kernels.devices import choose_device

REPORTS = 20


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("id")
    parser.add_argument("out", type=Path, help="the file of weights, rewritten at each report")
    parser.add_argument("--updates", type=int, default=2000)
    parser.add_argument("--seconds", type=float, default=np.inf, help="stop sooner, if need be")
    parser.add_argument("--env-kwargs", type=json.loads, default={}, help="as JSON")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--seed", type=int, default=0)
    for field in fields(Recipe):
        parser.add_argument(
            f"--{field.name.replace('_', '-')}", type=field.type, default=field.default
        )
    args = parser.parse_args(argv)
    try:
        recipe = Recipe(**{field.name: vars(args)[field.name] for field in fields(Recipe)})
        checks.whole("--updates", args.updates, 1)
        id, device = resolve_id(args.id), choose_device(args.device)
        trainer = MetaTrainer(id, args.env_kwargs, recipe, args.seed, device)
        args.out.parent.mkdir(parents=True, exist_ok=True)
    except (ConfigError, OSError) as error:
        parser.exit(2, f"{error}\n")

    start, reported, totals = time.monotonic(), 0, np.zeros(2)
    for update, earned in enumerate(trainer, 1):
        done = max(update / args.updates, (time.monotonic() - start) / args.seconds)
        trainer.left, totals = max(0.0, 1 - done), totals + earned
        if int(done * REPORTS) > reported:
            steps, reward = update * recipe.lanes * recipe.steps, totals[0] / max(totals[1], 1)
            print(f"update {update}, {steps:,} steps: {reward:.3f} an instance", flush=True)
            trainer.network.save(args.out)
            reported, totals = int(done * REPORTS), np.zeros(2)
        if done >= 1:
            break


if __name__ == "__main__":
    torch.distributions.Distribution.set_default_validate_args(False)  # each check waits for a GPU
    main()
