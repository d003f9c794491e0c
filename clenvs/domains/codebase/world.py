"""Draws a world, which is the plan of a project, and each concept's refactoring of it."""

import random
from typing import Any, NamedTuple

from clenvs.domains.codebase import templates, vocabulary
from clenvs.domains.codebase.templates import CONVENTIONS, HELPERS, Template

COMMANDS = 10
#: The tree has at most this many folders of modules, each with at most this many.
FOLDERS, ENTRIES = 8, 8
VISIBLE_SAMPLES, HIDDEN_SAMPLES = 4, 12

#: The stages of a command, and the functions that they are drawn from.
STAGES = {
    "select": templates.SELECTORS,
    "measure": templates.MEASURES,
    "adjust": templates.ADJUSTMENTS,
}
_UNITS_A_STAGE = 7
_SHARED_MODULES = 4
_MOVED_SHARE = 0.25


class Unit(NamedTuple):
    """A function, or a helper's pair of them. The first ``COMMANDS`` units handle the commands."""

    role: str  # "handler", a stage or a helper's word
    template: Template
    name: str
    choices: dict[str, int]
    #: The units that it calls, by the word that its template has for them.
    calls: dict[str, int]
    #: How likely a bug is at each of its sites, relative to other units.
    fragility: float
    module: str
    #: Where the module is: the folder times ``ENTRIES``, plus the entry.
    slot: int


class Style(NamedTuple):
    """How a project is laid out and written."""

    subject: vocabulary.Subject
    package: str
    root: str  # "" or "src/"
    folders: list[str]  # dotted, below the package
    entry: str
    settings: str
    settings_format: str  # "py", "json" or "env"
    imports: str  # "names", "modules" or "aliases"
    row: str
    tests: str
    test_format: str  # "pytest" or "unittest"


class World(NamedTuple):
    """The plan of a project. A concept is one too."""

    style: Style
    commands: tuple[str, ...]
    units: list[Unit]
    settings: dict[str, Any]
    #: The inputs of the tests, the visible ones first.
    samples: list[list[dict[str, Any]]]
    #: One bit for each of the ``CONVENTIONS``.
    conventions: int
    #: Pairs of units that share a module, until a refactoring splits it.
    shared: list[tuple[int, int]]


def make_world(rng: random.Random) -> World:
    """Draw what all concepts share."""
    style = _style(rng)
    periods, reports = (rng.sample(w, COMMANDS) for w in (vocabulary.PERIODS, vocabulary.REPORTS))
    commands = tuple(f"{period}-{report}" for period, report in zip(periods, reports, strict=True))
    units = _units(rng, style, commands)
    staged = rng.sample([n for n, u in enumerate(units) if u.role in STAGES], 2 * _SHARED_MODULES)
    return World(
        style,
        commands,
        units,
        _settings(rng, style.subject),
        [_sample(rng, style.subject) for _ in range(VISIBLE_SAMPLES + HIDDEN_SAMPLES)],
        rng.getrandbits(len(CONVENTIONS)),
        list(zip(staged[::2], staged[1::2], strict=True)),
    )


