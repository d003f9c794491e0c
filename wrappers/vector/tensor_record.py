"""``RecordLifetime`` for an environment on a device."""

from typing import Any

import numpy as np
import torch

from clenvs.core.batches import Array
from clenvs.core.config.errors import ConfigError
from clenvs.core.env.dealer import Dealer
from clenvs.core.kernels.jit import inlined
from clenvs.core.kernels.records import to_device, to_host
from clenvs.core.kernels.rows import for_rows
from clenvs.wrappers.vector.record import RecordLifetime

_PLACE = "seed", "instance", "steps"


class _Synchronized:
    """An attribute that is brought up to date before it is read."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, record: Any, owner: type) -> Any:
        if record is None:
            return self
        record._synchronize()
        return vars(record)[self._name]

    def __set__(self, record: Any, value: Any) -> None:
        record._synchronize()
        vars(record)[self._name] = value


class TensorRecord(RecordLifetime):
    """A step notes its rewards on the device. To read the record, or ``finished``, waits for it."""

    _takes_tensors = True
    _rewards: Any = _Synchronized()
    steps: Any = _Synchronized()
    ended_at: Any = _Synchronized()

    #: The current rows, on the device; and whether the host's have fallen behind.
    _on_device: "_DeviceRows | None" = None
    _is_behind = False

    @property
    def finished(self) -> bool:
        if self._on_device is None:
            return super().finished
        if self.together:
            return self.passed >= self._on_device.rewards.shape[1]
        return not bool(self._on_device.rewards[:, -1].isnan().any())

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> Any:
        options = dict(options or {})
        if seed is None and options.get("instance") is None and self._rows.min() >= 0:
            return self.env.reset(options=options)  # no row starts, so nothing need wait
        if torch.is_tensor(options.get("reset_mask")):
            options["reset_mask"] = to_host(options["reset_mask"])
        self._synchronize()
        self._on_device = None
        return super().reset(seed=seed, options=options)

    def __getstate__(self) -> dict[str, Any]:
        self._synchronize()
        return {**super().__getstate__(), "_on_device": None}

    def _recorded(self, actions: Any) -> Any:
        env: Any = self.unwrapped
        if env.graphs.is_capturing:
            raise ConfigError(
                "RecordLifetime counts steps on the host, so a graph can't hold its step"
            )
        cursors = env.cursors
        if self._rows.min() < 0:  # it was reset from within, so no row has begun
            return self.env.step(actions)
        rows = self._on_device = self._on_device or _DeviceRows(self, env.device)
        places = torch.stack([cursors[name] for name in _PLACE], 1)
        result = _, _, terminated, truncated, _ = self.env.step(actions)
        self.ticks, self._is_behind = self.ticks + 1, True
        rows.note(
            self.ticks, places, torch.as_tensor(terminated | truncated, device=env.device), cursors
        )
        return result

    def _synchronize(self) -> None:
        if self._is_behind and self._on_device:
            self._is_behind = False
            self._on_device.store(self)

    def _deal_by(self, dealer: Dealer | None) -> None:
        self.unwrapped.clock.dealer = dealer  # type: ignore[attr-defined]

    def _cursors(self, field: str) -> Array:
        self.unwrapped.synchronize()  # type: ignore[attr-defined]
        return super()._cursors(field)


class _DeviceRows:
    """Copies of a record's current rows, which a kernel fills in."""

    def __init__(self, record: TensorRecord, device: torch.device) -> None:
        seeds, self._first_steps = record._seeds[record._rows], record.steps
        self._together, self._has_ends = record.together, record.ended_at is not None
        self.rewards = to_device(record._rewards[record._rows], device)
        self._steps = to_device(np.zeros(len(seeds), np.int64), device)
        ended_at = np.zeros((1, 1), np.int32) if record.ended_at is None else record.ended_at
        self._ended_at = to_device(ended_at, device)
        self._lanes = to_device(
            seeds.argsort() if record.together else np.arange(len(seeds)), device
        )
        self._seeds = to_device(np.sort(seeds), device)

    def note(self, tick: int, places: torch.Tensor, ended: torch.Tensor, cursors: Any) -> None:
        """Record the instances that have ``ended``, in the ``places`` where lanes stood before."""
        owners, tick = self._lanes, tick * self._has_ends
        if self._together:
            owners = owners[torch.searchsorted(self._seeds, places[:, 0].contiguous())]
        buffers = self.rewards, self._steps, self._ended_at
        for_rows(_note, len(ended), places, ended, cursors, owners, tick, *buffers)

    def store(self, record: TensorRecord) -> None:
        record._rewards[record._rows] = to_host(self.rewards)
        record.steps = self._first_steps + int(self._steps.sum())
        if record.ended_at is not None:
            record.ended_at[:] = to_host(self._ended_at)


@inlined
def _note(
    lane: int,
    places: Array,
    ended: Array,
    cursors: Array,
    owners: Array,
    tick: int,
    rewards: Array,
    steps: Array,
    ended_at: Array,
) -> None:
    instance = places[lane, 1]
    if ended[lane] and instance < rewards.shape[1]:
        rewards[owners[lane], instance] = cursors[lane].earned
        steps[lane] += places[lane, 2] + 1
        if tick:
            ended_at[lane, instance] = tick
