"""A study in words, with its own names for columns and codes."""

from typing import NamedTuple

import numpy as np

from clenvs.core.batches import Array
from clenvs.core.kernels.jit import Record
from clenvs.domains.cohort.rules import MOST
from clenvs.domains.cohort.world import (
    COHORTS,
    HORIZONS,
    LEVELS,
    MONTHS,
    N_COHORTS,
    N_LEVELS,
    VARIABLES,
)

NAMES = [f"C{number:02}" for number in range(1, N_COHORTS + 1)]
DEFINITIONS = [
    " and ".join(dict.fromkeys(f"{VARIABLES[v]} {LEVELS[level]}" for v, level in conditions))
    for conditions in COHORTS.reshape(N_COHORTS, 2, 2)
]

_COLUMN_NAMES = ("{}_cat", "baseline_{}", "{}_class", "v_{}")
_LABELS = (("1", "2", "3"), ("A", "B", "C"), ("I", "II", "III"))


class Column(NamedTuple):
    """A recorded variable, as the study's table has it."""

    name: str
    variable: str
    #: The label of each level, and of each patient.
    labels: Array
    values: Array


def outcomes(view: Record) -> tuple[Array, Array]:
    """Each patient's months of follow-up, and whether they ended in death."""
    count = round(view["patients"] * MOST)
    return np.rint(view["months"][:count] * MONTHS).astype(np.int64), view["died"][:count] > 0


def columns(view: Record) -> list[Column]:
    """The recorded variables. A study's size picks its habits of naming, which mean nothing."""
    count, found = round(view["patients"] * MOST), []
    for variable, codes in zip(np.flatnonzero(view["codebook"][:, 0]), view["codes"], strict=True):
        labels = np.array(_LABELS[(count + variable) % len(_LABELS)])
        book, values = (
            labels[np.rint(each * N_LEVELS).astype(np.int64) - 1]
            for each in (view["codebook"][variable], codes[:count])
        )
        name = _COLUMN_NAMES[count % len(_COLUMN_NAMES)].format(VARIABLES[variable])
        found.append(Column(name, VARIABLES[variable], book, values))
    return found


def report(view: Record) -> str:
    """The codebook, and the Kaplan-Meier estimates of the study and the cohorts it covers."""
    months, died = outcomes(view)
    lines = [f"A study of {len(months)} patients, of whom {died.sum()} died. It recorded:"]
    for column in columns(view):
        meanings = (
            f"{label} = {' or '.join(np.array(LEVELS)[column.labels == label])}"
            for label in np.unique(column.labels)
        )
        lines.append(f"- {column.variable}, in column {column.name}: {'; '.join(meanings)}")
    lines.append(f"Kaplan-Meier survival at {', '.join(map(str, HORIZONS))} months:")
    lines.append(_line("all", view["pooled"], view["patients"], "pooled"))
    for cohort in np.flatnonzero(view["members"]):
        survival, members = view["survival"][cohort], view["members"][cohort]
        lines.append(_line(NAMES[cohort], survival, members, DEFINITIONS[cohort]))
    return "\n".join([*lines, "It covers no other cohort."])


def feedback(reward: float) -> str:
    """The reward. Nothing else is revealed: the study itself is what can be learned from."""
    return f"Information gained over the pooled estimate: {reward:.4f} bits"


def _line(name: str, survival: Array, members: float, definition: str) -> str:
    estimates = " ".join(f"{each:.3f}" for each in survival)
    return f"{name} {estimates}  ({definition}, n={round(members * MOST)})"
