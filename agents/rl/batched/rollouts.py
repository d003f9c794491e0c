"""The steps that each world's lanes have played, until there are enough for an update."""

from typing import Any, NamedTuple

import numpy as np

from clenvs.agents.neural.advantages import generalised_advantages
from clenvs.core.batches import Array
from clenvs.core.kernels.jit import kernel

#: A world waits for its lanes to begin an instance together, up to about this many steps of each.
_PATIENCE = 8

_STEP = np.dtype(
    [
        ("lane", np.int64),  # within its world
        ("reward", np.float64),
        ("value", np.float64),
        ("next_value", np.float64),
        ("goes_on", np.float64),  # 0 where the episode ends
        ("first", np.float64),  # 1 where it begins
    ]
)
_QUEUE = np.dtype(
    [
        ("added", np.int64),  # steps so far
        ("taken", np.int64),  # those of them that were handed out
        ("starts", np.int64),  # times that all its lanes have begun an episode together
        ("power", np.float64),  # the mean square of discounted returns, which scales rewards
    ]
)


class Rollout(NamedTuple):
    """Each is worlds by rows by columns. Returns and advantages are of scaled rewards."""

    inputs: Array
    notes: Array
    returns: Array
    advantages: Array
    #: 1 where a step begins its episode.
    first: Array


