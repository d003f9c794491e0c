"""Writes rewards and logs for TensorBoard: a few worlds as they are played, and then the mean."""

import os
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from clenvs.core.batches import Array, take
from clenvs.core.config.errors import ConfigError, require
from clenvs.core.config.files import user_path
from clenvs.evaluation.stats.result import Result
from clenvs.suite.disk import slug
from clenvs.suite.store import Key

#: So many of an environment's first worlds have a run of their own.
WORLDS = 16
_REWARD = "clenvs/reward"


class TensorBoard:
    """A run is a folder ``env/agent/world-N`` or ``env/agent/mean``. A step is an instance."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        require("tensorboard")
        self.folder = user_path(folder)
        self._writers: dict[Path, Any] = {}

    def __enter__(self) -> None:
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise ConfigError(f"can't write to {self.folder}: {error.strerror}") from None

    def __exit__(self, *error: object) -> None:
        self.close()

    def write_world(
        self, key: Key, seed: int, first: int, rewards: Array, logs: Mapping[str, Array]
    ) -> None:
        """Add a world's values from the instance ``first`` on. From 0, they replace the run's."""
        self._write(key, f"world-{seed}", first, {_REWARD: rewards, **logs})

    def write_result(self, key: Key, result: Result) -> None:
        """Write all of a result's runs anew."""
        for row, seed in enumerate(result.seeds[:WORLDS].tolist()):
            self.write_world(key, seed, 0, result.stateful[row], take(result.logs, row))
        means = {
            tag: np.ma.masked_invalid(each).mean(axis=0).filled(np.nan)
            for tag, each in {_REWARD: result.stateful, **result.logs}.items()
        }
        self._write(key, "mean", 0, means)
        self.close(key)

    def close(self, key: Key | None = None) -> None:
        """Close the files of a pair, or of all."""
        within = self.folder.joinpath(*map(slug, key or ()))
        for home in [each for each in self._writers if each.is_relative_to(within)]:
            self._writers.pop(home).close()

    def _write(self, key: Key, run: str, first: int, series: Mapping[str, Array]) -> None:
        from tensorboard.compat.proto.event_pb2 import Event
        from tensorboard.summary.writer.event_file_writer import EventFileWriter

        home = self.folder.joinpath(*map(slug, key), run)
        if first == 0:
            if home in self._writers:
                self._writers.pop(home).close()
            for old in home.glob("events.out.tfevents.*.clenvs"):
                old.unlink()
        if home not in self._writers:
            self._writers[home] = EventFileWriter(str(home), 1000, filename_suffix=".clenvs")
        for step, values in enumerate(np.column_stack([*series.values()]).tolist(), first):
            event = Event(wall_time=time.time(), step=step)
            for tag, value in zip(series, values, strict=True):
                if not np.isnan(value):
                    event.summary.value.add(tag=tag, simple_value=value)
            self._writers[home].add_event(event)
        self._writers[home].flush()
