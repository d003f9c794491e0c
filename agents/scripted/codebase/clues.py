"""What the searches and files of one instance have shown, and which function each line is in."""

import functools
import posixpath
import re
from collections.abc import Mapping
from typing import NamedTuple, TypeAlias

import numpy as np

from clenvs.agents.scripted.codebase import idioms, literacy
from clenvs.agents.scripted.codebase.idioms import Idiom, Reading
from clenvs.agents.scripted.codebase.memory import Facts
from clenvs.core.batches import Array
from clenvs.domains.codebase import reading, world
from clenvs.domains.codebase.vocabulary import Subject

#: A path, and a line's number from 1.
Place: TypeAlias = tuple[str, int]

_HIT = re.compile(r"^(\S+):(\d+): (.*)$", re.MULTILINE)
_CUT = re.compile(r"^\.\.\. and \d+ more$", re.MULTILINE)
_NUMBERED = re.compile(r"^ *(\d+)\| (.*)$", re.MULTILINE)


def numbered(text: str) -> list[tuple[int, str]]:
    """The lines of a file that ``read`` shows, with their numbers."""
    return [(int(number), line) for number, line in _NUMBERED.findall(text)]


class Function(NamedTuple):
    """A project has each idiom once at most, but for handlers, which their modules tell apart."""

    idiom: Idiom
    module: str = ""


class Finds(NamedTuple):
    """The result of a search."""

    term: str
    lines: dict[Place, str]
    #: If it was cut short among the modules, the files of which it shows every hit.
    whole: frozenset[str] | None

    @classmethod
    def read(cls, term: str, text: str) -> "Finds":
        lines = {(path, int(number)): line for path, number, line in _HIT.findall(text)}
        paths = [path for path, _ in lines]
        is_cut = _CUT.search(text) and paths[-1].count("/") > 1  # the tests come last
        return cls(term, lines, frozenset(paths) - {paths[-1]} if is_cut else None)

    def covers(self, path: str | None) -> bool:
        """Whether a line of this module that isn't here lacks the term."""
        return self.whole is None or path in self.whole


class Clues:
    """Lines that were shown, and searches that would have shown others."""

    def __init__(self, subject: Subject) -> None:
        self.subject = subject
        self.lines: dict[Place, str] = {}
        self.searches: list[Finds] = []
        self.files: set[str] = set()
        #: Where each function's ``def`` is, if a line gave it away.
        self.places: dict[Function, Place] = {}
        #: Those places, the project's names, its conventions, and what each command calls.
        self.facts: Facts = {}

    def searched(self, term: str, text: str) -> None:
        self.searches.append(Finds.read(term, text))
        self._take(self.searches[-1].lines)

    def read(self, path: str, text: str) -> None:
        self.files.add(path)
        self._take({(path, number): line.strip() for number, line in numbered(text)})

    def possible(self, idiom: Idiom, place: Place | None) -> Array:
        """Which variants of a function agree with what was shown, and with what was not."""
        path, start = place or (None, 0)
        terms = tuple(finds.term for finds in self.searches if finds.covers(path))
        if path is None:
            return _unseen(self.subject, idiom, terms)
        length = len(idioms.variants(self.subject, idiom)[0].lines)
        shown = tuple(self.lines.get((path, start + offset)) for offset in range(length))
        return _fitting(self.subject, idiom, shown, terms)

    def _take(self, lines: Mapping[Place, str]) -> None:
        self.lines |= lines
        readings = {}
        for (path, number), line in self.lines.items():
            if path == "README.md":
                self.facts |= literacy.conventions(line)
            elif handler := reading.routed(path, line):
                self.facts["handler", line.split('"')[1]] = module_of(handler)
            elif own := idioms.readings(self.subject, line):
                readings[path, number] = own
        # The telling lines first: then a line that two idioms share may be left to one.
        for place, own in sorted(readings.items(), key=lambda item: len(item[1])):
            self._note(place, own)

    def _note(self, place: Place, readings: tuple[Reading, ...]) -> None:
        path, number = place
        for stage in world.STAGES:
            name = readings[0].words.get(stage, "").rpartition(".")[2]
            if called := idioms.NAMED.get(name.replace("_", "").lower()):
                self.facts[stage, module_of(path)] = called
        options = {}
        for each in readings:
            function = Function(each.idiom, module_of(path) if each.idiom.role == "handler" else "")
            start = path, number - each.offset
            if self.places.get(function, start) == start and start[1] > 0:
                options[function, start] = each.words
        if len(options) == 1:
            [((function, start), words)] = options.items()
            self.places[function] = self.facts["place", function] = start
            self.facts |= {("word", word): name for word, name in _shared(words).items()}


def module_of(path: str) -> str:
    """A module's own name, which a move leaves as it is."""
    return posixpath.basename(path).removesuffix(".py")


def _shared(words: dict[str, str]) -> dict[str, str]:
    """Those of a line's names that are the same all over a project."""
    shared = {word: name for word, name in words.items() if word not in ("name", *world.STAGES)}
    if row := words.get("row") or words.get("rows", "").removesuffix("s"):
        shared |= {"row": row, "rows": f"{row}s"}
    return shared


@functools.lru_cache(maxsize=16_384)
def _unseen(subject: Subject, idiom: Idiom, terms: tuple[str, ...]) -> Array:
    def gives_away(line: str) -> bool:
        return _is_found(line, terms) and idioms.is_telling(subject, line)

    return np.array([not any(map(gives_away, v.lines)) for v in idioms.variants(subject, idiom)])


@functools.lru_cache(maxsize=16_384)
def _fitting(
    subject: Subject, idiom: Idiom, shown: tuple[str | None, ...], terms: tuple[str, ...]
) -> Array:
    @functools.cache
    def fits(line: str, text: str | None) -> bool:
        if not text:
            return not _is_found(line, terms)
        return any(each.line == line for each in idioms.readings(subject, text))

    return np.array([all(map(fits, v.lines, shown)) for v in idioms.variants(subject, idiom)])


def _is_found(line: str, terms: tuple[str, ...]) -> bool:
    return any(term in idioms.literal(line) for term in terms)
