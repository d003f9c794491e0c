"""The store's tables: an arm as Parquet files, and back."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain, groupby
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from clenvs.core.batches import Array
from clenvs.core.config.errors import ConfigError
from clenvs.core.config.escapes import encodable
from clenvs.core.env.clock import concepts_played
from clenvs.core.env.schedule import Phase
from clenvs.evaluation.stats import cost
from clenvs.evaluation.stats.arm import Arm
from clenvs.evaluation.stats.terms import Terms
from clenvs.suite.deltas import Series
from clenvs.suite.stamps import Stamp

#: In the order of writing. A job's rows count once its ``instances`` file is there. All are Parquet
#: but ``agents``, a pickle.
TABLES = ("costs", "probes", "phases", "logs", "transcripts", "asides", "agents", "instances")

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
ASIDES = pa.schema(
    [
        *(TRANSCRIPT.field(name) for name in ("seed", "instance", "step")),
        ("kind", pa.string()),
        ("text", pa.string()),
        ("after", pa.bool_()),  # said once the instance was over, and not before the step's action
    ]
)
#: Texts are written about so many characters at a time, since unpacked they may fill the memory.
ROW_GROUP_CHARACTERS = 16_000_000


class Line(NamedTuple):
    """A row of ``TRANSCRIPT`` with its asides. The memory and their texts may be ``Delta``s."""

    seed: int
    instance: int
    step: int
    action: str | None
    observation: str
    reward: float | None
    memory: Any
    #: The kind, text and ``after`` of each. The checkpoints of release 0.1.0 lack this field.
    asides: Any = ()


def encode(
    labels: Mapping[str, str],
    terms: Terms,
    seeds: Array,
    arm: Arm,
    transcript: Sequence[tuple[Any, ...]],
    stamp: Stamp,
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
            "name": pa.DictionaryArray.from_arrays(name, list(map(encodable, arm.logs))),
            "value": pa.array(values.ravel(), from_pandas=True),
        }
    files = {name: _parquet(labels, stamp, [columns]) for name, columns in tables.items()}
    lines = sorted((Line(*line) for line in transcript), key=lambda line: line[:3])
    if lines:
        files["transcripts"] = _parquet(labels, stamp, _row_groups(_steps(lines), TRANSCRIPT))
    if any(line.asides for line in lines):
        files["asides"] = _parquet(labels, stamp, _row_groups(_asides(lines), ASIDES))
    return files


def read(path: Path, columns: list[str] | None = None) -> Any:
    """A file as an Arrow table."""
    with _opened(path) as file:
        return file.read(columns, use_threads=False)


def read_stamp(path: Path) -> Stamp | None:
    with _opened(path) as file:
        return Stamp.from_metadata(file.metadata.metadata)


def read_worlds(path: Path, seeds: Array) -> Iterator[Any]:
    """A file's rows in these worlds, a row group at a time."""
    with _opened(path) as file:
        for group in range(file.num_row_groups):
            table = file.read_row_group(group)
            yield table.filter(np.isin(table["seed"].to_numpy(), seeds))


def read_transcript(files: Mapping[str, Path], seed: int) -> list[dict[str, Any]]:
    """A world's rows of ``TRANSCRIPT`` from a job's files, each with its ``asides``."""
    steps = {
        (row["instance"], row["step"]): {**row, "asides": []}
        for row in _rows_of(files["transcripts"], TRANSCRIPT, seed)
    }
    for row in _rows_of(files["asides"], ASIDES, seed) if files["asides"].exists() else ():
        if (step := steps.get((row["instance"], row["step"]))) is None:
            raise ConfigError(f"{files['transcripts']} has lost rows: --redo its label")
        step["asides"].append({name: row[name] for name in ("kind", "text", "after")})
    return list(steps.values())


def read_seeds(costs: Path) -> Array:
    """A job's seeds, in the order of its rows."""
    seeds = read(costs, ["seed"])["seed"].to_numpy()
    return np.asarray(seeds[: len(np.unique(seeds))])


def read_arm(
    files: Mapping[str, Path], worlds: int, terms: Terms, probed: bool, saved: bool
) -> Arm:
    """A job's arm from its files, by table. One that was ``saved`` may have had luck of its own."""
    schedule, has_concepts = terms.schedule, saved or not terms.tell_concepts
    instances = read(files["instances"], ["reward", *["concept"] * has_concepts])
    rewards = instances["reward"].to_numpy()
    if rewards.size != worlds * len(schedule):
        raise ConfigError(f"{files['instances']} has lost or gained rows: --redo its label")
    arm = Arm(rewards.reshape(worlds, -1))
    if has_concepts:
        arm.concepts = instances["concept"].to_numpy().reshape(worlds, -1)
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


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    try:
        with pq.ParquetFile(path, pre_buffer=False) as file:  # or threads read, and are waited for
            yield file
    except (OSError, pa.ArrowException) as error:
        raise ConfigError(f"{path} is damaged or missing ({error}): --redo its label") from None


def _rows_of(path: Path, schema: Any, seed: int) -> Iterator[dict[str, Any]]:
    with _opened(path) as file:
        for group in range(file.num_row_groups):
            if (own := file.read_row_group(group, ["seed"])["seed"].to_numpy() == seed).any():
                yield from file.read_row_group(group, schema.names).filter(own).to_pylist()


def _steps(lines: list[Line]) -> Iterator[tuple[Any, ...]]:
    for _, lifetime in groupby(lines, lambda line: line.seed):
        memories = Series()
        for line in lifetime:
            yield *line[:6], None if line.memory is None else memories.unpack(line.memory)


def _asides(lines: list[Line]) -> Iterator[tuple[Any, ...]]:
    for _, lifetime in groupby(lines, lambda line: line.seed):
        series: dict[str, Series] = defaultdict(Series)
        for line in lifetime:
            for kind, text, after in line.asides:
                yield *line[:3], kind, series[kind].unpack(text), after


def _row_groups(rows: Iterator[tuple[Any, ...]], schema: Any) -> Iterator[dict[str, Any]]:
    for first in rows:
        group, size = [first], 0
        while size < ROW_GROUP_CHARACTERS and (row := next(rows, None)):
            group.append(row)
            size += sum(len(value) for value in row if isinstance(value, str))
        yield {
            each.name: pa.array(map(_cell, values), each.type)
            for each, values in zip(schema, zip(*group, strict=True), strict=True)
        }


def _parquet(
    labels: Mapping[str, str], stamp: Stamp, row_groups: Iterable[dict[str, Any]]
) -> bytes:
    return as_file((_labelled(labels, columns) for columns in row_groups), stamp)


def as_file(row_groups: Iterable[Any], stamp: Stamp) -> bytes:
    """Arrow tables of one schema as one of the store's files."""
    tables, sink = iter(row_groups), pa.BufferOutputStream()
    first = next(tables)
    with pq.ParquetWriter(
        sink,
        first.schema,
        compression="zstd",
        use_dictionary=[name for name in first.column_names if name not in ("reward", "value")],
        store_schema=False,  # so that labels read back as plain strings
    ) as writer:
        for table in chain([first], tables):
            writer.write_table(table)
        writer.add_key_value_metadata(stamp.to_metadata())
    return bytes(sink.getvalue())


def _labelled(labels: Mapping[str, str], columns: dict[str, Any]) -> Any:
    same = pa.array(np.zeros(len(columns["seed"]), np.int32))
    constant = {
        name: pa.DictionaryArray.from_arrays(same, [label]) for name, label in labels.items()
    }
    return pa.table({**constant, **columns})


def _cell(value: Any) -> Any:
    return encodable(value) if isinstance(value, str) else value
