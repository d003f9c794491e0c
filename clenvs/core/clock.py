"""Where each lane stands in its lifetime: its world, instance, concept and key."""

import secrets
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from clenvs.core import checks, draw
from clenvs.core.batches import CLOCK_KEYS, Array, Info
from clenvs.core.errors import ConfigError
from clenvs.core.jit import Record, inlined, kernel
from clenvs.core.schedule import Schedule, resolve_schedule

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
        ("steps", np.int64),  # taken in this instance so far
        ("earned", np.float64),  # in the instance of the latest step; a reset leaves it
        ("done", np.bool_),
        ("drift", np.bool_),  # a phase's first instance, or a probe's first warm-up
        ("probe", np.bool_),  # held out: no lifetime meets this instance
        ("changed", np.bool_),  # the world or the concept is not that of the lane's last instance
    ],
    align=True,
)

KEYWORDS = ("schedule", "stretch", "world", "split", "reveal")
SPLITS = ("test", "train")
REVEALS = ("nothing", "drift", "concept")
RESEEDS_BEFORE_WARNING = 20
#: Held-out instances from this number on warm a probe up, and those before it are scored.
WARMUP = 1 << 30

_SHOWN = {each: CLOCK_KEYS[: 1 + rank] for rank, each in enumerate(REVEALS)}
_BY_SEED, _FRESH = -1, -2  # what `world` may be, besides a world's number
_WORLD, _INSTANCE, _PROBE, _BLEND = range(1, 5)  # labels of derived keys
_CONCEPT, _INSTANCES, _BLENDED, _START = range(4)  # columns of the table of phases


class Clock:
    """The cursors of a batch of lanes, and the rules by which resets move them."""

    def __init__(
        self,
        size: int,
        presets: Mapping[str, Schedule],
        schedule: Any = "default",
        stretch: float = 1,
        world: int | str | None = None,
        split: str = "test",
        reveal: str = "nothing",
    ) -> None:
        self.schedule = resolve_schedule(schedule, presets).stretched(stretch)
        self.stretch = float(stretch)
        self.world = world
        self.split = checks.one_of("split", split, SPLITS)
        self.reveal = checks.one_of("reveal", reveal, REVEALS)
        self.cursors = np.zeros(size, CURSOR)
        self.cursors["world"] = -1
        self.lanes = np.arange(size)
        self.started = False
        self._phases = np.column_stack([self.schedule.phases, self.schedule.starts[:-1]])
        self._train = SPLITS.index(self.split)
        self._reseeds = 0
        self._warned = False

    @property
    def world(self) -> int | str | None:
        """A world's number, ``"fresh"``, or None where the seed picks it."""
        named: dict[int, str | None] = {_BY_SEED: None, _FRESH: "fresh"}
        return named.get(self._world, self._world)

    @world.setter
    def world(self, world: int | str | None) -> None:
        if isinstance(world, str):
            checks.one_of("world", world, ["fresh"])
            self._world = _FRESH
        else:
            self._world = _BY_SEED if world is None else checks.whole("world", world)

    @property
    def timetable(self) -> tuple[Array, int, int]:
        """What a kernel needs to move a cursor on."""
        return self._phases, self._world, self._train

    def reset(self, lanes: Array, seed: Any, options: Mapping[str, Any] | None) -> None:
        """Do what ``reset(seed=, options=)`` means for these lanes.

        ``seed`` is the first lane's, or a list with a seed or None for every lane of the batch.
        """
        if seed is None and not options and self.started:
            self._reseeds = 0 if self.cursors["steps"][lanes[0]] else self._reseeds
            self.advance(lanes)
            return
        seeds = self._seeds(seed)[lanes]
        jump = (options or {}).get("instance")
        if jump is not None:
            jump = checks.whole("instance", jump, 0, 2**62)
        if not self.started and len(lanes) < len(self.lanes):
            raise ConfigError("the first reset must reset every lane")

        before, seeded = self.cursors[lanes], seeds >= 0
        played = before["steps"] > 0
        if played.any() or not self.started:
            self._count_reseed(bool(seeded.all()) and jump is None)
        unseeded = before["seed"] if self.started else secrets.randbits(62) + lanes
        self.cursors["seed"][lanes] = np.where(seeded, seeds, unseeded)
        instances = np.where(seeded, 0, before["instance"] + played)
        self.jump(lanes, instances if jump is None else jump)

    def advance(self, lanes: Array) -> None:
        """Move on one instance, in those of the lanes that have taken a step."""
        _advance(self.cursors, lanes, *self.timetable)

    def jump(self, lanes: Array, instance: int | Array) -> None:
        """Go to an instance, which may differ by lane."""
        self.cursors["instance"][lanes] = instance
        self.cursors["steps"][lanes] = 0
        self.started = True
        self.advance(lanes)

    def probe(self, lanes: Array, concept: int, index: int) -> None:
        """Go to a concept's ``index``-th held-out instance."""
        self.started = True
        _probe(self.cursors, lanes, concept, index, self._world, self._train)

    def info(self, lanes: Array) -> Info:
        """What ``info`` says of the schedule."""
        return {name: self.cursors[name][lanes] for name in _SHOWN[self.reveal]}

    def _seeds(self, seed: Any) -> Array:
        """A seed for each lane, with -1 for none."""
        size = len(self.lanes)
        if seed is None:
            return np.full(size, -1)
        if np.ndim(seed) == 0:
            return checks.whole("seed", seed, 0, checks.LARGEST - size + 1) + self.lanes
        if len(seed) != size:
            raise ConfigError(f"expected one seed or {size}, not {len(seed)}")
        return np.array([-1 if each is None else checks.whole("seed", each) for each in seed])

    def _count_reseed(self, reseeded: bool) -> None:
        self._reseeds = self._reseeds + 1 if reseeded else 0
        if self._reseeds >= RESEEDS_BEFORE_WARNING and not self._warned:
            self._warned = True
            warnings.warn(
                f"reset(seed=...) came before each of {self._reseeds} episodes in a row. A seed "
                "starts a new lifetime and throws the world away: seed once, then call reset().",
                stacklevel=4,
            )


