"""Reads a suite file into the environments and agents that it asks for."""

import itertools
import os
import re
from collections.abc import Mapping
from dataclasses import replace
from importlib import resources
from pathlib import Path
from typing import Any

import numpy as np

from clenvs.core.config import checks, registry
from clenvs.core.config.errors import ConfigError, unknown
from clenvs.core.config.files import fold_keys, read_file, user_path
from clenvs.core.config.loading import is_ours, load_module, loaded, search_in
from clenvs.core.env import salt
from clenvs.core.env.batch_domain import BatchDomain
from clenvs.core.env.lanes import common_keywords
from clenvs.evaluation.evaluate import DEFAULT_SEEDS
from clenvs.evaluation.play.env_config import seed_array
from clenvs.evaluation.stats.metrics import RANKING
from clenvs.suite.choices import AgentChoice, EnvChoice, Suite, Tuning, require_unicode, within

BUILTIN = ("quick", "full", "text", "continual-rl", "agents")
#: By built-in suite: its ``Suite.required``.
_REQUIRED = {
    "agents": {
        "model": "add --agent-arg model=NAME, and in the same way any base_url, input_price, "
        "output_price and max_dollars"
    }
}
MAX_AGENTS = 1000
TUNING_SEEDS = 8

_SIZES = ("seeds", "probes", "batch_size", "lanes")  # at the top of a file, or for one environment


def read_suite(name: str | os.PathLike[str], seeds: Any = None, lanes: int | None = None) -> Suite:
    """A built-in suite, or the one in a file. ``seeds`` and ``lanes`` replace those it states."""
    given = {
        key: each for key, each in {"seeds": seeds, "lanes": lanes}.items() if each is not None
    }
    path, required = user_path(name), {}
    if os.fspath(name).lower() in BUILTIN and not path.is_file():
        path, required = _builtin(path.name.lower()), _REQUIRED.get(path.name.lower(), {})
    elif not path.suffix and not path.exists():
        raise unknown("suite", os.fspath(name), BUILTIN)
    with within(os.fspath(name)):
        table = _table(read_file(path), ["envs", "agents", "imports", "base", "tune", *_SIZES])
        if "base" in table:
            base = read_file(_builtin(checks.one_of("base", table["base"], BUILTIN)))
            table = {**base, "agents": [], **table}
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
            grids = [_grid(entry, folder) for entry in _required(table, "agents")]
        agents, tuning = [each for _, points in grids for each in points], None
        if table.get("tune", False) is not False:
            with within("tune"):
                agents, tuning = _tuned(grids, table["tune"])
        for key, choices in (("envs", envs), ("agents", agents)):
            labels = [choice.label for choice in choices]
            if repeated := [label for label in labels if labels.count(label) > 1]:
                raise ConfigError(f"{key}: {repeated[0]!r} is there twice: give each its own label")
    return Suite(envs, agents, imports, os.fspath(name), tuning, required=required)


def _builtin(name: str) -> Path:
    return Path(str(resources.files("clenvs.suite") / "builtin" / f"{name}.toml"))


def _tuned(
    grids: list[tuple[str, list[AgentChoice]]], entry: Any
) -> tuple[list[AgentChoice], Tuning]:
    """An agent for each grid, with as many tries as any other. One with no grid is not tuned."""
    table = _table(entry, ["seeds", "tries", "phases"])
    phases = checks.whole("phases", table["phases"], 1) if "phases" in table else None
    sizes = {label: len(points) for label, points in grids if points[0].point}
    tries = checks.whole("tries", table.get("tries", max(sizes.values(), default=1)), 1)
    agents = []
    for label, points in grids:
        if label not in sizes:
            agents += points
            continue
        if len(points) < tries:
            raise ConfigError(
                f"every method gets {tries} tries, and the grid of {label} has {len(points)} "
                "points: add to it, or set fewer tries"
            )
        if len({each.label for each in points}) < len(points):
            raise ConfigError(f"the grid of {label} has a point twice")
        drawn = np.sort(np.random.default_rng(0).permutation(len(points))[:tries])
        chosen = tuple(replace(points[index], try_of=label) for index in drawn)
        agents.append(AgentChoice(label, chosen[0].name, chosen[0].keywords, tries=chosen))
    return agents, Tuning(seed_array(table.get("seeds", TUNING_SEEDS)), phases)


def _env(
    entry: Any, sizes: dict[str, Any], given: dict[str, Any], folder: Path, earlier: list[EnvChoice]
) -> EnvChoice:
    with within("envs"):
        entry = {"id": entry} if isinstance(entry, str) else entry
        table = _keywords(entry, "id", "name", "label", "schedule", "ranked_by", *_SIZES)
        names = [table.pop(key) for key in ("id", "name") if key in table]
        if len(names) != 1:
            raise ConfigError("each table needs one key 'id'")
        id = registry.resolve_id(_beside(folder, word(names[0])))
        label = word(table.pop("label"), "label") if "label" in table else None
    ours = [key for key in (*_SIZES, "ranked_by") if key in table and not _is_domains(id, key)]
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
        checks.one_of("ranked_by", own["ranked_by"], RANKING) if "ranked_by" in own else "",
    )


def _is_domains(id: str, key: str) -> bool:
    """Whether a user's domain has this keyword, if it is one that release 0.1.0 passed on to it."""
    if key not in ("lanes", "ranked_by"):
        return False
    domain = registry.ENVS[id].domain
    cls = loaded(domain)
    if not isinstance(cls, type) or is_ours(cls):
        return False
    names, takes_any = checks.keywords_of(cls, int(issubclass(cls, BatchDomain)))
    return takes_any or key in map(str.lower, names)


def _grid(entry: Any, folder: Path) -> tuple[str, list[AgentChoice]]:
    """An agent's label, and the agent at each point of its grid. With no grid, that is one."""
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
    return label, [
        AgentChoice(_labelled(label, point), _beside(folder, name), {**table, **point}, point)
        for point in (dict(zip(grid, chosen, strict=True)) for chosen in points)
    ]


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
    require_unicode(value)
    return value.strip()
