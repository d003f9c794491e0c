"""Every way in which a project's functions can be written, healthy or with one bug.

It stands in for understanding Python, and knows nothing of any one project.
"""

import functools
import itertools
import re
import string
from collections.abc import Iterator
from typing import NamedTuple

from clenvs.domains.codebase import flaws, templates, world, writing
from clenvs.domains.codebase.vocabulary import Subject

#: The templates, by role.
ROLES = {
    "handler": templates.HANDLERS,
    **world.STAGES,
    **{word: (template,) for word, template in templates.HELPERS.items()},
}

_CHOICE = re.compile(r"<<(\w+):")
_WORD = re.compile(r"\$\{?(\w+)\}?")


class Idiom(NamedTuple):
    """A template, by its role and its place among that role's."""

    role: str
    number: int

    def calls(self, helper: str) -> bool:
        return helper in _WORD.findall(ROLES[self.role][self.number].body)


IDIOMS = tuple(Idiom(role, number) for role, own in ROLES.items() for number in range(len(own)))
#: The idiom of a stage's function, by its name in lower case and without underscores.
NAMED = {
    name.replace("_", ""): Idiom(stage, number)
    for stage, own in world.STAGES.items()
    for number, template in enumerate(own)
    for name in template.names.split()
}


class Variant(NamedTuple):
    """One way in which an idiom can stand. Its lines have ``$word`` for a project's own names."""

    #: The right form of each choice: ``a``, ``b`` or a convention.
    forms: dict[str, int]
    lines: tuple[str, ...]
    healthy: tuple[str, ...]
    #: The change that made the healthy lines into these.
    bug: flaws.Site | None = None


class Reading(NamedTuple):
    """What a line of a project may be, and the project's names in it."""

    idiom: Idiom
    offset: int
    line: str
    words: dict[str, str]


@functools.cache
def variants(subject: Subject, idiom: Idiom) -> tuple[Variant, ...]:
    """All of an idiom's, in a project on this subject."""
    return tuple(_variants(subject, idiom))


@functools.lru_cache(maxsize=16_384)
def readings(subject: Subject, text: str) -> tuple[Reading, ...]:
    """What a line, without its indentation, may be. Few lines are in more than one idiom."""
    return tuple(
        Reading(*place, match.groupdict())
        for place, pattern in _patterns(subject).items()
        if (match := pattern.fullmatch(text))
    )


@functools.cache
def is_telling(subject: Subject, line: str) -> bool:
    """Whether a line belongs to one idiom alone."""
    text = _WORD.sub(r"\1", line).strip()
    return len({(each.idiom, each.offset) for each in readings(subject, text)}) == 1


@functools.cache
def literal(line: str) -> str:
    """What a search can find in a line, whatever the project's names."""
    return _WORD.sub("\n", line).lower()


def _variants(subject: Subject, idiom: Idiom) -> Iterator[Variant]:
    words = {"quantity": subject.quantity, "age": subject.age, "flag": subject.flag}
    words |= dict(zip(("first", "second"), subject.amounts, strict=True))
    template = ROLES[idiom.role][idiom.number]
    choices = sorted(set(_CHOICE.findall(template.body)))
    for values in itertools.product((0, 1), repeat=len(choices)):
        forms = dict(zip(choices, values, strict=True))
        source = writing.definition(idiom.role, template, forms)
        source = string.Template(source).safe_substitute(words)
        healthy = tuple(source.split("\n"))
        yield Variant(forms, healthy, healthy)
        for site in flaws.sites(source):
            yield Variant(forms, tuple(site.applied(source).split("\n")), healthy, site)


@functools.cache
def _patterns(subject: Subject) -> dict[tuple[Idiom, int, str], re.Pattern[str]]:
    return {
        (idiom, offset, line): _pattern(line.strip())
        for idiom in IDIOMS
        for variant in variants(subject, idiom)
        for offset, line in enumerate(variant.lines)
        if line
    }


def _pattern(line: str) -> re.Pattern[str]:
    first, *parts = _WORD.split(line)
    pattern, named = re.escape(first), set()
    for word, rest in zip(parts[::2], parts[1::2], strict=True):
        name = r"[\w.]+" if word in ROLES else r"\w+"  # a call may name the module too
        pattern += (f"(?P={word})" if word in named else f"(?P<{word}>{name})") + re.escape(rest)
        named.add(word)
    return re.compile(pattern)