def concepts_played(schedule: Schedule, seeds: Array, split: str = "test") -> Array:
    """The concept of every instance, worlds by instances. Worlds differ only during blends."""
    clock = Clock(len(seeds), {}, schedule, split=split)
    clock.cursors["seed"] = seeds
    concepts = np.empty((len(seeds), len(schedule)), np.int32)
    for start, phase in zip(schedule.starts, schedule.phases, strict=False):
        concepts[:, start : start + phase.instances] = phase.concept
        for instance in range(start, start + phase.blend):
            clock.jump(clock.lanes, instance)
            concepts[:, instance] = clock.cursors["concept"]
    return concepts


@inlined
def count_step(cursor: Record, limit: int, reward: float, over: bool) -> bool:
    """Book a step. Returns whether it is the last one allowed of an instance that isn't over."""
    cursor.earned = reward + (cursor.earned if cursor.steps else 0.0)
    cursor.steps += 1
    cursor.done = over | (cursor.steps >= limit)
    return bool(cursor.done & (not over))


@inlined
def move_on(cursor: Record, phases: Array, world: int, train: int) -> None:
    """``Clock.advance`` for one lane. The other arguments are the clock's ``timetable``."""
    total = phases[-1, _START] + phases[-1, _INSTANCES]
    cursor.instance += cursor.steps > 0
    position = cursor.instance if cursor.instance < total else cursor.instance % total
    phase, after = 0, len(phases)
    while after - phase > 1:
        middle = (phase + after) // 2
        phase, after = (middle, after) if phases[middle, _START] <= position else (phase, middle)

    cursor.key = draw.derive(draw.derive(cursor.seed, 2 * _INSTANCE + train), cursor.instance)
    cursor.offset = position - phases[phase, _START]
    cursor.length = phases[phase, _INSTANCES]
    cursor.old = cursor.new = concept = phases[phase, _CONCEPT]
    cursor.mix = 1.0
    if cursor.offset < phases[phase, _BLENDED] and cursor.instance > cursor.offset:
        cursor.old = phases[phase - 1, _CONCEPT]
        cursor.mix = (cursor.offset + 1) / (phases[phase, _BLENDED] + 1)
        if draw.derive(cursor.key, -_BLEND) * 2.0**-63 >= cursor.mix:
            concept = cursor.old
    cursor.probe, cursor.drift = False, cursor.offset == 0
    _enter(cursor, concept, world, train)


@kernel
def _advance(cursors: Array, lanes: Array, phases: Array, world: int, train: int) -> None:
    for lane in lanes:
        move_on(cursors[lane], phases, world, train)


@kernel
def _probe(cursors: Array, lanes: Array, concept: int, index: int, world: int, train: int) -> None:
    for lane in lanes:
        cursor = cursors[lane]
        family = draw.derive(draw.derive(cursor.seed, 2 * _PROBE + train), concept)
        cursor.key = draw.derive(family, index)
        cursor.instance = cursor.offset = index
        cursor.length = 0
        cursor.old = cursor.new = concept
        cursor.mix = 1.0
        cursor.probe, cursor.drift = True, index == WARMUP
        _enter(cursor, concept, world, train)


@inlined
def _enter(cursor: Record, concept: int, world: int, train: int) -> None:
    number = cursor.seed if world == _BY_SEED else cursor.key if world == _FRESH else world
    # The last bit of a world's key is its split, so the two families share no world.
    key = draw.derive(number, 2 * _WORLD) & ~1 | train
    cursor.changed = key != cursor.world or concept != cursor.concept
    cursor.world = key
    cursor.concept = concept
    cursor.steps = 0
    cursor.done = False
