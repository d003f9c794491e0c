"""Tests as calls of commands, and the files in which a project shows its visible ones."""

import itertools
import json
import random
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from clenvs.domains.codebase.hard.generator.records import BUSY_OWNERS, ROWS, Entity
from clenvs.domains.codebase.hard.generator.world import DATA_SETS, World

VISIBLE_CALLS = 4
UNKNOWN = {"id": 99, "owner_id": 99, "status": "lost", "amount": 0}

_SUPPORT = '''\
"""What all tests share."""

import json
import os

from {app} import connect, dispatch


def load(table):
    with open(os.path.join(os.path.dirname(__file__), "data", table + ".json")) as file:
        return json.load(file)


def call(command, settings=None, **arguments):
    """Run a command on a fresh copy of the tables in tests/data."""
    return dispatch(connect(load, settings), command, **arguments)
'''


class Case(NamedTuple):
    """A call on one set of tables. Set 0 is the visible one."""

    data: int
    command: str
    arguments: dict[str, Any]
    settings: dict[str, int]
    is_traced: bool = False

    def __str__(self) -> str:
        arguments = "".join(f", {name}={literal(value)}" for name, value in self.arguments.items())
        return f'call("{self.command}"{arguments})'


class Test(NamedTuple):
    """A case, with the answer that it must give and the changes that it must store."""

    case: Case
    answer: Any
    changes: Any
    #: For a visible test: ``path::function``.
    name: str = ""


def literal(value: Any) -> str:
    """A plain value as the project's Python would write it."""
    return repr(value).replace("'", '"')


def calls(
    entity: Entity, parameters: Sequence[str], amounts: Sequence[int]
) -> list[dict[str, Any]]:
    """Arguments that name every record, owner or status, with the ``amounts`` in turn."""
    first, turns = parameters[0], itertools.cycle(amounts)
    values: dict[str, Sequence[Any]] = {
        "id": range(1, ROWS + 1),
        "owner_id": range(1, BUSY_OWNERS + 2),
        "status": entity.states,
    }
    return [{first: value} | {p: next(turns) for p in parameters[1:]} for value in values[first]]


def unknown(parameters: Sequence[str]) -> dict[str, Any]:
    """Arguments that name nothing."""
    return {parameter: UNKNOWN[parameter] for parameter in parameters}


def visible_cases(rng: random.Random, command: str, possible: list[dict[str, Any]]) -> list[Case]:
    """A few of the possible calls."""
    chosen = sorted(rng.sample(range(len(possible)), min(VISIBLE_CALLS, len(possible))))
    return [Case(0, command, possible[index], {}) for index in chosen]


def hidden_cases(command: str, possible: list[dict[str, Any]]) -> list[Case]:
    """Every possible call, on each hidden set of tables."""
    return [Case(data, command, each, {}) for data in range(1, DATA_SETS) for each in possible]


def named(tests: Iterable[Test], path: str) -> list[Test]:
    """Tests with their names in a file."""
    return [
        test._replace(name=f"{path}::test_{command.replace('-', '_')}_{number}")
        for command, own in itertools.groupby(tests, lambda test: test.case.command)
        for number, test in enumerate(own, 1)
    ]


def files_of(tests: Iterable[Test]) -> dict[str, str]:
    """The files of some visible tests."""
    files: dict[str, str] = {}
    for test in tests:
        path, _, name = test.name.partition("::")
        files.setdefault(path, "from tests.support import call\n")
        files[path] += f"\n\ndef {name}():\n    assert {test.case} == {literal(test.answer)}\n"
    return files


def support_files(world: World, app: str) -> dict[str, str]:
    """What the visible tests need in order to run, under pytest too."""
    tables = {
        f"tests/data/{table}.json": "[\n" + ",\n".join(map(json.dumps, rows)) + "\n]\n"
        for table, rows in world.data[0].items()
    }
    return tables | {
        "pytest.ini": f"[pytest]\npythonpath = . {world.root.rstrip('/')}".rstrip() + "\n",
        "tests/__init__.py": "",
        "tests/support.py": _SUPPORT.format(app=app),
    }
