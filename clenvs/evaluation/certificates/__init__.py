"""Retention certificates on the image streams, and what they cost in accuracy."""

from clenvs import moved

__getattr__ = moved.forwarding(__name__)
