"""Adapters between ``Agent`` and ``BatchAgent``."""

import copy
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from clenvs.core.agent import outside, pulse
from clenvs.core.agent.base import Agent, Aside, BatchAgent, Step, Uncopyable
from clenvs.core.batches import (
    ONE_LANE,
    Array,
    Batch,
    Info,
    plain,
    stack,
    stack_infos,
    unstack,
    unstack_infos,
)

_SCALARS = int, float, str, np.generic


class Ensemble(BatchAgent):
    """Agents side by side, each with ``width`` lanes of its own."""

    width = 1

    def __init__(self, members: Sequence[Any], seeds: Sequence[int] | Array) -> None:
        super().__init__(members[0].observation_space, members[0].action_space, seeds)
        self.members = list(members)
        self.privileged = members[0].privileged
        #: A lane of the member that was called last, which is the one to blame for an exception.
        self.lane = 0

    def snapshot(self, lanes: Array | None = None) -> list[Any]:
        """Each member's snapshot. With ``lanes``, those of the members without one are None."""
        state: list[Any] = [None] * len(self.members)
        for index in self._owners(lanes):
            state[index] = outside.covering_snapshot(self._member(index))
        return state

    def restore(self, state: list[Any], lanes: Array | None = None) -> None:
        for index in self._owners(lanes):
            outside.covering_restore(self._member(index), state[index])

    def close(self) -> None:
        for member in self.members:
            pulse.beat()
            outside.release(member)

    def uncopyable_memory(self) -> Uncopyable | None:
        return next(filter(None, map(_uncopyable_memory, self.members)), None)

    def _owners(self, lanes: Array | None) -> Iterable[int]:
        if lanes is None:
            return range(len(self.members))
        return dict.fromkeys((np.arange(self.size)[lanes] // self.width).tolist())

    def _member(self, index: int) -> Any:
        pulse.beat()
        self.lane = index * self.width
        return self.members[index]


class LiftedAgent(Ensemble):
    """One ``Agent`` a lane."""

    members: list[Agent]

    def __init__(self, members: Sequence[Agent]) -> None:
        super().__init__(members, [member.seed for member in members])
        first = members[0]
        self._learns = type(first).learn is not Agent.learn or "learn" in vars(first)

    def act(self, observations: Batch, info: Info, lanes: Array) -> list[Any]:
        actions = []
        for lane, seen, own in zip(
            lanes.tolist(), unstack(observations), unstack_infos(info), strict=True
        ):
            actions.append(copied(self._member(lane).act(seen, own)))
        return actions

    def learn(self, step: Step, lanes: Array) -> None:
        if not self._learns:
            return
        steps = map(
            Step,
            unstack(step.observation),
            step.action.tolist() if step.action.ndim == 1 else step.action,
            step.reward.tolist(),
            unstack(step.next_observation),
            step.terminated.tolist(),
            step.truncated.tolist(),
            unstack_infos(step.info),
        )
        for lane, own in zip(lanes.tolist(), steps, strict=True):
            self._member(lane).learn(own)

    def tell(self, parameters: dict[str, Batch]) -> None:
        for lane in range(self.size):
            self._member(lane).tell(plain(parameters, lane))

    def memory_text(self, lane: int) -> str | None:
        return self._member(lane).memory_text()

    def pop_asides(self, lane: int) -> list[Aside]:
        return list(self._member(lane).pop_asides())

    def blank_recall(self, observation: Any) -> str | None:
        first = self.members[0]
        return first.batch.blank_recall(observation) if isinstance(first, SingleAgent) else None

    def spent(self) -> dict[str, Array]:
        names = sorted({name for member in self.members for name in member.charges})
        return {name: np.array([m.charges.get(name, 0.0) for m in self.members]) for name in names}

    def rekey(self, label: int | Array) -> None:
        labels = label.tolist() if isinstance(label, np.ndarray) else [label] * len(self.members)
        for member, own in zip(self.members, labels, strict=True):
            member.rekey(own)


class SingleAgent(Agent):
    """A ``BatchAgent`` of one lane, for a user's own loop.

    It rekeys the batch at each new instance, as evaluation does, so both play alike.
    """

    def __init__(self, batch: BatchAgent) -> None:
        self.batch = batch
        self.observation_space, self.action_space = batch.observation_space, batch.action_space
        self.seed = int(batch.seeds[0])
        self.rng = np.random.default_rng(self.seed)
        self.privileged, self.max_worlds = batch.privileged, batch.max_worlds
        self._instance: int | None = None

    @property
    def charges(self) -> dict[str, float]:  # type: ignore[override]
        return plain(self.batch.spent(), 0)

    def act(self, observation: Any, info: Info) -> Any:
        if info.get("instance", self._instance) != self._instance:
            self._instance = int(info["instance"])
            self.batch.rekey(self._instance)
        action = self.batch.act(stack([observation]), stack_infos([info]), ONE_LANE)[0]
        return action.item() if isinstance(action, np.generic) else action

    def learn(self, step: Step) -> None:
        fields = (stack([field]) for field in step[:-1])
        self.batch.learn(Step._make([*fields, stack_infos([step.info])]), ONE_LANE)
        if step.done:
            self._instance = None

    def tell(self, parameters: dict[str, Any]) -> None:
        self.batch.tell(stack([parameters]))

    def snapshot(self) -> Any:
        return self.batch.snapshot()

    def restore(self, state: Any) -> None:
        self.batch.restore(state)
        self._instance = None

    def charge(self, tokens: float = 0, dollars: float | None = None, **counts: float) -> None:
        self.batch.charge(tokens, dollars, **counts)

    def memory_text(self) -> str | None:
        return self.batch.memory_text(0)

    def pop_asides(self) -> list[Aside]:
        return self.batch.pop_asides(0)

    def reseed(self, seed: int) -> None:
        self.seed = seed
        self.batch.reseed([seed])

    def rekey(self, label: int) -> None:
        self._instance = None

    def close(self) -> None:
        self.batch.close()


class RelayAgent(BatchAgent):
    """Passes everything on to another ``BatchAgent``. A subclass changes what it needs to."""

    def __init__(self, inner: BatchAgent) -> None:
        super().__init__(inner.observation_space, inner.action_space, inner.seeds)
        self.inner, self.rng, self.charges = inner, inner.rng, inner.charges
        self.privileged, self.max_worlds = inner.privileged, inner.max_worlds

    def act(self, observations: Batch, info: Info, lanes: Array) -> Any:
        return self.inner.act(observations, info, lanes)

    def learn(self, step: Step, lanes: Array) -> None:
        self.inner.learn(step, lanes)

    def tell(self, parameters: dict[str, Batch]) -> None:
        self.inner.tell(parameters)

    def snapshot(self) -> Any:
        return self.inner.snapshot()

    def restore(self, state: Any, lanes: Array | None = None) -> None:
        self.inner.restore(state, lanes)

    def memory_text(self, lane: int) -> str | None:
        return self.inner.memory_text(lane)

    def pop_asides(self, lane: int) -> list[Aside]:
        return self.inner.pop_asides(lane)

    def blank_recall(self, observation: Any) -> str | None:
        return self.inner.blank_recall(observation)

    def uncopyable_memory(self) -> Uncopyable | None:
        return self.inner.uncopyable_memory()

    def spent(self) -> dict[str, Array]:
        return self.inner.spent()

    def reseed(self, seeds: Sequence[int] | Array) -> None:
        super().reseed(seeds)
        self.inner.reseed(seeds)

    def rekey(self, label: int | Array) -> None:
        self.inner.rekey(label)

    def close(self) -> None:
        self.inner.close()


def copied(action: Any) -> Any:
    """A copy of an action, which may be a buffer that the next call of any agent overwrites."""
    if isinstance(action, _SCALARS):
        return action
    if isinstance(action, np.ndarray):
        return action.copy()
    if type(action) in (list, tuple):
        return type(action)(map(copied, action))
    try:
        return action.clone() if hasattr(action, "clone") else copy.deepcopy(action)
    except TypeError:  # it is no action, and will be refused as such
        return action


def _uncopyable_memory(agent: Agent | BatchAgent) -> Uncopyable | None:
    if isinstance(agent, SingleAgent | BatchAgent):
        return (agent.batch if isinstance(agent, SingleAgent) else agent).uncopyable_memory()
    reason = outside.in_service(agent)
    return Uncopyable(reason) if reason else None
