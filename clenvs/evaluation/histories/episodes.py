"""Appends a batch's steps to Minari episodes, one a lane, within a bounded buffer."""

import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
from minari.data_collector import EpisodeBuffer
from minari.dataset.minari_storage import MinariStorage

from clenvs.core.batches import Array, Batch, Info, gather

#: What is held before it goes to disk. Writing it out takes as much again.
BUFFER_BYTES = 128 << 20


class Episodes:
    """The next episodes of a storage. ``attributes`` has each one's metadata."""

    def __init__(self, storage: MinariStorage, attributes: list[dict[str, Any]]) -> None:
        self._storage, self._attributes = storage, attributes
        self._ids = storage.total_episodes + np.arange(len(attributes))
        self._lengths = np.zeros(len(attributes), np.int64)
        #: An episode has one more state than it has steps.
        self._states, self._steps = _Rows(), _Rows()

    def add(
        self,
        lanes: Array,
        observations: Batch,
        infos: Info,
        actions: Array,
        rewards: Array,
        is_last: Array,
    ) -> None:
        """Add a step in these lanes. Where it ``is_last``, ``end`` must be called next."""
        if self._states.bytes + self._steps.bytes > BUFFER_BYTES:
            self._flush()
        self._states.add(lanes, {"observations": observations, "infos": infos})
        ends = {"terminations": is_last, "truncations": np.zeros_like(is_last)}
        self._steps.add(lanes, {"actions": actions, "rewards": rewards, **ends})
        self._lengths[lanes] += 1

    def end(self, lanes: Array, observations: Batch, infos: Info) -> None:
        """Add the state after these lanes' last step."""
        self._states.add(lanes, {"observations": observations, "infos": infos})

    def finish(self) -> None:
        """Write what is left, and the metadata."""
        self._flush()
        # Minari counts only the steps that were appended last.
        counted = (
            {**own, "total_steps": length}
            for own, length in zip(self._attributes, self._lengths.tolist(), strict=True)
        )
        self._storage.update_episode_metadata(counted, self._ids.tolist())

    def _flush(self) -> None:
        self._storage.update_episodes(
            EpisodeBuffer(id=int(self._ids[lane]), **states, **steps)
            for (lane, states), (_, steps) in zip(
                self._states.drain(), self._steps.drain(), strict=True
            )
        )


class _Rows:
    """Rows that arrive by step, and leave by lane."""

    def __init__(self) -> None:
        self._batches: list[Batch] = []
        self.bytes = 0

    def add(self, lanes: Array, columns: Batch) -> None:
        self._batches.append({"lanes": lanes.copy(), "columns": columns})
        self.bytes += _size(self._batches[-1])

    def drain(self) -> Iterator[tuple[int, Batch]]:
        """Each lane that has rows, with those rows in order."""
        table, self._batches, self.bytes = _joined(self._batches), [], 0
        order = np.argsort(table["lanes"], kind="stable")
        lanes, starts = np.unique(table["lanes"][order], return_index=True)
        for lane, rows in zip(lanes.tolist(), np.split(order, starts[1:]), strict=True):
            yield lane, gather(table["columns"], rows)


def _joined(batches: list[Batch]) -> Batch:
    if isinstance(batches[0], dict):
        return {key: _joined([batch[key] for batch in batches]) for key in batches[0]}
    return np.concatenate(batches)


def _size(batch: Batch) -> int:
    if isinstance(batch, dict):
        return sys.getsizeof(batch) + sum(map(_size, batch.values()))
    return sys.getsizeof(batch) + (sum(map(sys.getsizeof, batch)) if batch.dtype == object else 0)
