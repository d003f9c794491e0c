"""Writes a world's plan out as the files of a project."""

import json
import re
import string
import textwrap
from collections.abc import Sequence
from typing import Any

from clenvs.domains.codebase.templates import CONVENTIONS, HELPERS, Template
from clenvs.domains.codebase.world import ENTRIES, VISIBLE_SAMPLES, Unit, World

_CHOICE = re.compile(r"<<(\w+):([^|]*)\|(.*?)>>(?!>)")

_ENTRY = '''"""The entry point: runs a command on a list of $rows."""

from importlib import import_module

ROUTES = {
$routes
}


def run(command, $rows):
    module, function = ROUTES[command].split(":")
    return getattr(import_module(module), function)($rows)
'''
_LOADER = '''"""The settings, which are read from $name."""

import json
import os

with open(os.path.join(os.path.dirname(__file__), "$name"), "rb") as file:
'''
_LOADERS = {
    "json": "    globals().update(json.load(file))\n",
    "env": "    for line in file.read().decode().splitlines():\n"
    '        name, _, value = line.partition("=")\n'
    "        globals()[name] = json.loads(value)\n",
}
_README = """# $package

Reports on lists of $rows. `$package.$entry.run(command, $rows)` runs one command.
Settings are in `$package.$settings`, and tests in `$tests/`.

## Conventions

A docstring says what its function must do. Where it is silent, these rules hold.

"""


def module_of(world: World, unit: Unit) -> str:
    """The dotted name of the module that holds a unit."""
    return f"{world.style.package}.{world.style.folders[unit.slot // ENTRIES]}.{unit.module}"


def path_of(world: World, module: str) -> str:
    """The path of a module that isn't a package."""
    return f"{world.style.root}{module.replace('.', '/')}.py"


def package_files(world: World) -> dict[str, str]:
    """The package's modules and data, by path."""
    style, words = world.style, _words(world)
    top = f"{style.root}{style.package}"
    files = {f"{top}/__init__.py": f'"""Reports on {words["rows"]}."""\n'}
    files |= {f"{top}/{folder.replace('.', '/')}/__init__.py": "" for folder in style.folders}
    routes = sorted(
        f'    "{command}": "{module_of(world, unit)}:{unit.name}",'
        for command, unit in zip(world.commands, world.units, strict=False)
    )
    files[f"{top}/{style.entry}.py"] = _filled(_ENTRY, words | {"routes": "\n".join(routes)})
    files |= {f"{top}/{name}": text for name, text in _settings(world).items()}
    modules: dict[str, list[Unit]] = {}
    for unit in world.units:
        modules.setdefault(module_of(world, unit), []).append(unit)
    return files | {path_of(world, m): _module(world, held, words) for m, held in modules.items()}


def other_files(world: World, expected: Sequence[Sequence[Any]]) -> dict[str, str]:
    """The README and the visible tests. ``expected`` is by command and sample."""
    style = world.style
    rules = (f"- {CONVENTIONS[name][form]}\n" for name, form in _conventions(world).items())
    samples = "".join(
        "    [\n" + "".join(f"        {row},\n" for row in sample) + "    ],\n"
        for sample in world.samples[:VISIBLE_SAMPLES]
    )
    files = {
        "README.md": _filled(_README + "".join(rules), _words(world)),
        "pytest.ini": f"[pytest]\npythonpath = {style.root or '.'} {style.tests}\n",
        f"{style.tests}/samples.py": f"SAMPLES = [\n{samples}]\n",
    }
    for command, values in zip(world.commands, expected, strict=True):
        files[test_path(world, command)] = _test(world, command, values[:VISIBLE_SAMPLES])
    return files


def test_path(world: World, command: str) -> str:
    """The file that tests a command."""
    return f"{world.style.tests}/test_{command.replace('-', '_')}.py"


def call_of(world: World, command: str, sample: int) -> str:
    """The expression that a test evaluates."""
    return f'{world.style.entry}.run("{command}", SAMPLES[{sample}])'


def definition(role: str, template: Template, choices: dict[str, int]) -> str:
    """A template's source with its choices made, and its names still to be filled in."""
    text = template.body
    if role not in HELPERS:
        argument = "amount" if role == "adjust" else "$rows"
        body = textwrap.indent(f'"""{template.doc}"""\n{text}', "    ")
        text = f"def $name({argument}):\n{body}"
    return _CHOICE.sub(lambda match: match[2 + choices[match[1]]], text)


def _test(world: World, command: str, values: Sequence[Any]) -> str:
    head = f"from samples import SAMPLES\n\nfrom {world.style.package} import {world.style.entry}\n"
    if world.style.test_format == "unittest":
        head = f"import unittest\n\n{head}\n\nclass Test(unittest.TestCase):"
        case = "\n    def test_{0}(self):\n        self.assertEqual({1}, {2!r})\n"
    else:
        case = "\n\ndef test_{0}():\n    assert {1} == {2!r}\n"
    return head + "".join(
        case.format(sample, call_of(world, command, sample), value)
        for sample, value in enumerate(values)
    )


def _settings(world: World) -> dict[str, str]:
    stem, form = world.style.settings, world.style.settings_format
    lines = [(name, json.dumps(value)) for name, value in world.settings.items()]
    if form == "py":
        return {f"{stem}.py": '"""The settings."""\n\n' + "".join(f"{n} = {v}\n" for n, v in lines)}
    if form == "json":
        data = "{\n" + ",\n".join(f'  "{name}": {value}' for name, value in lines) + "\n}\n"
    else:
        data = "".join(f"{name}={value}\n" for name, value in lines)
    name = f"{stem}.{form}"
    return {f"{stem}.py": _filled(_LOADER, {"name": name}) + _LOADERS[form], name: data}


def _module(world: World, units: list[Unit], words: dict[str, str]) -> str:
    style, imports, definitions = world.style, set(), []
    for unit in units:
        own = words | {"name": unit.name}
        for word, number in unit.calls.items():
            statement, own[word] = _import(world, world.units[number])
            imports.add(statement)
        if "$settings" in unit.template.body:
            imports.add(f"from {style.package} import {style.settings}")
        text = definition(unit.role, unit.template, unit.choices | _conventions(world))
        definitions.append(_filled(text, own))
    head = ["\n".join(sorted(imports))] if imports else []
    return "\n\n\n".join(head + definitions) + "\n"


def _import(world: World, unit: Unit) -> tuple[str, str]:
    """The statement that imports a unit, and the name by which it is then called."""
    module, form = module_of(world, unit), world.style.imports
    if form == "aliases":
        return f"import {module} as {unit.module}", f"{unit.module}.{unit.name}"
    if form == "modules" or unit.role in HELPERS:
        package = module.rpartition(".")[0]
        return f"from {package} import {unit.module}", f"{unit.module}.{unit.name}"
    return f"from {module} import {unit.name}", unit.name


def _conventions(world: World) -> dict[str, int]:
    return {name: world.conventions >> bit & 1 for bit, name in enumerate(CONVENTIONS)}


def _words(world: World) -> dict[str, str]:
    style, subject = world.style, world.style.subject
    return {
        **{name: getattr(style, name) for name in ("package", "entry", "settings", "tests", "row")},
        **{name: getattr(subject, name) for name in ("quantity", "age", "flag")},
        "rows": f"{style.row}s",
        "first": subject.amounts[0],
        "second": subject.amounts[1],
    }


def _filled(text: str, words: dict[str, str]) -> str:
    return string.Template(text).substitute(words)
