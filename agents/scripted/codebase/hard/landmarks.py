"""The lines of a project that a change has to know, and the searches that find them."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from clenvs.domains.codebase.hard.conventions import CONVENTIONS, RIVALS


class Landmark(NamedTuple):
    """What a line is to the agent, the pattern that it begins with, and where to look for it."""

    word: str
    pattern: str
    scope: str = "."


class Line(NamedTuple):
    """A line that a search showed."""

    path: str
    number: int
    text: str

    @property
    def name(self) -> str:
        """The name that it defines."""
        return re.split(r"\W", self.text.removeprefix("def ").removeprefix("class "))[0]

    @property
    def module(self) -> str:
        return self.path.removeprefix("src/").removesuffix(".py").replace("/", ".")


Atlas = dict[Landmark, Line]
SETTINGS = Landmark("settings", "DEFAULTS ")


def of_convention(key: str, module: str) -> Landmark:
    """The line that a change to a module needs in order to keep a convention."""
    names = f"({CONVENTIONS[key].names.replace(' ', '|')})"
    if key in RIVALS["log"]:
        return Landmark(key, "(# )?Changes$")
    if key == "manifest":
        return Landmark(key, r"\[commands")
    if key in ("revision", "exports", "build", "routes"):
        return Landmark(key, f"{names} =", module if key in ("revision", "exports") else ".")
    return Landmark(key, rf"(def|class) {names}\b")


def pattern_of(landmarks: Iterable[Landmark]) -> str:
    """One search for several landmarks."""
    return f"^({'|'.join(landmark.pattern for landmark in landmarks)})"


def shown(output: str) -> list[Line]:
    """The lines in a search's output."""
    hits = re.findall(r"^(\S+):(\d+): (.*)", output, re.MULTILINE)
    return [Line(path, int(number), text) for path, number, text in hits]


def in_files(landmark: Landmark, files: dict[str, str]) -> list[Line]:
    """The lines that a search for a landmark would show."""
    pattern = re.compile(f"\n(?:{landmark.pattern}).*", re.MULTILINE)
    return [
        Line(path, source.count("\n", 0, line.start()) + 1, line[0][1:])
        for path, source in files.items()
        if (line := pattern.search(f"\n{source}"))
    ]


def located(landmarks: Iterable[Landmark], lines: list[Line]) -> Atlas:
    """Those of some landmarks that are among some lines."""
    return {
        landmark: line
        for landmark in landmarks
        for line in lines
        if re.match(landmark.pattern, line.text)
        and landmark.scope in (".", line.path)
        and (landmark.word not in RIVALS["log"] or line.path in CONVENTIONS[landmark.word].names)
    }
