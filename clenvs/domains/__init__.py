"""One folder a domain. What several share is in ``parts``."""

from clenvs import moved

__getattr__ = moved.forwarding(__name__)
