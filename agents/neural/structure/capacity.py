"""How a method says that its network is full."""

import warnings

#: A network counts as full when less than this share of it is left.
LAST_SHARE = 0.05


class CapacityWarning(UserWarning):
    """A method has no room left for a new task, and goes on with what it has."""


def warn_full(method: str, task: int, remedy: str) -> None:
    """Say that a method has run out of capacity."""
    warnings.warn(
        f"{method} has run out of capacity at task {task}, and goes on with what is left: {remedy}",
        CapacityWarning,
        stacklevel=2,
    )
