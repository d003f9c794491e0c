"""A compiled domain's lanes, with their clock, in a device's memory."""

from typing import Any, NamedTuple

import numpy as np
import torch
from gymnasium import spaces
from gymnasium.error import ResetNeeded
from torch import Tensor

from clenvs.core.batches import Array, Info
from clenvs.core.config.errors import ActionError, ConfigError, require
from clenvs.core.env.actions import bounds_of
from clenvs.core.env.clock import REVEALED
from clenvs.core.env.compiled_domain import CompiledDomain
from clenvs.core.env.lanes import Lanes
from clenvs.core.kernels import records
from clenvs.core.kernels.arrays import tensor_type
from clenvs.core.kernels.cursor import hold_out, move_on
from clenvs.core.kernels.jit import inlined
from clenvs.core.kernels.loops import BEGIN, NEXT, PLAY, STAY, pack
from clenvs.core.kernels.rows import for_rows

#: What ``play`` may be told to do with a lane that is done, besides ``STAY`` and ``NEXT``.
REFUSE = -1
_BAD_ACTION, _NOT_RESET = range(2)


class Turn(NamedTuple):
    """What each lane shows, and what its last order earned. All are fresh tensors."""

    observations: Tensor
    rewards: Tensor
    terminated: Tensor
    truncated: Tensor
    #: The clock's keys; the mask, if actions are ``Discrete``; the target, if the domain has one.
    info: Info


