"""How a world stores its records, and what a migration does to that. No row is made here."""

import functools
from typing import Any, NamedTuple

import numpy as np

from clenvs.core.kernels import draw
from clenvs.domains.database.naming import STYLES, VARIANTS, Naming, naming_of
from clenvs.domains.database.subjects import ATTRIBUTES, FACTS, STATUSES, SUBJECTS

#: How a time is stored.
ISO, SECONDS, MILLISECONDS = range(3)
#: Where an attribute is: copied into the facts, in its dimension, or in a table of its own.
IN_FACT, IN_DIMENSION, IN_LOOKUP = range(3)


class Storage(NamedTuple):
    """One table of a fact's records. ``table`` and the columns are variants of a name."""

    fact: int
    table: int
    money: int
    quantity: int
    date: int
    status: int
    #: 0 if deleted records are gone, or else 1 + the variant of the column that marks them.
    deleted: int
    cents: bool
    clock: int
    #: The code of each status, from 1; all 0 if statuses are words.
    codes: tuple[int, ...]
    duplicated: bool
    #: Whether money and quantity have moved to a table of details.
    split: bool = False
    #: The share of the records, oldest first, that it holds. A stale copy lacks the latest.
    share: float = 1.0


class Layout(NamedTuple):
    """A concept: a world's schema after some migration."""

    world: int
    concept: int
    subject: int
    style: int
    live: tuple[Storage, ...]
    stale: tuple[Storage, ...]
    #: Each attribute's place, and the variant of its name.
    places: tuple[int, ...]
    labels: tuple[int, ...]

    @property
    def naming(self) -> Naming:
        return naming_of(self.subject, self.style)

    @property
    def key(self) -> tuple[str, int, int]:
        """Names the warehouse's content."""
        return "database", self.world, self.concept

    def parameters(self) -> dict[str, Any]:
        """What an oracle is told: each field of the live tables, with a row a fact, and more."""
        fields = zip(Storage._fields[1:-1], list(zip(*self.live, strict=True))[1:-1], strict=True)
        return {
            **{name: np.array(values) for name, values in fields},
            "places": np.array(self.places),
            "labels": np.array(self.labels),
            "subject": self.subject,
            "style": self.style,
        }


@functools.lru_cache(1024)
def layout_of(world: int, concept: int) -> Layout:
    """Concept 0 is the warehouse as first built. Every other is one migration away from it."""
    rng = np.random.default_rng(draw.derive(world, concept))
    return _migrate(layout_of(world, 0), concept, rng) if concept else _found(world, rng)


def _found(world: int, rng: np.random.Generator) -> Layout:
    # Each fact was built by another team, so each quirk is in at least one fact and not in all.
    def some() -> list[bool]:
        return rng.permutation([True, False, rng.random() < 0.5]).tolist()

    cents, coded, marked, duplicated = some(), some(), some(), some()
    clocks = rng.permutation([ISO, MILLISECONDS, int(rng.integers(3))]).tolist()
    live = []
    for fact in range(FACTS):
        table, money, quantity, date, status, flag = rng.integers(VARIANTS, size=6).tolist()
        names = fact, table, money, quantity, date, status, (1 + flag) * marked[fact]
        codes = _codes(rng) if coded[fact] else (0,) * STATUSES
        live.append(Storage(*names, cents[fact], clocks[fact], codes, duplicated[fact]))
    copied = live[rng.integers(FACTS)]
    stale = copied._replace(table=_other(copied.table, rng), share=rng.uniform(0.35, 0.5))
    places = rng.permutation([IN_DIMENSION, IN_LOOKUP, *rng.integers([1, 0], 3).tolist()])
    labels = rng.integers(VARIANTS, size=ATTRIBUTES)
    subject, style = int(rng.integers(len(SUBJECTS))), int(rng.integers(len(STYLES)))
    return Layout(
        world,
        0,
        subject,
        style,
        tuple(live),
        (stale,),
        tuple(places.tolist()),
        tuple(labels.tolist()),
    )


def _migrate(base: Layout, concept: int, rng: np.random.Generator) -> Layout:
    """Split one fact's table, convert another's values, rename a third's columns."""
    split, converted, renamed = (base.live[fact] for fact in rng.permutation(FACTS))

    legacy = split._replace(share=rng.uniform(0.5, 0.75))
    taken = {each.table for each in (split, *base.stale) if each.fact == split.fact}
    split = split._replace(table=int(rng.choice(sorted({*range(VARIANTS)} - taken))), split=True)

    converted = converted._replace(cents=not converted.cents)
    if rng.random() < 0.5:
        converted = converted._replace(clock=_other(converted.clock, rng))
    if rng.random() < 0.5:
        converted = converted._replace(codes=_codes(rng))

    columns: dict[str, Any] = {
        column: _other(getattr(renamed, column), rng)
        for column in rng.permutation(["money", "quantity", "date", "status"])[:2].tolist()
    }
    if rng.random() < 0.5:  # deleted records are purged and their mark dropped, or begin to stay
        columns["deleted"] = 0 if renamed.deleted else 1 + int(rng.integers(VARIANTS))
    renamed = renamed._replace(**columns)

    # One attribute's column is dropped where it was, for another join path, and one is renamed.
    places, labels = list(base.places), list(base.labels)
    moved, relabelled = rng.permutation(ATTRIBUTES)[:2]
    places[moved] = IN_DIMENSION if places[moved] == IN_LOOKUP else IN_LOOKUP
    labels[relabelled] = _other(labels[relabelled], rng)
    return base._replace(
        concept=concept,
        live=tuple(sorted([split, converted, renamed])),
        stale=(*base.stale, legacy),
        places=tuple(places),
        labels=tuple(labels),
    )


def _codes(rng: np.random.Generator) -> tuple[int, ...]:
    return tuple((1 + rng.permutation(STATUSES)).tolist())


def _other(choice: int, rng: np.random.Generator) -> int:
    """Another of three choices."""
    return (choice + int(rng.integers(1, 3))) % 3
