"""The reference agents of ``CL/SpectrumText-v0``. They read nothing but the text."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import Space

from clenvs.agents import random
from clenvs.agents.spectrum import reference
from clenvs.agents.translated import Translated
from clenvs.core.agent import BatchAgent
from clenvs.core.batches import Array, Info
from clenvs.domains.spectrum.domain import Spectrum
from clenvs.domains.spectrum.rules import FULL_SCALE, OBSERVATION
from clenvs.domains.spectrum.wording import runs


class _Reader(Translated):
    numeric: type[BatchAgent]

    def __init__(
        self, observation_space: Space[Any], action_space: Space[Any], seeds: Sequence[int] | Array
    ) -> None:
        band = Spectrum(1)
        inner = self.numeric(band.observation_space, band.action_space, seeds)
        super().__init__(observation_space, action_space, inner)

    def read(self, text: str) -> tuple[Array, Info]:
        view = np.zeros(1, OBSERVATION)
        for index, power in re.findall(r"(\d+):(-?\d+\.\d)", text):
            view["power"][0, int(index)] = float(power) * 10 / FULL_SCALE
        return view.view(np.float32), {}

    def write(self, action: Array, text: str) -> str:
        return "MARK " + (", ".join(f"{first}-{last}" for first, last in runs(action)) or "none")


class Random(_Reader):
    """Marks each bin by the toss of a coin."""

    numeric = random.Random


class Heuristic(_Reader):
    """Marks the signals that it detects in this scan."""

    numeric = reference.Heuristic


class Oracle(_Reader):
    """Marks the resident bins, which it is told."""

    numeric = reference.Oracle
    privileged = True
