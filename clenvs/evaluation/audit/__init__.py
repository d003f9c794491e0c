"""Tests by experiment whether an environment or an agent can be measured."""

from clenvs import moved

__getattr__ = moved.forwarding(__name__)
