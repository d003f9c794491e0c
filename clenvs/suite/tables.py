"""The store's tables: an arm as Parquet files, and back."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from clenvs.core.batches import Array
from clenvs.core.config.errors import ConfigError
from clenvs.core.env.clock import concepts_played
from clenvs.core.env.schedule import Phase
from clenvs.evaluation.stats import cost
from clenvs.evaluation.stats.arm import Arm
from clenvs.evaluation.stats.terms import Terms

#: In the order of writing. A job's rows count once its ``instances`` file is there. All are Parquet
#: but ``agents``, a pickle.
TABLES = ("costs", "probes", "phases", "logs", "transcripts", "agents", "instances")

TRANSCRIPT = pa.schema(
    [
        ("seed", pa.int64()),
        ("instance", pa.int64()),
        ("step", pa.int64()),  # from 1; step 0 is the instance's first observation
        ("action", pa.string()),
        ("observation", pa.string()),  # the one that followed the action
        ("reward", pa.float64()),
        ("memory", pa.string()),  # at step 0: what the agent remembered then
    ]
)


def encode(
    labels: Mapping[str, str],
    terms: Terms,
    seeds: Array,
    arm: Arm,
    transcript: Sequence[tuple[Any, ...]],
) -> dict[str, bytes]:
    """Each table's file for one job. ``labels`` are its ``env``, ``agent`` and ``arm``."""
    worlds, length = arm.rewards.shape
    concepts = arm.concepts
    if concepts is None:
        concepts = concepts_played(terms.schedule, seeds, terms.split)
    lifetime = arm.costs or {"seconds": np.full(worlds, np.nan)}  # this table lists the seeds
    costs = [
        (part, name, amounts)
        for part, ledger in (("lifetime", lifetime), ("probes", arm.probe_costs))
        for name, amounts in ledger.items()
    ]
    tables: dict[str, dict[str, Any]] = {
        "costs": {
            "seed": np.tile(seeds, len(costs)),
            "part": np.repeat([part for part, _, _ in costs], worlds),
            "name": np.repeat([name for _, name, _ in costs], worlds),
            "amount": pa.array(
                np.concatenate([each for _, _, each in costs]), pa.float64(), from_pandas=True
            ),
        },
        "instances": {
            "seed": np.repeat(seeds, length),
            "instance": np.tile(np.arange(length), worlds),
            "concept": concepts.ravel(),
            "reward": arm.rewards.ravel(),
        },
    }
    if arm.probes is not None:
        row, phases, column = np.indices(arm.probes.shape).reshape(3, -1)
        concepts = np.array(terms.schedule.concepts, np.int32)[column]
        tables["probes"] = {
            "seed": seeds[row],
            "phases_played": phases,
            "concept": concepts,
            "reward": arm.probes.ravel(),
        }
    if arm.phases is not None:
        row, phases = np.indices(arm.phases.shape[:2]).reshape(2, -1)
        fields = dict(zip(Phase._fields, arm.phases[row, phases].T, strict=True))
        tables["phases"] = {"seed": seeds[row], "phase": phases, **fields}
    if arm.logs:
        values = np.array([*arm.logs.values()])
        name, row, instance = np.indices(values.shape).reshape(3, -1)
        tables["logs"] = {
            "seed": seeds[row],
            "instance": instance,
            "name": pa.DictionaryArray.from_arrays(name, list(map(_encodable, arm.logs))),
            "value": pa.array(values.ravel(), from_pandas=True),
        }
    if transcript:
        columns = zip(*sorted(transcript, key=lambda line: line[:3]), strict=True)
        tables["transcripts"] = {
            each.name: pa.array(map(_encodable, values), each.type)
            for each, values in zip(TRANSCRIPT, columns, strict=True)
        }
    return {name: _parquet(labels, columns) for name, columns in tables.items()}


def read(path: Path, columns: list[str] | None = None) -> Any:
    """A file as an Arrow table."""
    try:
        with pq.ParquetFile(path) as file:
            return file.read(columns)
    except (OSError, pa.ArrowException) as error:
        raise ConfigError(f"{path} is damaged or missing ({error}): --redo its label") from None


def read_seeds(costs: Path) -> Array:
    """A job's seeds, in the order of its rows."""
    seeds = read(costs, ["seed"])["seed"].to_numpy()
    return np.asarray(seeds[: len(np.unique(seeds))])


def read_arm(files: Mapping[str, Path], terms: Terms, probed: bool, saved: bool = False) -> Arm:
    """A job's arm from its files, by table. One that was ``saved`` may have had luck of its own."""
    worlds, schedule = len(read_seeds(files["costs"])), terms.schedule
    rewards = read(files["instances"], ["reward"])["reward"].to_numpy()
    if rewards.size != worlds * len(schedule):
        raise ConfigError(f"{files['instances']} has lost or gained rows: --redo its label")
    arm = Arm(rewards.reshape(worlds, -1))
    if saved or not terms.tell_concepts:
        arm.concepts = (
            read(files["instances"], ["concept"])["concept"].to_numpy().reshape(worlds, -1)
        )
    if terms.random_timing:
        fields = np.column_stack(read(files["phases"], list(Phase._fields)).columns)
        if len(fields) != worlds * len(schedule.phases):
            raise ConfigError(f"{files['phases']} has lost or gained rows: --redo its label")
        arm.phases = fields.reshape(worlds, len(schedule.phases), -1)
    if probed:
        flat = read(files["probes"], ["reward"])["reward"].to_numpy()
        arm.probes = flat.reshape(worlds, len(schedule.starts), len(schedule.concepts))
    if files["logs"].exists():
        logs = read(files["logs"], ["name", "value"])
        if len(logs) % rewards.size:
            raise ConfigError(f"{files['logs']} has lost or gained rows: --redo its label")
        values = logs["value"].to_numpy().reshape(-1, *arm.rewards.shape)
        names = (logs["name"][start].as_py() for start in range(0, len(logs), rewards.size))
        arm.logs = dict(zip(names, values, strict=True))
    costs = read(files["costs"], ["part", "name", "amount"])
    for start in range(0, len(costs), worlds):
        ledger = arm.costs if costs["part"][start].as_py() == "lifetime" else arm.probe_costs
        ledger[costs["name"][start].as_py()] = costs["amount"].slice(start, worlds).to_numpy()
    for ledger in (arm.costs, arm.probe_costs):
        cost.complete(ledger)
    return arm


def _parquet(labels: Mapping[str, str], columns: dict[str, Any]) -> bytes:
    same = pa.array(np.zeros(len(columns["seed"]), np.int32))
    constant = {
        name: pa.DictionaryArray.from_arrays(same, [label]) for name, label in labels.items()
    }
    table, sink = pa.table({**constant, **columns}), pa.BufferOutputStream()
    pq.write_table(
        table,
        sink,
        compression="zstd",
        use_dictionary=[name for name in table.column_names if name not in ("reward", "value")],
        store_schema=False,  # so that labels read back as plain strings
    )
    return bytes(sink.getvalue())


def _encodable(value: Any) -> Any:
    """Parquet's text is UTF-8, which has no lone surrogates."""
    return value.encode(errors="replace").decode() if isinstance(value, str) else value