class DeviceLanes:
    """Takes over from the ``host``'s lanes, which fall behind until ``pull`` is called.

    Every method is for all lanes, and only ``pull`` waits for the device.
    """

    def __init__(self, host: Lanes, device: torch.device) -> None:
        if reason := host.domain.host_only():
            raise ConfigError(f"this domain can't run on a device: {reason}")
        if device.type == "cuda":
            require("numba_cuda")
        elif device.type != "cpu":
            raise ConfigError(f"a domain runs on 'cpu' or 'cuda', not on {device.type!r}")
        assert isinstance(host.domain, CompiledDomain)
        self.host, self.domain, self.device = host, host.domain, device
        self.size, space = len(host.all), host.domain.action_space

        tables = self.domain.tables if self.domain.tables.itemsize else pack(none=np.zeros(1))
        arrays = self.domain.states, tables, host.clock.cursors, host.clock.timetable[0]
        self.states, self._tables, self.cursors, self._phases = (
            records.to_device(array, device) for array in arrays
        )
        self._bounds = [records.to_device(ends.astype(float), device) for ends in bounds_of(space)]
        self._orders = self._empty((), np.int8)
        #: Those of each lane's current instance, by step.
        self._actions = self._empty((self.domain.max_steps, *(space.shape or ())), space.dtype)
        self._dealer: Any = None
        self._is_dealt = False
        # Kernels write into the host's own memory here, so that looking at it waits for nothing.
        faults = torch.full((2,), -1, device="cpu", pin_memory=device.type == "cuda")
        self._faults, self._seen_faults = faults, records.view(faults)
        self._take_over()

    @property
    def constants(self) -> tuple[Any, ...]:
        """What a graph of these methods would take for granted, and ``push`` may change."""
        return *self._family, self._is_dealt

    def play(self, actions: Tensor, when_done: int) -> Turn:
        """Play each lane's action. A lane whose action is invalid stays, and ``check`` tells."""
        given = actions.reshape(self.size, -1)
        kept = self._actions.view(*self._actions.shape[:2], -1)
        is_real = isinstance(self.domain.action_space, spaces.Box)
        checked = self.cursors, given, *self._bounds, is_real, when_done
        for_rows(_accept, self.size, *checked, kept, self._orders, self._faults)
        return self._turn(may_advance=when_done == NEXT)

    def advance(self, chosen: Tensor) -> Turn:
        """Begin the next instance in the chosen lanes."""
        self._orders.copy_(chosen).mul_(NEXT)
        return self._turn(may_advance=True)

    def begin(self, chosen: Tensor) -> Turn:
        """Begin the instance that each chosen lane's cursor names."""
        self._orders.copy_(chosen).mul_(BEGIN)
        return self._turn()

    def show(self) -> Turn:
        """The lanes as they stand."""
        self._orders.fill_(STAY)
        return self._turn()

    def place(self, instance: int, concept: int | None = None) -> None:
        """Point every cursor at an instance, or at a concept's held-out one."""
        place = instance, -1 if concept is None else concept
        for_rows(_place, self.size, self.cursors, self._phases, *self._family, *map(int, place))

    def check(self) -> None:
        """Raise for a fault in any step that the device has played by now, once."""
        bad_action, not_reset = self._seen_faults.tolist()
        if max(bad_action, not_reset) < 0:
            return
        if self.device.type == "cuda":  # steps that are still queued may have the same fault
            torch.cuda.synchronize(self.device)
        self._seen_faults[:] = -1
        if bad_action < 0:
            raise ResetNeeded(
                f"lane {not_reset} was done in an earlier step, and did not move: call "
                "reset(options={'reset_mask': done})"
            )
        space = self.domain.action_space
        wrong = "held a NaN" if isinstance(space, spaces.Box) else f"was outside {space}"
        raise ActionError(
            f"in an earlier step the action of lane {bad_action} {wrong}, and it did not move",
            bad_action,
        )

    def pull(self, states: bool = True) -> None:
        """Bring the host's clock up to date, and with ``states`` its domain and its log too."""
        clock = self.host.clock
        clock.cursors[:] = records.to_host(self.cursors)
        if self._is_dealt and clock.dealer:
            records.store(self._dealer, clock.dealer)
        self._agreed = self._host_clock()
        self.check()
        if states:
            self.domain.states[:] = records.to_host(self.states)
            steps = clock.cursors["steps"]
            actions = records.to_host(self._actions[:, : steps.max()])
            for step in range(actions.shape[1]):
                self.host.log.add(lanes := np.flatnonzero(steps > step), actions[lanes, step])

    def is_behind(self) -> bool:
        """Whether anything was done to the host's clock since ``pull`` or ``push``."""
        return self._host_clock() != self._agreed

    def push(self) -> None:
        """Take on the host's clock."""
        clock, self._agreed = self.host.clock, self._host_clock()
        records.overwrite(self.cursors, clock.cursors)
        records.overwrite(self._phases, clock.timetable[0])
        self._family = clock.timetable[1:]
        self._is_dealt = clock.dealer is not None
        if self._is_dealt:
            self._dealer = self._dealer or records.twin_on(clock.dealer, self.device)
            records.load(self._dealer, clock.dealer)

    def _host_clock(self) -> tuple[Any, ...]:
        clock = self.host.clock
        arrays = (
            clock.cursors,
            clock.timetable[0],
            *(vars(clock.dealer).values() if clock.dealer else ()),
        )
        return *(array.tobytes() for array in arrays), *clock.timetable[1:]

    def _take_over(self) -> None:
        self.push()
        if played := self.host.log.current():
            actions = np.zeros(self._actions.shape, self.domain.action_space.dtype)
            steps = np.zeros(self.size, np.int64)
            for lanes, own in played:
                actions[lanes, steps[lanes]] = own
                steps[lanes] += 1
            records.overwrite(self._actions, actions)

    def _turn(self, may_advance: bool = False) -> Turn:
        if may_advance and self._is_dealt:
            self._dealer.deal_at_once(self.cursors, self._orders == NEXT)
        domain, info = self.domain, {}
        observed: Any = domain.observation_space
        space: Any = domain.action_space
        choices = int(space.n) if isinstance(space, spaces.Discrete) else 0
        taught = (space.shape or (1,)) if domain.rules.target else (1,)
        rewards, terminated, truncated = (self._empty((), kind) for kind in (float, bool, bool))
        shown = self._empty(observed.shape, observed.dtype), rewards, terminated, truncated
        masks = self._empty((choices or 1,), np.int8)
        targets, known = self._empty(taught, space.dtype), self._empty(taught, np.int8)
        world = self.states, self._tables, self.cursors, self._phases, *self._family
        moves = domain.max_steps, self._orders, self._actions
        for_rows(domain.turn, self.size, *world, *moves, *shown, masks, targets, known)

        for name in ("instance", *REVEALED[self.host.clock.reveal]):
            info[name] = self.cursors[name].clone(memory_format=torch.contiguous_format)
        if choices:
            info["action_mask"] = masks
        if domain.rules.target:
            info["target"], info["target_mask"] = (
                each.view(self.size, *space.shape) for each in (targets, known)
            )
        return Turn(*shown, info)

    def _empty(self, shape: tuple[int, ...], dtype: Any) -> Tensor:
        return torch.empty((self.size, *shape), dtype=tensor_type(dtype), device=self.device)


@inlined
def _accept(
    lane: int,
    cursors: Array,
    given: Array,
    low: Array,
    high: Array,
    is_real: bool,
    when_done: int,
    kept: Array,
    orders: Array,
    faults: Array,
) -> None:
    """Give a lane its order, and keep its action: clipped if it is real, and else within bounds."""
    cursor, is_valid = cursors[lane], True
    for column in range(len(low)):
        value = np.float64(given[lane, column])
        within = min(max(value, low[column]), high[column])
        is_valid &= value == (value if is_real else np.int64(within))
        if is_valid and not cursor.done:
            kept[lane, cursor.steps, column] = within
    orders[lane] = when_done if cursor.done else PLAY
    if not is_valid or orders[lane] == REFUSE:
        faults[_NOT_RESET if is_valid else _BAD_ACTION], orders[lane] = lane, STAY


@inlined
def _place(
    lane: int, cursors: Array, phases: Array, world: int, train: int, instance: int, concept: int
) -> None:
    cursor = cursors[lane]
    if concept < 0:
        cursor.instance, cursor.steps = instance, 0
        move_on(cursor, phases, world, train)
    else:
        hold_out(cursor, concept, instance, world, train)
