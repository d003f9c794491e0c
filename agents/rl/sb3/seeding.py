"""Ties the global generators to an agent's own."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch


@contextmanager
def seeded(rng: np.random.Generator, device: torch.device, numpy: bool = True) -> Iterator[None]:
    """Within this, the global generators that stable-baselines3 draws from follow ``rng``."""
    generators = [torch.default_generator]
    if device.type == "cuda":
        torch.cuda.init()
        generators.append(torch.cuda.default_generators[device.index or 0])
    seed, states = int(rng.integers(2**32)), [each.get_state() for each in generators]
    for generator in generators:
        generator.manual_seed(seed)
    if device.type == "mps":
        torch.mps.manual_seed(seed)
    if numpy:
        legacy = np.random.get_state()  # noqa: NPY002
        np.random.seed(seed)  # noqa: NPY002
    try:
        yield
    finally:
        for generator, state in zip(generators, states, strict=True):
            generator.set_state(state)
        if numpy:
            np.random.set_state(legacy)  # noqa: NPY002
