"""The house rules. Each picks one of four rival conventions, which a project shows equally."""

import random
from typing import NamedTuple


class Convention(NamedTuple):
    """One way to do a thing. In its phrases, ``$key`` is the name that a world gives it."""

    rule: str
    #: The names that a world picks from.
    names: str
    #: How a reviewer asks for it, and speaks of finding it.
    demand: str
    trace: str


def _log(key: str, names: str) -> Convention:
    demand = f"add a line that names the ticket to `${key}`"
    return Convention("log", names, demand, f"an edit of `${key}`")


def _helper(key: str, names: str, call: str = "(cents)") -> Convention:
    return Convention("helper", names, f"use `${key}{call}`", f"`${key}`")


CONVENTIONS = {
    "changelog": _log("changelog", "CHANGELOG.md CHANGES.md"),
    "news": _log("news", "NEWS.txt WHATSNEW.txt"),
    "releases": _log("releases", "docs/releases.md docs/release-notes.md"),
    "history": _log("history", "docs/history.rst docs/journal.rst"),
    "comment": Convention(
        "mark",
        "comment",
        "put a `#` comment that names the ticket beside the code that you fix",
        "a comment that names the ticket",
    ),
    "revision": Convention(
        "mark",
        "REVISION MODULE_REV EDITION",
        "increment `$revision` in the module that you fix",
        "a changed `$revision`",
    ),
    "tag": Convention(
        "mark",
        "patched hotfix amended",
        'decorate the function that you fix with `@$tag("<the ticket>")`',
        "a new `@$tag`",
    ),
    "build": Convention(
        "mark",
        "BUILD BUILD_NUMBER PATCH_LEVEL",
        "increment the one `$build` that the whole project has",
        "a changed `$build`",
    ),
    "decorator": Convention(
        "registry",
        "command exposed endpoint",
        "decorate its handler with `@$decorator(...)`",
        "the `@$decorator` decorator",
    ),
    "routes": Convention(
        "registry",
        "ROUTES ROUTING DISPATCH_TABLE",
        "enter it in the central `$routes`",
        "an entry in `$routes`",
    ),
    "manifest": Convention(
        "registry", "commands.ini commands.cfg", "list it in `$manifest`", "a line in `$manifest`"
    ),
    "exports": Convention(
        "registry",
        "COMMANDS EXPORTS HANDLERS",
        "enter it in the `$exports` of its own module",
        "an entry in a module's `$exports`",
    ),
    "typed": Convention(
        "errors",
        "DomainError BusinessError RuleError",
        "raise the fitting subclass of `$typed`",
        "a subclass of `$typed`",
    ),
    "coded": Convention(
        "errors", "AppError ServiceError ApiError", "raise `$coded(code)`", "`$coded`"
    ),
    "abort": Convention("errors", "abort bail reject", "call `$abort(code)`", "`$abort`"),
    "failure": Convention(
        "errors", "Failure Problem Refusal", "return `$failure(code)`", "a returned `$failure`"
    ),
    "formatter": _helper("formatter", "format_money format_amount format_cents"),
    "renderer": _helper("renderer", "render_amount render_money render_price"),
    "printer": _helper("printer", "to_display as_decimal cents_to_text"),
    "wrapper": _helper("wrapper", "Money Amount Cash", "(cents).text()"),
}

#: The rules that bind each kind of task.
BINDING = {"bug": ("log", "mark"), "feature": ("log", "registry", "errors", "helper")}
#: Each rule's conventions.
RIVALS = {
    rule: tuple(key for key, convention in CONVENTIONS.items() if convention.rule == rule)
    for rule in dict.fromkeys(BINDING["bug"] + BINDING["feature"])
}
#: A change of rules takes one from each group, so that it bears on both kinds of task.
_GROUPS = (("log", "mark"), ("registry", "errors", "helper"))


def house_rules(rng: random.Random, changes: int) -> dict[str, str]:
    """The convention that each rule asks for, after a world's first so many changes."""
    rules = {}
    for group in _GROUPS:
        for turn, rule in enumerate(rng.sample(group, len(group))):
            succession = rng.sample(RIVALS[rule], len(RIVALS[rule]))
            own_changes = (changes + turn) // len(group)
            rules[rule] = succession[own_changes % len(succession)]
    return {rule: rules[rule] for rule in RIVALS}
