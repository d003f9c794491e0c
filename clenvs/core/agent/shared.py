"""One learner for each world, fed by all the lanes of that world."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from clenvs.core.agent.adapters import Ensemble
from clenvs.core.agent.base import Aside, BatchAgent, Step
from clenvs.core.batches import FEEDBACK_KEYS, Array, Batch, Info, stack, take
from clenvs.core.env.actions import refuse_gradients


class JoinedAgent(Ensemble):
    """One shared ``BatchAgent`` a world. Each sees its own lanes alone, numbered from 0."""

    def __init__(self, members: Sequence[BatchAgent]) -> None:
        super().__init__(members, np.concatenate([member.seeds for member in members]))
        self.width = len(members[0].seeds)

    def act(self, observations: Batch, info: Info, lanes: Array) -> Array:
        actions = []
        for member, rows, own in self._split(lanes):
            chosen = member.act(take(observations, rows), take(info, rows), own)
            refuse_gradients(chosen)
            if len(chosen) != len(own):
                raise ValueError(f"act gave {len(chosen)} actions for {len(own)} lanes")
            actions.append(stack(chosen) if isinstance(chosen, list) else np.asarray(chosen).copy())
        return np.concatenate(actions)

    def learn(self, step: Step, lanes: Array) -> None:
        for member, rows, own in self._split(lanes):
            part = Step._make(take(field, rows) for field in step)
            if not part.done.any():  # that instances end in other worlds is not to be seen here
                for key in FEEDBACK_KEYS:
                    part.info.pop(key, None)
            member.learn(part, own)

    def tell(self, parameters: dict[str, Batch]) -> None:
        for member, rows, _ in self._split(np.arange(self.size)):
            member.tell(take(parameters, rows))

    def memory_text(self, lane: int) -> str | None:
        text: str | None = self._member(lane // self.width).memory_text(lane % self.width)
        return text

    def pop_asides(self, lane: int) -> list[Aside]:
        return list(self._member(lane // self.width).pop_asides(lane % self.width))

    def blank_recall(self, observation: Any) -> str | None:
        text: str | None = self.members[0].blank_recall(observation)
        return text

    def spent(self) -> dict[str, Array]:
        spent, none = [member.spent() for member in self.members], np.zeros(self.width)
        names = sorted({name for own in spent for name in own})
        return {name: np.concatenate([own.get(name, none) for own in spent]) for name in names}

    def rekey(self, label: int | Array) -> None:
        for member, rows, _ in self._split(np.arange(self.size)):
            member.rekey(label[rows] if isinstance(label, np.ndarray) else label)

    def _split(self, lanes: Array) -> Iterator[tuple[Any, slice, Array]]:
        """Each member that has some of these ascending lanes, their rows, and its own numbers."""
        edges = np.searchsorted(lanes, np.arange(0, self.size + 1, self.width)).tolist()
        for index in range(len(self.members)):
            if (rows := slice(*edges[index : index + 2])).start < rows.stop:
                yield self._member(index), rows, lanes[rows] - index * self.width
