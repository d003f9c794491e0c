"""What every domain and agent shares."""

from clenvs import moved

__getattr__ = moved.forwarding(__name__)
