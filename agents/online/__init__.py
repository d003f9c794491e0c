"""Networks that train during the lifetime: one for each world, all in one batched product."""

from clenvs import moved

__getattr__ = moved.forwarding(__name__)
