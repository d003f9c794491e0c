"""A whole warehouse: its ledgers, its dimensions, copies of them, and other departments' tables."""

import numpy as np

from clenvs.core.kernels import draw
from clenvs.domains.database.hard.columns import Columns, select
from clenvs.domains.database.hard.decoys import decoy_tables
from clenvs.domains.database.hard.dimensions import dimension_tables
from clenvs.domains.database.hard.ledgers import ledger_tables
from clenvs.domains.database.hard.naming import names_of, partitions_of
from clenvs.domains.database.hard.records import company_of
from clenvs.domains.database.hard.world import Concept, Layout
from clenvs.domains.database.subjects import plural

#: With two ledgers, three dimensions, a table of sources and five copies, that makes 60 or more.
_DECOYS = range(49, 56)
_DECOYS_KEY = -4  # the label of a key derived from the world's


def all_tables(concept: Concept) -> dict[str, Columns]:
    """Every table, in the order of their names, so that the order tells nothing."""
    by_role = tables_by_role(concept).values()
    return dict(sorted(table for tables in by_role for table in tables.items()))


def tables_by_role(concept: Concept) -> dict[str, dict[str, Columns]]:
    """The ``live`` tables, the ``stale`` ones and the ``unrelated`` ones."""
    world, layout = concept.world, concept.layout
    live = dimension_tables(company_of(world), layout) | ledger_tables(world, layout, layout.live)
    stale = _copies(layout, live)
    for ledger in layout.stale:
        stale |= ledger_tables(world, layout, ledger)
    rng = np.random.default_rng(draw.derive(world, _DECOYS_KEY))
    unrelated = decoy_tables(layout, rng.choice(_DECOYS), rng)
    return {"live": live, "stale": stale, "unrelated": unrelated}


def _copies(layout: Layout, tables: dict[str, Columns]) -> dict[str, Columns]:
    """A staging table, an export and backups. They hold no row that their originals lack."""
    names, system = names_of(layout), layout.live.system
    partitions, orders = partitions_of(layout, layout.live), plural(names.order)
    copies = {
        names.spell(f"stg {system} {orders}"): select(tables[partitions[-1]], slice(-150, None)),
        names.spell(f"tmp {orders} export"): select(tables[partitions[0]], slice(0, 900, 3)),
    }
    suffixes = "bak", "old", f"copy {layout.first_year + 2}"
    for name, noun, suffix in zip(
        names.dimensions, names.subject.dimensions, suffixes, strict=True
    ):
        rows = len(next(iter(tables[name].values())))
        copies[names.table(f"{plural(noun)} {suffix}")] = select(tables[name], slice(rows * 2 // 3))
    return copies
