"""What a data set says of how it was made. A salt is never part of it."""

import dataclasses
import json
from pathlib import Path
from typing import Any

import gymnasium as gym
import minari
from gymnasium.envs.registration import EnvSpec
from minari.dataset.minari_storage import MinariStorage

from clenvs.core.agent.factory import AgentFactory
from clenvs.core.batches import Array
from clenvs.core.config.errors import IncompatibleError
from clenvs.core.env.clock import lane_seeds
from clenvs.evaluation.play.env_config import EnvConfig
from clenvs.version import __version__


def new_storage(folder: Path, config: EnvConfig) -> MinariStorage:
    """An empty storage for an id's episodes. HDF5 is the format that Minari can append to."""
    domain = config.prototype
    try:
        return MinariStorage.new(
            folder,
            domain.observation_space,
            domain.action_space,
            _env_spec(config),
            "hdf5",
            jpeg_encoding=False,
        )
    except NotImplementedError:
        raise IncompatibleError(f"Minari can't store {domain.observation_space}") from None


def of_episodes(config: EnvConfig, seeds: Array) -> list[dict[str, Any]]:
    """The metadata of these lifetimes' episodes, one for each lane."""
    world, lanes = config.terms.world, config.terms.lanes
    return [
        {"seed": own, "lifetime": seed, "lane": lane, "world": seed if world is None else world}
        for seed in seeds.tolist()
        for lane, own in enumerate(lane_seeds([seed], lanes).tolist())
    ]


def of_data_set(
    name: str,
    config: EnvConfig,
    agent: AgentFactory,
    oracle: AgentFactory | None,
    labelled: dict[str, int],
    findings: list[str],
) -> dict[str, Any]:
    """Minari's own entries, and ours under ``clenvs``."""
    keywords = {k: v for k, v in agent.keywords.items() if k not in agent.cls.incidental}
    own = {
        "version": __version__,
        "env": config.terms.to_dict(),
        "instructions": config.prototype.instructions,
        "agent": {
            "name": agent.name,
            "revision": agent.revision,
            "keywords": keywords,
            "privileged": agent.privileged,
        },
        "oracle": oracle and {"revision": oracle.revision, **labelled},
        "warnings": findings,
    }
    return {
        "dataset_id": name,
        "minari_version": minari.__version__,
        "algorithm_name": agent.name,
        "description": f"Lifetimes of {agent.name} on {config.id}, an episode a lane.",
        "requirements": [f"clenvs>={__version__}"],
        "clenvs": json.loads(json.dumps(own, default=str)),
    }


def _env_spec(config: EnvConfig) -> EnvSpec | None:
    """What makes the environment again. None if that takes a salt, or more than JSON holds."""
    spec = gym.spec(config.id)
    keywords = {**spec.kwargs, **config.keywords, "schedule": config.terms.schedule.to_list()}
    if config.terms.salt_digest is not None:
        return None
    try:
        return dataclasses.replace(spec, kwargs=json.loads(json.dumps(keywords)))
    except TypeError:
        return None