class Rollouts:
    """A queue of steps for each world, which hands them out ``size`` at a time.

    A lane that has ended its instance waits for the others, so lanes add unequal numbers of steps.
    Counting a world's steps, and not a lane's, gives every update the same shape. Lane i is in
    world ``i // lanes``. ``inputs`` and ``notes`` are the numbers kept of each step.
    """

    def __init__(
        self, worlds: int, lanes: int, n_steps: int, inputs: int, notes: int, dtype: Any
    ) -> None:
        self.lanes, self.size = lanes, lanes * n_steps
        self._stride = max(1, n_steps // 4)
        self._blocks = 1 + -(-_PATIENCE // n_steps)
        ring = worlds, self._blocks * self.size
        self._rings = (
            np.zeros((*ring, inputs), dtype),
            np.zeros((*ring, notes), np.float32),
            np.zeros(ring, _STEP),
        )
        self._queues = np.zeros(worlds, _QUEUE)
        #: The number of each lane's latest step in its world's queue, or -1 if the episode is over.
        self._open = np.full((worlds, lanes), -1)
        #: The value and the notes of each lane's latest choice.
        self._chosen = np.zeros(worlds * lanes), np.zeros((worlds * lanes, notes), np.float32)

    @property
    def starts(self) -> Array:
        """How often each world's lanes have all begun an episode together."""
        return self._queues["starts"]

    def amend(self, lanes: Array, first: int, columns: Array) -> None:
        """Replace the notes of the lanes' latest choices, from a column on."""
        self._chosen[1][lanes, first:] = columns

    def bootstrap(self, lanes: Array, values: Array) -> None:
        """Take the values of what the lanes now observe, as the next values of their last steps."""
        _bootstrap(self._rings[2], self._queues, self._open, self._checked(lanes, values), values)

    def choose(self, lanes: Array, values: Array, notes: Array) -> None:
        """``bootstrap``, and keep these for the steps that follow."""
        self.bootstrap(lanes, values)
        _copy_rows(self._chosen[1], lanes, notes)
        self._chosen[0][lanes] = values

    def add(
        self, lanes: Array, inputs: Array, rewards: Array, ended: Array, last_values: Array
    ) -> None:
        """Queue a step of each lane. ``last_values`` count where an episode has ``ended``."""
        new = self._checked(lanes, inputs, rewards, ended), inputs, rewards, ended, last_values
        _add(*self._rings, self._queues, self._open, *self._chosen, *new)

    def is_open(self, worlds: Array) -> bool:
        """Whether a step in these worlds may still wait for its next value."""
        return bool(self._open[worlds].max() >= 0)

    def due(self, lanes: Array, is_acting: bool = True) -> Array:
        """Those of these lanes' worlds that must update first.

        So that many update at once, a world waits until all its lanes act, or it has no room. Where
        they begin episodes together, it also waits for one of every few such starts. Those are the
        same in all worlds, and yet no world depends on another.
        """
        room = self._blocks * self.size - self.lanes
        enough = self.size if is_acting else room + 1
        return _due(self._queues, self._open, self._checked(lanes), enough, room, self._stride)

    def take(self, worlds: Array, gamma: float, trace: float) -> Rollout:
        """Each world's oldest steps."""
        taken, power = self._queues["taken"], self._queues["power"]
        blocks = worlds * self._blocks + taken[worlds] // self.size % self._blocks
        taken[worlds] += self.size
        inputs, notes, steps = (
            ring.reshape(-1, self.size, *ring.shape[2:]).take(blocks, 0) for ring in self._rings
        )
        (rewards, values, next_values, goes_on), cells = _by_time(steps, self.lanes)
        returns = generalised_advantages(rewards, 0, 0, gamma, goes_on).take(cells)
        power[worlds] += self.size / taken[worlds] * (np.square(returns).mean(1) - power[worlds])
        rewards /= np.sqrt(power[worlds, None] + 1e-16)
        estimates = generalised_advantages(rewards, values, next_values, gamma, trace * goes_on)
        advantages = estimates.take(cells)[..., None]
        returns = advantages + steps["value"][..., None]
        scalars = returns, advantages, steps["first"][..., None]
        return Rollout(inputs, notes, *(rows.astype(np.float32) for rows in scalars))

    def snapshot(self) -> tuple[Array, Array, list[Array]]:
        """The queued steps alone, so that a new learner's is small."""
        slots = self._slots(self._queues)
        return self._queues.copy(), self._open.copy(), [ring[slots] for ring in self._rings]

    def restore(self, state: tuple[Array, Array, list[Array]], worlds: Array) -> None:
        """Take some worlds, or all, back to a snapshot."""
        queues, open_steps, saved = state
        self._queues[worlds], self._open[worlds] = queues[worlds], open_steps[worlds]
        if len(saved[0]):
            owners, places = self._slots(queues)
            chosen = np.isin(owners, worlds)
            for ring, rows in zip(self._rings, saved, strict=True):
                ring[owners[chosen], places[chosen]] = rows[chosen]

    def _slots(self, queues: Array) -> tuple[Array, Array]:
        queued = queues["added"] - queues["taken"]
        worlds, offsets = np.nonzero(np.arange(queued.max()) < queued[:, None])
        return worlds, (queues["taken"][worlds] + offsets) % (self._blocks * self.size)

    def _checked(self, lanes: Array, *arrays: Array) -> Array:
        """Kernels don't check bounds."""
        if not _are_distinct(lanes, self._open.size) or any(len(a) != len(lanes) for a in arrays):
            raise IndexError(f"expected distinct lanes below {self._open.size}, and a row for each")
        return lanes


@kernel
def by_world(rows: Array, lanes: Array, width: int, worlds: int) -> tuple[Array, Array]:
    """The lanes' rows as worlds by rows by columns, padded with zeros; and where each has gone."""
    counts, places = np.zeros(worlds, np.int64), np.empty(len(lanes), np.int64)
    for row, lane in enumerate(lanes):
        places[row] = counts[lane // width]
        counts[lane // width] += 1
    places += lanes // width * counts.max()
    padded = np.zeros((worlds * counts.max(), rows.shape[1]), rows.dtype)
    _copy_rows(padded, places, rows)
    return padded.reshape(worlds, counts.max(), rows.shape[1]), places


@kernel
def _are_distinct(lanes: Array, size: int) -> bool:
    seen = np.zeros(size, np.bool_)
    for lane in lanes:
        if not 0 <= lane < size or seen[lane]:
            return False
        seen[lane] = True
    return True


@kernel
def _copy_rows(into: Array, places: Array, rows: Array) -> None:
    for row, place in enumerate(places):
        for column in range(into.shape[1]):
            into[place, column] = rows[row, column]


@kernel
def _bootstrap(steps: Array, queues: Array, open_steps: Array, lanes: Array, values: Array) -> None:
    for row, lane in enumerate(lanes):
        world, own = lane // open_steps.shape[1], lane % open_steps.shape[1]
        number, ring = open_steps[world, own], steps[world]
        if number >= queues[world].taken:
            ring[number % len(ring)].next_value = values[row]


@kernel
def _add(
    all_inputs: Array,
    all_notes: Array,
    steps: Array,
    queues: Array,
    open_steps: Array,
    values: Array,
    notes: Array,
    lanes: Array,
    inputs: Array,
    rewards: Array,
    ended: Array,
    last_values: Array,
) -> None:
    starting = np.zeros(len(queues), np.int64)
    for row, lane in enumerate(lanes):
        world, own = lane // open_steps.shape[1], lane % open_steps.shape[1]
        queue, is_first = queues[world], open_steps[world, own] < 0
        starting[world] += is_first
        queue.starts += starting[world] == open_steps.shape[1]
        slot = queue.added % steps.shape[1]
        open_steps[world, own] = -1 if ended[row] else queue.added
        queue.added += 1
        step = steps[world, slot]
        step.lane, step.reward, step.value = own, rewards[row], values[lane]
        # Its own value stands in, should the lane never act again.
        step.next_value = last_values[row] if ended[row] else values[lane]
        step.goes_on, step.first = not ended[row], is_first
        for column in range(all_inputs.shape[2]):
            all_inputs[world, slot, column] = inputs[row, column]
        for column in range(all_notes.shape[2]):
            all_notes[world, slot, column] = notes[lane, column]


@kernel
def _due(
    queues: Array, open_steps: Array, lanes: Array, enough: int, room: int, stride: int
) -> Array:
    present, is_due = np.zeros(len(queues), np.int64), np.zeros(len(queues), np.bool_)
    for lane in lanes:
        present[lane // open_steps.shape[1]] += 1
    for world, queue in enumerate(queues):
        queued = queue.added - queue.taken
        if present[world] == open_steps.shape[1] and queued >= enough:
            is_due[world] = queue.starts % stride == 0 or open_steps[world].max() >= 0
        is_due[world] |= present[world] > 0 and queued > room
    return np.flatnonzero(is_due)


@kernel
def _by_time(steps: Array, width: int) -> tuple[Array, Array]:
    """The steps' four numbers, each as time by worlds by lanes; and each step's cell in those."""
    worlds, rows = steps.shape
    counts, cells = np.zeros(worlds * width, np.int64), np.empty(steps.shape, np.int64)
    for world in range(worlds):
        for row in range(rows):
            lane = world * width + steps[world, row].lane
            cells[world, row] = counts[lane] * len(counts) + lane
            counts[lane] += 1
    tables = np.zeros((4, counts.max() * len(counts)))
    for world in range(worlds):
        for row in range(rows):
            step, cell = steps[world, row], cells[world, row]
            tables[0, cell], tables[1, cell] = step.reward, step.value
            tables[2, cell], tables[3, cell] = step.next_value, step.goes_on
    return tables.reshape(4, counts.max(), worlds, width), cells
