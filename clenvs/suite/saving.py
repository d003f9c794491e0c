"""``Result.save``: puts a result that was made elsewhere into a store."""

import hashlib
import os
import pickle
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cloudpickle
import numpy as np

from clenvs.core.agent.factory import AgentFactory
from clenvs.core.batches import Array
from clenvs.core.config import checks, registry
from clenvs.core.config.errors import ConfigError
from clenvs.evaluation.evaluate import BASELINES
from clenvs.evaluation.stats.arm import Arm
from clenvs.evaluation.stats.result import Result
from clenvs.suite import identity, tables
from clenvs.suite.admission import env_settings, with_revision
from clenvs.suite.copies import copy_job
from clenvs.suite.kept import StoredAgents
from clenvs.suite.results import Results
from clenvs.suite.spec import word
from clenvs.suite.stamps import Stamp, identity_of, sealed
from clenvs.suite.store import Key, Store, job_name, stored_revision
from clenvs.version import __version__


def save(
    result: Result,
    folder: str | os.PathLike[str],
    label: str | None,
    env_label: str | None,
    redo: bool,
    extend: bool,
) -> Key:
    """See ``Result.save``. Nothing is written until all is known to fit."""
    label = word(result.agent if label is None else label, "label")
    env_label = None if env_label is None else word(env_label, "env_label")
    if checks.flag("redo", redo) & checks.flag("extend", extend):
        raise ConfigError("redo replaces the stored rows and extend adds to them: give one")
    store, entry = Store(folder), _entry(result, label)
    with store.locked():
        env, settings = _environment(store, result, env_label)
        key = env, label
        _require_same_baselines(store, key, result, redo)
        is_held = bool(store.entry(key)) and not redo and _holds_work(store, key)
        if is_held:
            _require_same_agent(store, key, result, entry, extend)
        elif label in BASELINES and store.entry(key) and _holds_work(store, key):
            raise ConfigError(f"{store.folder} needs its {label} for others: use another label")
        if is_held:
            entry = {"baselines": entry["baselines"], **store.entry_of(key)}
        stamp = Stamp(identity_of(settings, entry), result.warnings, result.devices)
        if not (redo or store.entry(key)):
            store.require_adoptable(key, stamp.identity)
        jobs = list(_jobs(store, key, stamp, result, is_held))
        unkept = store.seeds(key, "stateless") - store.agents(key).keys() if is_held else set()

        if not is_held:
            store.drop(key)
        stored = store.envs.setdefault(env, {"settings": settings, "agents": {}})
        stored["settings"] = settings
        stored["agents"][label] = {**entry, "listed": True}
        store.require_stamps(key)
        store.tidy(key)
        store.save_manifest()
        store.mark(key, result.warnings, result.devices)
        for name, files in jobs:
            store.commit(key, name, files)
        if result.agents and (lacking := unkept.intersection(result.seeds.tolist())):
            warnings.warn(
                f"{store.folder} has {len(lacking):,} of these lifetimes already, without their "
                "agents: redo=True replaces all of the label's rows with this result",
                stacklevel=3,
            )
    return key


def _entry(result: Result, label: str) -> dict[str, Any]:
    """What the manifest is to say. A suite never adds worlds to rows that are marked ``saved``."""
    origin = result.origin
    is_probed = result.retention is not None
    settings = {"name": result.agent, "probes": int(is_probed), **origin.get("agent", {})}
    if label not in BASELINES:
        settings |= {"revision": result.agent_revision, "saved": True}
    elif settings.get("saved") or not np.array_equal(result.stateful, getattr(result, label)):
        raise ConfigError(f"the label {label!r} is the unchanged baseline's: give another")
    elif "files" not in settings:
        settings = identity.of_agent(AgentFactory(label, result.env), label, settings["probes"])
    played = [name for name in BASELINES if getattr(result, name) is not None]
    # Equal settings don't show that two saved results are of one agent.
    rewards = b"".join(each.tobytes() for each in (result.seeds, result.stateful, result.stateless))
    lineage = {} if label in BASELINES else {"lineage": hashlib.sha256(rewards).hexdigest()[:16]}
    return {
        **lineage,
        "settings": identity.plain(settings),
        "listed": True,
        "privileged": result.privileged,
        "control": origin.get("control", False),
        "version": __version__,
        "baselines": {name: result.baseline_revisions.get(name, 1) for name in played},
    }


