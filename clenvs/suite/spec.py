"""Reads a suite file into the environments and agents that it asks for."""

import itertools
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib import resources
from pathlib import Path
from typing import Any

from clenvs.core.batches import Array
from clenvs.core.config import checks, registry
from clenvs.core.config.errors import ConfigError, unknown
from clenvs.core.config.files import fold_keys, read_file
from clenvs.core.config.loading import is_ours, load, load_module, search_in
from clenvs.core.env import salt
from clenvs.core.env.batch_domain import BatchDomain
from clenvs.core.env.lanes import common_keywords
from clenvs.evaluation.evaluate import DEFAULT_SEEDS
from clenvs.evaluation.play.env_config import seed_array

BUILTIN = ("quick", "full", "text")
MAX_AGENTS = 1000

_SIZES = ("seeds", "probes", "batch_size", "lanes")  # at the top of a file, or for one environment


@dataclass(frozen=True)
class EnvChoice:
    """An id with its keywords, and how much of it to play."""

    label: str
    id: str
    keywords: dict[str, Any]
    seeds: Array
    probes: int | None = None
    batch_size: int | None = None
    lanes: int = 1


@dataclass(frozen=True)
class AgentChoice:
    """An agent with its keywords."""

    label: str
    name: str
    keywords: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Suite:
    """Every agent on every environment."""

    envs: list[EnvChoice]
    agents: list[AgentChoice]
    #: The user's modules that register domains or agents, by name.
    imports: list[str] = field(default_factory=list)
    #: What to put before an error's message.
    source: str = ""


def read_suite(name: str | os.PathLike[str], seeds: Any = None, lanes: int | None = None) -> Suite:
    """A built-in suite, or the one in a file. ``seeds`` and ``lanes`` replace those it states."""
    given = {
        key: each for key, each in {"seeds": seeds, "lanes": lanes}.items() if each is not None
    }
    path = Path(name)
    if os.fspath(name).lower() in BUILTIN and not path.is_file():
        path = Path(str(resources.files("clenvs.suite") / "builtin" / f"{path.name.lower()}.toml"))
    elif not path.suffix and not path.exists():
        raise unknown("suite", os.fspath(name), BUILTIN)
    with within(os.fspath(name)):
        table = _table(read_file(path), ["envs", "agents", "imports", *_SIZES])
        folder = path.resolve().parent
        search_in(folder)  # so that "mine:Agent" is the mine.py beside the file
        with within("imports"):
            names = [_beside(folder, word(each)) for each in _listed(table.get("imports", []))]
            imports = [load_module(each).__name__ for each in names]
        sizes = {key: table[key] for key in _SIZES if key in table}
        envs: list[EnvChoice] = []
        for entry in _required(table, "envs"):
            envs.append(_env(entry, sizes, given, folder, envs))
        with within("agents"):
            agents = [
                each for entry in _required(table, "agents") for each in _agents(entry, folder)
            ]
        for key, choices in (("envs", envs), ("agents", agents)):
            labels = [choice.label for choice in choices]
            if repeated := [label for label in labels if labels.count(label) > 1]:
                raise ConfigError(f"{key}: {repeated[0]!r} is there twice: give each its own label")
    return Suite(envs, agents, imports, os.fspath(name))


@contextmanager
def within(place: str) -> Iterator[None]:
    """Say where in a suite a mistake is."""
    try:
        yield
    except ConfigError as error:
        if not place or str(error).startswith(place):
            raise
        raise type(error)(f"{place}: {error}") from None


def _env(
    entry: Any, sizes: dict[str, Any], given: dict[str, Any], folder: Path, earlier: list[EnvChoice]
) -> EnvChoice:
    with within("envs"):
        entry = {"id": entry} if isinstance(entry, str) else entry
        table = _keywords(entry, "id", "name", "label", "schedule", *_SIZES)
        names = [table.pop(key) for key in ("id", "name") if key in table]
        if len(names) != 1:
            raise ConfigError("each table needs one key 'id'")
        id = registry.resolve_id(_beside(folder, word(names[0])))
        label = word(table.pop("label"), "label") if "label" in table else None
    ours = [key for key in _SIZES if key in table and not (key == "lanes" and _takes_lanes(id))]
    own = {**sizes, **{key: table.pop(key) for key in ours}, **given}
    lanes = checks.whole("lanes", own.get("lanes", 1), 1)
    if label is None:
        label = id
        if first := next((each for each in earlier if each.label == id), None):
            differing = {} if lanes == first.lanes else {"lanes": lanes}
            label = _labelled(id, {**_without_salt(id, table), **differing})
    if isinstance(table.get("schedule"), str):
        table["schedule"] = _beside(folder, table["schedule"])
    return EnvChoice(
        label,
        id,
        table,
        seed_array(own.get("seeds", DEFAULT_SEEDS)),
        checks.whole("probes", own["probes"]) if "probes" in own else None,
        checks.whole("batch_size", own["batch_size"], 1) if "batch_size" in own else None,
        lanes,
    )


