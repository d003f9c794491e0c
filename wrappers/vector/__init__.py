"""Wrappers for vector environments."""

from clenvs.wrappers.vector.history import History
from clenvs.wrappers.vector.lifetime import LifetimeEpisode
from clenvs.wrappers.vector.record import RecordLifetime
from clenvs.wrappers.vector.stateless import StatelessReset

__all__ = ["History", "LifetimeEpisode", "RecordLifetime", "StatelessReset"]
