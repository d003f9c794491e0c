"""Which search is likeliest to settle where a bug is."""

import functools
from typing import NamedTuple

import numpy as np

from clenvs.agents.scripted.codebase import idioms
from clenvs.agents.scripted.codebase.idioms import Idiom, Variant
from clenvs.core.batches import Array
from clenvs.domains.codebase import flaws, templates
from clenvs.domains.codebase.vocabulary import Subject

_TERMS = (
    '    total|    """| amount|(amount|amount |total, |    a|    c|    f|    o|    r|    s|'
    "count|n = |s = |t = |word| an| co| in| or| so| st|, a|, p|, t|all|an |and|are|art|def|e a|"
    "e o|e, |ed |en |ent|est|ge |gro|in |its|lse|n a|n c|n f|n o|n t|n, |rou|st |sta|ste|t, |"
    'ter|ts | *| +| -| /| 2| d| e| g| l| m| n| w|"d|"t|) |))|):|.a|: |_s|a |ac|ag|d(|da|do|e)|'
    "ea|ee|ep|fa|ft|gi|ha|hi|if|ke|l |la|lu|ma|mb|me|mi|n(|ne|ol|os|ow|p |pa|pe|r |ra|rs|si|ss|"
    "t)|t.|ue|um|up|ve|wa|wh|0|3|]|}"
)
#: Terms whose hits mostly fit in one result, by ``scripts/training/codebase_searches.py``.
TERMS = tuple(_TERMS.split("|"))

#: The searches that a bug takes, once two have missed it.
_TAIL = 1.5
#: So many sites of a convention outvote one that is wrong.
_VOTES = 3


class Table(NamedTuple):
    """An idiom's variants, as arrays."""

    is_healthy: Array
    #: For each variant, the one with its bug taken out.
    mended: Array
    #: And the healthy one that has the same code, by another docstring or convention; or -1.
    twin: Array
    #: (3, variants, terms): whether a search tells a bug from the first, tells it from the second,
    #: and shows where the function is.
    shows: Array


@functools.cache
def table(subject: Subject, idiom: Idiom, terms: tuple[str, ...]) -> Table:
    """What each search would show of each bug in an idiom."""
    variants = idioms.variants(subject, idiom)
    healthy = {v.lines: number for number, v in enumerate(variants) if v.bug is None}
    by_code = {lines[2:]: number for lines, number in healthy.items()}
    twins = [by_code.get(variant.lines[2:], -1) for variant in variants]
    shows = np.zeros((3, len(variants), len(terms)), bool)
    for number, (variant, twin) in enumerate(zip(variants, twins, strict=True)):
        if bug := variant.bug:
            telling = (line for line in variant.lines if idioms.is_telling(subject, line))
            shows[:, number] = (
                _found(terms, bug.replacement, variant.healthy[bug.line]),
                _settles(subject, bug.kind, terms)
                if bug.kind in flaws.CONVENTIONAL
                else _found(terms, variant.lines[1], variants[twin].lines[1]),
                _found(terms, *telling),
            )
    is_healthy = np.array([variant.bug is None for variant in variants])
    return Table(
        is_healthy, np.array([healthy[v.healthy] for v in variants]), np.array(twins), shows
    )


def best(chances: Array, missing: Array) -> tuple[int, float]:
    """The term to search for, looking two searches ahead, and the chance that it finds the bug.

    ``missing`` is (3, bugs, terms): what would still be unknown of a bug after a search.
    """
    first, second, third = missing.astype(np.float32)
    weights = chances.astype(np.float32)[:, None]

    def after_both(*parts: Array) -> Array:
        """(terms, terms): the chance that all of these parts are unknown after two searches."""
        unknown = functools.reduce(np.multiply, parts)
        return (weights * unknown).T @ unknown

    # By inclusion and exclusion, the chance that any part is. Rounded, so that ties are ties.
    missed = sum(map(after_both, (first, second, third))) + after_both(first, second, third)
    missed -= after_both(first, second) + after_both(first, third) + after_both(second, third)
    missed = np.rint(1000 * missed)
    choice = int(np.argmin(missed.diagonal() + _TAIL * missed.min(1)))
    return choice, float(chances @ ~missing[:, :, choice].any(0))


def _found(terms: tuple[str, ...], *lines: str) -> Array:
    text = "\n".join(map(idioms.literal, lines))
    return np.array([term in text for term in terms])


@functools.cache
def _settles(subject: Subject, kind: str, terms: tuple[str, ...]) -> Array:
    """Whether a search shows a convention's line of the README, or enough of its sites."""

    def sites(variants: tuple[Variant, ...]) -> list[str]:
        return [v.bug.replacement for v in variants if v.bug and v.bug.kind == kind]

    votes = sum(_found(terms, *sites(idioms.variants(subject, each))) for each in idioms.IDIOMS)
    one, other = (_found(terms, rule) for rule in templates.CONVENTIONS[flaws.CONVENTIONAL[kind]])
    return (one & other) | (votes >= _VOTES)