def refactored(world: World, concept: int, rng: random.Random) -> World:
    """A concept: modules moved and split, helpers renamed, and other conventions."""
    units = list(world.units)
    taken = {unit.slot for unit in units}
    free = [slot for slot in range(len(world.style.folders) * ENTRIES) if slot not in taken]
    rng.shuffle(free)
    for number in rng.sample(range(len(units)), round(_MOVED_SHARE * len(units))):
        unit = units[number]
        slot = next((s for s in free if s // ENTRIES != unit.slot // ENTRIES), None)
        if slot is not None:
            free.remove(slot)
            # Code that was touched lately breaks more often.
            units[number] = unit._replace(slot=slot, fragility=2 * unit.fragility)
    for host, guest in rng.sample(world.shared, _SHARED_MODULES // 2):
        units[guest] = units[guest]._replace(module=units[host].module, slot=units[host].slot)
    for number, unit in enumerate(units):
        if unit.role in HELPERS:
            units[number] = unit._replace(name=rng.choice(unit.template.names.split()))
    # An odd stride, so that no two of 16 concepts in a row have the same conventions.
    conventions = (world.conventions + 7 * concept) % 2 ** len(CONVENTIONS)
    return world._replace(units=units, conventions=conventions)


def _style(rng: random.Random) -> Style:
    subject = rng.choice(vocabulary.SUBJECTS)
    folders = rng.sample(vocabulary.FOLDERS, rng.randint(FOLDERS - 2, FOLDERS))
    for nested in range(1, 1 + rng.randrange(4)):
        folders[-nested] = f"{rng.choice(folders[:3])}.{folders[-nested]}"
    return Style(
        subject,
        rng.choice(subject.packages.split()),
        rng.choice(["", "src/"]),
        folders,
        rng.choice(vocabulary.ENTRY_MODULES),
        rng.choice(vocabulary.SETTINGS_MODULES),
        rng.choice(["py", "json", "env"]),
        rng.choice(["names", "modules", "aliases"]),
        rng.choice([subject.record, "row", "item", "record"]),
        rng.choice(vocabulary.TEST_FOLDERS),
        rng.choice(["pytest", "unittest"]),
    )


def _units(rng: random.Random, style: Style, commands: tuple[str, ...]) -> list[Unit]:
    verb, is_camel = rng.choice(vocabulary.HANDLER_VERBS), rng.random() < 0.3
    plans = [
        ("handler", rng.choice(templates.HANDLERS), f"{verb}_{command.replace('-', '_')}")
        for command in commands
    ]
    served = {}  # for each stage, the unit that each command calls
    for stage, options in STAGES.items():
        numbers = range(len(plans), len(plans) + _UNITS_A_STAGE)
        served[stage] = rng.sample(
            [*numbers, *rng.sample(numbers, COMMANDS - _UNITS_A_STAGE)], COMMANDS
        )
        chosen = rng.sample(options, _UNITS_A_STAGE)
        plans += [(stage, template, rng.choice(template.names.split())) for template in chosen]
    helpers = {word: len(plans) + offset for offset, word in enumerate(HELPERS)}
    plans += [(word, template, word) for word, template in HELPERS.items()]

    ending = rng.choice(vocabulary.MODULE_ENDINGS)
    modules = rng.sample(vocabulary.MODULES, len(plans))
    slots = rng.sample(range(len(style.folders) * ENTRIES), len(plans))
    units = []
    for number, (role, template, name) in enumerate(plans):
        calls = {stage: served[stage][number] for stage in STAGES if role == "handler"}
        body = template.body.replace("${", "$")
        calls |= {word: helper for word, helper in helpers.items() if f"${word}" in body}
        first, *rest = name.split("_")
        units.append(
            Unit(
                role,
                template,
                first + "".join(map(str.title, rest)) if is_camel else name,
                {"a": rng.getrandbits(1), "b": rng.getrandbits(1)},
                calls,
                rng.lognormvariate(0, 1),
                modules[number] + ending,
                slots[number],
            )
        )
    return units


def _settings(rng: random.Random, subject: vocabulary.Subject) -> dict[str, Any]:
    ranges = {  # of the low setting, and of the high one
        "COUNT": ((2, 3), (4, 4)),
        "AGE": ((3, 4), (5, 6)),
        "FEE": ((3, 12), (15, 40)),
        "STEP": ((2, 4), (5, 9)),
        "LIMIT": ((60, 110), (140, 200)),
    }
    settings: dict[str, Any] = {
        f"{level}_{name}": rng.randint(*span)
        for name, spans in ranges.items()
        for level, span in zip(("LOW", "HIGH"), spans, strict=True)
    }
    return settings | {
        "AGE_RANGE": [settings["LOW_AGE"], settings["HIGH_AGE"]],
        "WATCHED_STATE": rng.choice(subject.states.split()),
        "PAGE_SIZE": rng.randint(2, 4),
        "PERCENTAGE": rng.randint(7, 29),
        "TIERS": sorted(rng.sample(range(2, 10), 3)),
    }


def _sample(rng: random.Random, subject: vocabulary.Subject) -> list[dict[str, Any]]:
    # Counts and ages have few values, so that some fall exactly on a threshold.
    states, uniform = subject.states.split(), rng.random
    return [
        {
            subject.amounts[0]: 20 + int(240 * uniform()),
            subject.amounts[1]: 20 + int(240 * uniform()),
            subject.quantity: 1 + int(6 * uniform()),
            subject.age: 1 + int(7 * uniform()),
            subject.flag: uniform() < 0.55,
            "state": states[int(len(states) * uniform())],
        }
        for _ in range(rng.randint(5, 7))
    ]
