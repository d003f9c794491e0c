"""Reads the rewards that a user recorded, and checks what they were played on."""

from typing import Any

import numpy as np

from clenvs.core.batches import Array
from clenvs.core.config import registry
from clenvs.core.config.errors import ConfigError
from clenvs.core.env import salt
from clenvs.evaluation.stats.terms import Terms
from clenvs.wrappers.chain import clocks_of, first_unwrapped, is_env


def rewards_of(arm: str, record: Any, terms: Terms) -> Array:
    """One arm's rewards, checked against the id and its keywords."""
    if is_env(record):
        if not hasattr(record, "rewards"):
            raise ConfigError(f"{arm} must be the RecordLifetime wrapper itself, or its rewards")
        clock = clocks_of(record)[0]
        # A stateless arm may come from fresh worlds, where the agent could not be wiped.
        names = [
            "schedule",
            "split",
            "reveal",
            *["world"] * (arm.startswith("stateful") or clock.world != "fresh"),
        ]
        differing = [name for name in names if getattr(clock, name) != getattr(terms, name)]
        differing += ["timing"] * ((clock.timing == "random") != terms.random_timing)
        differing += ["salt"] * (salt.digest(clock.salt) != terms.salt_digest)
        if differing:
            raise ConfigError(
                f"{arm} was played with another {differing[0]}: give it in env_kwargs"
            )
        if terms.random_timing and clock.timed_by != (
            None if terms.world == "fresh" else terms.world
        ):
            raise ConfigError(
                f"{arm} drifted at other times than world={terms.world!r} does: make it with that "
                "world, and wrap it in StatelessReset(env) for fresh worlds"
            )
        base = first_unwrapped(record)
        if base.lanes.recipe != (registry.ENVS[terms.env].domain, terms.keywords):
            raise ConfigError(
                f"{arm} was not played on {terms.env} with the keywords {terms.keywords}: give its "
                "own id and env_kwargs"
            )
        record = record.rewards
    try:
        rewards = np.array(record, float, ndmin=2)
    except (TypeError, ValueError):
        raise ConfigError(f"{arm} must be an array of rewards, worlds by instances") from None
    if rewards.ndim == 3:
        raise ConfigError(
            f"{arm} has the shape {rewards.shape}: give training runs as the RecordLifetime "
            "wrappers themselves, not as their rewards"
        )
    if rewards.ndim != 2 or rewards.shape[1] != len(terms.schedule) or not len(rewards):
        raise ConfigError(
            f"{arm} has the shape {rewards.shape}, but a lifetime has {len(terms.schedule)} "
            "instances: give worlds by instances, and the env_kwargs that they were played with"
        )
    if not np.isfinite(rewards).all():
        row, instance = np.argwhere(~np.isfinite(rewards))[0]
        raise ConfigError(f"{arm} has no reward for instance {instance} of lifetime {row}")
    return rewards
