"""The reference agents of ``CL/SpectrumText-v0``. They read nothing but the text."""

import re

from clenvs.agents.scripted import random
from clenvs.agents.scripted.one_step.reader import OneStepReader
from clenvs.agents.scripted.spectrum import reference
from clenvs.core.batches import Array
from clenvs.core.kernels.jit import Record
from clenvs.domains.spectrum.domain import Spectrum
from clenvs.domains.spectrum.rules import FULL_SCALE
from clenvs.domains.spectrum.wording import runs


class _Reader(OneStepReader):
    domain = Spectrum

    def fill(self, view: Record, text: str) -> None:
        for index, power in re.findall(r"(\d+):(-?\d+\.\d)", text):
            view["power"][int(index)] = float(power) * 10 / FULL_SCALE
        for verdict, bins in re.findall(r"^Spot-checked and (\w+): (.*)", text, re.MULTILINE):
            for index in re.findall(r"\d+", bins):
                view["checks"][int(index)] = 1 if verdict == "resident" else -1

    def write(self, action: Array, text: str) -> str:
        return "MARK " + (", ".join(f"{first}-{last}" for first, last in runs(action)) or "none")


class Random(_Reader):
    """Marks each bin by the toss of a coin."""

    numeric = random.Random


class Heuristic(_Reader):
    """Marks the signals that it detects in this scan."""

    numeric = reference.Heuristic


class Adaptive(_Reader):
    """Keeps an occupancy map for each concept."""

    numeric = reference.Adaptive


class Oracle(_Reader):
    """Marks the resident bins, which it is told."""

    numeric = reference.Oracle
    privileged = True
