"""Draws an instance's task: a bug to fix, or a command to add."""

import random
from string import Template
from typing import NamedTuple

from clenvs.domains.codebase.hard import cases
from clenvs.domains.codebase.hard.bugs import draw_bug
from clenvs.domains.codebase.hard.cases import Case, Test, literal
from clenvs.domains.codebase.hard.generator import features, handlers, units
from clenvs.domains.codebase.hard.generator.records import Entity
from clenvs.domains.codebase.hard.generator.world import FIRST_NEW_TICKET
from clenvs.domains.codebase.hard.project import Project
from clenvs.domains.codebase.hard.rehearsal import Rehearsal

BUG_SHARE = 0.5

BUG_REPORT = """\
$ticket, a bug in `$command` ($path):
$call
should answer $expected
but answers   $found"""
FEATURE_REQUEST = """\
$ticket, a feature for $path:
Add the command `$command`, which takes $arguments, and the setting `$setting`, whose default is \
$default. $specification
Amounts are stored in cents, and answered as text with two decimals, such as "12.50". An error is \
answered as {"error": code}, and stores nothing. A context may override the setting, and \
call("config", name="$setting") shows it. The request's tests are in $tests; for example:
$call
should answer $expected"""


class Task(NamedTuple):
    """What is asked, and how it is tested."""

    kind: str  # "bug" or "feature"
    ticket: str
    text: str
    #: The files in which the instance begins unlike the healthy project.
    files: dict[str, str]
    #: The visible tests that the request brings, and the hidden ones.
    visible: list[Test]
    hidden: list[Test]
    #: The bug's module, or the one that the request names.
    path: str


def task_of(project: Project, key: int) -> Task:
    """The task of an instance."""
    rng = random.Random(key)
    ticket = project.world.ticket(rng.randrange(FIRST_NEW_TICKET, 10_000))
    draw = _bug if rng.random() < BUG_SHARE else _feature
    return project.remembered(key, lambda: draw(project, rng, ticket))


def _bug(project: Project, rng: random.Random, ticket: str) -> Task:
    """A report of one wrong answer, which names the file of the command's handler."""
    bug, layout = draw_bug(project.suite, rng), project.layout
    text = Template(BUG_REPORT).substitute(
        ticket=ticket,
        command=bug.command.name,
        path=layout.path(layout.homes[bug.command.handler]),
        call=bug.test.case,
        expected=literal(bug.test.answer),
        found=literal(bug.answer),
    )
    path = layout.path(bug.unit.module)
    files = {path: project.writer.module(bug.unit.module, {bug.word: bug.unit})}
    return Task("bug", ticket, text, files, [], bug.hidden, path)


def _feature(project: Project, rng: random.Random, ticket: str) -> Task:
    """A request whose tests expect what the generator's own solution does."""
    feature, layout = rng.choice(features.FEATURES), project.layout
    entity = rng.choice(
        [e for e in project.world.entities if e.owner or "owner" not in feature.body]
    )
    callee = f"{entity.noun}__total{rng.randrange(units.KINDS['total'].number)}"
    terms = features.draw_terms(rng, feature, entity) | {"function": layout.names[callee]}
    parameters, path = feature.parameters.split(), layout.path(f"{entity.noun}.handlers")
    setting, default = terms["setting"], int(terms["default"])

    body = handlers.styled(features.body_of(feature, terms), "coded", "formatter")
    handler = units.function(", ".join(["ctx", *parameters]), "", body)
    solution = units.Unit("", [], handler.replace("$callee", f"${callee}"), ())
    rehearsal = Rehearsal(project.world)
    rehearsal.add(terms["command"], solution, {setting: default})
    tests = [*map(rehearsal.record, _feature_cases(rng, feature, entity, terms))]

    visible = [test for test in tests if test.case.data == 0]
    example = min(visible, key=lambda test: "error" in test.answer)
    visible.append(Test(Case(0, "config", {"name": setting}, {}), {"value": default}, {}))
    tests_path = f"tests/test_{terms['command'].replace('-', '_')}.py"
    visible = cases.named(visible, tests_path)
    text = Template(FEATURE_REQUEST).substitute(
        terms,
        ticket=ticket,
        path=path,
        arguments=" and ".join(f"`{parameter}`" for parameter in parameters),
        specification=Template(feature.specification).substitute(terms),
        tests=tests_path,
        call=example.case,
        expected=literal(example.answer),
    )
    hidden = [test for test in tests if test.case.data]
    return Task("feature", ticket, text, cases.files_of(visible), visible, hidden, path)


def _feature_cases(
    rng: random.Random, feature: features.Feature, entity: Entity, terms: dict[str, str]
) -> list[Case]:
    """The visible cases, then the hidden ones. The last set of data has the setting overridden."""
    command, setting, default = terms["command"], terms["setting"], int(terms["default"])
    parameters = feature.parameters.split()
    possible = cases.calls(entity, parameters, (default, 1, default + 1, 250, 0, 480))
    unknown = cases.unknown(parameters)
    hidden = cases.hidden_cases(command, [*possible, unknown])
    overridden = {hidden[-1].data: {setting: default + 1}}
    return [
        *cases.visible_cases(rng, command, possible),
        Case(0, command, unknown, {}),
        *(case._replace(settings=overridden.get(case.data, {}), is_traced=True) for case in hidden),
    ]
