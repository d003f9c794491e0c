"""The kinds of record that a project keeps, and tables of them."""

import random
from typing import Any, NamedTuple

from clenvs.domains.codebase.hard.generator import vocabulary

ROWS = 12
#: Records belong to the first few owners, so that each of those has several.
BUSY_OWNERS = 4

Row = dict[str, Any]


class Entity(NamedTuple):
    """A kind of record, with the names of its fields."""

    noun: str
    #: The noun of the kind that it belongs to, if any.
    owner: str
    amounts: tuple[str, str]
    quantity: str
    age: str
    flag: str
    states: tuple[str, ...]

    @property
    def table(self) -> str:
        return f"{self.noun}s"


def draw_entities(rng: random.Random, record: str) -> list[Entity]:
    """The kinds of record of a subject, the owners first."""
    owners, owned = (nouns.split() for nouns in vocabulary.NOUNS[record])
    pairs = [(owner, "") for owner in owners]
    pairs += [(noun, rng.choice(owners)) for noun in rng.sample(owned, rng.randint(8, 9))]
    return [
        Entity(
            noun,
            owner,
            rng.choice(vocabulary.AMOUNTS),
            rng.choice(vocabulary.QUANTITIES),
            rng.choice(vocabulary.AGES),
            rng.choice(vocabulary.FLAGS),
            rng.choice(vocabulary.STATES),
        )
        for noun, owner in pairs
    ]


def draw_table(rng: random.Random, entity: Entity) -> list[Row]:
    """Records whose counts and ages have few values, so that some fall exactly on a threshold."""
    labels = rng.sample(vocabulary.LABELS.split(), ROWS)
    states = rng.sample(entity.states * (ROWS // len(entity.states)), ROWS)
    return [
        {
            "id": row + 1,
            "name": labels[row],
            **({f"{entity.owner}_id": rng.randint(1, BUSY_OWNERS)} if entity.owner else {}),
            **{amount: rng.randint(1500, 9000) for amount in entity.amounts},
            entity.quantity: rng.randint(1, 6),
            entity.age: rng.randint(1, 7),
            entity.flag: rng.random() < 0.5,
            "status": states[row],
        }
        for row in range(ROWS)
    ]
