"""From an agent to its results. ``evaluate`` joins ``play`` to ``stats``."""

from clenvs import moved

__getattr__ = moved.forwarding(__name__)
