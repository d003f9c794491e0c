"""Reads what an agent's class declares: its revision, and the keywords that concern the run."""

import inspect
from collections.abc import Collection
from numbers import Integral

from clenvs.core.config import checks
from clenvs.core.config.errors import ConfigError, unknown
from clenvs.core.config.loading import is_ours

RUN_KEYWORDS = ("settings", "account", "device")


def revision_of(cls: type) -> int:
    """A class's revision. An attribute of that name that is no number is the user's own affair."""
    revision = inspect.getattr_static(cls, "revision")
    return int(revision) if isinstance(revision, Integral) else 1


def revised_classes(cls: type) -> list[type]:
    """Those of a class and its bases that state a revision, the nearest first."""
    return [base for base in cls.__mro__ if "revision" in vars(base)]


def hidden_revisions(cls: type) -> dict[str, int]:
    """The raised revisions of our own agents that a subclass hides by stating one itself."""
    ours = filter(is_ours, revised_classes(cls)[1:])
    return {base.__name__: revision_of(base) for base in ours if revision_of(base) != 1}


def run_keywords_of(cls: type) -> frozenset[str]:
    """A class's ``run_keywords``, as far as its constructor can take them.

    A declaration speaks for its own class's constructor and those above it. A constructor below
    it, or one with no declaration at all, asks for a keyword by naming it.
    """
    asked: set[str] = set()
    for base in cls.__mro__[:-1]:
        if "run_keywords" in vars(base):
            asked.update(_declared(base))
            break
        if "__init__" in vars(base):
            asked.update(inspect.signature(vars(base)["__init__"]).parameters)
    return frozenset(RUN_KEYWORDS).intersection(asked, checks.keywords_of(cls, 3)[0])


def _declared(cls: type) -> Collection[str]:
    declared, where = vars(cls)["run_keywords"], f"{cls.__name__}.run_keywords"
    if not isinstance(declared, tuple | list | set | frozenset):
        raise ConfigError(f"{where} must be a tuple of names, not {declared!r}")
    for name in declared:
        if name not in RUN_KEYWORDS:
            raise unknown(f"name in {where}:", name, RUN_KEYWORDS)
        if name not in checks.keywords_of(cls, 3)[0]:
            raise ConfigError(f"{where} has {name!r}, which its constructor does not name")
    return declared
