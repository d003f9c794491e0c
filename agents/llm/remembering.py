"""The part of a language agent that holds a ``Memory`` for each world."""

import copy
import inspect
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from gymnasium import Space

from clenvs.agents.llm.budget import Budget, Prices
from clenvs.agents.llm.embedding import choose_embedder
from clenvs.agents.llm.journal import Journal, Journaled
from clenvs.agents.llm.memory import Memory, blank_memory, twin
from clenvs.agents.llm.metered import Meter, MeteredModel
from clenvs.agents.llm.model import FunctionModel
from clenvs.core.agent import outside, rebuilding
from clenvs.core.agent.account import Account
from clenvs.core.agent.base import BatchAgent, Uncopyable
from clenvs.core.agent.memory import can_copy, snapshot
from clenvs.core.agent.place import PLACE, place_if_any
from clenvs.core.batches import Array
from clenvs.core.config.errors import ConfigError
from clenvs.core.config.loading import is_ours


class RememberingAgent(BatchAgent):
    """Makes, wipes, restores and closes its lanes' ``memories``.

    A memory's snapshot is a copy of it; or if it has a place or a client, its attributes and files;
    or if those are not all that it knows, a ``Journal``.
    """

    not_memory: tuple[str, ...] = ("_blank_memory", "_journals")
    meter: Meter

    def __init__(
        self,
        memory: Memory,
        observation_space: Space[Any],
        action_space: Space[Any],
        seeds: Sequence[int] | Array,
    ) -> None:
        super().__init__(observation_space, action_space, seeds)
        self._blank_memory = memory
        self.memories = [self._new_memory() for _ in range(self.size)]
        self._journals = [Journal(None, []) for _ in range(self.size)]

    def memory_of(self, lane: int) -> Memory:
        """What a lane's ``recall``, ``shorten`` and ``update`` are to be called on."""
        memory = self.memories[lane]
        return memory if is_ours(type(memory)) else Journaled(memory, self._journals[lane])

    def memory_text(self, lane: int) -> str:
        return str(self.memories[lane])

    def snapshot(self) -> Any:
        if not any(map(_has_more, self.memories)):
            with suppress(ConfigError):  # a memory that can't be copied
                return super().snapshot()
        memories = [self._saved(lane) for lane in range(self.size)]
        return {**snapshot(self, without=["memories"]), "memories": memories}

    def restore(self, state: Any, lanes: Array | None = None) -> None:
        memories, journals, saved = self.memories, self._journals, state["memories"]
        chosen = np.arange(self.size)[slice(None) if lanes is None else lanes].tolist()
        are_copies = not any(isinstance(saved[lane], dict | Journal) for lane in chosen)
        if are_copies:
            for lane in chosen:
                _discard(memories[lane])
            super().restore(state, lanes)
        else:
            self.memories = [None] * self.size  # type: ignore[list-item]
            super().restore({**state, "memories": list(self.memories)}, lanes)
            self.memories = memories
        self._journals = journals  # a subclass may not have spared them
        for lane in chosen:
            start, entries = saved[lane] if isinstance(saved[lane], Journal) else (saved[lane], [])
            journals[lane] = Journal(start, list(entries))
            if not are_copies:
                self._load(lane, start)
                self._replay(lane)
            rebuilding.inherit(self.memories[lane], self._blank_memory)

    def uncopyable_memory(self) -> Uncopyable | None:
        reason = next(filter(None, map(_why_uncopyable, self.memories)), None)
        return Uncopyable(reason, is_rebuilt=True) if reason else None

    def blank_recall(self, observation: Any) -> str | None:
        blank = self._blank_memory
        if is_ours(type(blank)) or not getattr(blank, "check_memory", True):
            return None
        # The model's stand-in repeats its prompt, which may be all that shows of the store.
        echo, free = FunctionModel(str), Budget(Account(), Prices(0, 0, 0, 0), None, None)
        meter = Meter(echo, choose_embedder("words", echo, "cpu"), free, 1, None)
        memory = self._new_memory()
        try:
            return str(memory.recall(observation, MeteredModel(meter, 0)))
        finally:
            _discard(memory)

    def close(self) -> None:
        for memory in self.memories:
            _close(memory)
        _discard(self._blank_memory)

    def _new_memory(self) -> Memory:
        blank = self._blank_memory
        if rebuilding.can_rebuild(blank) and not _is_plain(blank):
            return blank_memory(type(blank))
        return twin(blank)

    def _saved(self, lane: int) -> Any:
        memory, (start, entries) = self.memories[lane], self._journals[lane]
        if _why_uncopyable(memory):
            return Journal(start, list(entries))
        return outside.snapshot(memory) if _has_more(memory) else copy.deepcopy(memory)

    def _load(self, lane: int, saved: Any) -> None:
        if isinstance(saved, dict) and not isinstance(saved, Memory):
            outside.restore(self.memories[lane], saved)
            return
        _discard(self.memories[lane])
        self.memories[lane] = self._new_memory() if saved is None else twin(saved)

    def _replay(self, lane: int) -> None:
        models: list[MeteredModel] = []

        def model(seed: int) -> MeteredModel:
            models.append(MeteredModel(self.meter, seed))
            return models[-1]

        self._journals[lane].replay(self.memories[lane], model)
        for each in models:
            if "tokens" in each.charges:
                self.charge(lanes=lane, **each.charges)


def _has_more(memory: Memory) -> bool:
    """Whether it has more than attributes that can be copied."""
    return bool(place_if_any(memory) or getattr(memory, "not_memory", ()))


def _is_plain(memory: Memory) -> bool:
    return is_ours(type(memory)) or (not _has_more(memory) and can_copy(memory))


def _why_uncopyable(memory: Memory) -> str | None:
    if _is_plain(memory):
        return None
    if reason := outside.in_service(memory):
        return reason
    spared = {PLACE, *getattr(memory, "not_memory", ()), *rebuilding.connections(memory)}
    for name, value in vars(memory).items():
        if name not in spared and not can_copy(value, memory):
            return (
                f"{type(memory).__name__}.{name} can't be copied (if it holds nothing that was "
                "learned, name it in not_memory)"
            )
    return None


def _discard(memory: Memory) -> None:
    """Close a memory that is replaced, unless it is plain data, which has nothing open."""
    if _has_close(memory) and not _is_plain(memory):
        _close(memory)


def _close(memory: Memory) -> None:
    """What the copies of a user's object share is the user's to close."""
    shares = bool(getattr(memory, "not_memory", ())) and not rebuilding.can_rebuild(memory)
    if _has_close(memory) and not shares:
        outside.release(memory)


def _has_close(memory: Memory) -> bool:
    """Whether there is anything to release. A ``close`` with arguments means another thing."""
    close = getattr(type(memory), "close", Memory.close)
    if close is Memory.close:
        return _has_more(memory)
    return inspect.isfunction(close) and len(inspect.signature(close).parameters) == 1