def _environment(store: Store, result: Result, label: str | None) -> tuple[str, dict[str, Any]]:
    """The label and the settings of the store's environment that has the result's terms."""
    ours = identity.plain(result.terms.to_dict())
    code = result.origin.get("env")
    if code is None and result.env in registry.ENVS:
        code = identity.of_code(registry.ENVS[result.env].domain, result.terms.keywords)

    def change(env: str) -> str | None:
        theirs = env_settings(store, env, code or {})
        unknown = {name: theirs[name] for name in identity.CODE if name in theirs}
        return identity.difference(theirs, ours | (unknown if code is None else code))

    usual = label or result.env
    held = [env for env in store.envs if store.envs[env]["agents"] and label in (None, env)]
    for env in sorted(held, key=lambda env: env != usual):
        if not change(env):
            return env, env_settings(store, env, code or {})
    if usual in held:
        raise ConfigError(
            f"{store.folder} has rows of {usual} with other settings ({change(usual)}): give "
            "another env_label, or use another folder"
        )
    return usual, ours | (code or {"files": {}})


def _require_same_baselines(store: Store, key: Key, result: Result, redo: bool) -> None:
    for label, entry in store.envs.get(key[0], {}).get("agents", {}).items():
        theirs = dict(entry.get("baselines", {}) if store.is_saved((key[0], label)) else {})
        theirs |= {label: stored_revision(entry)} if label in BASELINES else {}
        for name, revision in theirs.items():
            ours = result.baseline_revisions.get(name, 1)
            if getattr(result, name) is not None and ours != revision:
                if redo and label == key[1]:
                    continue
                raise ConfigError(
                    f"{store.folder} has {name} on {key[0]} at revision {revision}, and this "
                    f"result was measured against revision {ours}: use another folder"
                )


def _holds_work(store: Store, key: Key) -> bool:
    if store.is_saved(key):  # its stateless arm is written last
        return bool(store.jobs(key, "stateless"))
    return store.has_progress(key) or store.has_progress_in_shards(key)


def _require_same_agent(
    store: Store, key: Key, result: Result, entry: dict[str, Any], extend: bool
) -> None:
    """Rows join those under their label only if both are known, or said, to be of one agent."""
    held = store.entry_of(key)
    change = identity.difference(with_revision(held), with_revision(entry))
    if not change and entry["settings"].get("saved"):
        stored = Results(store)[key]
        common, theirs, ours = np.intersect1d(stored.seeds, result.seeds, return_indices=True)
        arms = [
            (getattr(stored, name), getattr(result, name)) for name in ("stateful", "stateless")
        ]
        if not all(np.array_equal(then[theirs], now[ours]) for then, now in arms):
            change = "their rewards in the same worlds differ"
        elif held["baselines"] != entry["baselines"]:
            change = "their baselines differ"
        elif not (len(common) or extend):
            change = "they are in other worlds; extend=True says that they are of the same agent"
    if change:
        raise ConfigError(
            f"{store.folder} has other rows of {key[1]} on {key[0]} ({change}): redo=True "
            "replaces them, or use another label or folder"
        )


def _jobs(
    store: Store, key: Key, stamp: Stamp, result: Result, is_held: bool
) -> Iterator[tuple[str, dict[str, bytes]]]:
    """The files that the store lacks, in the order of writing.

    The baselines go with the result, as further arms: they may have played instances of its own.
    """
    stateful, stateless = result.arms()
    place = {"phases": stateful.phases, "concepts": stateful.concepts}
    arms = {
        name: Arm(rewards, **place)  # type: ignore[arg-type]
        for name in BASELINES
        if (rewards := getattr(result, name)) is not None
    }
    kept = result.agents.files if isinstance(result.agents, StoredAgents) else {}
    for name, arm in {**arms, "stateful": stateful, "stateless": stateless}.items():
        have = store.seeds(key, name if key[1] in BASELINES else "stateless") if is_held else set()
        groups: dict[Path | None, list[int]] = {}
        for row, seed in enumerate(result.seeds.tolist()):
            if seed not in have:
                groups.setdefault(kept.get(seed), []).append(row)
        for file, listed in groups.items():
            rows, labels = np.array(listed), {"env": key[0], "agent": key[1], "arm": name}
            seeds = result.seeds[rows]
            files = tables.encode(labels, result.terms, seeds, arm.take(rows), [], stamp)
            if name == "stateful" and file:
                files |= copy_job({"agents": file}, seeds, stamp)
            elif name == "stateful" and (pickled := _agents(result, rows)):
                files["agents"] = sealed(pickled, stamp.identity)
            yield job_name(name, seeds), files


def _agents(result: Result, rows: Array) -> bytes | None:
    if result.agents is None or isinstance(result.agents, StoredAgents):
        return None
    agents = {int(result.seeds[row]): result.agents[row] for row in rows}
    try:
        return bytes(cloudpickle.dumps(agents))
    except (pickle.PicklingError, TypeError) as error:
        warnings.warn(f"the result is saved without its agents: {error}", stacklevel=5)
        return None
