"""The control for Stripes: a representation made by hand, with the answer built in."""

import math

from clenvs.agents.streams.encoders import Amplitudes
from clenvs.agents.streams.frozen_ncm import FrozenNCM


class Fourier(FrozenNCM):
    """Class means of Fourier magnitudes: ``frozen-ncm`` with the low-pass filter taken away."""

    role = "control"

    def build(self) -> Amplitudes:
        return Amplitudes(self.layout.shape[-1], math.inf)
