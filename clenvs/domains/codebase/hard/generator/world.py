"""Draws a world: what a project does, whatever its layout and its house rules."""

import random
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from clenvs.domains.codebase.hard.conventions import CONVENTIONS, RIVALS
from clenvs.domains.codebase.hard.generator import core, records, units, vocabulary
from clenvs.domains.codebase.hard.generator.records import Entity, Row
from clenvs.domains.codebase.hard.generator.units import Command, Unit
from clenvs.domains.codebase.vocabulary import SUBJECTS

#: The first set of tables is the visible tests'.
DATA_SETS = 3
#: Old tickets have lower numbers, and those of tasks have none.
FIRST_NEW_TICKET = 2000


class World(NamedTuple):
    """The plan of a project."""

    package: str
    root: str  # "" or "src/"
    entities: list[Entity]
    #: By the word that stands for each in other units' texts.
    units: dict[str, Unit]
    commands: list[Command]
    settings: dict[str, int]
    #: What this world calls each of the ``CONVENTIONS``.
    names: dict[str, str]
    data: list[dict[str, list[Row]]]
    #: Seeds whatever else must be the same in every layout.
    seed: int

    def ticket(self, number: int) -> str:
        return f"{self.package[:4].upper()}-{number}"


def make_world(rng: random.Random) -> World:
    """Draw what all concepts share."""
    subject = rng.choice(SUBJECTS)
    entities = records.draw_entities(rng, subject.record)
    styles = {rule: _dealt(rng, RIVALS[rule]) for rule in ("registry", "errors", "helper")}
    planned = {
        word: units.unit(rng, "arithmetic", [word], text) for word, text in core.ARITHMETIC.items()
    }
    commands = []
    for entity in entities:
        planner = units.Planner(rng, entity, planned)
        planner.add_logic()
        commands += planner.add_commands(styles)
    return World(
        rng.choice(subject.packages.split()),
        rng.choice(["", "src/"]),
        entities,
        planned,
        commands,
        {
            name: rng.randint(*span)
            for pair in vocabulary.SETTINGS.values()
            for name, span in pair.items()
        },
        {key: rng.choice(convention.names.split()) for key, convention in CONVENTIONS.items()},
        [{e.table: records.draw_table(rng, e) for e in entities} for _ in range(DATA_SETS)],
        rng.getrandbits(64),
    )


def _dealt(rng: random.Random, options: Sequence[str]) -> Iterator[str]:
    """Options without end, in shuffled rounds, so that none comes to be the majority's."""
    while True:
        yield from rng.sample(options, len(options))
