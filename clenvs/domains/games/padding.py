"""One observation space and one action space for several environments."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from clenvs.core.batches import Array
from clenvs.core.config.errors import ConfigError

_UNBOUNDED = 1e30  # many environments write the largest float32 for infinity


def is_numeric(space: Space[Any]) -> bool:
    """Whether a space's values are numbers of a fixed shape."""
    if isinstance(space, spaces.Dict | spaces.Tuple):
        return all(map(is_numeric, space.values() if isinstance(space, spaces.Dict) else space))
    try:
        return space.is_np_flattenable and not isinstance(space, spaces.Text)
    except NotImplementedError:  # a space of a library's own
        return False


class Observations:
    """Pads observations with zeros: boxes of one rank along each axis, and others once flattened.

    An entry without a bound is clipped at ``bound``, and any other at its own, with a warning. An
    infinite ``bound`` clips nothing. With ``label``, all are flattened, and the environment's
    number follows, one-hot.
    """

    names: Sequence[str] = ()
    _has_warned = False

    def __init__(
        self,
        members: Sequence[Space[Any]],
        bound: float,
        label: bool = False,
        names: Sequence[str] = (),
    ) -> None:
        self.members, self.labels, self.names = members, len(members) * label, names
        ranks = {len(each.shape) if isinstance(each, spaces.Box) else 0 for each in members}
        self.flat = label or len(ranks) > 1 or ranks == {0}
        for member in members:
            if not is_numeric(member):
                raise ConfigError(
                    f"observations must be numbers of a fixed shape, not {member}: name "
                    'a wrapper that makes them so, as {"id": ..., "wrappers": ["module:Class"]}'
                )
        boxes: list[Any] = [spaces.flatten_space(each) if self.flat else each for each in members]
        self.shape = np.max([box.shape for box in boxes], axis=0)
        self.shape[0] += self.labels
        is_image = len(self.shape) > 1 and all(box.dtype == np.uint8 for box in boxes)
        self.dtype: Any = np.uint8 if is_image else np.float32

        def ends(side: str, limit: float) -> list[Array]:
            own = (getattr(box, side).astype(float) for box in boxes)
            return [self._padded(np.where(np.abs(end) > _UNBOUNDED, limit, end)) for end in own]

        low, high = np.min(ends("low", -bound), axis=0), np.max(ends("high", bound), axis=0)
        if bound == np.inf and not is_image:  # a member may leave its own box, too
            low[:], high[:] = -np.inf, np.inf
        low[len(low) - self.labels :], high[len(high) - self.labels :] = 0, 1
        self.space = spaces.Box(low, np.maximum(low, high), dtype=self.dtype)

    def widen(self, member: int, observation: Any) -> Array:
        """A member's observation in the common space."""
        own = spaces.flatten(self.members[member], observation) if self.flat else observation
        padded = self._padded(np.asarray(own))
        if self.labels:
            padded[member - self.labels] = 1
        clipped: Array = np.minimum(np.maximum(padded, self.space.low), self.space.high)
        if not self._has_warned and clipped.tobytes() != padded.tobytes():  # quicker than any()
            self._warn_of(member, (padded < clipped) | (padded > clipped))
        return clipped

    def _warn_of(self, member: int, is_clipped: Array) -> None:
        if is_clipped.any():
            self._has_warned = True
            name = self.names[member] if self.names else "an environment"
            warnings.warn(
                f"observations of {name} are clipped, where they pass bound or its own space's "
                "limits: bound=None clips nothing",
                stacklevel=2,
            )

    def _padded(self, array: Array) -> Array:
        padded = np.zeros(self.shape, self.dtype)
        padded[tuple(map(slice, array.shape))] = array
        return padded


class Actions:
    """Equal spaces stay as they are. Discrete ones become the largest, with the rest masked out.

    Any other mix of ``Discrete`` and ``Box`` becomes a box from -1 to 1, of which a member reads
    the first entries: scaled to its own bounds, or as scores of its choices.
    """

    def __init__(self, members: Sequence[Space[Any]]) -> None:
        self.members: Sequence[Any] = members
        self.equal = all(member == members[0] for member in members)
        for member in members:
            if isinstance(member, spaces.Box) and not member.is_bounded():
                raise ConfigError(f"actions must have bounds, and {member} has none")
            if not self.equal and not isinstance(member, spaces.Discrete | spaces.Box):
                raise ConfigError(f"only Discrete and Box actions can be padded, not {member}")
        self.space = members[0]
        if not self.equal:
            self.size = max(map(spaces.flatdim, members))
            is_discrete = all(isinstance(member, spaces.Discrete) for member in members)
            self.space = (
                spaces.Discrete(self.size) if is_discrete else spaces.Box(-1, 1, (self.size,))
            )

    def narrow(self, member: int, action: Any) -> Any:
        """An action of the common space as a member's own."""
        if self.equal:
            return action.copy() if isinstance(action, np.ndarray) else action
        own = self.members[member]
        if isinstance(own, spaces.Discrete):
            index = action if isinstance(self.space, spaces.Discrete) else action[: own.n].argmax()
            return int(own.start + index)
        share = (action[: own.low.size].reshape(own.shape) + 1) / 2
        return (own.low + share * (own.high - own.low)).clip(own.low, own.high).astype(own.dtype)

    def mask(self, member: int, own: Any) -> Array | None:
        """The legal actions, given the member's own mask if it has one."""
        if not isinstance(self.space, spaces.Discrete):
            return None
        mask = np.zeros(self.space.n, np.int8)
        mask[: self.members[member].n] = 1 if own is None or not np.any(own) else own
        return mask
