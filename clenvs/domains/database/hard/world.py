"""The shape of a world's warehouse, its policies, and what a drift does to them."""

import functools
from dataclasses import dataclass, replace
from enum import Enum
from typing import NamedTuple

import numpy as np

from clenvs.core.kernels import draw
from clenvs.domains.database.hard.picking import pick
from clenvs.domains.database.hard.policies import Policies, draw_policies, revised
from clenvs.domains.database.hard.records import YEARS, company_of
from clenvs.domains.database.naming import STYLES, VARIANTS
from clenvs.domains.database.subjects import ATTRIBUTES, SUBJECTS

#: The systems that can have loaded a ledger. No name tells whether it is still in use.
SYSTEMS = ("erp", "ods", "core", "mart", "edw", "hub", "ops", "fin")

Partition = Enum("Partition", "NONE BY_YEAR BY_SITE")
#: Adjustments are columns of the lines, rows of one table, or in a table each.
Adjustments = Enum("Adjustments", "COLUMNS ROWS TABLES")
Clock = Enum("Clock", "DATE EPOCH_SECONDS YYYYMMDD")
#: What marks a deleted order. With none, it is gone.
Deletion = Enum("Deletion", "NONE IS_DELETED IS_ACTIVE DELETED_AT")
#: What marks a party's current row. With none, it has no other.
History = Enum("History", "NONE IS_CURRENT VALID_TO VERSION")

_PARITY = -3  # the label of a key derived from the world's


@dataclass(frozen=True)
class Ledger:
    """One system's tables of the sales."""

    system: str
    #: Whether each line repeats its order's columns, in one table.
    is_flat: bool
    partition: Partition
    adjustments: Adjustments
    #: Whether statuses are codes, with a table that explains them.
    is_coded: bool
    in_cents: bool
    clock: Clock
    deletion: Deletion
    #: Which synonyms name its columns.
    variant: int
    has_duplicates: bool = False
    #: The months that it holds. A stale ledger lacks the latest.
    months: int = 12 * YEARS


@dataclass(frozen=True)
class Layout:
    """A warehouse's schema."""

    subject: int
    style: int
    first_year: int
    live: Ledger
    #: For each attribute, whether it is in a table of its own.
    snowflaked: tuple[bool, ...]
    history: History
    #: Whether both sources' rows are in one table.
    merges_sources: bool
    stale: tuple[Ledger, ...] = ()


class Concept(NamedTuple):
    """All that is hidden."""

    world: int
    layout: Layout
    policies: Policies
    #: The concept that brought this layout.
    migration: int = 0

    @property
    def key(self) -> tuple[str, int, int]:
        """Names the warehouse's content."""
        return "database-hard", self.world, self.migration


@functools.lru_cache(1024)
def concept_of(world: int, concept: int) -> Concept:
    """Concept 0 is the company as founded. The others migrate it or revise policies, by turns."""
    rng = np.random.default_rng(draw.derive(world, concept))
    if concept == 0:
        return Concept(world, _found(world, rng), draw_policies(rng))
    first = concept_of(world, 0)
    if concept % 2 == draw.derive(world, _PARITY) % 2:
        return first._replace(layout=_migrate(first.layout, rng), migration=concept)
    return first._replace(policies=revised(first.policies, rng))


def _found(world: int, rng: np.random.Generator) -> Layout:
    live, retired = (_ledger(str(system), rng) for system in rng.permutation(SYSTEMS)[:2])
    return Layout(
        subject=int(rng.integers(len(SUBJECTS))),
        style=int(rng.integers(len(STYLES))),
        first_year=company_of(world).first_year,
        live=live,
        snowflaked=tuple((rng.random(ATTRIBUTES) < 0.5).tolist()),
        history=pick(list(History), rng),
        merges_sources=rng.random() < 0.5,
        stale=(replace(retired, months=int(rng.integers(20, 31))),),
    )


def _migrate(layout: Layout, rng: np.random.Generator) -> Layout:
    """A new system takes over the sales, the old one's tables stay, and an attribute moves."""
    taken = {ledger.system for ledger in (layout.live, *layout.stale)}
    system = str(rng.choice([each for each in SYSTEMS if each not in taken]))
    moved = rng.integers(ATTRIBUTES)
    return replace(
        layout,
        live=replace(_ledger(system, rng), is_flat=not layout.live.is_flat),
        snowflaked=tuple(was != bool(n == moved) for n, was in enumerate(layout.snowflaked)),
        stale=(*layout.stale, replace(layout.live, months=int(rng.integers(31, 41)))),
    )


def _ledger(system: str, rng: np.random.Generator) -> Ledger:
    is_flat, is_coded, in_cents, has_duplicates = (rng.random(4) < 0.5).tolist()
    return Ledger(
        system,
        is_flat,
        pick(list(Partition), rng),
        pick(list(Adjustments), rng),
        is_coded,
        in_cents,
        pick(list(Clock), rng),
        pick(list(Deletion), rng),
        int(rng.integers(VARIANTS)),
        has_duplicates,
    )
