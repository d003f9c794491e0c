"""Wrappers for single environments. ``vector``, ``pettingzoo`` and ``minari`` hold the others."""

from clenvs.wrappers.history import History
from clenvs.wrappers.lifetime import LifetimeEpisode
from clenvs.wrappers.record import RecordLifetime
from clenvs.wrappers.stateless import StatelessReset

__all__ = ["History", "LifetimeEpisode", "RecordLifetime", "StatelessReset"]
