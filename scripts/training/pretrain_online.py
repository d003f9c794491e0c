"""Pre-train a base model for the online learners, on ``split="train"``.

    python scripts/training/pretrain_online.py poker --out poker.npz
    clenvs run poker --agent online --agent-arg pretrained=poker.npz

One network imitates two teachers. With a context of zeros it imitates ``heuristic``, so the base
model knows the domain and nothing of any world. With a context that is learned for each training
world it imitates ``oracle``. In a new world, the learner then has only to find its context.
"""

import argparse
import itertools
import sys
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from gymnasium.spaces import Discrete
from torch import Tensor, nn

from clenvs import ConfigError
from clenvs.agents.neural.heads import Head, head_for
from clenvs.agents.neural.inputs import Inputs
from clenvs.agents.neural.networks import standardised
from clenvs.agents.online.base import RATES, BaseModel
from clenvs.core.agent.factory import AgentFactory
from clenvs.core.config import checks, registry
from clenvs.core.kernels.devices import choose_device
from clenvs.evaluation.play.env_config import EnvConfig
from clenvs.evaluation.play.player import Player


class Recipe(NamedTuple):
    """Each field is also an option, such as ``--hidden 128 128``."""

    worlds: int = 1024
    instances: int = 50  # of each world, for each teacher
    hidden: tuple[int, ...] = (128, 128)
    context: int = 16
    steps: int = 6000
    #: The share of ``Discrete`` actions played at random, if the teachers can go on from them.
    wander: float = 0.0
    #: The rates that the file gives a learner.
    lr: float = RATES["lr"]
    reward_lr: float = 0.001
    hidden_lr: float = 0.001
    context_lr: float = RATES["context_lr"]
    noise: float = 0.3


#: Those of the weights that come with clenvs.
RECIPES = {
    "CL/Poker-v0": Recipe(2048, 150, (128, 128), 8, 12000, wander=0.15, context_lr=0.025),
    "CL/Spectrum-v0": Recipe(2048, 12, (), 0, 2500, lr=0.6),
    "CL/Sales-v0": Recipe(2048, 12, (128,), 16, 2500, lr=0.1, hidden_lr=0.005),
    "CL/Cohort-v0": Recipe(2048, 12, (64, 64), 16, 2500, context_lr=0.025),
    "CL/Database-v0": Recipe(64, 16, (64, 64), 0, 1500, reward_lr=0.025, hidden_lr=0.0005),
    "CL/Codebase-v0": Recipe(64, 16, (64, 64), 0, 1500, reward_lr=0.003, hidden_lr=0.003),
}
BATCH = 512
#: Noise on contexts, whose size is 1, so that similar worlds get similar ones.
BLUR = 0.3
TRAINING = {"split": "train", "schedule": "stationary"}

Steps = dict[str, np.ndarray]


def demonstrate(id: str, recipe: Recipe, teacher: str, seeds: np.ndarray) -> Steps:
    """Each step of a teacher's play: what it saw and chose, its world, and the return to come."""
    config, rng = EnvConfig(id, TRAINING), np.random.default_rng(seeds[0])
    inputs = Inputs(config.prototype.observation_space)
    head = head_for(config.prototype.action_space)
    worlds = seeds if teacher == "oracle" else np.full(len(seeds), -1)
    steps, finished = [], []

    def noted(observations, info, lanes):
        actions = np.array(act(observations, info, lanes))
        legal = np.broadcast_to(head.legal(info.get("action_mask")), (len(lanes), head.width))
        goals = head.goals(actions).astype(np.float32)
        steps.append({"inputs": inputs(observations), "goals": goals, "legal": legal})
        if recipe.wander:
            astray = rng.random(len(lanes)) < recipe.wander
            actions[astray] = (rng.random(legal.shape) * legal).argmax(1)[astray]
        return actions

    def watch(step, lanes):
        taught = head.covered(step.info.get("target_mask", np.zeros(len(lanes)))).any(1)
        steps[-1].update(lanes=lanes, world=worlds[lanes], reward=step.reward, taught=taught)

    with closing(Player(config, AgentFactory(teacher, id), seeds)) as player:
        act, player.agent.act = player.agent.act, noted
        for _ in range(recipe.instances):
            player.play(rng.integers(10**6, size=len(seeds)), watch=watch)
            to_come = np.zeros(len(seeds), np.float32)
            while steps:
                step = steps.pop()
                to_come[step["lanes"]] += step["reward"]
                finished.append({**step, "return": to_come[step["lanes"]]})
    return joined(finished)


