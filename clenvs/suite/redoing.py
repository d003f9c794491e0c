"""The labels by which ``--redo`` names pairs, and when a redo that was begun is over."""

from collections.abc import Collection
from typing import Any

from clenvs.core.config.errors import ConfigError, unknown
from clenvs.core.config.registry import short_name
from clenvs.suite.plan import Pair
from clenvs.suite.store import Key, Store


def require_known(redo: Collection[str], pairs: list[Pair]) -> None:
    """Refuse a label that names none of these pairs' agents or environments."""
    known = {label for pair in pairs for label in labels_of_pair(pair)}
    for label in redo:
        if label not in known:
            raise unknown("label to redo:", label, sorted(known))


def is_redone(pair: Pair, redo: Collection[str]) -> bool:
    return not labels_of_pair(pair).isdisjoint(redo)


def goes_on(store: Store, key: Key, redo: Collection[str]) -> bool:
    """Whether a pair's rows are of this very redo, which was cut short, and fit to go on from."""
    try:
        store.finished(key)
    except ConfigError:
        return False
    return (store.entry(key) or {}).get("redoing") == among(labels_of(store, key), redo)


def end_redo(store: Store, keys: Collection[Key], failed: Collection[Key] = ()) -> None:
    """Let the next ``--redo`` of these pairs and their tries start over, unless one has failed."""

    def begun(store: Store) -> dict[Key, dict[str, Any]]:
        entries = {key: store.entry_of(key) for key in store.pairs()}
        return {
            key: entry
            for key, entry in entries.items()
            if "redoing" in entry and (key[0], entry.get("try_of", key[1])) in keys
        }

    stores = list(filter(begun, (store, store.of_tries())))
    if not any(key in failed for each in stores for key in begun(each)):
        for each in stores:
            with each.locked():
                for entry in begun(each).values():
                    del entry["redoing"]
                each.save_manifest()


def labels_of(store: Store, key: Key) -> set[str]:
    """Every label by which ``--redo`` names a stored pair."""
    return {*env_labels(store, key[0]), *_spellings(key[1]), *tuned_labels(store, [key])}


def labels_of_pair(pair: Pair) -> set[str]:
    """The same of a pair in a plan."""
    env = env_spellings(pair.env.label, pair.env.id)
    return {*env, *_spellings(pair.label), pair.try_of or pair.label}


def env_labels(store: Store, env: str) -> set[str]:
    return env_spellings(env, store.envs[env]["settings"]["env"])


def env_spellings(label: str, id: str) -> set[str]:
    """An environment's label, and its short name if the label is its id."""
    return {label, short_name(label)} if label == id else {label}


def tuned_labels(store: Store, keys: list[Key]) -> list[str]:
    """The agents that these stored pairs are tries of."""
    entries = filter(None, map(store.entry, keys))
    return list(dict.fromkeys(entry["try_of"] for entry in entries if "try_of" in entry))


def among(labels: set[str], redo: Collection[str]) -> list[str]:
    """Those of a pair's labels that ``redo`` has, as the manifest records them."""
    return sorted(label for label in redo if label in labels)


def _spellings(label: str) -> set[str]:
    """A label, and for a point of a grid, the label of the whole grid."""
    return {label, label.partition("[")[0]}
