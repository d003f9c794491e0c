"""Takes an evaluation's agent apart: into each world's learner, and into those that may log."""

import sys
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from clenvs.core.agent.adapters import Ensemble, LiftedAgent, RelayAgent, SingleAgent
from clenvs.core.agent.base import Aside, BatchAgent, Step, Uncopyable
from clenvs.core.agent.declarations import SometimesOnGpu, is_shared
from clenvs.core.batches import Array, Batch, Info, take


class WorldAgent(BatchAgent):
    """The learner of one ``world`` of a ``batch``, with that world's lanes numbered from 0.

    ``snapshot``, ``restore``, ``rekey`` and ``close`` concern the whole batch.
    """

    shared: ClassVar[bool] = True

    def __init__(self, batch: BatchAgent, world: int, lanes: int) -> None:
        self.batch, self.world = batch, world
        #: Its lanes, as the batch numbers them.
        self.lanes = world * lanes + np.arange(lanes)
        super().__init__(batch.observation_space, batch.action_space, batch.seeds[self.lanes])
        self.privileged = batch.privileged

    def act(self, observations: Batch, info: Info, lanes: Array) -> Any:
        return self.batch.act(observations, info, self.lanes[lanes])

    def learn(self, step: Step, lanes: Array) -> None:
        self.batch.learn(step, self.lanes[lanes])

    def tell(self, parameters: dict[str, Batch]) -> None:
        self.batch.tell(self._everywhere(parameters))

    def snapshot(self) -> Any:
        return self.batch.snapshot()

    def restore(self, state: Any, lanes: Array | None = None) -> None:
        if lanes is None:
            self.batch.restore(state)
        else:
            self.batch.restore(state, self.lanes[lanes])

    def memory_text(self, lane: int) -> str | None:
        return self.batch.memory_text(int(self.lanes[lane]))

    def pop_asides(self, lane: int) -> list[Aside]:
        return self.batch.pop_asides(int(self.lanes[lane]))

    def uncopyable_memory(self) -> Uncopyable | None:
        return self.batch.uncopyable_memory()

    def spent(self) -> dict[str, Array]:
        return dict(take(self.batch.spent(), self.lanes))

    def reseed(self, seeds: Sequence[int] | Array) -> None:
        super().reseed(seeds)
        everyones = self.batch.seeds.copy()
        everyones[self.lanes] = seeds
        self.batch.reseed(everyones)

    def rekey(self, label: int | Array) -> None:
        self.batch.rekey(self._everywhere(label) if isinstance(label, np.ndarray) else label)

    def close(self) -> None:
        self.batch.close()

    def __repr__(self) -> str:
        return f"WorldAgent(world {self.world} of a {type(self.batch).__name__})"

    def _everywhere(self, rows: Batch) -> Batch:
        return take(rows, np.arange(self.batch.size) % self.size)


def by_world(agent: BatchAgent, lanes: int) -> list[Any]:
    """Each world's learner, in an agent whose worlds have this many lanes."""
    firsts = range(0, agent.size, lanes)
    if not isinstance(agent, Ensemble):
        return [WorldAgent(agent, first // lanes, lanes) for first in firsts]
    if agent.width == lanes:
        return list(agent.members)
    return [LiftedAgent(agent.members[first : first + lanes]) for first in firsts]


def authors(agent: Any, worlds: Array) -> list[tuple[Any, Array]]:
    """The agents behind the adapters, each with the world of every learner that it holds.

    ``worlds`` has the world of each of the agent's lanes. A learner that doesn't play has -1.
    """
    if isinstance(agent, Ensemble):
        parts = zip(agent.members, worlds.reshape(-1, agent.width), strict=True)
        return [found for member, own in parts for found in authors(member, own)]
    if isinstance(agent, SingleAgent):
        return authors(agent.batch, worlds)
    if isinstance(agent, WorldAgent):
        is_own = np.arange(agent.batch.size) // agent.size == agent.world
        step = agent.size if is_shared(type(agent.batch)) else 1
        return [(agent.batch, np.where(is_own, worlds[0], -1)[::step])]
    within = authors(agent.inner, worlds) if isinstance(agent, RelayAgent) else []
    return [*within, (agent, np.unique(worlds) if is_shared(type(agent)) else worlds)]


def device_of(agent: BatchAgent) -> str:
    """The name of the PyTorch device that a learner has as its ``device``. Without one, the CPU."""
    learner = authors(agent, np.zeros(agent.size, np.int64))[0][0]
    torch, device = sys.modules.get("torch"), vars(learner).get("device")
    if isinstance(learner, SometimesOnGpu):
        device = learner.computes_on() or device
    if not (torch and isinstance(device, torch.device)):
        return "cpu"
    return f"cuda ({torch.cuda.get_device_name(device)})" if device.type == "cuda" else device.type
