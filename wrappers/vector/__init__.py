"""Wrappers for vector environments."""

from clenvs.wrappers.vector.record import RecordLifetime
from clenvs.wrappers.vector.stateless import StatelessReset

__all__ = ["RecordLifetime", "StatelessReset"]
