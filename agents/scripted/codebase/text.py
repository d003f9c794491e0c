"""The reference agents of ``CL/CodebaseText-v0``. They read nothing but the text."""

import re
from collections.abc import Hashable
from typing import Any

from clenvs.agents.scripted.codebase import literacy
from clenvs.agents.scripted.codebase.investigation import Investigation, Page, Spot
from clenvs.agents.scripted.codebase.maintainers import Author, Learner, Maintainer
from clenvs.core.agent.base import Agent
from clenvs.core.batches import Info
from clenvs.domains.codebase import flaws, reading

_REPORT = re.compile(r'Bug report for \w+: \w+\.run\("([\w-]+)"')
_NUMBERED = re.compile(r"^ *\d+\| (.*)$", re.MULTILINE)
_HIT = re.compile(r"^(\S+):\d+: (.*)$", re.MULTILINE)


class Random(Agent):
    """Uniform over the commands that the latest text makes possible."""

    def act(self, observation: str, info: Info) -> str:
        replies = ["list", "test", "undo", "submit"]
        if report := _REPORT.match(observation):
            replies.append(f"search {report[1]}")
        replies += [f"list {path}" for path in re.findall(r"^\S+/$", observation, re.MULTILINE)]
        paths = re.findall(r"^[\w/]+\.py\b", observation, re.MULTILINE)
        paths += filter(None, (reading.routed(*hit) for hit in _HIT.findall(observation)))
        if source := _source(observation):
            replies += [_edit(paths[0], site) for site in flaws.patches(source)]
            paths = list(reading.imported(paths[0], source))
        replies += [f"read {path}" for path in paths]
        return replies[self.rng.integers(len(replies))]


class Heuristic(Maintainer):
    """Follows the command's imports, and checks the code against its docstrings and the README."""

    sources: dict[str, str]

    def names(self, parameters: dict[str, Any]) -> tuple[tuple[Hashable, ...], ...]:
        return tuple(parameters["commands"]), tuple(parameters["paths"])

    def act(self, observation: str, info: Info) -> str:
        if report := _REPORT.match(observation):
            command, symptom = report[1], reading.symptom(observation)
            self.investigation = Investigation(command, symptom, self.recall(command), True)
            self.sources = {}
        elif self.investigation is None:
            return "submit"
        else:
            self._report(self.investigation, observation)
        self.move = tool, path, spot = self.investigation.choose()
        if tool == "patch":
            return _edit(path, flaws.patches(self.sources[path])[spot])
        if tool == "conventions":
            return "read README.md"
        argument = self.investigation.command if tool == "search" else path
        return tool if argument is None else f"{tool} {argument}"

    def _report(self, investigation: Investigation, text: str) -> None:
        tool, path, _ = self.move
        if tool == "test":
            investigation.tested(" 0 failed." in text)
        elif tool == "conventions":
            investigation.note(literacy.conventions(text))
        elif tool == "search":
            for handler in filter(None, (reading.routed(*hit) for hit in _HIT.findall(text))):
                investigation.note({("handler", investigation.command): handler})
        elif tool == "read" and (source := _source(text)):
            self.sources[path] = source
            sources = list(self.sources.values())
            spots = tuple(
                Spot(s.signature, s.kind, s.form, reading.is_called(s.function, sources))
                for s in flaws.patches(source)
            )
            investigation.read(path, Page(tuple(sorted(reading.imported(path, source))), spots))
            investigation.note(literacy.documented(source))
        elif tool == "read":
            investigation.read(path, None)


class Adaptive(Learner, Heuristic):
    """``Heuristic``, remembering where code is, the conventions, and where bugs have been."""


class Oracle(Author, Heuristic):
    """Knows the healthy project, and reads a command's modules from the likeliest down."""


def _source(text: str) -> str:
    return "".join(f"{line}\n" for line in _NUMBERED.findall(text))


def _edit(path: str, site: flaws.Site) -> str:
    return f"edit {path} {site.line + 1}\n{site.replacement}"
