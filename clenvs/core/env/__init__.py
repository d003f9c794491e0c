"""Schedules, clocks, the interfaces of a domain, and the Gymnasium adapters."""

from clenvs import moved

__getattr__ = moved.forwarding(__name__)
