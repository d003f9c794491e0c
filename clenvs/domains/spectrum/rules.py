"""One scan of a band: who is on air, what the receiver measures, and how marks are scored."""

import math

import numpy as np
from scipy.special import gammaincinv

from clenvs.core.batches import Array
from clenvs.core.kernels import draw
from clenvs.core.kernels.jit import Record, inlined
from clenvs.core.kernels.loops import pack
from clenvs.domains.spectrum.world import (
    BAND,
    BINS,
    CALLING_CHANNELS,
    MOST_TRANSMITTERS,
    draw_power,
    draw_width,
    generate,
)

SPOT_CHECKS = 6
#: The chance of a passing interferer on each calling channel, and of each of some more anywhere.
INTERFERENCE, ROAMERS = 0.3, 2
#: Periodograms that the receiver averages.
LOOKS = 8

# The receiver reads in whole tenths of a dB above its nominal noise floor.
FLOOR_SWING = 30
FULL_SCALE = 300

#: Equally likely readings of noise. The mean of ``LOOKS`` periodograms is gamma distributed.
_LEVELS = 4096
NOISE = np.rint(
    100 * np.log10(gammaincinv(LOOKS, (np.arange(_LEVELS) + 0.5) / _LEVELS) / LOOKS)
).astype(np.int16)

OBSERVATION = np.dtype(
    [
        ("power", np.float32, BINS),  # the reading over FULL_SCALE
        ("checks", np.float32, BINS),  # feedback: 1 resident, -1 vacant, 0 not checked
    ]
)

STATE = np.dtype(
    [
        *BAND,
        ("on_air", np.int8, MOST_TRANSMITTERS),
        ("floor", np.int64),
        ("lift", np.int16, BINS),  # what signals add to each bin's reading
        ("marks", np.int8, BINS),
        ("reward", np.float64),  # NaN until the scan is scored
        ("noise", np.int16, BINS),
        ("observation", OBSERVATION),
    ],
    align=True,
)
TABLES = pack(noise=NOISE)


@inlined
def begin(state: Record, cursor: Record, tables: Record) -> None:
    """Scan the band."""
    if cursor.changed:
        generate(state, cursor.world, cursor.concept)
    state.stream, state.reward = cursor.key, np.nan
    for index in range(BINS):
        state.lift[index] = 0
    for index in range(MOST_TRANSMITTERS):
        sender = state.transmitters[index]
        if sender.period:
            turn = (cursor.instance + sender.lead) % sender.period
            state.on_air[index] = turn + 0.5 < sender.duty * sender.period
        else:
            state.on_air[index] = draw.uniform(state) < sender.duty
        if state.on_air[index]:
            _emit(state, sender.start, sender.width, sender.power)
    for index in range(CALLING_CHANNELS):
        if draw.uniform(state) < INTERFERENCE:
            channel = state.calling[index]
            _emit(state, channel.start, channel.width, draw_power(state))
    for _ in range(ROAMERS):
        if draw.uniform(state) < INTERFERENCE:
            width = draw_width(state)
            _emit(state, draw.integer(state, BINS - width + 1), width, draw_power(state))

    floor = state.floor = draw.integer(state, 2 * FLOOR_SWING + 1) - FLOOR_SWING
    for first in range(0, BINS, 4):
        bits = np.int64(draw.bits(state))
        for part in range(4):
            state.noise[first + part] = tables.noise[bits >> 16 * part & _LEVELS - 1]
    for index in range(BINS):
        reading = np.float32(np.int32(floor + state.lift[index] + state.noise[index]))
        state.observation.power[index] = min(reading / np.float32(FULL_SCALE), np.float32(1))
        state.observation.checks[index] = 0


@inlined
def step(state: Record, marks: Array, tables: Record) -> tuple[float, bool]:
    """The intersection over union. One bin in each sixth of the band is spot-checked."""
    both = either = 0
    for index in range(BINS):
        state.marks[index] = marks[index]
        both += marks[index] & state.resident[index]
        either += marks[index] | state.resident[index]
    state.reward = both / either
    for first in range(0, BINS, BINS // SPOT_CHECKS):
        index = first + draw.integer(state, BINS // SPOT_CHECKS)
        state.observation.checks[index] = 2 * state.resident[index] - 1
    return state.reward, True


@inlined
def target(state: Record, out: Array, known: Array, tables: Record) -> None:
    """The spot checks."""
    for index in range(BINS):
        out[index] = state.observation.checks[index] > 0
        known[index] = state.observation.checks[index] != 0


@inlined
def _emit(state: Record, start: int, width: int, power: float) -> None:
    """Add a signal under Rayleigh fading. Where two overlap, the stronger sets the reading."""
    lift = int(100 / math.log(10) * math.log(1.0 + power * draw.exponential(state)) + 0.5)
    for index in range(start, start + width):
        state.lift[index] = max(state.lift[index], lift)
