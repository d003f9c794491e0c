"""The final agents in a store. A job's file is a pickle that gives a dict from seed to agent."""

import pickle
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from clenvs.core.agent.factory import AgentFactory
from clenvs.core.agent.worlds import by_world
from clenvs.core.batches import Array
from clenvs.core.config.errors import ConfigError
from clenvs.evaluation.play.env_config import EnvConfig


@dataclass
class Recipe:
    """Pickles as the way to build a job's agents again and restore them, as resuming does.

    So no client, key or frozen model is stored, and nothing of the environment's secrets.
    """

    factory: AgentFactory
    config: EnvConfig
    seeds: Array
    snapshot: Any

    def __reduce__(self) -> tuple[Any, ...]:
        factory, domain = self.factory, self.config.prototype
        agent = factory.cls, factory.id, factory.keywords, factory.memoryless, factory.revision
        spaces = domain.observation_space, domain.action_space
        arguments = *spaces, self.seeds, domain.settings(), self.config.terms.lanes
        return rebuild, (*agent, arguments, self.snapshot)


def rebuild(
    cls: type,
    id: str,
    keywords: dict[str, Any],
    memoryless: bool,
    revision: int,
    arguments: tuple[Any, ...],
    snapshot: Any,
) -> dict[int, Any]:
    """What a ``Recipe`` gives. Stored files name this function and its arguments."""
    factory = AgentFactory(cls, id, keywords)
    factory.id, factory.memoryless = id, memoryless
    if factory.revision != revision:
        warnings.warn(
            f"{factory.name} was kept at revision {revision} and now has {factory.revision}, so it "
            "may not play as it was scored",
            stacklevel=4,
        )
    agent, (_, _, seeds, _, lanes) = factory.build(*arguments), arguments
    agent.restore(snapshot)
    return dict(zip(seeds.tolist(), by_world(agent, lanes), strict=True))


class StoredAgents(Sequence[Any]):
    """A stored result's agents, one a world. A file is opened when one of its agents is wanted."""

    def __init__(self, seeds: list[int], files: dict[int, Path]) -> None:
        self.seeds, self.files = seeds, files
        self._opened: dict[Path, dict[int, Any]] = {}

    def __len__(self) -> int:
        return len(self.seeds)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[row] for row in range(len(self))[index]]
        seed = self.seeds[index]
        if (file := self.files.get(seed)) is None:
            raise ConfigError(f"the agent of world {seed} was not kept: --redo it with --keep")
        if file not in self._opened:
            try:
                self._opened[file] = pickle.loads(file.read_bytes())
            except (ImportError, AttributeError) as error:
                raise ConfigError(f"{file} needs the code of its agent: {error}") from error
            except (OSError, EOFError, pickle.UnpicklingError) as error:
                raise ConfigError(f"{file} is damaged or missing ({error})") from None
        return self._opened[file][seed]

    def __repr__(self) -> str:
        return f"StoredAgents({len(self)} worlds)"
