"""A finished job's files, copied for another store, or for an agent that did not pay for them."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa

from clenvs.core.batches import Array
from clenvs.core.config.errors import ConfigError
from clenvs.suite import stamps, tables
from clenvs.suite.stamps import Stamp

#: A copy has these as ``shared_tokens`` and ``shared_dollars``: what was paid for the original.
_SHARED = ("tokens", "dollars")
#: These, and every kind of token, are 0 in a copy, so that a sum over a store counts them once.
_SPENT = (*_SHARED, "seconds", "cpu_seconds", "calls", "retries")


def is_copy(files: Mapping[str, Path]) -> bool:
    return "shared_tokens" in tables.read(files["costs"], ["name"])["name"].to_pylist()


def copy_job(
    files: Mapping[str, Path],
    seeds: Array,
    stamp: Stamp,
    change: Callable[[str, Any], Any] = lambda name, rows: rows,
) -> dict[str, bytes]:
    """Each table's file for these of a job's worlds, with any ``change`` to its rows."""
    copies = {}
    for name, path in files.items():
        if name == "agents" and path.exists():
            if (pickled := stamps.unsealed(path.read_bytes())) is None:
                raise ConfigError(f"{path} is damaged: delete it to go on without its agents")
            copies[name] = stamps.sealed(pickled, stamp.identity)
        elif name in ("costs", "instances") or path.exists():
            groups = tables.read_worlds(path, seeds)
            copies[name] = tables.as_file((change(name, rows) for rows in groups), stamp)
    return copies


def share_job(
    files: Mapping[str, Path], seeds: Array, stamp: Stamp, agent: str
) -> dict[str, bytes]:
    """The same under another label, and unpaid."""

    def relabelled(name: str, rows: Any) -> Any:
        rows = _unpaid(rows) if name == "costs" else rows
        return _with(rows, "agent", [agent] * len(rows))

    return copy_job(files, seeds, stamp, relabelled)


def _unpaid(costs: Any) -> Any:
    names, amounts = costs["name"].to_pylist(), costs["amount"].to_pylist()
    shared = costs.filter([name in _SHARED for name in names])
    shared = _with(shared, "name", [f"shared_{name}" for name in shared["name"].to_pylist()])
    is_spent = [name in _SPENT or name.endswith("_tokens") for name in names]
    own = [0.0 if spent else amount for spent, amount in zip(is_spent, amounts, strict=True)]
    return pa.concat_tables([_with(costs, "amount", own), shared])


def _with(table: Any, column: str, values: list[Any]) -> Any:
    field = table.field(column)
    return table.set_column(table.column_names.index(column), field, pa.array(values, field.type))
