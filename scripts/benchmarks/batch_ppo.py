"""``batch-ppo`` on 16 worlds of 64 lanes of Poker, beside MaskablePPO and a JAX update.

All three have one network (64-64 ReLU, shared by policy and value), batch and number of epochs.
"""

import itertools
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.vec_env import VecNormalize
from torch import nn

from benchmarks import Row, duration, rates, timed
from clenvs.agents.neural.networks import INPUT_LIMIT
from clenvs.core.agent.factory import AgentFactory
from clenvs.evaluation.play.env_config import EnvConfig
from clenvs.evaluation.play.player import Player
from clenvs.wrappers.sb3 import make_vec_env

ID, WORLDS, LANES, UNITS = "CL/Poker-v0", 16, 64, 64
#: Under the same names in both PPOs.
SETTINGS: dict[str, Any] = {
    "learning_rate": 3e-3,
    "n_steps": 16,
    "batch_size": 256,
    "gamma": 0.99,
    "gae_lambda": 0.9,
    "clip_range": 0.2,
    "ent_coef": 0.02,
    "vf_coef": 0.5,
    "max_grad_norm": 0.5,
}
ROLLOUT = LANES * SETTINGS["n_steps"]


class Trunk(BaseFeaturesExtractor):
    def __init__(self, space: Any) -> None:
        super().__init__(space, UNITS)
        first, second = nn.Linear(space.shape[0], UNITS), nn.Linear(UNITS, UNITS)
        self.layers = nn.Sequential(first, nn.ReLU(), second, nn.ReLU())

    def forward(self, observations: torch.Tensor) -> torch.Tensor:
        return self.layers(observations)


def maskable_ppo(envs: Any, n_epochs: int, seed: int = 0, normalize: bool = False) -> MaskablePPO:
    """With ``normalize``, it standardises inputs and scales rewards, as ``batch-ppo`` does."""
    if normalize:
        envs = VecNormalize(envs, clip_obs=INPUT_LIMIT, clip_reward=np.inf)
    policy = {"features_extractor_class": Trunk, "net_arch": []}
    own = {"policy_kwargs": policy, "n_epochs": n_epochs, "seed": seed, "device": "cpu"}
    return MaskablePPO("MlpPolicy", envs, **own, **SETTINGS)


def ours(n_epochs: int) -> Player:
    keywords = {**SETTINGS, "n_epochs": n_epochs, "hidden": [UNITS] * 2, "device": "cpu"}
    config = EnvConfig(ID, {"stretch": 100}, lanes=LANES)
    return Player(config, AgentFactory("batch-ppo", ID, keywords), np.arange(WORLDS))


def training(player: Player) -> Callable[[], int]:
    instances = itertools.count()
    return lambda: int(sum(player.play(next(instances))[1].sum() for _ in range(8)))


def peer_training(n_epochs: int) -> Callable[[], int]:
    model = maskable_ppo(make_vec_env(ID, LANES, world=0, stretch=100), n_epochs)
    return lambda: ROLLOUT * bool(model.learn(ROLLOUT, reset_num_timesteps=False))


def share_in_products(work: Callable[[], int]) -> float:
    with timed(torch, "bmm", "baddbmm") as spent:
        whole = sum(duration(work, time.process_time) for _ in range(20))
    return sum(spent) / whole


def some_rollout(inputs: int, actions: int) -> dict[str, np.ndarray]:
    rng, rows = np.random.default_rng(0), (WORLDS, ROLLOUT)
    rollout = {
        "inputs": rng.random((*rows, inputs)),
        "legal": np.ones((*rows, actions)),
        "goals": np.eye(actions)[rng.integers(actions, size=rows)],
        "log_probs": np.full((*rows, 1), -np.log(actions)),
        "advantages": rng.normal(size=(*rows, 1)),
        "returns": rng.normal(size=(*rows, 1)),
    }
    return {name: rows.astype(np.float32) for name, rows in rollout.items()}


def updating(agent: Any, rollout: dict[str, np.ndarray]) -> Callable[[], int]:
    batch = {name: torch.from_numpy(rows) for name, rows in rollout.items()}

    def work() -> int:
        with agent.population.updating(np.arange(WORLDS), batch, agent.loss, print) as update:
            update.epochs(agent.n_epochs, agent.batch_size, agent.errors)
        return WORLDS * ROLLOUT

    return work


