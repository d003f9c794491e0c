"""A band and its resident transmitters.

A world has a founding plan of twelve transmitters. Each concept departs from that plan in its own
way, so any two concepts share about half of their transmitters.
"""

import math

import numpy as np

from clenvs.core.kernels import draw
from clenvs.core.kernels.jit import Record, inlined, subroutine

BINS = 192
NARROWEST, WIDEST = 2, 5  # bins
WEAKEST, STRONGEST = 3.0, 20.0  # mean signal-to-noise ratio, in dB
RAREST, BUSIEST = 0.02, 0.9  # the share of scans in which a transmitter is on air
MEAN_DUTY = RAREST + (BUSIEST - RAREST) / 2.5
LONGEST_PERIOD = 8  # scans

FOUNDERS = 12
RETUNED = 2
MOST_RETIRED = MOST_ARRIVED = 2
MOST_TRANSMITTERS = FOUNDERS + MOST_ARRIVED
#: Vacant channels that passing stations favour. Only a spot check tells one from a resident's.
CALLING_CHANNELS = 3

TRANSMITTER = np.dtype(
    [
        ("start", np.int32),  # its lowest bin
        ("width", np.int32),  # 0 where the entry is unused
        ("power", np.float64),  # mean signal-to-noise ratio, linear
        ("duty", np.float64),
        ("period", np.int32),  # 0 for one that sends at random
        ("lead", np.int32),  # where in its period it is at scan 0
    ],
    align=True,
)

#: The fields of a lane that hold the band.
BAND = [
    ("stream", np.int64),
    ("transmitters", TRANSMITTER, MOST_TRANSMITTERS),
    ("calling", TRANSMITTER, CALLING_CHANNELS),  # only their start and width count
    ("resident", np.int8, BINS),
]


@subroutine
def generate(band: Record, world: int, concept: int) -> None:
    """Fill in a concept's transmitters, and the bins that they occupy."""
    _vacate(band, 0, BINS)
    for index in range(MOST_TRANSMITTERS):
        _clear(band.transmitters[index])
    band.stream = world
    for index in range(FOUNDERS):
        _equip(band, band.transmitters[index])
        _tune(band, band.transmitters[index])

    band.stream = draw.derive(world, concept)
    for index in range(1 + draw.integer(band, MOST_ARRIVED)):
        _equip(band, band.transmitters[FOUNDERS + index])
        _tune(band, band.transmitters[FOUNDERS + index])
    changes, changed = RETUNED + 1 + draw.integer(band, MOST_RETIRED), 0
    for change in range(changes):
        index = draw.integer(band, FOUNDERS)
        while changed >> index & 1:
            index = draw.integer(band, FOUNDERS)
        changed |= 1 << index
        transmitter = band.transmitters[index]
        start, width = transmitter.start, transmitter.width
        if change < RETUNED:
            _tune(band, transmitter)  # its old bins are still taken, so it really moves
        else:
            _clear(transmitter)
        _vacate(band, start, width)

    for index in range(CALLING_CHANNELS):
        band.calling[index].width = draw_width(band)
        _tune(band, band.calling[index])
    for index in range(CALLING_CHANNELS):
        _vacate(band, band.calling[index].start, band.calling[index].width)


@inlined
def draw_power(source: Record) -> float:
    """A mean signal-to-noise ratio, linear, for a transmitter or an interferer."""
    return math.exp(draw.between(source, WEAKEST, STRONGEST) * (math.log(10.0) / 10.0))


@inlined
def draw_width(source: Record) -> int:
    """A width in bins, for a transmitter or an interferer."""
    return NARROWEST + draw.integer(source, WIDEST - NARROWEST + 1)


@subroutine
def _vacate(band: Record, start: int, width: int) -> None:
    for index in range(start, start + width):
        band.resident[index] = 0


@subroutine
def _clear(transmitter: Record) -> None:
    transmitter.start = transmitter.width = transmitter.period = transmitter.lead = 0
    transmitter.power = transmitter.duty = 0.0


@subroutine
def _equip(band: Record, transmitter: Record) -> None:
    transmitter.width = draw_width(band)
    transmitter.power = draw_power(band)
    transmitter.duty = RAREST + (BUSIEST - RAREST) * draw.uniform(band) ** 1.5
    if draw.uniform(band) < 0.5 and transmitter.duty > 0.2:
        transmitter.period = 3 + draw.integer(band, LONGEST_PERIOD - 2)
        transmitter.lead = draw.integer(band, transmitter.period)
        on_air = min(int(transmitter.duty * transmitter.period + 0.5), transmitter.period - 1)
        transmitter.duty = on_air / transmitter.period


@subroutine
def _tune(band: Record, transmitter: Record) -> None:
    """Find free bins with a guard bin on each side. There always are some: at most sixteen
    channels are taken, and each rules out at most eleven starts.
    """
    taken = 1
    while taken:
        start, taken = draw.integer(band, BINS - transmitter.width + 1), 0
        for index in range(max(start - 1, 0), min(start + transmitter.width + 1, BINS)):
            taken += band.resident[index]
    transmitter.start = start
    for index in range(start, start + transmitter.width):
        band.resident[index] = 1
