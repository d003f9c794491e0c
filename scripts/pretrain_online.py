"""Pre-train a base model for the online learners, on ``split="train"``.

    python scripts/pretrain_online.py poker --out poker.npz
    clenvs run poker --agent online --agent-arg pretrained=poker.npz

One network imitates two teachers. With a context of zeros it imitates ``heuristic``, so the base
model knows the domain and nothing of any world. With a context that is learned for each training
world it imitates ``oracle``. In a new world, the learner then has only to find its context.
"""

import argparse
import itertools
import sys
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from clenvs import ConfigError
from clenvs.agents.devices import choose_device
from clenvs.agents.online.base import RATES, BaseModel
from clenvs.agents.online.heads import Head, head_for
from clenvs.agents.online.inputs import Inputs
from clenvs.agents.online.networks import standardised
from clenvs.core import checks, registry
from clenvs.core.agent_factory import AgentFactory
from clenvs.evaluation.player import Player
from clenvs.evaluation.setting import Setting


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
    reward_lr: float = 0.002
    hidden_lr: float = 0.002
    context_lr: float = RATES["context_lr"]
    noise: float = 0.3


#: Those of the weights that come with clenvs.
RECIPES = {
    "CL/Poker-v0": Recipe(worlds=2048, instances=150, context=8, steps=12000, wander=0.15),
}
BATCH = 512
#: Noise on contexts, whose size is 1, so that similar worlds get similar ones.
BLUR = 0.3


def demonstrations(id: str, teacher: str, recipe: Recipe) -> dict[str, np.ndarray]:
    """Each step of a teacher's play: what it saw and chose, its world, and the return to come."""
    setting = Setting(id, {"split": "train", "schedule": "stationary"})
    factory, rng = AgentFactory(teacher, setting.id), np.random.default_rng(0)
    inputs = Inputs(setting.traits.observation_space)
    head = head_for(setting.traits.action_space)
    rows = []
    for seeds in setting.chunks(np.arange(recipe.worlds), factory):
        with closing(Player(setting, factory, seeds)) as player:
            steps, act = [], player.agent.act

            def noted(observations, info, lanes, steps=steps, act=act, seeds=seeds):
                actions = np.array(act(observations, info, lanes))
                legal = np.broadcast_to(
                    head.legal(info.get("action_mask")), (len(lanes), head.width)
                )
                taught = "target" in info
                row = {"inputs": inputs(observations), "goals": head.goals(actions)}
                steps.append({**row, "legal": legal, "world": seeds[lanes], "taught": taught})
                if recipe.wander:
                    astray = rng.random(len(lanes)) < recipe.wander
                    actions[astray] = (rng.random(legal.shape) * legal).argmax(1)[astray]
                return actions

            def watch(step, lanes, steps=steps):
                mask = step.info.get("target_mask", np.zeros(len(lanes)))
                steps[-1].update(lanes=lanes, reward=step.reward, taught=head.covered(mask).any(1))

            player.agent.act = noted
            for _ in range(recipe.instances):
                player.play(rng.integers(10**6, size=len(seeds)), watch=watch)
                to_come = np.zeros(len(seeds))
                while steps:
                    step = steps.pop()
                    lanes = step.pop("lanes")
                    to_come[lanes] += step.pop("reward")
                    rows.append({**step, "return": to_come[lanes]})
    return {name: np.concatenate([row[name] for row in rows]) for name in rows[0]}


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


def pretrain(id: str, recipe: Recipe, device: str = "auto") -> BaseModel:
    """The base model for an id. Without a context, or without an oracle, it has one teacher."""
    chosen, agents = choose_device(device), registry.agents_for(id)
    for name in ("worlds", "instances", "steps", "context"):
        checks.whole(name, getattr(recipe, name), name != "context")
    if "oracle" not in agents:
        recipe = recipe._replace(context=0)
    shown = [demonstrations(id, "heuristic", recipe)]
    shown[0]["world"][:] = -1
    if recipe.context:
        shown.append(demonstrations(id, "oracle", recipe))
    data = {name: np.concatenate([part[name] for part in shown]) for name in shown[0]}
    for name in ("goals", "return"):
        data[name] = data[name].astype(np.float32)
    torch.manual_seed(0)
    head = head_for(Setting(id).traits.action_space)
    return fit(
        {name: torch.from_numpy(rows).to(chosen) for name, rows in data.items()}, head, recipe
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("id", help="an id with a heuristic agent; 'module:Id' imports it first")
    parser.add_argument("--out", type=Path, required=True, help="the .npz file to write")
    parser.add_argument("--device", default="auto")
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
        model = pretrain(id, RECIPES.get(id, Recipe())._replace(**given), options.device)
    except ConfigError as error:
        print(error, file=sys.stderr)
        sys.exit(2)
    model.save(options.out)
    print(f"wrote {options.out}, with layers of {model.sizes}")


if __name__ == "__main__":
    main()