def joined(parts: list[Steps]) -> Steps:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def fit(data: dict[str, Tensor], head: Head, recipe: Recipe) -> BaseModel:
    """Train on all demonstrations. A ``world`` of -1 has the context of zeros."""
    device, seen = data["inputs"].device, data["inputs"].shape[1]
    variance, mean = torch.var_mean(data["inputs"], 0)
    variance += 0.01 * variance.mean() + 1e-6  # some inputs never vary here
    power = data["return"].square().mean() + 1e-12
    sizes = [seen + recipe.context, *recipe.hidden, head.width + 1]
    layers = [nn.Linear(*ends) for ends in itertools.pairwise(sizes)]
    network = nn.Sequential(*[part for layer in layers for part in (layer, nn.ReLU())][:-1])
    contexts = torch.zeros(recipe.worlds, recipe.context, device=device, requires_grad=True)
    groups = [
        {"params": network.to(device).parameters()},
        {"params": [contexts], "weight_decay": 0},
    ]
    optimizer = torch.optim.AdamW(groups, weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, [3e-3, 3e-2], recipe.steps + 2)

    residual = 1.0
    for _ in range(recipe.steps):
        rows = torch.randint(len(data["inputs"]), (BATCH,), device=device)
        batch = {name: values[rows] for name, values in data.items()}
        bounded = contexts / contexts.square().mean().clamp(min=1).sqrt()
        context = bounded[batch["world"]] * (batch["world"] >= 0)[:, None]
        context = context + BLUR * torch.randn_like(context)
        outputs = network(torch.cat([standardised(batch["inputs"], mean, variance), context], 1))
        with torch.no_grad():
            weight = torch.ones((), device=device)
            errors = head.errors(outputs[:, :-1], batch["legal"], batch["goals"].float(), weight)
            surprise = outputs[:, -1:] - batch["return"][:, None] / power.sqrt()
            residual += 0.01 * (surprise.square().mean() - residual)
        optimizer.zero_grad()
        outputs.backward(torch.cat([errors, 0.1 * surprise], 1) / BATCH)
        optimizer.step()
        schedule.step()

    return BaseModel(
        [layer.weight.detach().T.cpu().numpy() for layer in layers],
        [layer.bias.detach().cpu().numpy() for layer in layers],
        torch.stack([mean, variance]).cpu().numpy(),
        np.array([power.item(), (power * residual).item()]),
        exploring=not data["taught"].all(),
        rates={name: getattr(recipe, name) for name in RATES},
    )


def pretrain(id: str, recipe: Recipe, device: str = "auto", workers: int = 1) -> BaseModel:
    """The base model for an id. Without a context, or without an oracle, it has one teacher."""
    config = EnvConfig(id, TRAINING)
    for name in ("worlds", "instances", "steps", "context"):
        checks.whole(name, getattr(recipe, name), int(name != "context"))
    for name in (*RATES, "wander"):
        checks.number(name, getattr(recipe, name), 0, 1)
    if recipe.wander and not isinstance(config.prototype.action_space, Discrete):
        raise ConfigError("wander is for Discrete actions")
    if not config.baseline("oracle"):
        recipe = recipe._replace(context=0)
    chosen = choose_device(device)
    jobs = [
        (teacher, seeds)
        for teacher in (["heuristic", "oracle"] if recipe.context else ["heuristic"])
        for seeds in config.chunks(np.arange(recipe.worlds), AgentFactory(teacher, id))
    ]
    with ProcessPoolExecutor(checks.whole("workers", workers, 1)) as pool:
        spread = pool.map if workers > 1 else map
        data = joined(list(spread(partial(demonstrate, id, recipe), *zip(*jobs, strict=True))))
    torch.manual_seed(0)
    tensors = {name: torch.from_numpy(rows).to(chosen) for name, rows in data.items()}
    return fit(tensors, head_for(config.prototype.action_space), recipe)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("id", help="an id with a heuristic agent; 'module:Id' imports it first")
    parser.add_argument("--out", type=Path, required=True, help="the .npz file to write")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--workers", type=int, default=1, help="processes for the teachers")
    for name, default in Recipe._field_defaults.items():
        many = isinstance(default, tuple)
        option = f"--{name.replace('_', '-')}"
        parser.add_argument(
            option, type=int if many else type(default), nargs="*" if many else None
        )
    options = parser.parse_args()
    try:
        if not options.out.parent.is_dir():
            raise ConfigError(f"there is no folder {options.out.parent}")
        id = registry.resolve_id(options.id)
        given = {k: v for k, v in vars(options).items() if k in Recipe._fields and v is not None}
        model = pretrain(
            id, RECIPES.get(id, Recipe())._replace(**given), options.device, options.workers
        )
    except ConfigError as error:
        print(error, file=sys.stderr)
        sys.exit(2)
    model.save(options.out)
    print(f"wrote {options.out}, with layers of {model.sizes}")


if __name__ == "__main__":
    main()
