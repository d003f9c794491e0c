"""Schedules: which concept holds during which instances."""

import functools
import os
import reprlib
from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from clenvs.core.config import checks
from clenvs.core.config.errors import ConfigError, unknown
from clenvs.core.config.files import fold_keys, read_file, user_path

MAX_INSTANCES = 10**12
MAX_CONCEPT = 10**6
MAX_PHASES = 10**7


class Phase(NamedTuple):
    """A run of instances under one concept. The old one fades during the first ``blend``."""

    #: The concept's number within the world.
    concept: int
    #: The phase's length.
    instances: int
    #: The number of first instances that may still be of the previous phase's concept.
    blend: int = 0


class Schedule:
    """A list of phases. Its length is the number of instances in a lifetime."""

    def __init__(self, phases: Iterable[Phase | Mapping[str, Any]], name: str = "custom") -> None:
        if isinstance(phases, str | bytes | Mapping) or not isinstance(phases, Iterable):
            raise ConfigError(f"phases must be a list, not {reprlib.repr(phases)}")
        self.name = name
        listed = checks.at_most("phases", phases, MAX_PHASES)
        self.phases = tuple(_phase(number, phase) for number, phase in enumerate(listed, 1))
        if not self.phases:
            raise ConfigError("the schedule is empty: it needs at least one phase")
        #: Each phase's first instance, and last the schedule's length.
        self.starts = tuple(accumulate((phase.instances for phase in self.phases), initial=0))
        checks.whole("the schedule's length", self.starts[-1], 1, MAX_INSTANCES)

    @classmethod
    def from_file(cls, path: str | os.PathLike[str]) -> "Schedule":
        """Read a TOML or JSON file with a ``phases`` list."""
        try:
            content = read_file(path)
            if isinstance(content, Mapping):
                content = fold_keys(content, ["phases"]).get("phases", [])
            return cls(content, Path(path).name)
        except ConfigError as error:
            raise ConfigError(f"{os.fspath(path)}: {error}") from None

    @classmethod
    def random(cls, seed: int, phases: int = 5, instances: int = 100) -> "Schedule":
        """One schedule, drawn by lot. All worlds share it, unless ``timing="random"``.

        A phase lasts from half to one and a half times ``instances``. Each drift goes to a new
        concept or, with even odds, back to an earlier one.
        """
        rng = np.random.default_rng(checks.whole("seed", seed))
        instances = checks.whole("instances", instances, 1, MAX_INSTANCES)
        order = [0]
        for _ in range(checks.whole("phases", phases, 1, MAX_CONCEPT) - 1):
            absent = sorted(set(order) - {order[-1]})
            returns = absent and rng.random() < 0.5
            order.append(int(rng.choice(absent)) if returns else max(order) + 1)
        lengths = rng.integers((instances + 1) // 2, instances * 3 // 2 + 1, len(order))
        return cls(map(Phase, order, lengths.tolist()), "random")

    def stretched(self, factor: float) -> "Schedule":
        """The same schedule with every length times ``factor``, rounded, and at least 1."""
        factor = checks.number("stretch", checks.positive("stretch", factor), high=MAX_INSTANCES)
        return Schedule(
            (
                Phase(concept, max(1, round(instances * factor)), round(blend * factor))
                for concept, instances, blend in self.phases
            ),
            self.name,
        )

    @property
    def concepts(self) -> list[int]:
        """The distinct concepts, in rising order."""
        return sorted({phase.concept for phase in self.phases})

    @property
    def arrivals(self) -> list[int]:
        """The phases that drift to a concept not met before."""
        first = {phase.concept: p for p, phase in reversed(list(enumerate(self.phases)))}
        return sorted(first.values())[1:]

    @property
    def returns(self) -> list[int]:
        """The phases that drift back to an earlier concept."""
        order, arrivals = [phase.concept for phase in self.phases], set(self.arrivals)
        return [p for p in range(1, len(order)) if order[p] != order[p - 1] and p not in arrivals]

    def to_list(self) -> list[dict[str, int]]:
        """The phases as plain data."""
        return [phase._asdict() for phase in self.phases]

    def __len__(self) -> int:
        return self.starts[-1]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Schedule) and self.phases == other.phases

    def __hash__(self) -> int:
        return hash(self.phases)

    def __repr__(self) -> str:
        return f"Schedule({self.to_list()}, name={self.name!r})"


def standard_presets(length: int, short: int) -> dict[str, Schedule]:
    """The presets, for phases of ``length`` instances and ``short`` instances in all."""
    return dict(_standard_presets(length, short))


@functools.lru_cache(typed=True)  # they are most of the time of making an environment
def _standard_presets(length: int, short: int) -> dict[str, Schedule]:
    order = [0, 1, 0, 2, 1]
    # Each block of five brings two new concepts and recalls the block before and the very first.
    long = order + [c for n in range(3, 21, 2) for c in (n, n - 1, n + 1, 0, n)]
    phases = {
        "default": [Phase(concept, length) for concept in order],
        "stationary": [Phase(0, 5 * length)],
        "abrupt": [Phase(concept, length) for concept in range(5)],
        "gradual": [Phase(c, length, length // 2 if p else 0) for p, c in enumerate(order)],
        "recurring": [Phase(p % 2, length) for p in range(6)],
        "short": [Phase(c, max(1, (short + 4 - p) // 5)) for p, c in enumerate(order)],
        "long": [Phase(concept, length) for concept in long],
        "revisits": revisits(length),
    }
    return {name: Schedule(preset, name) for name, preset in phases.items()}


def revisits(length: int, concepts: int = 4) -> list[Phase]:
    """Twenty phases, each a quarter of ``length``, among four concepts or as many as there are."""
    order = [0, 1, 0, 2, 1, 3, 0, 2, 3, 1, 2, 0, 3, 2, 1, 0, 3, 1, 2, 3]
    if concepts < 4:
        order = [place % concepts for place in range(len(order))]
    return [Phase(concept, max(1, round(length / 4))) for concept in order]


def resolve_schedule(value: Any, presets: Mapping[str, Schedule]) -> Schedule:
    """What the ``schedule`` keyword means: a preset, a file, a list of phases or a Schedule."""
    if isinstance(value, Schedule):
        return value
    if isinstance(value, str) and value.lower() in presets:
        return presets[value.lower()]
    if isinstance(value, str) and not Path(value).suffix and not os.path.exists(user_path(value)):
        raise unknown("schedule", value, presets)
    if isinstance(value, str | os.PathLike):
        return Schedule.from_file(value)
    if isinstance(value, Sequence):
        return Schedule(value)
    raise ConfigError(
        f"schedule must be a preset's name, a list of phases or a file, not {reprlib.repr(value)}"
    )


def _phase(number: int, value: Any) -> Phase:
    try:
        if not isinstance(value, Phase | Mapping):
            raise ConfigError(f"expected concept and instances by name, not {reprlib.repr(value)}")
        fields = value._asdict() if isinstance(value, Phase) else fold_keys(value, Phase._fields)
        for name in ("concept", "instances"):
            if name not in fields:
                raise ConfigError(f"the key {name!r} is missing")
        instances = checks.whole("instances", fields["instances"], 1)
        return Phase(
            checks.whole("concept", fields["concept"], 0, MAX_CONCEPT),
            instances,
            checks.whole("blend", fields.get("blend", 0), 0, instances),
        )
    except ConfigError as error:
        raise ConfigError(f"phase {number}: {error}") from None