def jax_updating(agent: Any, rollout: dict[str, np.ndarray]) -> Callable[[], int]:
    """The same shuffles, loss, clipping and Adam, compiled as one function over all worlds."""
    import jax
    from jax import numpy as jnp

    def loss(layers: Any, batch: Any) -> Any:
        hidden = batch["inputs"]
        for weight, bias in layers[:-1]:
            hidden = jax.nn.relu(hidden @ weight + bias)
        outputs = hidden @ layers[-1][0] + layers[-1][1]
        log_probs = jax.nn.log_softmax(outputs[:, :-1] + (batch["legal"] - 1) * 1e9)
        ratio = jnp.exp((log_probs * batch["goals"]).sum(1, keepdims=True) - batch["log_probs"])
        clipped = ratio.clip(1 - agent.clip_range, 1 + agent.clip_range)
        objective = jnp.minimum(ratio * batch["advantages"], clipped * batch["advantages"]).mean()
        entropy = -(jnp.exp(log_probs) * log_probs).sum(1).mean()
        value = jnp.square(outputs[:, -1:] - batch["returns"]).mean()
        return agent.vf_coef * value - objective - agent.ent_coef * entropy

    def step(state: Any, batch: Any) -> tuple[Any, None]:
        layers, means, squares, count = state
        gradients = jax.grad(loss)(layers, batch)
        norm = jnp.sqrt(sum(jnp.square(each).sum() for each in jax.tree.leaves(gradients)))
        scale, count = jnp.minimum(1, SETTINGS["max_grad_norm"] / norm), count + 1
        means = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * scale * g, means, gradients)
        squares = jax.tree.map(
            lambda s, g: 0.999 * s + 0.001 * (scale * g) ** 2, squares, gradients
        )
        rate = SETTINGS["learning_rate"] * jnp.sqrt(1 - 0.999**count) / (1 - 0.9**count)
        layers = jax.tree.map(
            lambda w, m, s: w - rate * m / (s**0.5 + 1e-5), layers, means, squares
        )
        return (layers, means, squares, count), None

    @partial(jax.jit, donate_argnums=0)
    @jax.vmap
    def update(state: Any, batch: Any, key: Any) -> Any:
        for own in jax.random.split(key, agent.n_epochs):
            order = jax.random.permutation(own, ROLLOUT).reshape(-1, agent.batch_size)
            state, _ = jax.lax.scan(
                step, state, {name: rows[order] for name, rows in batch.items()}
            )
        return state

    networks = agent.population.networks
    pairs = list(zip(networks["weights"], networks["biases"], strict=True))
    layers = jax.tree.map(lambda each: jnp.array(each.numpy()), pairs)
    state = layers, *(jax.tree.map(jnp.zeros_like, layers) for _ in range(2)), jnp.zeros(WORLDS)
    batch, keys = jax.device_put(rollout), jax.random.split(jax.random.key(0), WORLDS)

    def work() -> int:
        nonlocal state
        state = jax.block_until_ready(update(state, batch, keys))
        return WORLDS * ROLLOUT

    return work


@contextmanager
def one_core() -> Iterator[None]:
    """JAX starts a thread for each core that it may use, and their waiting counts as its time."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(cores)])
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


def run() -> Iterator[Row]:
    with one_core():
        yield from measure()


def measure() -> Iterator[Row]:
    torch.set_num_threads(1)
    for n_epochs in (1, 2, 4):
        name, work = f"batch-ppo, n_epochs={n_epochs}", training(ours(n_epochs))
        mine, peer = rates(work, peer_training(n_epochs), seconds=1)
        yield Row(f"{name}, training", mine, "steps/s", "MaskablePPO", peer, at_least=5)
        yield Row(f"{name}, training, time in matrix products", 100 * share_in_products(work), "%")

        agent: Any = ours(n_epochs).agent
        rollout = some_rollout(agent.inputs.width, agent.head.width)
        work = updating(agent, rollout)
        mine, peer = rates(work, jax_updating(agent, rollout))
        yield Row(f"{name}, the update alone", mine, "steps/s", "JAX", peer)
        yield Row(
            f"{name}, the update, time in matrix products", 100 * share_in_products(work), "%"
        )
