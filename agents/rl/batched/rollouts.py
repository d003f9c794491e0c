"""The steps that each world's lanes have played, until there are enough for an update."""

from typing import Any, NamedTuple

import numpy as np

from clenvs.agents.neural.advantages import generalised_advantages
from clenvs.core.batches import Array
from clenvs.core.kernels.arrays import Numbers, arange, cast, library, select, zeros
from clenvs.core.kernels.jit import inlined, jitable, kernel
from clenvs.core.kernels.rows import for_rows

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

    inputs: Numbers
    notes: Numbers
    returns: Numbers
    advantages: Numbers
    #: 1 where a step begins its episode.
    first: Numbers


class Rollouts:
    """A queue of steps for each world, which hands them out ``size`` at a time.

    A lane that has ended its instance waits for the others, so lanes add unequal numbers of steps.
    Counting a world's steps, and not a lane's, gives every update the same shape. Lane i is in
    world ``i // lanes``. ``inputs`` and ``notes`` are the numbers kept of each step.

    A twin on a device takes tensors, but for ``due``, which is the host's.
    """

    #: The attributes that hold the steps, in rings of whole rollouts.
    RINGS = "inputs", "notes", "steps"

    def __init__(
        self, worlds: int, lanes: int, n_steps: int, inputs: int, notes: int, dtype: Any
    ) -> None:
        self.lanes, self.size = lanes, lanes * n_steps
        self._stride = max(1, n_steps // 4)
        ring = worlds, (1 + -(-_PATIENCE // n_steps)) * self.size
        #: The most steps that a world lets wait.
        self.room = ring[1] - lanes
        self.inputs = np.zeros((*ring, inputs), dtype)
        self.notes = np.zeros((*ring, notes), np.float32)
        self.steps = np.zeros(ring, _STEP)
        self.queues = np.zeros(worlds, _QUEUE)
        #: The number of each lane's latest step in its world's queue, or -1 if the episode is over.
        self._open = np.full((worlds, lanes), -1)
        #: Of each lane's latest choice.
        self._values = np.zeros(worlds * lanes)
        self._notes = np.zeros((worlds * lanes, notes), np.float32)

    def amend(self, lanes: Array, first: int, columns: Array) -> None:
        """Replace the notes of the lanes' latest choices, from a column on."""
        self._notes[lanes, first:] = columns

    def bootstrap(self, lanes: Numbers, values: Numbers) -> None:
        """Take the values of what the lanes now observe, as the next values of their last steps."""
        self._check(lanes, values)
        for_rows(_bootstrap, len(lanes), self.steps, self.queues, self._open, lanes, values)

    def choose(self, lanes: Numbers, values: Numbers, notes: Numbers) -> None:
        """``bootstrap``, and keep these for the steps that follow."""
        self._check(lanes, values, notes)
        queues, latest = (self.steps, self.queues, self._open), (self._values, self._notes)
        for_rows(_choose, len(lanes), *queues, *latest, lanes, values, notes)

    def add(
        self,
        lanes: Numbers,
        inputs: Numbers,
        rewards: Numbers,
        ended: Numbers,
        last_values: Numbers,
        chosen: Numbers | None = None,
    ) -> None:
        """Queue a step of each ``chosen`` lane. ``last_values`` count where one has ``ended``."""
        self._check(lanes, inputs, rewards, ended)
        # Both count from 1, which leaves 0 for none.
        rows, slots = zeros(lanes, len(self._values), np.int64), zeros(lanes, len(lanes), np.int64)
        numbers = arange(lanes, len(lanes) + 1)[1:]
        rows[lanes] = numbers if chosen is None else numbers * chosen
        queues, outcomes = (self.steps, self.queues, self._open), (rewards, ended, last_values)
        for_rows(_enqueue, len(self.queues), *queues, self._values, rows, *outcomes, slots)
        kept = self.inputs, self.notes, self.lanes
        for_rows(_keep, len(lanes), *kept, lanes, slots, inputs, self._notes)

    def is_open(self, worlds: Array) -> bool:
        """Whether a step in these worlds may still wait for its next value."""
        return bool(self._open[worlds].max() >= 0)

    def due(self, lanes: Array, is_acting: bool = True) -> Array:
        """Those of these lanes' worlds that must update first."""
        self._check(lanes)
        enough = self.size if is_acting else self.room + 1
        return _due(self.queues, self._open, lanes, enough, self.room, self._stride)

    def due_together(self, queues: Numbers, is_open: bool) -> Numbers:
        """Whether each world is due when all lanes act: within an episode, or to begin one."""
        queued, limits = queues["added"] - queues["taken"], (self.size, self.room, self._stride)
        return _is_due(queued, queues["starts"], True, is_open, *limits)

    def take(self, worlds: Numbers, gamma: float, trace: float) -> Rollout:
        """Each world's oldest steps."""
        taken, power = self.queues["taken"], self.queues["power"]
        count = self.steps.shape[1] // self.size
        blocks = worlds * count + taken[worlds] // self.size % count
        taken[worlds] += self.size
        inputs, notes, steps = (
            select(ring.reshape(-1, self.size, *ring.shape[2:]), blocks) for ring in self._rings()
        )
        lanes, values, goes_on = (steps["lane"], self.lanes), steps["value"], steps["goes_on"]
        returns = generalised_advantages(steps["reward"], 0, 0, gamma, goes_on, lanes)
        share = self.size / cast(taken[worlds], float)
        power[worlds] += share * ((returns * returns).mean(1) - power[worlds])
        rewards = steps["reward"] / library(power).sqrt(power[worlds, None] + 1e-16)
        advantages = generalised_advantages(
            rewards, values, steps["next_value"], gamma, trace * goes_on, lanes
        )
        scalars = advantages + values, advantages, steps["first"]
        return Rollout(inputs, notes, *(cast(rows, np.float32)[..., None] for rows in scalars))

    def make_room(self, steps: int) -> None:
        """Let each world's queue hold this many."""
        if steps > self.steps.shape[1]:
            state, shape = self.snapshot(), (len(self.queues), -(-steps // self.size) * self.size)
            for name, ring in zip(self.RINGS, self._rings(), strict=True):
                setattr(self, name, np.zeros((*shape, *ring.shape[2:]), ring.dtype))
            self.restore(state, np.arange(len(self.queues)))

    def snapshot(self) -> tuple[Array, Array, list[Array]]:
        """The queued steps alone, so that a new learner's is small."""
        slots = self._slots(self.queues)
        return self.queues.copy(), self._open.copy(), [ring[slots] for ring in self._rings()]

    def restore(self, state: tuple[Array, Array, list[Array]], worlds: Array) -> None:
        """Take some worlds, or all, back to a snapshot."""
        queues, open_steps, saved = state
        if len(saved[0]):  # on a device, more may have been waiting
            self.make_room(int((queues["added"] - queues["taken"]).max()))
            owners, places = self._slots(queues)
            chosen = np.isin(owners, worlds)
            for ring, rows in zip(self._rings(), saved, strict=True):
                ring[owners[chosen], places[chosen]] = rows[chosen]
        self.queues[worlds], self._open[worlds] = queues[worlds], open_steps[worlds]

    def _rings(self) -> list[Numbers]:
        return [getattr(self, name) for name in self.RINGS]

    def _slots(self, queues: Array) -> tuple[Array, Array]:
        queued = queues["added"] - queues["taken"]
        worlds, offsets = np.nonzero(np.arange(queued.max()) < queued[:, None])
        return worlds, (queues["taken"][worlds] + offsets) % self.steps.shape[1]

    def _check(self, lanes: Numbers, *arrays: Numbers) -> None:
        """Kernels don't check bounds. On a device, the lanes are always all of them."""
        size = len(self._values)
        is_valid = _are_distinct(lanes, size) if isinstance(lanes, np.ndarray) else True
        for rows in arrays:
            is_valid &= len(rows) == len(lanes)
        if not is_valid:
            raise IndexError(f"expected distinct lanes below {size}, and a row for each")


@kernel
def by_world(rows: Array, lanes: Array, width: int, worlds: int) -> tuple[Array, Array]:
    """The lanes' rows as worlds by rows by columns, padded with zeros; and where each has gone."""
    counts, places = np.zeros(worlds, np.int64), np.empty(len(lanes), np.int64)
    for row, lane in enumerate(lanes):
        places[row] = counts[lane // width]
        counts[lane // width] += 1
    places += lanes // width * counts.max()
    padded = np.zeros((worlds * counts.max(), rows.shape[1]), rows.dtype)
    for row, place in enumerate(places):
        for column in range(rows.shape[1]):
            padded[place, column] = rows[row, column]
    return padded.reshape(worlds, counts.max(), rows.shape[1]), places


@kernel
def _are_distinct(lanes: Array, size: int) -> bool:
    seen = np.zeros(size, np.bool_)
    for lane in lanes:
        if not 0 <= lane < size or seen[lane]:
            return False
        seen[lane] = True
    return True


@inlined
def _bootstrap(
    row: int, steps: Array, queues: Array, open_steps: Array, lanes: Array, values: Array
) -> None:
    world, own = lanes[row] // open_steps.shape[1], lanes[row] % open_steps.shape[1]
    if open_steps[world, own] >= queues[world].taken:
        steps[world, open_steps[world, own] % steps.shape[1]].next_value = values[row]


@inlined
def _choose(
    row: int,
    steps: Array,
    queues: Array,
    open_steps: Array,
    all_values: Array,
    all_notes: Array,
    lanes: Array,
    values: Array,
    notes: Array,
) -> None:
    _bootstrap(row, steps, queues, open_steps, lanes, values)
    lane = lanes[row]
    all_values[lane] = values[row]
    for column in range(notes.shape[1]):
        all_notes[lane, column] = notes[row, column]


@inlined
def _enqueue(
    world: int,
    steps: Array,
    queues: Array,
    open_steps: Array,
    values: Array,
    rows: Array,
    rewards: Array,
    ended: Array,
    last_values: Array,
    slots: Array,
) -> None:
    queue, width, starting = queues[world], open_steps.shape[1], 0
    for own in range(width):
        lane = world * width + own
        row, is_first = rows[lane] - 1, open_steps[world, own] < 0
        if row < 0:
            continue
        slot = queue.added % steps.shape[1]
        slots[row], open_steps[world, own] = slot + 1, -1 if ended[row] else queue.added
        queue.added += 1
        starting += is_first
        step = steps[world, slot]
        step.lane, step.reward, step.value = own, rewards[row], values[lane]
        # Its own value stands in, should the lane never act again.
        step.next_value = last_values[row] if ended[row] else values[lane]
        step.goes_on, step.first = not ended[row], is_first
    queue.starts += starting == width


@inlined
def _keep(
    row: int,
    all_inputs: Array,
    all_notes: Array,
    width: int,
    lanes: Array,
    slots: Array,
    inputs: Array,
    notes: Array,
) -> None:
    lane, slot = lanes[row], slots[row] - 1
    world = lane // width
    if slot >= 0:
        for column in range(all_inputs.shape[2]):
            all_inputs[world, slot, column] = inputs[row, column]
        for column in range(all_notes.shape[2]):
            all_notes[world, slot, column] = notes[lane, column]


@jitable
def _is_due(
    queued: Any, starts: Any, all_act: bool, is_open: bool, enough: int, room: int, stride: int
) -> Any:
    """So that many update at once, a world waits until all its lanes act, or it has no room.

    Where they begin episodes together, it also waits for one of every few such starts. Those are
    the same in all worlds, and yet no world depends on another.
    """
    return (queued >= enough) & all_act & ((starts % stride == 0) | is_open) | (queued > room)


@kernel
def _due(
    queues: Array, open_steps: Array, lanes: Array, enough: int, room: int, stride: int
) -> Array:
    present, is_due = np.zeros(len(queues), np.int64), np.zeros(len(queues), np.bool_)
    for lane in lanes:
        present[lane // open_steps.shape[1]] += 1
    for world, queue in enumerate(queues):
        if present[world]:
            playing = present[world] == open_steps.shape[1], open_steps[world].max() >= 0
            queued = queue.added - queue.taken
            is_due[world] = _is_due(queued, queue.starts, *playing, enough, room, stride)
    return np.flatnonzero(is_due)
