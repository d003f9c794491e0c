"""Holds a change that works to the house rules, and words a reviewer's remark on one."""

import random
from string import Template

from clenvs.domains.codebase.hard.conventions import BINDING, CONVENTIONS, RIVALS
from clenvs.domains.codebase.hard.marks import Usage, marks, mentions
from clenvs.domains.codebase.hard.project import Files, Project
from clenvs.domains.codebase.hard.tasks import Task
from clenvs.domains.codebase.hard.verdicts import Verdict

#: What each rule is about, as the end of "to ...".
_PURPOSES = {
    "log": ("log a change, be it a fix or a feature", "record any fix or feature"),
    "mark": ("mark a bug fix in the code", "show in the code that a bug was fixed"),
    "registry": ("register a new command", "make a new command known"),
    "errors": ("answer with an error in a new command", "refuse a request in a new command"),
    "helper": ("turn an amount into text in a new command", "show amounts in a new command"),
}
_FRAMES = (
    "To {purpose}, please {demand}, and use none of the other ways.",
    "We have settled on one way to {purpose}: {demand}.",
    "Whatever older code does, the only way that we now accept to {purpose} is this: {demand}.",
    "One thing before I can merge this. To {purpose}, {demand}, and do it in that way alone.",
    "The house rule is that, to {purpose}, you {demand}. We take no other way, not even as well.",
)
_INSTEAD = ("Here I see {} instead.", "Your change has {} instead.")
_BESIDES = ("Your change also has {}: take all that out.", "You did, but I see {} as well.")
_MISSING = ("I don't find that in your change.", "Your change doesn't do that.")
_PARTLY = ("Your change only goes part of the way.", "You began to, but not quite as I put it.")


def breaches(
    project: Project, task: Task, edits: Files, verdict: Verdict, rules: dict[str, str]
) -> dict[str, Usage]:
    """The rules that a change breaks, with what it does about each."""
    names = project.layout.names
    logs = {key: edits[names[key]] for key in RIVALS["log"] if names[key] in edits}
    usages = {"log": Usage(set(logs), {k for k, log in logs.items() if mentions(log, task.ticket)})}
    if task.kind == "bug":
        usages["mark"] = marks(project.sources | task.files, edits, names, task.ticket)
    else:
        used = {key for _, keys in verdict.traces for key in keys}
        for rule in ("registry", "errors", "helper"):
            own = used.intersection(RIVALS[rule])
            usages[rule] = Usage(own, own)
        on_errors = (keys for is_error, keys in verdict.traces if is_error)
        usages["errors"] = Usage(usages["errors"].traces, used.intersection(*on_errors))
    return {
        rule: usages[rule]
        for rule in BINDING[task.kind]
        if usages[rule].traces != {rules[rule]} or rules[rule] not in usages[rule].kept
    }


def remark(rng: random.Random, wanted: str, usage: Usage, names: dict[str, str]) -> str:
    """What the rule is, and how the change falls short of it."""
    convention = CONVENTIONS[wanted]
    purpose = rng.choice(_PURPOSES[convention.rule])
    rule = rng.choice(_FRAMES).format(purpose=purpose, demand=convention.demand)
    rivals = " and ".join(CONVENTIONS[key].trace for key in sorted(usage.traces - {wanted}))
    if rivals:
        faults = _BESIDES if wanted in usage.traces else _INSTEAD
    else:
        faults = _PARTLY if usage.traces else _MISSING
    return Template(f"{rule} {rng.choice(faults).format(rivals)}").substitute(names)
