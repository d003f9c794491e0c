"""Checks what a domain's methods return, so that a mistake is named where it is made."""

import reprlib
from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from clenvs.core.batches import Batch
from clenvs.core.config.errors import ConfigError
from clenvs.core.env.domain import Domain, Outcome

_WANTED = "return (observation, reward, done), or clenvs.Outcome(..., truncated=)"


def first_observation(domain: Domain, returned: Any) -> Any:
    """What ``Domain.begin`` returned."""
    name = type(domain).__name__
    if returned is None:
        raise ConfigError(f"{name}.begin returned None: return the first observation")
    is_pair = isinstance(returned, tuple) and len(returned) == 2
    if is_pair and isinstance(returned[1], Mapping) and not _holds_tuples(domain.observation_space):
        raise ConfigError(
            f"{name}.begin returned Gymnasium's (observation, info): return the observation alone"
        )
    return returned


def outcome(domain: Domain, returned: Any) -> Outcome:
    """What ``Domain.step`` returned."""
    try:
        found = returned if type(returned) is Outcome else Outcome(*returned)
    except TypeError:
        raise _wrong(domain, f"{reprlib.repr(returned)}: {_WANTED}") from None
    if found.target is not None and _is_gymnasiums(domain, returned, found):
        ends = "terminated, truncated" if len(returned) > 4 else "done"
        raise _wrong(domain, f"Gymnasium's tuple (observation, reward, {ends}, info): {_WANTED}")
    if type(found.reward) is not float or type(found.done) is not bool:
        try:
            np.empty(1)[0] = "none" if found.reward is None else found.reward
            bool(found.done)
        except (TypeError, ValueError):
            shown = f"the reward {reprlib.repr(found.reward)} and done {reprlib.repr(found.done)}"
            raise _wrong(domain, f"{shown}: they must be one number and one bool") from None
    return found


def first_nan(observations: Batch) -> tuple[int, str] | None:
    """The first row of a batch that has a NaN, and the observation's part such as ``['x'][3]``."""
    if isinstance(observations, dict):
        for key, rows in observations.items():
            if found := first_nan(rows):
                return found[0], f"[{key!r}]{found[1]}"
    is_real = isinstance(observations, np.ndarray) and observations.dtype.kind == "f"
    if is_real and np.count_nonzero(is_nan := np.isnan(observations)):
        row, *index = np.argwhere(is_nan)[0].tolist()
        return row, str(index or "")
    return None


def _holds_tuples(space: Space[Any]) -> bool:
    return space.shape is None and not isinstance(space, spaces.Dict | spaces.Text)


def _is_gymnasiums(domain: Domain, returned: Any, found: Outcome) -> bool:
    """Whether ``truncated`` or ``info`` stands in the place of the target or of its mask."""
    if isinstance(found.target, dict):  # which a text domain may have for a target
        return not (found.target and isinstance(domain.action_space, spaces.Text))
    if found.target_mask is None:
        return len(returned) == 5 and isinstance(found.target, bool | np.bool_)
    return isinstance(found.target_mask, dict)


def _wrong(domain: Domain, what: str) -> ConfigError:
    return ConfigError(f"{type(domain).__name__}.step returned {what}")
