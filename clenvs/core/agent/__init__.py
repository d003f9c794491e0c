"""The interfaces of an agent, building one, and its memory and charges."""

from clenvs import moved

__getattr__ = moved.forwarding(__name__)
