"""Fills in the templates for one kind of record, and decides which function calls which."""

import random
import re
import textwrap
from collections.abc import Iterator, Sequence
from string import Template
from typing import NamedTuple

from clenvs.domains.codebase.hard.generator import handlers, vocabulary
from clenvs.domains.codebase.hard.generator.listings import LIST_KINDS
from clenvs.domains.codebase.hard.generator.logic import RECORD_KINDS
from clenvs.domains.codebase.hard.generator.records import Entity

KINDS = RECORD_KINDS | LIST_KINDS
SITE = re.compile(r"\[\[(.+?)\]\]")
_CALL = re.compile(rf"\$(owner_)?({'|'.join(KINDS)})(?=\()")
_USUAL_VERBS = ("show", "quote", "review", "list", "breakdown")
_OTHER_VERBS = 3


class Unit(NamedTuple):
    """A function or a constant. Its text has ``$name``, other units' words, and ``[[a|b]]``."""

    module: str
    #: The names that a layout picks from.
    names: list[str]
    text: str
    #: The spelling at each site.
    spellings: tuple[str, ...]

    @property
    def words(self) -> list[str]:
        return Template(self.text).get_identifiers()

    def variants(self) -> Iterator["Unit"]:
        """The unit with one site spelled otherwise, in every way."""
        for index, site in enumerate(SITE.findall(self.text)):
            before, (own, *after) = self.spellings[:index], self.spellings[index:]
            for other in site.split("|"):
                if other != own:
                    yield self._replace(spellings=(*before, other, *after))

    def spelled(self) -> str:
        spellings = iter(self.spellings)
        return SITE.sub(lambda _: next(spellings), self.text)


class Command(NamedTuple):
    """A command, the word of its handler, and the convention by which it is registered."""

    name: str
    entity: Entity
    parameters: list[str]
    handler: str
    registry: str


def unit(rng: random.Random, module: str, names: list[str], text: str) -> Unit:
    """A unit whose spellings are drawn."""
    return Unit(module, names, text, tuple(rng.choice(s.split("|")) for s in SITE.findall(text)))


def function(parameters: str, docstring: str, body: str) -> str:
    """The text of a function called ``$name``."""
    return f'def $name({parameters}):\n    """{docstring}"""\n{textwrap.indent(body, "    ")}'


class Planner:
    """Adds the units of one kind of record to those planned so far."""

    def __init__(self, rng: random.Random, entity: Entity, planned: dict[str, Unit]) -> None:
        self.rng, self.entity, self.planned = rng, entity, planned
        self._words = _words(entity)
        self._uncalled: dict[str, list[str]] = {}

    def add_logic(self) -> None:
        """Add the plain functions, and some of each kind."""
        for word, (layer, names, text) in handlers.PLAIN.items():
            self._add(word, layer, names, text)
        for word, kind in KINDS.items():
            chosen = self.rng.sample(self._possible(kind.templates), kind.number)
            for number, template in enumerate(chosen):
                names, docstring, body = template.split("\n", 2)
                text = function(kind.parameters, docstring, body)
                self._add(f"{word}{number}", kind.layer, names, text)

    def add_commands(self, styles: dict[str, Iterator[str]]) -> list[Command]:
        """Add handlers, each in the next convention that ``styles`` deals for each rule."""
        possible = self._possible(list(handlers.COMMANDS.values()))
        others = [
            v for v, t in handlers.COMMANDS.items() if t in possible and v not in _USUAL_VERBS
        ]
        verbs = [*_USUAL_VERBS, *self.rng.sample(others, _OTHER_VERBS)]
        commands = []
        for verb in self.rng.sample(verbs, len(verbs)):
            arguments, docstring, body = handlers.COMMANDS[verb].split("\n", 2)
            parameters, registry = arguments.split(), next(styles["registry"])
            name = f"{self.entity.noun}-{verb}"
            body = handlers.styled(body, next(styles["errors"]), next(styles["helper"]))
            text = function(", ".join(["ctx", *parameters]), docstring, body)
            if registry == "decorator":
                text = f'@$decorator("{name}")\n{text}'
            word = self._add(f"do_{verb}", "handlers", f"handle_${{e}}_{verb}", text)
            commands.append(Command(name, self.entity, parameters, word, registry))
        return commands

    def _possible(self, templates: list[str]) -> list[str]:
        return [text for text in templates if self.entity.owner or "$owner" not in text]

    def _add(self, word: str, layer: str, names: str, text: str) -> str:
        noun = self.entity.noun
        names, text = (
            Template(each).safe_substitute(self._words)
            for each in (names, _CALL.sub(self._callee, text))
        )
        self.planned[f"{noun}__{word}"] = unit(self.rng, f"{noun}.{layer}", names.split(), text)
        return f"{noun}__{word}"

    def _callee(self, call: re.Match[str]) -> str:
        """A function of the called kind. Each is called once before any is called again."""
        noun, count = self.entity.owner if call[1] else self.entity.noun, KINDS[call[2]].number
        if not self._uncalled.get(call[0]):
            self._uncalled[call[0]] = [f"${noun}__{call[2]}{n}" for n in range(count)]
            self.rng.shuffle(self._uncalled[call[0]])
        return self._uncalled[call[0]].pop()


def _site(spellings: Sequence[str]) -> str:
    return f"[[{'|'.join(spellings)}]]"


def _words(entity: Entity) -> dict[str, str]:
    noun, (first, second) = entity.noun, entity.amounts
    fields = {"id": "int", "name": "str", f"{entity.owner}_id": "int"}
    fields |= dict.fromkeys((first, second, entity.quantity, entity.age), "int")
    fields |= {entity.flag: "bool", "status": "str"}
    notes = dict.fromkeys(entity.amounts, "  # cents")
    return {
        **{word: _site(spellings) for word, spellings in vocabulary.OPERATORS.items()},
        **{word: f'ctx.settings["{_site([*pair])}"]' for word, pair in vocabulary.SETTINGS.items()},
        **{word: f"${noun}__{word}" for word in handlers.PLAIN},
        "e": noun,
        "es": entity.table,
        "E": noun.upper(),
        "owner": entity.owner,
        "find_owner": f"${entity.owner}__find",
        "first": first,
        "second": second,
        "amount": f'{noun}["{_site(entity.amounts)}"]',
        "state": f'"{_site(entity.states)}"',
        "count": f'{noun}["{entity.quantity}"]',
        "age": f'{noun}["{entity.age}"]',
        "flag": f'{noun}["{entity.flag}"]',
        "status": f'{noun}["status"]',
        "state_list": str(entity.states).replace("'", '"'),
        "field_list": "\n".join(
            f'    "{name}": {kind},{notes.get(name, "")}'
            for name, kind in fields.items()
            if name != "_id"
        ),
    }
