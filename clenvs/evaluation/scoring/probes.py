"""Probes from inside a user's own loop."""

from collections.abc import Callable, Sequence
from contextlib import closing
from typing import Any

import numpy as np

from clenvs.core.config import checks, registry
from clenvs.core.config.errors import ConfigError
from clenvs.core.env.clock import pinned_world
from clenvs.evaluation.play.env_config import EnvConfig
from clenvs.evaluation.play.player import Player
from clenvs.evaluation.play.probes import probe
from clenvs.evaluation.scoring import policy as policies
from clenvs.wrappers.chain import clocks_of, first_unwrapped
from clenvs.wrappers.vector import RecordLifetime


def add_probes(
    record: RecordLifetime,
    policy: Any,
    probes: int,
    *,
    wrappers: Sequence[Callable[[Any], Any]] | None = None,
) -> None:
    """Probe a training run's policy before its first phase and after each, for ``score``.

    Args:
        record: The run's ``clenvs.wrappers.vector.RecordLifetime``, before its first step.
        policy: A function from observations and their ``info`` to actions; or the ``shared`` agent
            that is being trained, of which a copy plays, and warms up as under ``evaluate``.
        probes: Held-out instances of every concept, in each lane.
        wrappers: As for ``evaluate``, if the policy needs them.
    """
    if not isinstance(record, RecordLifetime) or pinned_world(clocks_of(record)) is None:
        raise ConfigError("add_probes takes a vector RecordLifetime whose lanes have one world=")
    if isinstance(policy, str | type) or not policies.is_policy(policy):
        raise ConfigError("the policy to probe is a function, or the agent that is being trained")
    count, config = checks.whole("probes", probes, 1, 10**6), _config(record, wrappers)
    if record.ticks and (record.probes is None or count != record.probe_count):
        raise ConfigError("add_probes comes before the first step, and after a pickle as it was")
    policies.require_unwrapped(record, config, "give wrappers=, or record within that wrapper")
    factory, clock = policies.factory_of(policy, config), clocks_of(record)[0]
    concepts = clock.schedule.concepts
    warmup = config.warmup if config.wrappers or factory.prototype else 0

    def play_due_rounds() -> None:
        if record.probes is None:
            record.probes = np.empty((0, len(concepts)))
        while len(record.probes) < np.searchsorted(_starts(record), record.passed, "right"):
            seeds = np.array([record.seeds[-record.num_envs] // record.num_envs])
            with (
                closing(Player(config, factory, seeds)) as player,
                policies.generators_kept(player.agent),
            ):
                rewards, _ = probe(player, concepts, count, warmup)
            record.probes = np.concatenate([record.probes, player.mean_by_world(rewards)])

    record.watcher, record.probe_count = play_due_rounds, count


def _starts(record: RecordLifetime) -> Any:
    """The instance at which each of the run's phases begins, and its length."""
    return np.append(0, clocks_of(record)[0].phases[0, :, 1].cumsum())


def _config(record: RecordLifetime, wrappers: Any) -> EnvConfig:
    """What the record's environment was made with."""
    base, clock = first_unwrapped(record), clocks_of(record)[0]
    if base.spec is None or base.spec.id not in registry.ENVS:
        raise ConfigError("add_probes needs an environment from gym.make or gym.make_vec")
    keywords = {name: getattr(clock, name) for name in ("schedule", "world", "split", "reveal")}
    keywords |= {"stretch": 1, "timing": clock.timing}  # the clock's schedule is stretched
    keywords |= {"salt": clock.salt} if clock.salt else {}
    return EnvConfig(base.spec.id, keywords | base.lanes.recipe[1], wrappers, record.num_envs)
