"""Remedies for forgetting and for the loss of plasticity.

A ``Remedy`` is added to a learner on batched networks. ``fisher``, ``penalty``, ``projection`` and
``reservoir`` are parts for any PyTorch model. None of those keeps a model or a random generator:
each is plain state, which copies with its owner.
"""

from clenvs.agents.neural.remedies.base import Remedy

__all__ = ["Remedy"]
