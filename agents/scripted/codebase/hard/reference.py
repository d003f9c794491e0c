"""The reference agents of ``CL/CodebaseHard-v0``. All but the oracle read nothing but the text."""

import json
import random
import re
from typing import Any, NamedTuple

from clenvs.agents.scripted.codebase.hard.job import Job
from clenvs.agents.scripted.codebase.hard.landmarks import Atlas
from clenvs.agents.scripted.codebase.hard.tickets import Ticket, read_remark, read_ticket
from clenvs.core.agent.base import Agent, Step
from clenvs.core.batches import Info
from clenvs.domains.codebase.hard.commands import LIST, READ, SUBMIT, TEST, UNDO
from clenvs.domains.codebase.hard.conventions import BINDING, CONVENTIONS, RIVALS

_RECENT_INSTANCES = 3


class Lesson(NamedTuple):
    """What an instance showed: the conventions of some rules, and where things are in a layout."""

    rules: dict[str, str]
    layout: str
    atlas: Atlas


class Random(Agent):
    """Uniform over the commands that the latest text makes possible, edits aside."""

    def act(self, observation: str, info: Info) -> str:
        calls = [LIST(), TEST(), UNDO(), SUBMIT()]
        paths = [
            *(LIST(path=path) for path in re.findall(r"^\S+/$", observation, re.MULTILINE)),
            *(READ(path=path) for path in re.findall(r"[\w/]+\.py\b", observation)),
        ]
        calls += [paths[self.rng.integers(len(paths))]] if paths else []
        return str(calls[self.rng.integers(len(calls))])


class Heuristic(Agent):
    """Makes the change work, and guesses the conventions: nothing in a project favours one."""

    job: Job | None = None

    def act(self, observation: str, info: Info) -> str:
        if ticket := read_ticket(observation):
            self.job = self.take(ticket)
        return str(self.job.next_call(observation) if self.job else SUBMIT())

    def take(self, ticket: Ticket) -> Job:
        """Begin the work on a ticket."""
        return Job(ticket, self.choose(ticket, {}), {})

    def choose(self, ticket: Ticket, known: dict[str, str]) -> list[str]:
        """A convention for each rule that binds a ticket: the ``known`` one, or else a guess."""
        rng = random.Random(ticket.terms["ticket"])  # so that every loop meets the same guesses
        guesses = {rule: rng.choice(keys) for rule, keys in RIVALS.items()}
        return [(guesses | known)[rule] for rule in BINDING[ticket.kind]]


class Adaptive(Heuristic):
    """Learns the rules from remarks and the layouts from searches, and recalls those that return.

    A rule that contradicts what it knows brings back the latest set of rules that has it, or else
    begins a new set. Where the current set is silent, earlier ones speak.
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        #: The current set is the last.
        self.rule_sets: list[dict[str, str]] = [{}]
        self.atlases: dict[str, Atlas] = {}

    def take(self, ticket: Ticket) -> Job:
        known = {rule: key for rules in self.rule_sets for rule, key in rules.items()}
        return Job(ticket, self.choose(ticket, known), dict(self.recall(ticket.layout)))

    def recall(self, layout: str) -> Atlas:
        """Where things are in a layout."""
        return self.atlases.get(layout, {})

    def learn(self, step: Step) -> None:
        if step.done and (job := self.job):
            kept = {CONVENTIONS[key].rule: key for key in job.chosen}
            rules = kept if step.reward else read_remark(step.next_observation)
            # Without a review the change did not work, perhaps because two layouts look alike.
            self.study(Lesson(rules, job.ticket.layout, job.atlas if rules else {}))
            self.job = None

    def study(self, lesson: Lesson) -> None:
        """Take in a lesson."""
        self.atlases[lesson.layout] = lesson.atlas
        sets, shown = self.rule_sets, lesson.rules.items()
        fitting = [each for each in sets if all(each.get(r, key) == key for r, key in shown)]
        if not fitting or fitting[-1] is not sets[-1]:
            recalled = [each for each in fitting if each.items() & shown]
            current = recalled[-1] if recalled else {}
            self.rule_sets = [*(each for each in sets if each is not current), current]
        self.rule_sets[-1] |= lesson.rules


class Stubborn(Adaptive):
    """``Adaptive``, but it never revises a rule, nor where a thing is."""

    def recall(self, layout: str) -> Atlas:
        return super().recall("")

    def study(self, lesson: Lesson) -> None:
        self.atlases[""] = lesson.atlas | self.recall("")
        self.rule_sets = [lesson.rules | self.rule_sets[0]]


class Forgetful(Adaptive):
    """``Adaptive``, remembering only what it saw in the last few instances."""

    lessons: tuple[Lesson, ...] = ()

    def study(self, lesson: Lesson) -> None:
        assert self.job is not None
        used = {each: lesson.atlas[each] for each in self.job.needed() if each in lesson.atlas}
        self.lessons = (*self.lessons, lesson._replace(atlas=used))[-_RECENT_INSTANCES:]
        self.rule_sets, self.atlases = [{}], {}
        for each in self.lessons:
            super().study(each._replace(atlas=each.atlas and self.recall(each.layout) | each.atlas))


class Oracle(Heuristic):
    """Is told the house rules and the healthy project, but not the bug."""

    privileged = True

    def take(self, ticket: Ticket) -> Job:
        chosen = [str(self.told[rule]) for rule in BINDING[ticket.kind]]
        return Job(ticket, chosen, {}, json.loads(str(self.told["files"])))
