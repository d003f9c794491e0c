"""RL policies that learn within a lifetime."""

from clenvs import moved

__getattr__ = moved.forwarding(__name__)
