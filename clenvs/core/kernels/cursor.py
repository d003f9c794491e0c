"""The clock of one lane: its cursor, and the rules that move it."""

from typing import Any

import numpy as np

from clenvs.core.batches import Array
from clenvs.core.kernels import draw
from clenvs.core.kernels.jit import Record, inlined

#: What a domain is told when an instance begins.
CURSOR = np.dtype(
    [
        ("seed", np.int64),  # the lifetime's
        ("instance", np.int64),
        ("world", np.int64),  # the key of everything that lasts
        ("concept", np.int64),  # the one that holds; during a blend, `old` or `new` by lot
        ("key", np.int64),  # the key of the instance's luck
        ("old", np.int64),  # the concept that is giving way
        ("new", np.int64),  # the phase's concept
        ("mix", np.float64),  # the share of `new`, below 1 only during a blend
        ("offset", np.int64),  # instances since the phase began
        ("length", np.int64),  # instances in the phase
        ("luck_seed", np.int64),  # the seed, through the salt if there is one
        ("world_seed", np.int64),  # the world's number, likewise
        ("timetable", np.int64),  # the lane's row of the table of phases
        ("steps", np.int64),  # taken in this instance so far
        ("earned", np.float64),  # in the instance of the latest step; a reset leaves it
        ("done", np.bool_),
        ("drift", np.bool_),  # a phase's first instance, or a probe's first warm-up
        ("probe", np.bool_),  # held out: no lifetime meets this instance
        ("changed", np.bool_),  # the world or the concept is not that of the lane's last instance
        ("phase", np.uint32),  # the last one that was looked up, and so the first to try
    ],
    align=True,
)

#: Held-out instances from this number on warm a probe up, and those before it are scored.
WARMUP = 1 << 30
#: What ``world`` may be, besides a world's number.
BY_SEED, FRESH = -1, -2

_WORLD, _INSTANCE, _PROBE, _BLEND = range(1, 5)  # labels of derived keys
_CONCEPT, _INSTANCES, _BLENDED, _START = range(4)  # what the table has of each phase


@inlined
def count_step(cursor: Record, limit: int, reward: float, over: bool) -> bool:
    """Book a step. Returns whether it is the last one allowed of an instance that isn't over."""
    cursor.earned = reward + (cursor.earned if cursor.steps else 0.0)
    cursor.steps += 1
    cursor.done = over | (cursor.steps >= limit)
    return bool(cursor.done & (not over))


@inlined
def move_on(cursor: Record, phases: Array, world: int, train: int) -> None:
    """Go to the next instance, if a step was taken. The rest is a clock's ``timetable``."""
    own = np.uint64(cursor.timetable)
    total = phases[own, -1, _START] + phases[own, -1, _INSTANCES]
    cursor.instance += cursor.steps > 0
    position = cursor.instance
    if position >= total:  # unsigned numbers divide sooner
        position = np.int64(np.uint64(position) % np.uint64(total))
    phase = cursor.phase
    if not 0 <= position - phases[own, phase, _START] < phases[own, phase, _INSTANCES]:
        phase = cursor.phase = _phase_at(position, phases[own])

    cursor.key = _instance_key(cursor.luck_seed, train, cursor.instance)
    cursor.offset = position - phases[own, phase, _START]
    cursor.length = phases[own, phase, _INSTANCES]
    cursor.old = cursor.new = concept = phases[own, phase, _CONCEPT]
    cursor.mix = 1.0
    if cursor.offset < phases[own, phase, _BLENDED] and cursor.instance > cursor.offset:
        cursor.old = phases[own, np.int64(phase) - 1, _CONCEPT]
        cursor.mix = (cursor.offset + 1) / (phases[own, phase, _BLENDED] + 1)
        if draw.derive(cursor.key, -_BLEND) * 2.0**-63 >= cursor.mix:
            concept = cursor.old
    cursor.probe, cursor.drift = False, cursor.offset == 0
    number = cursor.world_seed
    if world == FRESH:
        number = _instance_key(number, train, cursor.instance)
    _enter(cursor, concept, number, train)


@inlined
def hold_out(cursor: Record, concept: int, index: int, world: int, train: int) -> None:
    """Go to a concept's ``index``-th held-out instance."""
    cursor.key = _probe_key(cursor.luck_seed, train, concept, index)
    cursor.instance = cursor.offset = index
    cursor.length = 0
    cursor.old = cursor.new = concept
    cursor.mix = 1.0
    cursor.probe, cursor.drift = True, index == WARMUP
    number = cursor.world_seed
    if world == FRESH:
        number = _probe_key(number, train, concept, index)
    _enter(cursor, concept, number, train)


@inlined
def _phase_at(position: int, phases: Array) -> Any:
    phase, after = 0, len(phases)
    while after - phase > 1:
        middle = (phase + after) // 2
        phase, after = (middle, after) if phases[middle, _START] <= position else (phase, middle)
    return np.uint32(phase)


@inlined
def _instance_key(seed: int, train: int, instance: int) -> int:
    return draw.derive(draw.derive(seed, 2 * _INSTANCE + train), instance)


@inlined
def _probe_key(seed: int, train: int, concept: int, index: int) -> int:
    return draw.derive(draw.derive(draw.derive(seed, 2 * _PROBE + train), concept), index)


@inlined
def _enter(cursor: Record, concept: int, number: int, train: int) -> None:
    # The last bit of a world's key is its split, so the two families share no world.
    key = draw.derive(number, 2 * _WORLD) & ~1 | train
    cursor.changed = key != cursor.world or concept != cursor.concept
    cursor.world = key
    cursor.concept = concept
    cursor.steps = 0
    cursor.done = False
