"""The steps that each world's lanes have played, until there are enough for an update."""

from typing import Any

import numpy as np

from clenvs.agents.neural.advantages import generalised_advantages
from clenvs.core.batches import Array
from clenvs.core.kernels.jit import kernel

#: A world waits for its lanes to begin an instance together, up to about this many steps of each.
_PATIENCE = 8


class Rollouts:
    """A queue of steps for each world, which hands them out ``size`` at a time.

    A lane that has ended its instance waits for the others, so lanes add unequal numbers of steps.
    Counting a world's steps, and not a lane's, gives every update the same shape. Lane i is in
    world ``i // lanes``.

    Args:
        columns: For each field that is kept of a step, its width and its type.
    """

    def __init__(
        self, worlds: int, lanes: int, n_steps: int, columns: dict[str, tuple[int, Any]]
    ) -> None:
        self.worlds, self.lanes, self.size = worlds, lanes, lanes * n_steps
        self._blocks = 1 + -(-_PATIENCE // n_steps)
        self._capacity = self._blocks * self.size
        slots = worlds * self._capacity
        self._steps = {name: np.zeros((slots, n), dtype) for name, (n, dtype) in columns.items()}
        self._steps |= {name: np.zeros(slots) for name in ("rewards", "values", "next_values")}
        self._steps |= {"ended": np.zeros(slots, bool), "lanes": np.zeros(slots, np.int64)}
        #: Each world's steps so far, and those of them that were handed out.
        self._added, self._taken = np.zeros((2, worlds), np.int64)
        #: The slot of each lane's latest step, while its episode goes on; otherwise -1.
        self._open = np.full(worlds * lanes, -1)
        #: The mean square of each world's discounted returns, which rewards are scaled by.
        self._power = np.zeros(worlds)

    def add(self, lanes: Array, **fields: Array) -> None:
        """Queue a step of each lane: the columns, ``rewards``, ``values``, ``next_values`` and
        ``ended``. Where an episode goes on, ``bootstrap`` is to give the next value.
        """
        worlds = lanes // self.lanes
        slots = worlds * self._capacity + places(worlds, self._added) % self._capacity
        for name, rows in {**fields, "lanes": lanes}.items():
            self._steps[name][slots] = rows
        self._open[lanes] = np.where(fields["ended"], -1, slots)

    def bootstrap(self, lanes: Array, values: Array) -> None:
        """Take the values of what the lanes now observe."""
        slots = self._open[lanes]
        self._steps["next_values"][slots[slots >= 0]] = values[slots >= 0]

    def is_open(self, worlds: Array) -> bool:
        """Whether a step in these worlds may still wait for its next value."""
        return bool((self._open.reshape(self.worlds, -1)[worlds] >= 0).any())

    def due(self, lanes: Array, is_acting: bool = True) -> Array:
        """Those of these lanes' worlds that must update first.

        A world waits until all its lanes act or it has no room, so that many update at once.
        """
        queued = self._added - self._taken
        present = np.bincount(lanes // self.lanes, minlength=self.worlds)
        is_due = (present > 0) & (queued > self._capacity - self.lanes)
        if is_acting:
            is_due |= (present == self.lanes) & (queued >= self.size)
        return np.flatnonzero(is_due)

    def take(self, worlds: Array, gamma: float, trace: float) -> dict[str, Array]:
        """Each world's oldest steps, as worlds by rows by columns.

        They have the columns, ``values``, and ``advantages`` of scaled rewards.
        """
        blocks = worlds * self._blocks + self._taken[worlds] // self.size % self._blocks
        self._taken[worlds] += self.size
        steps = {
            name: rows.reshape(-1, self.size, *rows.shape[1:]).take(blocks, 0)
            for name, rows in self._steps.items()
        }
        is_taken = np.zeros(self.worlds * self._blocks + 1, bool)  # the last is for -1
        is_taken[blocks] = True
        self._open[is_taken[self._open // self.size]] = -1

        lanes = steps.pop("lanes") % self.lanes + self.lanes * np.arange(len(worlds))[:, None]
        counts = np.zeros(len(worlds) * self.lanes, np.int64)
        cells = places(lanes.ravel(), counts) * len(counts) + lanes.ravel()

        def by_time(rows: Array) -> Array:
            table = np.zeros(counts.max() * len(counts))
            table[cells] = rows.ravel()
            return table.reshape(-1, len(counts))

        def by_row(table: Array) -> Array:
            return table.ravel()[cells].reshape(len(worlds), -1)

        rewards, going = steps.pop("rewards"), by_time(~steps.pop("ended"))
        returns = by_row(generalised_advantages(by_time(rewards), 0, 0, gamma, going))
        share = self.size / self._taken[worlds]
        self._power[worlds] += share * (np.square(returns).mean(1) - self._power[worlds])
        terms = rewards / np.sqrt(self._power[worlds, None] + 1e-16), steps["values"]
        next_values = by_time(steps.pop("next_values"))
        advantages = generalised_advantages(*map(by_time, terms), next_values, gamma, trace * going)
        scalars = {"values": steps["values"], "advantages": by_row(advantages)}
        return steps | {name: rows[..., None].astype(np.float32) for name, rows in scalars.items()}

    def snapshot(self) -> dict[str, Any]:
        """The queued steps alone, so that a new learner's is small."""
        queued = self._added - self._taken
        worlds, offsets = np.nonzero(np.arange(queued.max()) < queued[:, None])
        slots = worlds * self._capacity + (self._taken[worlds] + offsets) % self._capacity
        counts = {name: rows.copy() for name, rows in self._counts().items()}
        return {"slots": slots, "steps": {n: r[slots] for n, r in self._steps.items()}, **counts}

    def restore(self, state: dict[str, Any], worlds: Array) -> None:
        """Take some worlds, or all, back to a snapshot."""
        for name, rows in self._counts().items():
            rows[worlds] = state[name][worlds]
        if len(state["slots"]):
            chosen = np.isin(state["slots"] // self._capacity, worlds)
            for name, rows in self._steps.items():
                rows[state["slots"][chosen]] = state["steps"][name][chosen]

    def _counts(self) -> dict[str, Array]:
        """The rest of the state, with a row for each world."""
        counts = {"added": self._added, "taken": self._taken, "power": self._power}
        return counts | {"open": self._open.reshape(self.worlds, -1)}


@kernel
def places(groups: Array, counts: Array) -> Array:
    """Each item's place in its group, after the ``counts`` that came before. Those are raised."""
    found = np.empty(len(groups), np.int64)
    for row, group in enumerate(groups):
        found[row] = counts[group]
        counts[group] += 1
    return found
