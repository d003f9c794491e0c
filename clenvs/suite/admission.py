"""Decides whether a plan's rows may join those in a store. Nothing is ever mixed silently."""

import shlex
import sys
from collections.abc import Collection
from typing import Any

from clenvs.core.agent.declarations import revised_classes
from clenvs.core.config.errors import ConfigError
from clenvs.core.config.loading import is_ours
from clenvs.evaluation.evaluate import BASELINES
from clenvs.suite import redoing
from clenvs.suite.identity import difference
from clenvs.suite.plan import Pair
from clenvs.suite.stamps import identity_of
from clenvs.suite.store import Key, Store, stored_revision


def outdated(store: Store, pairs: list[Pair], redo: Collection[str]) -> set[Key]:
    """The stored pairs that must go before these can run. Raises if ``redo`` doesn't allow it."""
    stale: set[Key] = set()
    for pair in pairs:
        label, entry = pair.env.label, store.entry(pair.key)
        stored = store.pairs(label)
        terms = pair.env_identity()
        if stored and (change := difference(store.envs[label]["settings"], terms)):
            kept = [key for key in stored if has_requested_work(store, key)]
            if kept := [key for key in kept if not redoing.labels_of(store, key) & {*redo}]:
                saved = [key[1] for key in kept if store.is_saved(key)]
                # To redo the environment of some tries would delete its untuned results too.
                labels = redoing.tuned_labels(store, kept) if pair.try_of else [label]
                raise _refusal(store, label, labels, change, saved)
            stale.update(stored)
        elif entry is not None:
            before, ours = _stored_identity(entry, pair), pair.agent_identity()
            if not pair.listed:  # a baseline's rewards are the same with any probes
                ours["probes"] = before["probes"]
            change, redone = difference(before, ours), redoing.is_redone(pair, redo)
            # The results of every agent beside a baseline change with it.
            is_rebased = pair.label in BASELINES and before["revision"] != ours["revision"]
            affected = [pair.key]
            if is_rebased:
                affected += [key for key in stored if not redoing.labels_of(store, key) & {*redo}]
            if change and not redone and any(has_requested_work(store, key) for key in affected):
                what = f"{pair.label} on {label}"
                raise _refusal(store, what, [pair.try_of or pair.label], change)
            if change or (redone and not redoing.goes_on(store, pair.key, redo)):
                stale.add(pair.key)
        if redoing.env_spellings(label, pair.env.id) & {*redo}:
            stale.update(key for key in stored if not redoing.goes_on(store, key, redo))
        if entry is None and redoing.is_redone(pair, redo):
            stale.add(pair.key)
        elif entry is None:
            store.require_adoptable(pair.key, identity_of(terms, pair.entry()))
    return stale


def admit(store: Store, pairs: list[Pair], redo: Collection[str]) -> None:
    """Remove the outdated rows, and only then enter the new settings in the manifest."""
    for key in outdated(store, pairs, redo):
        store.drop(key)
    for pair in pairs:
        if redoing.is_redone(pair, redo) and store.entry(pair.key):
            print(
                f"clenvs: going on with the --redo of {pair.label} on {pair.env.label} that was "
                "begun; to start it over, give that --redo once more",
                file=sys.stderr,
            )
        terms, label = pair.env_identity(), pair.env.label
        env = store.envs.setdefault(label, {"settings": None, "agents": {}})
        if not env["agents"]:
            env["settings"] = terms
            env.pop("ranked_by", None)
        entry = env["agents"].get(pair.label) or {**pair.entry(), "unstamped": []}
        settings = env_settings(store, label, terms), _stored_identity(entry, pair)
        for holder, now, name in zip((env, entry), settings, pair.key, strict=True):
            for keyword in now.get("inputs", {}).keys() - holder["settings"].get("inputs", ()):
                print(unhashed(store, keyword, name), file=sys.stderr)
            holder["settings"] = now
        env["agents"][pair.label] = entry
        entry["listed"] |= pair.listed
        entry.pop("failure", None)
        if redoing.is_redone(pair, redo):
            entry["redoing"] = redoing.among(redoing.labels_of_pair(pair), redo)
        if pair.tuned:
            entry["tuning"] = pair.tuned
        if pair.env.ranked_by:
            env["ranked_by"] = pair.env.ranked_by
        elif pair.env.ranked_by is not None:
            env.pop("ranked_by", None)
        if pair.try_of:
            entry["try_of"] = pair.try_of
        store.tidy(pair.key)
        store.require_stamps(pair.key)
    _retire_tries(store, pairs)
    store.save_manifest()


def _retire_tries(store: Store, pairs: list[Pair]) -> None:
    """A try that has left its grid keeps its rows, but has not failed, and nothing waits for it."""
    tuned, keys = {(pair.env.label, pair.try_of) for pair in pairs}, {pair.key for pair in pairs}
    for env, label in store.pairs():
        entry = store.entry_of((env, label))
        if (env, label) in keys:
            entry.pop("retired", None)
        elif "try_of" in entry and (env, entry["try_of"]) in tuned:
            entry["retired"] = True
            entry.pop("failure", None)


def with_revision(entry: dict[str, Any]) -> dict[str, Any]:
    """An entry's settings, with a revision even if it was stored without one."""
    return {"revision": stored_revision(entry), **entry["settings"]}


def env_settings(store: Store, env: str, ours: dict[str, Any]) -> dict[str, Any]:
    """An environment's stored settings, with our hashes of the files that release 0.1.0 missed."""
    stored: dict[str, Any] = store.envs[env]["settings"]
    is_stamped = any("unstamped" in entry for entry in store.envs[env]["agents"].values())
    return stored if is_stamped else _with_inputs(stored, ours)


def unhashed(store: Store, keyword: str, label: str) -> str:
    return (
        f"clenvs: {store.folder} has no hash of the files of {keyword} yet, which are taken for "
        f"unchanged. If they have changed, its rows need --redo {shlex.quote(label)}"
    )


def _with_inputs(stored: dict[str, Any], ours: dict[str, Any]) -> dict[str, Any]:
    # A file that a user's class names may be one that it writes.
    is_read = "inputs" in ours and "class" not in ours
    return {"inputs": ours["inputs"], **stored} if is_read else stored


def _stored_identity(entry: dict[str, Any], pair: Pair) -> dict[str, Any]:
    settings = with_revision(entry)
    if "unstamped" not in entry:
        settings = _with_inputs(settings, pair.agent_identity())
    # A user's class may have had a `revision` all along. Its files' digests show any change.
    is_own = settings.get("files") and not is_ours(revised_classes(pair.factory.cls)[0])
    if is_own and "revision" not in entry["settings"]:
        settings["revision"] = pair.factory.revision
    return settings


def has_requested_work(store: Store, key: Key) -> bool:
    """Whether a pair holds work that a user asked for. One that only ever failed does not."""
    entry = store.entry(key)
    if not entry or not entry["listed"]:
        return False
    return store.has_progress(key) or store.has_progress_in_shards(key)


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