def _takes_lanes(id: str) -> bool:
    """Whether a user's domain has a keyword ``lanes`` of its own."""
    domain = registry.ENVS[id].domain
    cls = load(domain) if isinstance(domain, str) else domain
    if not isinstance(cls, type) or is_ours(cls):
        return False
    names, takes_any = checks.keywords_of(cls, int(issubclass(cls, BatchDomain)))
    return takes_any or "lanes" in map(str.lower, names)


def _agents(entry: Any, folder: Path) -> Iterator[AgentChoice]:
    table = {"name": entry} if isinstance(entry, str) else _keywords(entry, "name", "label", "grid")
    if "name" not in table:
        raise ConfigError("each table needs the key 'name'")
    name = word(table.pop("name"), "name")
    label = word(table.pop("label", default_label(name)), "label")
    with within("grid"):
        grid = {key: _listed(values) for key, values in _keywords(table.pop("grid", {})).items()}
        for key, values in grid.items():
            if not values or key in table:
                raise ConfigError(f"{key} needs at least one value, and no other outside the grid")
        points = list(itertools.islice(itertools.product(*grid.values()), MAX_AGENTS + 1))
        if len(points) > MAX_AGENTS:
            raise ConfigError(f"it has more than {MAX_AGENTS:,} points")
    for chosen in points:
        point = dict(zip(grid, chosen, strict=True))
        yield AgentChoice(_labelled(label, point), _beside(folder, name), {**table, **point})


def default_label(name: str) -> str:
    """An agent's name as it is registered, whatever the letter case in which it was given."""
    is_exact = ":" in name or any(name in own for own in registry.AGENTS.values())
    return name if is_exact else name.lower()


def _labelled(label: str, keywords: dict[str, Any]) -> str:
    listed = ", ".join(f"{key.lower()}={value}" for key, value in keywords.items())
    return f"{label}[{listed}]" if listed else label


def _without_salt(id: str, keywords: dict[str, Any]) -> dict[str, Any]:
    """The keywords with a salt's digest in its place, since labels are stored and shown."""
    folded = fold_keys(keywords)
    if "salt" not in common_keywords(registry.ENVS[id].domain, folded):
        return keywords
    with within(f"envs: {id}"):
        digest = salt.digest(salt.checked(folded["salt"]))
    return {**{key: each for key, each in folded.items() if key != "salt"}, "salt_digest": digest}


def _beside(folder: Path, name: str) -> str:
    """A name that may start with a file's path, which counts from the suite's own folder."""
    file = name.rpartition(":")[0] or name
    is_there = Path(file).suffix and (folder / file).is_file()
    return f"{folder / file}{name[len(file) :]}" if is_there else name


def _required(table: dict[str, Any], key: str) -> list[Any]:
    if not (entries := _listed(table.get(key, []))):
        raise ConfigError(f"{key} is missing or empty")
    return entries


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _table(value: Any, known: list[str] | None = None) -> dict[str, Any]:
    if not isinstance(value, Mapping):
        raise ConfigError(f"expected a table, not {value!r}")
    return fold_keys(value, known)


def _keywords(value: Any, *reserved: str) -> dict[str, Any]:
    """A table in which only our own keys are put in lower case: a class's may be in any."""
    folded = zip(_table(value), value.items(), strict=True)
    return {lower if lower in reserved else key: each for lower, (key, each) in folded}


def word(value: Any, key: str = "a name") -> str:
    """A name or a label, checked."""
    if not isinstance(value, str) or not value.strip():
        raise ConfigError(f"{key} must be text, not {value!r}")
    if re.search(r"[\0-\x1f\x7f]", value.strip()):
        raise ConfigError(f"{key} can't hold a control character, as {value!r} does")
    return value.strip()
