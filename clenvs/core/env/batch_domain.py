"""The interface of a domain for many lanes, and how its methods make up a step."""

import math
from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from clenvs.core.batches import Array, Batch
from clenvs.core.config import limits
from clenvs.core.config.errors import ConfigError
from clenvs.core.env.actions import make_legal
from clenvs.core.env.clock import Clock
from clenvs.core.env.domain import DomainBase
from clenvs.core.kernels.cursor import CURSOR
from clenvs.core.kernels.threads import ONE_THREAD

#: Observations, rewards, terminated and truncated; then what ``action_mask`` gives, and what
#: ``target`` gives if any instance has ended.
DomainStep = tuple[Batch, Array, Array, Array, Array | None, tuple[Array, Array] | None]


class BatchDomain(DomainBase, ABC):
    """A domain's rules for a batch of lanes, built as ``Mine(size, **keywords)``.

    Every method takes ``lanes``, an int64 array of distinct indices that is never empty. Its other
    arrays, and the arrays it returns, have one row for each of them. Returned arrays are handed to
    users as they are, so they must be fresh.
    """

    #: The environment's ``threads`` keyword. A method may spread its kernels over them.
    threads = ONE_THREAD

    def __init__(self, size: int) -> None:
        self.size = size

    @abstractmethod
    def begin(self, lanes: Array, cursors: Array) -> None:
        """Start an instance. ``cursors[lane]`` is a ``kernels.cursor.CURSOR``, to read only."""

    @abstractmethod
    def step(self, lanes: Array, actions: Array) -> tuple[Array, Array]:
        """Play valid actions. Returns float64 rewards, and whether each instance is over."""

    @abstractmethod
    def observe(self, lanes: Array) -> Batch:
        """The observations; once an instance is over, with its feedback."""

    @abstractmethod
    def parameters(self, lanes: Array) -> dict[str, Batch]:
        """The current concept's hidden parameters: what an oracle is told."""

    @abstractmethod
    def describe(self, lane: int) -> str:
        """The lane as text, for the render mode ``ansi``."""

    def picture(self, lane: int) -> Array | None:
        """The lane as an RGB image of a fixed size. None draws the text of ``describe``."""
        return None

    def luck(self, lanes: Array) -> dict[str, Batch]:
        """What is hidden in this instance alone. ``truth()`` has it, and no oracle is told it."""
        return {}

    def action_mask(self, lanes: Array) -> Array | None:
        """For ``Discrete`` actions: int8, 1 where legal, never all 0. None allows every action."""
        return None

    def make_legal(self, lanes: Array, actions: Array) -> bool:
        """Replace masked-out actions in place and return True, if nearest in index won't do."""
        return False

    def target(self, lanes: Array) -> tuple[Array, Array] | None:
        """What feedback revealed of the right action, and an int8 mask of where, both in the
        action's shape. They are 0 where nothing was revealed, and while an instance goes on.
        """
        return None

    def truncated(self, lanes: Array) -> Array | None:
        """Which instances that are over were cut short, if the domain has limits of its own."""
        return None

    def host_only(self) -> str | None:
        """Why the domain can't run on a device, unless it can."""
        return "its rules are not compiled functions of one lane"

    def step_or_begin(self, clock: Clock, lanes: Array, actions: Array) -> DomainStep:
        """Play each lane's action or, where the instance is over, begin the next one.

        It is the one call that environments and evaluation make for a step. It books the step on
        the clock, and leaves ``actions`` as they are.
        """
        over = clock.cursors["done"][lanes]
        if not np.count_nonzero(over):
            rewards, terminated, truncated = _step(self, clock, lanes, actions.copy())
        else:
            rewards, (terminated, truncated) = np.zeros(len(lanes)), np.zeros((2, len(lanes)), bool)
            if len(rows := np.flatnonzero(~over)):
                stepped = _step(self, clock, lanes[rows], actions[rows])
                rewards[rows], terminated[rows], truncated[rows] = stepped
            clock.advance(lanes[over])
            self.begin(lanes[over], clock.cursors)
        masks = self.action_mask(lanes) if isinstance(self.action_space, spaces.Discrete) else None
        feedback = self.target(lanes) if np.count_nonzero(terminated | truncated) else None
        return self.observe(lanes), rewards, terminated, truncated, masks, feedback


def require_room(domain: DomainBase, size: int, more: int = 0) -> None:
    """Refuse so many lanes, each with ``more`` bytes, unless they fit in memory."""
    own = CURSOR.itemsize + domain.lane_bytes + more + space_bytes(domain.observation_space)
    limits.require_memory(size * own, f"{size:,} lanes", "lower num_envs, lanes or batch_size")


def space_bytes(space: Space[Any]) -> int:
    """The size of one value of a space, with text counted as none."""
    if isinstance(space, spaces.Dict):
        return sum(map(space_bytes, space.values()))
    return 0 if space.shape is None else math.prod(space.shape) * np.dtype(space.dtype).itemsize


def step_legally(domain: BatchDomain, lanes: Array, actions: Array) -> tuple[Array, Array]:
    """``domain.step``, once each masked-out action has been replaced, in place, by a legal one."""
    space = domain.action_space
    if isinstance(space, spaces.Discrete) and not domain.make_legal(lanes, actions):
        masks = domain.action_mask(lanes)
        if masks is not None:
            make_legal(actions, masks, int(space.start))
    returned = domain.step(lanes, actions)
    if returned is None or len(returned) != 2:
        what = "None" if returned is None else f"{len(returned)} values"
        raise ConfigError(
            f"{type(domain).__name__}.step returned {what}: a BatchDomain's returns "
            "(rewards, done), not Gymnasium's tuple"
        )
    return returned


def _step(
    domain: BatchDomain, clock: Clock, lanes: Array, actions: Array
) -> tuple[Array, Array, Array]:
    rewards, terminated = step_legally(domain, lanes, actions)
    truncated = clock.count_step(lanes, domain.max_steps, rewards, terminated)
    cut_short = domain.truncated(lanes)
    if cut_short is not None:
        terminated, truncated = terminated & ~cut_short, truncated | cut_short
    return rewards, terminated, truncated
