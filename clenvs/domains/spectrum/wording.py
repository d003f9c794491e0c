"""A scan and its feedback in words."""

import numpy as np

from clenvs.core.batches import Array
from clenvs.core.kernels.jit import Record
from clenvs.domains.spectrum.rules import FULL_SCALE
from clenvs.domains.spectrum.world import BINS

_PER_LINE = 8


def decibels(view: Record) -> Array:
    """Each bin's reading, in dB above the nominal noise floor."""
    return np.rint(view["power"].astype(np.float64) * FULL_SCALE) / 10


def runs(marks: Array) -> list[tuple[int, int]]:
    """The first and last bin of each run of marks."""
    edges = np.flatnonzero(np.diff(marks.astype(np.int8), prepend=0, append=0)).tolist()
    return [(first, after - 1) for first, after in zip(edges[::2], edges[1::2], strict=True)]


def scan(view: Record) -> str:
    """The readings. Each names its bin, so that a reader needn't count columns."""
    cells = [f"{index:>3}:{power:<5.1f}" for index, power in enumerate(decibels(view).tolist())]
    lines = (" ".join(cells[at : at + _PER_LINE]).rstrip() for at in range(0, BINS, _PER_LINE))
    return "\n".join(["Scan, as bin:power in dB above the nominal noise floor", *lines])


def feedback(view: Record, reward: float) -> str:
    """The reward and the spot checks."""
    resident, vacant = (
        ", ".join(map(str, np.flatnonzero(view["checks"] == sign))) or "none" for sign in (1, -1)
    )
    return (
        f"Overlap with the resident bins: {reward:.3f}\n"
        f"Spot-checked and resident: {resident}\n"
        f"Spot-checked and vacant: {vacant}"
    )
