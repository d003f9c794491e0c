"""Where each lane stands in its lifetime: its world, instance, concept and key."""

import secrets
from collections.abc import Iterable, Mapping
from typing import Any, Protocol, runtime_checkable

import numpy as np
from gymnasium.error import ResetNeeded
from numpy.typing import ArrayLike

from clenvs.core.batches import CLOCK_KEYS, Array, Info
from clenvs.core.config import checks, limits
from clenvs.core.config.errors import ConfigError
from clenvs.core.env import salt as salting
from clenvs.core.env.dealer import Dealer
from clenvs.core.env.reseeding import Reseeding
from clenvs.core.env.schedule import Schedule, resolve_schedule
from clenvs.core.env.timing import TIMINGS, as_schedule, draw_phases, require_order
from clenvs.core.kernels.cursor import BY_SEED, CURSOR, FRESH, count_step, hold_out, move_on
from clenvs.core.kernels.jit import in_place

KEYWORDS = ("schedule", "stretch", "world", "split", "reveal", "timing", "salt")
SPLITS = ("test", "train")
REVEALS = ("nothing", "drift", "concept")

#: What ``info`` tells beside the instance, for each value of ``reveal``.
REVEALED = {each: CLOCK_KEYS[1 : 1 + rank] for rank, each in enumerate(REVEALS)}
#: The fields of a cursor that a pickle keeps. The others follow from them.
_POSITION = ("seed", "instance", "world", "concept", "probe", "steps", "earned", "done")


