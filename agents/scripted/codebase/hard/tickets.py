"""Reads tickets and remarks, by the templates in which they are written."""

import functools
import re
from typing import NamedTuple

from clenvs.domains.codebase.hard.conventions import CONVENTIONS
from clenvs.domains.codebase.hard.generator.features import FEATURES, Feature
from clenvs.domains.codebase.hard.tasks import BUG_REPORT, FEATURE_REQUEST


class Ticket(NamedTuple):
    """What fills the blanks of a ticket, and the kind of feature that it asks for, if any."""

    terms: dict[str, str]
    feature: Feature | None

    @property
    def kind(self) -> str:
        return "feature" if self.feature else "bug"

    @property
    def noun(self) -> str:
        return self.terms["command"].partition("-")[0]

    @property
    def layout(self) -> str:
        """What the path of its handlers has in common with all others, until a refactoring."""
        return re.sub(rf"(?<=/){self.noun}", "*", self.terms["path"])


def read_ticket(text: str) -> Ticket | None:
    """The ticket with which an observation begins."""
    if report := _pattern(f"{BUG_REPORT}\n").match(text):
        return Ticket(report.groupdict(), None)
    if request := _pattern(f"{FEATURE_REQUEST}\n").match(text):
        for feature in FEATURES:
            if terms := _pattern(feature.specification).fullmatch(request["specification"]):
                return Ticket(request.groupdict() | terms.groupdict(), feature)
    return None


def read_remark(text: str) -> dict[str, str]:
    """The rule that a reviewer states, with its convention."""
    return {
        convention.rule: key
        for key, convention in CONVENTIONS.items()
        for name in convention.names.split()
        if convention.demand.replace(f"${key}", name) in text
    }


@functools.cache
def _pattern(template: str) -> re.Pattern[str]:
    parts, seen = re.split(r"\$\{?(\w+)\}?", template), set()
    pattern = re.escape(parts[0])
    for word, text in zip(parts[1::2], parts[2::2], strict=True):
        pattern += (f"(?P={word})" if word in seen else f"(?P<{word}>.+?)") + re.escape(text)
        seen.add(word)
    return re.compile(pattern)
