"""Domains whose rules are compiled functions of one lane, as ``kernels.loops`` sets them out."""

import functools
from typing import Any, ClassVar

import numpy as np
from gymnasium import Space, spaces

from clenvs.core.batches import Array
from clenvs.core.config.loading import is_ours
from clenvs.core.env.batch_domain import BatchDomain, DomainStep, require_room
from clenvs.core.env.clock import Clock
from clenvs.core.kernels.loops import Kernel, Loops, Rules, cpu_loops, pack, turn_of
from clenvs.core.kernels.threads import LIGHT

#: The methods whose work ``step_or_begin`` does in one pass, without calling them.
_PARTS = {"begin", "step", "observe", "action_mask", "make_legal", "target", "truncated"}


class CompiledDomain(BatchDomain):
    """A record a lane, in ``states``. Observations are a ``Box``, and actions of any numeric space.

    A subclass that overrides one of the methods of a step, such as ``observe``, is stepped through
    those methods, unless it overrides ``step_or_begin`` to match.
    """

    state: ClassVar[np.dtype[Any]]
    rules: ClassVar[Rules]
    #: What the rules look up, as ``pack`` returns it.
    tables: ClassVar[Array] = pack()
    #: The fewest lanes that are worth a thread of their own when they begin or step.
    lanes_a_thread: ClassVar[int] = LIGHT
    #: No instance ends in fewer steps. A learner on a device then needn't ask who still plays.
    min_steps = 1

    _loops: ClassVar[Loops]
    #: The rules as a device runs them.
    turn: ClassVar[Kernel]

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        if "rules" in vars(cls):
            cls._loops, cls.turn = cpu_loops(cls.rules), staticmethod(turn_of(cls.rules))
        defined = (vars(base).keys() & {*_PARTS, "step_or_begin"} for base in cls.__mro__)
        if "step_or_begin" not in next(filter(None, defined)):
            cls.step_or_begin = BatchDomain.step_or_begin  # type: ignore[method-assign]

    def __init__(self, size: int, observation_space: spaces.Box, action_space: Space[Any]) -> None:
        super().__init__(size)
        self.observation_space, self.action_space = observation_space, action_space
        require_room(self, size, self.state.itemsize)
        self.states = np.zeros(size, self.state)

    def host_only(self) -> str | None:
        for base in type(self).__mro__:
            if not is_ours(base) and (own := vars(base).keys() & {*_PARTS, "step_or_begin"}):
                return f"{base.__name__}.{min(own)} is not one of its compiled rules"
        if _aligned(self.state) != self.state:
            return "the dtype of its state must be made with align=True"
        return None

    def begin(self, lanes: Array, cursors: Array) -> None:
        self._spread(self._loops.begin, 3)(self.states, self.tables, cursors, lanes)

    def step(self, lanes: Array, actions: Array) -> tuple[Array, Array]:
        rewards, over = np.empty(len(lanes)), np.empty(len(lanes), np.bool_)
        self._spread(self._loops.step, 2)(self.states, self.tables, lanes, actions, rewards, over)
        return rewards, over

    def observe(self, lanes: Array) -> Array:
        shape, dtype, _ = self._sizes
        observations = np.empty((len(lanes), *shape), dtype)
        self._spread(self._loops.observe, 2, LIGHT)(self.states, self.tables, lanes, observations)
        return observations

    def action_mask(self, lanes: Array) -> Array | None:
        if not (choices := self._sizes[2]):
            return None
        masks = np.empty((len(lanes), choices), np.int8)
        self._loops.mask(self.states, self.tables, lanes, masks)
        return masks

    def make_legal(self, lanes: Array, actions: Array) -> bool:
        return True  # the rules' own `step` sees to it

    def target(self, lanes: Array) -> tuple[Array, Array] | None:
        if self.rules.target is None:
            return None
        feedback = self._new_feedback(len(lanes))
        loop = self._spread(self._loops.target, 2, LIGHT)
        loop(self.states, self.tables, lanes, *map(_as_rows, feedback))
        return feedback

    def step_or_begin(self, clock: Clock, lanes: Array, actions: Array) -> DomainStep:
        count, (shape, dtype, choices) = len(lanes), self._sizes
        observations, rewards = np.empty((count, *shape), dtype), np.empty(count)
        terminated, truncated = np.empty(count, np.bool_), np.empty(count, np.bool_)
        masks = np.empty((count, choices), np.int8) if choices else None
        feedback = targets = known = None
        if self.rules.target is not None:
            feedback = self._new_feedback(count)
            targets, known = map(_as_rows, feedback)
        phases, world, train = clock.timetable
        self._spread(self._loops.step_or_begin, 7)(
            self.states,
            self.tables,
            clock.cursors,
            phases,
            world,
            train,
            self.max_steps,
            lanes,
            actions,
            observations,
            rewards,
            terminated,
            truncated,
            masks,
            targets,
            known,
            np.empty(count, np.uint32),
        )
        if feedback and not np.count_nonzero(terminated | truncated):
            feedback = None
        return observations, rewards, terminated, truncated, masks, feedback

    @functools.cached_property
    def _sizes(self) -> tuple[tuple[int, ...], Any, int]:
        """An observation's shape and type, and a mask's length or 0. Spaces are slow to ask."""
        observed: Any = self.observation_space
        chosen: Any = self.action_space
        return observed.shape, observed.dtype, int(chosen.n) if self.rules.mask else 0

    def _new_feedback(self, count: int) -> tuple[Array, Array]:
        shape = (count, *(self.action_space.shape or ()))
        return np.empty(shape, self.action_space.dtype), np.empty(shape, np.int8)

    def _spread(self, loop: Kernel, whole: int, least: int | None = None) -> Kernel:
        """A loop on the domain's threads, which share out all but its first ``whole`` arguments."""
        if self.threads.count == 1:
            return loop

        def spread(*arguments: Any) -> None:
            def work(rows: slice) -> None:
                share = (None if each is None else each[rows] for each in arguments[whole:])
                loop(*arguments[:whole], *share)

            self.threads.spread(work, len(arguments[whole]), least or self.lanes_a_thread)

        return spread


def _as_rows(batch: Array) -> Array:
    """A view in which each lane has an array to write into, even for a single number."""
    return batch[:, None] if batch.ndim == 1 else batch


def _aligned(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """The same fields, each at an address from which a GPU can read it."""
    fields = [(name, _aligned(dtype[name].base), dtype[name].shape) for name in dtype.names or ()]
    return np.dtype(fields, align=True) if fields else dtype