class Clock:
    """The cursors of a batch of lanes. Others may read ``cursors``, and only a clock moves them."""

    def __init__(
        self,
        size: int,
        presets: Mapping[str, Schedule],
        schedule: Any = "default",
        stretch: float = 1,
        world: int | str | None = None,
        split: str = "test",
        reveal: str = "nothing",
        timing: str = "fixed",
        salt: str | None = None,
    ) -> None:
        self.schedule = resolve_schedule(schedule, presets).stretched(stretch)
        self.stretch = float(stretch)
        self.split = checks.one_of("split", split, SPLITS)
        self.reveal = checks.one_of("reveal", reveal, REVEALS)
        self.timing = checks.one_of("timing", timing, TIMINGS)
        self.salt = salting.checked(salt)
        self.cursors = np.zeros(size, CURSOR)
        self.cursors["world"] = -1
        self.lanes = np.arange(size)
        self.started = False
        #: If there is one, it picks each lane's next instance.
        self.dealer: Dealer | None = None
        self._train = SPLITS.index(self.split)
        self._timed_by = BY_SEED  # the world whose timing is played
        self._lifetimes: Array | None = None  # by lane: the seed that picks its world and timing
        self._phases = np.column_stack([self.schedule.phases, self.schedule.starts[:-1]])[None]
        if self.timing == "random":
            require_order(self.schedule)
            limits.require_memory(
                size * self._phases.nbytes,
                f"the random timing of {len(self.schedule.phases):,} phases in {size:,} lanes",
                "use fewer of either",
            )
            self._phases = self._phases.repeat(size, axis=0)
            self.cursors["timetable"] = self.lanes
        self.world = world
        self._reseeding = Reseeding()

    @property
    def world(self) -> int | str | None:
        """A world's number, ``"fresh"``, or None where the seed picks it.

        A change to fresh worlds leaves the timing as it was, so that both arms drift together.
        """
        return _world_named(self._world)

    @world.setter
    def world(self, world: int | str | None) -> None:
        if isinstance(world, str):
            checks.one_of("world", world, ["fresh"])
            self._world = FRESH
        else:
            self._world = BY_SEED if world is None else checks.whole("world", world)
            self._timed_by = self._world
        self._seed(self.lanes, self.cursors["seed"])

    @property
    def timed_by(self) -> int | str | None:
        """The world whose random timing is played, or None where the seed picks it."""
        return _world_named(self._timed_by)

    @property
    def timetable(self) -> tuple[Array, int, int]:
        """What a kernel needs to move a cursor on."""
        return self._phases, self._world, self._train

    @property
    def phases(self) -> Array:
        """What each lane's lifetime plays: lanes by phases by the fields of ``Phase``."""
        return self._phases[self.cursors["timetable"], :, :-1]

    def schedule_of(self, lane: int) -> Schedule:
        """What a lane's lifetime plays. Under random timing that is not ``schedule``."""
        if self.timing == "fixed":
            return self.schedule
        self.require_started()
        return as_schedule(
            self._phases[self.cursors["timetable"][lane], :, :-1], self.schedule.name
        )

    def reset(self, lanes: Array, seed: Any, options: Mapping[str, Any] | None) -> None:
        """Do what ``reset(seed=, options=)`` means for these lanes.

        ``seed`` is the first lane's, or a list with a seed or None for every lane of the batch.
        """
        if seed is None and not options and self.started:
            if self.cursors["steps"][lanes[0]]:
                self._reseeding.reseeds = 0
            self.advance(lanes)
            return
        if self.dealer:
            self.dealer.deal(self.cursors, lanes)
        seeds = self._seeds(seed)[lanes]
        jump = (options or {}).get("instance")
        if jump is not None:
            jump = checks.whole("instance", jump, 0, 2**62)
        if not self.started and len(lanes) < len(self.lanes):
            raise ConfigError("the first reset must reset every lane")

        before, seeded = self.cursors[lanes], seeds >= 0
        played = before["steps"] > 0
        if played.any() or not self.started:
            self._reseeding.count_reseed(bool(seeded.all()) and jump is None)
        if self.started and seeded[0] and jump is None:
            self._reseeding.count_restart(before[0], seeds[0], len(self.schedule))
        unseeded = before["seed"] if self.started else secrets.randbits(62) + lanes
        if (starting := seeded | (not self.started)).any():
            self._seed(lanes[starting], np.where(seeded, seeds, unseeded)[starting])
        instances = np.where(seeded, 0, before["instance"] + played)
        self.jump(lanes, instances if jump is None else jump)

    def require_started(self) -> None:
        """Raise unless a lifetime has started."""
        if not self.started:
            raise ResetNeeded("call reset() first")

    def set_seeds(self, seeds: ArrayLike, lifetimes: ArrayLike | None = None) -> None:
        """Give each lane the lifetime in which its next jump or probe is to be.

        With ``lifetimes``, those seeds pick the lanes' worlds and timing from now on, whatever the
        seeds of their luck.
        """
        self._lifetimes = None if lifetimes is None else np.full(len(self.lanes), lifetimes)
        self._seed(self.lanes, np.full(len(self.lanes), seeds, np.int64))

    def advance(self, lanes: Array) -> None:
        """Move on one instance, in those of the lanes that have taken a step."""
        if self.dealer:
            self.dealer.deal(self.cursors, lanes)
        _advance(self.cursors, lanes, self._phases, self._world, self._train)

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

    def survey(self) -> Array:
        """Go through each lane's lifetime. Returns its concepts, lanes by instances."""
        concepts = np.empty((len(self.lanes), len(self.schedule)), np.int32)
        _survey(self.cursors, self._phases, self._world, self._train, concepts)
        return concepts

    def rewind(self) -> None:
        """Go back to the start of each lane's instance, for a domain that has seen none."""
        self.cursors["steps"], self.cursors["done"], self.cursors["changed"] = 0, False, True

    def count_step(self, lanes: Array, limit: int, rewards: Array, over: Array) -> Array:
        """Book a step. Returns which instances it cuts short, by being the last one allowed."""
        truncated = np.empty(len(lanes), np.bool_)
        _count_step(self.cursors, lanes, limit, rewards, over, truncated)
        return truncated

    def info(self, lanes: Array) -> Info:
        """What ``info`` says of the schedule."""
        instances = self.cursors["instance"]
        info = {"instance": instances.copy() if lanes is self.lanes else instances[lanes]}
        for name in REVEALED[self.reveal]:
            info[name] = self.cursors[name][lanes]
        return info

    def __getstate__(self) -> dict[str, Any]:
        position = {name: self.cursors[name].copy() for name in _POSITION}
        keywords = {name: getattr(self, name) for name in KEYWORDS}
        return {
            **keywords,
            "timed_by": self._timed_by,
            "lifetimes": self._lifetimes,
            "dealer": self.dealer,
            "started": self.started,
            "cursors": position,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        position = state["cursors"]  # release 0.1.0 wrote whole cursors, and the world's code
        world = state["world"] if "world" in state else _world_named(state["_world"])
        size, schedule = len(position["seed"]), state["schedule"]
        later = {name: state[name] for name in ("timing", "salt") if name in state}
        Clock.__init__(self, size, {}, schedule, 1, world, state["split"], state["reveal"], **later)
        self._timed_by = state.get("timed_by", self._timed_by)
        self.stretch = state["stretch"]  # the schedule has it already
        self.set_seeds(position["seed"], state.get("lifetimes"))
        if state["started"]:
            self.jump(self.lanes, position["instance"])
            for lane in np.flatnonzero(position["probe"]):
                self.probe(
                    self.lanes[[lane]], position["concept"][lane], position["instance"][lane]
                )
        for name in _POSITION:
            self.cursors[name] = position[name]
        self.dealer = state.get("dealer")

    def _seed(self, lanes: Array, seeds: Array) -> None:
        """Give lanes their seeds, and all that follows from them: luck, world and timing."""
        picked = {
            BY_SEED: seeds if self._lifetimes is None else self._lifetimes[lanes],
            FRESH: seeds,
        }

        def of_world(purpose: str, world: int) -> Array:
            numbers = picked[world] if world in picked else np.full(len(seeds), world)
            return salting.salted(self.salt, purpose, np.ascontiguousarray(numbers))

        self.cursors["seed"][lanes] = seeds
        self.cursors["luck_seed"][lanes] = salting.salted(self.salt, "luck", seeds)
        self.cursors["world_seed"][lanes] = of_world("world", self._world)
        if self.timing == "random":
            phases = draw_phases(self.schedule, of_world("timing", self._timed_by), self._train)
            lengths = phases[..., 1]
            self._phases[lanes] = np.dstack([phases, lengths.cumsum(axis=1) - lengths])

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


@runtime_checkable
class Scheduled(Protocol):
    """An environment that keeps to a schedule, in any library's interface."""

    @property
    def clock(self) -> Clock: ...


def concepts_played(schedule: Schedule, seeds: Array, split: str = "test") -> Array:
    """The concept of every instance, worlds by instances, with fixed timing and no salt."""
    clock = Clock(len(seeds), {}, schedule, split=split)
    clock.set_seeds(seeds)
    return clock.survey()


def lane_seeds(seeds: ArrayLike, lanes: int) -> Array:
    """The seeds of the luck of these lifetimes' lanes: ``seed * lanes + k``, wrapped at 2**63."""
    first = np.asarray(seeds, np.int64)[:, None] * lanes
    return ((first + np.arange(lanes)) & checks.LARGEST).ravel()


def pinned_world(clocks: Iterable[Clock], or_fresh: bool = False) -> int | None:
    """The one world that all these clocks were given, if there is one.

    With ``or_fresh``, also if they have been changed to fresh worlds since.
    """
    world, *others = {clock.timed_by if or_fresh else clock.world for clock in clocks} or [None]
    return world if isinstance(world, int) and not others else None


def _world_named(code: int) -> int | str | None:
    return None if code == BY_SEED else "fresh" if code == FRESH else code


@in_place
def _advance(cursors: Array, lanes: Array, phases: Array, world: int, train: int) -> None:
    for lane in lanes:
        move_on(cursors[lane], phases, world, train)


@in_place
def _survey(cursors: Array, phases: Array, world: int, train: int, concepts: Array) -> None:
    for lane in range(len(cursors)):
        cursor = cursors[lane]
        for instance in range(concepts.shape[1]):
            cursor.instance, cursor.steps = instance, 0
            move_on(cursor, phases, world, train)
            concepts[lane, instance] = cursor.concept


@in_place
def _probe(cursors: Array, lanes: Array, concept: int, index: int, world: int, train: int) -> None:
    for lane in lanes:
        hold_out(cursors[lane], concept, index, world, train)


@in_place
def _count_step(
    cursors: Array, lanes: Array, limit: int, rewards: Array, over: Array, truncated: Array
) -> None:
    for row in range(len(lanes)):
        truncated[row] = count_step(cursors[lanes[row]], limit, rewards[row], over[row])
