"""``histories``: plays an agent's lifetimes, and writes them as a Minari data set."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import closing
from typing import TYPE_CHECKING, Any

from clenvs.core.agent.factory import AgentFactory
from clenvs.core.config import checks
from clenvs.core.config.errors import require
from clenvs.core.config.files import user_path
from clenvs.evaluation.evaluate import DEFAULT_SEEDS
from clenvs.evaluation.play.arm_run import ArmRun
from clenvs.evaluation.play.env_config import EnvConfig, seed_array
from clenvs.evaluation.play.memory_check import warn_of
from clenvs.evaluation.play.progress import progress_bar

if TYPE_CHECKING:
    from minari import MinariDataset


def histories(
    id: str,
    agent: Any,
    out: str | os.PathLike[str],
    seeds: int | Iterable[int] = DEFAULT_SEEDS,
    *,
    name: str | None = None,
    env_kwargs: Mapping[str, Any] | None = None,
    agent_kwargs: Mapping[str, Any] | None = None,
    batch_size: int | None = None,
    lanes: int = 1,
    oracle: bool = True,
    progress: bool | None = None,
) -> "MinariDataset":
    """Write the lifetimes of ``evaluate``'s stateful arm as a Minari data set, an episode a lane.

    Args:
        out: A Minari root folder, which may hold other data sets.
        name: The data set's id in it; by default such as ``poker-adaptive-v0``.
        oracle: Whether to add the oracle's actions, if the id has an oracle.

    The other arguments are those of ``evaluate``.
    """
    require("minari", "h5py")
    from minari import MinariDataset

    from clenvs.evaluation.histories import metadata
    from clenvs.evaluation.histories.episodes import Episodes
    from clenvs.evaluation.histories.folder import default_name, new_folder
    from clenvs.evaluation.histories.recorder import RecordingArena

    config, worlds = EnvConfig(id, env_kwargs, lanes=lanes), seed_array(seeds)
    factory = AgentFactory(agent, config.id, agent_kwargs)
    factory.require_lanes(config.terms.lanes)
    teacher = config.baseline("oracle") if checks.flag("oracle", oracle) else None
    caps = [] if batch_size is None else [checks.whole("batch_size", batch_size, 1)]
    caps += [config.worlds_within(teacher.max_worlds)] if teacher and teacher.max_worlds else []
    root = user_path(out)  # Minari can't write to a relative path
    name = default_name(config.id, factory.name) if name is None else name
    total = len(worlds) * len(config.terms.schedule)
    labelled: Counter[str] = Counter()
    findings: list[str] = []

    with new_folder(root, name) as folder, progress_bar(total, progress) as report:
        storage = metadata.new_storage(folder / "data", config)
        for chunk in config.chunks(worlds, factory, min(caps, default=None)):
            episodes = Episodes(storage, metadata.of_episodes(config, chunk))
            with closing(ArmRun(config, factory, chunk, stateful=True)) as run:
                run.player.arena.close()
                run.player.arena = arena = RecordingArena(config, chunk, teacher, episodes)
                while not run.finished:
                    run.advance()
                    report(len(chunk), factory.name)
                findings += run.finish().warnings
            episodes.finish()
            labelled.update(arena.labelled)
        storage.update_metadata(
            metadata.of_data_set(name, config, factory, teacher, labelled, findings)
        )
    warn_of(findings)
    return MinariDataset(root / name / "data")
