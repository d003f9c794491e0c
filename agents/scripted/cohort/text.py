"""The reference agents of ``CL/CohortText-v0``. They read nothing but the text."""

import re

import numpy as np

from clenvs.agents.scripted import random
from clenvs.agents.scripted.cohort import reference
from clenvs.agents.scripted.one_step.reader import OneStepReader
from clenvs.core.batches import Array
from clenvs.core.kernels.jit import Record
from clenvs.domains.cohort.domain import Cohort
from clenvs.domains.cohort.rules import MOST
from clenvs.domains.cohort.wording import NAMES
from clenvs.domains.parts.one_step.tabular_text import write_rows


class _Reader(OneStepReader):
    """Reads the Kaplan-Meier table, which is all that these agents use."""

    domain = Cohort

    def fill(self, view: Record, text: str) -> None:
        for name, cells, count in re.findall(r"^(all|C\d+) ([\d. ]+)\(.*n=(\d+)", text, re.M):
            survival, share = np.array(cells.split(), float), int(count) / MOST
            if name == "all":
                view["pooled"], view["patients"] = survival, share
            else:
                cohort = NAMES.index(name)
                view["survival"][cohort], view["members"][cohort] = survival, share

    def write(self, action: Array, text: str) -> str:
        return write_rows(NAMES, (action.reshape(len(NAMES), -1) + 1) / 2)


class Random(_Reader):
    """Estimates uniformly between 0 and 1."""

    numeric = random.Random


class Heuristic(_Reader):
    """Shrinks this study's estimates towards a typical population, and extends them."""

    numeric = reference.Heuristic


class Adaptive(_Reader):
    """Pools the studies of each concept."""

    numeric = reference.Adaptive


class Oracle(_Reader):
    """Answers with the true survival, which it is told."""

    numeric = reference.Oracle
    privileged = True
