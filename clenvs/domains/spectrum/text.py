"""``CL/SpectrumText-v0``."""

import numpy as np

from clenvs.core.batches import Array
from clenvs.core.env.text.domain import TextForm
from clenvs.domains.parts.one_step.base import named
from clenvs.domains.spectrum import wording
from clenvs.domains.spectrum.commands import READER, USAGE
from clenvs.domains.spectrum.domain import Spectrum
from clenvs.domains.spectrum.rules import OBSERVATION, SPOT_CHECKS
from clenvs.domains.spectrum.world import BINS, NARROWEST, WIDEST


class SpectrumText(TextForm):
    """A scan as a table of readings, answered with ranges of bins."""

    revision = 2
    reader = READER
    exposed = ("tools",)
    default_reply = "MARK none"
    instructions = f"""\
You monitor a radio band of {BINS} bins, numbered 0 to {BINS - 1}. About a dozen resident \
transmitters share it, each {NARROWEST} to {WIDEST} bins wide. Each task shows one noisy scan. \
Only some residents are on air in a scan, signals fade, and passing interferers that are not \
residents show up too, some channels drawing more of them than others.
Mark every bin that belongs to a resident transmitter, the silent ones included. Your reward is \
the overlap (intersection over union) of your marks with the resident bins. Afterwards you are \
told the truth about {SPOT_CHECKS} spot-checked bins. Later scans are of the same band, in which \
transmitters may retune, retire or arrive without notice.
{USAGE} A range includes both of its ends. JSON such as {{"mark": [[10, 13], 40]}} works too."""

    def __init__(self) -> None:
        super().__init__(Spectrum(1))

    def narrate(self, observation: Array, reward: float, done: bool) -> str:
        view = named(observation, OBSERVATION)[0]
        return wording.feedback(view, reward) if done else wording.scan(view)

    def parse(self, reply: str) -> Array:
        marks = np.zeros(BINS, np.int8)
        marks[list(READER.meaning(READER.read(reply)))] = 1
        return marks
