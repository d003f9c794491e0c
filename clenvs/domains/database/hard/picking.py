"""An even choice that gives the option itself, where ``Generator.choice`` would make an array."""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np

_Option = TypeVar("_Option")


def pick(options: Sequence[_Option], rng: np.random.Generator) -> _Option:
    """One of the options, each as likely."""
    return options[int(rng.integers(len(options)))]
