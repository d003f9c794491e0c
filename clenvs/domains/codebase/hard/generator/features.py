"""Feature requests: for each kind, the words that specify a new command, and a body that does."""

import random
from string import Template
from typing import NamedTuple

from clenvs.domains.codebase.hard.generator.records import Entity


class Feature(NamedTuple):
    """A kind of command. Its body is in the notation of ``handlers``."""

    verbs: str
    parameters: str
    #: The end of its new setting's name, and the range of the setting's values.
    setting: str
    span: tuple[int, int]
    specification: str
    body: str


#: Words that a specification chooses from, with the code that each stands for in ``$word_code``.
GLOSSARY = {
    "relation": {"at least": ">=", "more than": ">", "at most": "<=", "less than": "<"},
    "extreme": {"highest": "-", "lowest": ""},
    "direction": {"added to": "+", "taken from": "-"},
    "end": {"first": "0", "last": "-1"},
}

_UNKNOWN = 'An id that is not in the table `$table` gives the error "not_found".'
_FOUND = 'row = ctx.store.get("$table", id)\nif row is None:\n    !not_found\n'
_OWNED = (
    'An `owner_id` that is not in the table `${owner}s` gives the error "not_found". Otherwise it '
    "picks the `$table` whose `${owner}_id` is that id and whose `$field` is $relation the setting."
)
_PICKED = """\
if ctx.store.get("${owner}s", owner_id) is None:
    !not_found
rows = ctx.store.where("$table", ${owner}_id=owner_id)
rows = [row for row in rows if row["$field"] $relation_code ctx.settings["$setting"]]
"""

FEATURES = (
    Feature(
        "tally backlog outstanding",
        "owner_id",
        "threshold",
        (2, 5),
        f'{_OWNED} It answers with "count", their number, and "total", the amount that their '
        "`$money` adds up to.",
        _PICKED + 'return {"count": len(rows), "total": <<sum(row["$money"] for row in rows)>>}',
    ),
    Feature(
        "sweep retire rollover",
        "owner_id",
        "cutoff",
        (2, 5),
        f'{_OWNED} It stores "$state" as the status of each, and answers with "ids", their ids in '
        'ascending order, and "moved", the amount that their `$money` adds up to.',
        _PICKED + 'for row in rows:\n    row["status"] = "$state"\n'
        'moved = sum(row["$money"] for row in rows)\n'
        'return {"ids": sorted(row["id"] for row in rows), "moved": <<moved>>}',
    ),
    Feature(
        "expedite rush uplift",
        "id",
        "percent",
        (4, 30),
        f'{_UNKNOWN} A record whose status is "$state" gives the error "conflict". Otherwise it '
        "answers with two amounts: \"extra\", the setting's percentage of the record's `$money`, "
        'rounded down to a cent, and "due", which is that plus what `$function` gives for the '
        "record. It stores nothing.",
        _FOUND + 'if row["status"] == "$state":\n    !conflict\n'
        'extra = row["$money"] * ctx.settings["$setting"] // 100\n'
        'return {"extra": <<extra>>, "due": <<extra + $callee(ctx, row)>>}',
    ),
    Feature(
        "top shortlist leaders",
        "status",
        "length",
        (1, 3),
        'A status that no record in the table `$table` has gives the error "invalid". Otherwise it '
        "takes the records of that status with the $extreme `$money`, at most as many as the "
        'setting says. It answers with "ids", their ids in that order, the lower id '
        'first in a tie, and "total", the amount that `$function` gives for them in all.',
        'rows = ctx.store.where("$table", status=status)\nif not rows:\n    !invalid\n'
        'rows.sort(key=lambda row: (${extreme_code}row["$money"], row["id"]))\n'
        'rows = rows[: ctx.settings["$setting"]]\n'
        "total = sum($callee(ctx, row) for row in rows)\n"
        'return {"ids": [row["id"] for row in rows], "total": <<total>>}',
    ),
    Feature(
        "correct amend revalue",
        "id amount",
        "ceiling",
        (600, 1400),
        f"{_UNKNOWN} For a known id, an `amount` of cents below 1 or above the setting gives the "
        'error "invalid". Otherwise the amount is $direction the record\'s `$money` in the store, '
        'and it answers with "id", and with "balance", the amount that the field then holds.',
        _FOUND + 'if not 1 <= amount <= ctx.settings["$setting"]:\n    !invalid\n'
        'row["$money"] $direction_code= amount\n'
        'return {"id": id, "balance": <<row["$money"]>>}',
    ),
    Feature(
        "split plan spread",
        "id",
        "parts",
        (2, 5),
        f"{_UNKNOWN} Otherwise it divides the record's `$money` into as many equal parts as the "
        "setting says, each rounded down to a cent, and adds what is left over to the $end part. "
        'It answers with "parts", the list of these amounts, and stores nothing.',
        _FOUND + 'count = ctx.settings["$setting"]\nparts = [row["$money"] // count] * count\n'
        'parts[$end_code] += row["$money"] % count\n'
        'return {"parts": [<<part>> for part in parts]}',
    ),
)


def draw_terms(rng: random.Random, feature: Feature, entity: Entity) -> dict[str, str]:
    """What a request puts in the blanks of its specification, but for ``$function``."""
    verb = rng.choice(feature.verbs.split())
    return {
        "command": f"{entity.noun}-{verb}",
        "setting": f"{entity.noun}_{verb}_{feature.setting}",
        "default": str(rng.randint(*feature.span)),
        "table": entity.table,
        "owner": entity.owner,
        "money": rng.choice(entity.amounts),
        "field": rng.choice([entity.quantity, entity.age]),
        "state": rng.choice(entity.states),
        **{word: rng.choice(list(choices)) for word, choices in GLOSSARY.items()},
    }


def body_of(feature: Feature, terms: dict[str, str]) -> str:
    """The body that a request's terms call for. ``$callee`` is still to be named."""
    code = {f"{word}_code": GLOSSARY[word][terms[word]] for word in GLOSSARY.keys() & terms.keys()}
    return Template(feature.body).safe_substitute(terms | code)
