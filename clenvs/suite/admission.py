"""Decides whether a plan's rows may join those in a store. Nothing is ever mixed silently."""

import shlex
from collections.abc import Collection
from typing import Any

from clenvs.core.agent.declarations import revised_classes
from clenvs.core.config.errors import ConfigError, unknown
from clenvs.core.config.loading import is_ours
from clenvs.core.config.registry import short_name
from clenvs.evaluation.evaluate import BASELINES
from clenvs.suite.identity import difference
from clenvs.suite.plan import Pair
from clenvs.suite.store import Key, Store, stored_revision


def require_known(redo: Collection[str], pairs: list[Pair]) -> None:
    """Refuse a label that names none of these pairs' agents or environments."""
    known = {label for pair in pairs for label in (*_spellings(pair.label), *_env_spellings(pair))}
    for label in redo:
        if label not in known:
            raise unknown("label to redo:", label, sorted(known))


def outdated(store: Store, pairs: list[Pair], redo: Collection[str]) -> set[Key]:
    """The stored pairs that must go before these can run. Raises if ``redo`` doesn't allow it."""
    stale: set[Key] = set()
    for pair in pairs:
        env, entry = store.envs.get(pair.env.label), store.entry(pair.key)
        if env is None:
            continue
        stored = [(pair.env.label, label) for label in env["agents"]]
        if _env_spellings(pair) & set(redo):
            stale.update(stored)
        elif change := difference(env["settings"], pair.env_identity()):
            kept = [
                key
                for key in stored
                if _is_precious(store, key) and not _is_redone(store, key, redo)
            ]
            if kept:
                saved = [key[1] for key in kept if store.is_saved(key)]
                # To redo the environment of some tries would delete its untuned results too.
                labels = _tuned_labels(store, kept) if pair.try_of else [pair.env.label]
                raise _refusal(store, pair.env.label, labels, change, saved)
            stale.update(stored)
        elif entry is not None:
            before, ours = _stored_identity(entry, pair), pair.agent_identity()
            if not pair.listed:  # a baseline's rewards are the same with any probes
                ours["probes"] = before["probes"]
            change = difference(before, ours)
            redone = _is_redone(store, pair.key, redo)
            # The figures of every agent beside a baseline change with it.
            is_rebased = pair.label in BASELINES and before["revision"] != ours["revision"]
            affected = [pair.key]
            if is_rebased:
                affected += [key for key in stored if not _is_redone(store, key, redo)]
            if change and not redone and any(_is_precious(store, key) for key in affected):
                raise _refusal(
                    store, f"{pair.label} on {pair.env.label}", [pair.try_of or pair.label], change
                )
            if change or redone:
                stale.add(pair.key)
    return stale


def admit(store: Store, pairs: list[Pair], stale: set[Key]) -> None:
    """Remove the stale rows, and only then enter the new settings in the manifest."""
    for env, agent in stale:
        store.remove((env, agent))
        del store.envs[env]["agents"][agent]
    for pair in pairs:
        env = store.envs.setdefault(pair.env.label, {"settings": None, "agents": {}})
        if not env["agents"]:
            env["settings"] = pair.env_identity()
            env.pop("ranked_by", None)
        entry = env["agents"].get(pair.label) or env["agents"].setdefault(pair.label, pair.entry())
        entry["settings"] = _stored_identity(entry, pair)
        entry["listed"] |= pair.listed
        entry.pop("failure", None)
        if pair.tuned:
            entry["tuning"] = pair.tuned
        if pair.env.ranked_by:
            env["ranked_by"] = pair.env.ranked_by
        elif pair.env.ranked_by is not None:
            env.pop("ranked_by", None)
        if pair.try_of:
            entry["try_of"] = pair.try_of
            for other in env["agents"].values():  # one that failed may have left the grid
                if other.get("try_of") == pair.try_of:
                    other.pop("failure", None)
        store.tidy(pair.key)
    store.save_manifest()


def _stored_identity(entry: dict[str, Any], pair: Pair) -> dict[str, Any]:
    """An entry's settings, with a revision even if it was stored without one."""
    # A user's class may have had a `revision` all along. Its files' digests show any change.
    is_own = entry["settings"].get("files") and not is_ours(revised_classes(pair.factory.cls)[0])
    revision = pair.factory.revision if is_own else stored_revision(entry)
    return {"revision": revision, **entry["settings"]}


def _is_precious(store: Store, key: Key) -> bool:
    """Whether a pair holds work that a user asked for. One that only ever failed does not."""
    entry = store.entry(key)
    if not entry or not entry["listed"]:
        return False
    return store.has_progress(key)


def _is_redone(store: Store, key: Key, redo: Collection[str]) -> bool:
    return bool({*_spellings(key[1]), *_tuned_labels(store, [key])} & set(redo))


def _tuned_labels(store: Store, keys: list[Key]) -> list[str]:
    """The agents that these stored pairs are tries of."""
    entries = filter(None, map(store.entry, keys))
    return list(dict.fromkeys(entry["try_of"] for entry in entries if "try_of" in entry))


def _spellings(label: str) -> set[str]:
    """A label, and for a point of a grid, the label of the whole grid."""
    return {label, label.partition("[")[0]}


def _env_spellings(pair: Pair) -> set[str]:
    label = pair.env.label
    return {label, short_name(label)} if label == pair.env.id else {label}


def _refusal(
    store: Store, what: str, labels: list[str], change: str, saved: Collection[str] = ()
) -> ConfigError:
    loss = f" and deletes the saved {', '.join(saved)}, which no suite can play again"
    flags = " ".join(f"--redo {shlex.quote(label)}" for label in labels)
    return ConfigError(
        f"{store.folder} has rows of {what} with other settings ({change}): "
        f"{flags} replaces them{loss if saved else ''}, or use another label "
        "or folder"
    )
