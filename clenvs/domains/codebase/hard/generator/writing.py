"""Writes a world's files in a layout. Nothing here knows the house rules."""

import random
from collections.abc import Iterable
from string import Template

from clenvs.domains.codebase.hard.generator.history import History
from clenvs.domains.codebase.hard.generator.layout import SHARED_MODULES, Layout
from clenvs.domains.codebase.hard.generator.units import Command, Unit
from clenvs.domains.codebase.hard.generator.world import World

_DOCSTRINGS = {
    "handlers": "The commands on {}s.",
    "model": "The fields of {}s.",
    "queries": "Finds, selects and orders {}s.",
    "measures": "What {}s are worth.",
    "pricing": "Charges and totals of {}s.",
    "policy": "Decisions about {}s.",
    "reports": "Figures over many {}s.",
}
_LIBRARIES = {"app": "import functools\nimport importlib", "manifest": "import os"}
_CATALOGUES = {
    "decorator": "$DECORATED",
    "routes": "$routes",
    "manifest": "$read_manifest()",
    "exports": "exported",
}
_README = """\
# {package}

The back office for {tables}.

`{app}.dispatch(ctx, command, **arguments)` runs a command and returns its answer, a dictionary.
A handler takes the context and the command's arguments. Amounts are stored in whole cents, and
answers show them as text with two decimals. An error is answered as `{{"error": code}}`.

`tests/support.py` has `call(command, **arguments)`, which runs a command on a fresh copy of the
tables in `tests/data/`.
"""


class Writer:
    """The files of a project, but for its tests."""

    def __init__(self, world: World, layout: Layout) -> None:
        self.world, self.layout, self.history = world, layout, History(world)
        self._members: dict[str, list[str]] = {module: [] for module in layout.modules}
        for word, unit in world.units.items():
            self._members[unit.module].append(word)

    def files(self) -> dict[str, str]:
        """Every file, by path."""
        layout = self.layout
        files = {layout.path(module): self.module(module) for module in layout.modules}
        for path in list(files):
            while (path := path.rpartition("/")[0]) != layout.root.rstrip("/"):
                files[f"{path}/__init__.py"] = ""
        listed = "".join(f"{c.name} = {self._target(c)}\n" for c in self._registered("manifest"))
        readme = _README.format(
            package=self.world.package,
            tables=", ".join(entity.table for entity in self.world.entities),
            app=layout.modules["app"],
        )
        files |= {layout.manifest: f"[commands]\n{listed}", "README.md": readme}
        return dict(sorted((files | self.history.logs).items()))

    def module(self, module: str, changed: dict[str, Unit] | None = None) -> str:
        """A module's source, with the ``changed`` units in place of the world's or after them."""
        units = {word: self.world.units[word] for word in self._members[module]} | (changed or {})
        blocks = [self._block(word, unit) for word, unit in units.items()]
        noun, _, layer = module.partition(".")
        if module in SHARED_MODULES:
            docstring, text = SHARED_MODULES[module][2:]
            blocks += [Template(text).safe_substitute(self._tables(module))] if text else []
        else:
            docstring = _DOCSTRINGS[layer].format(noun)
        if layer == "handlers":
            own = [c for c in self._registered("exports") if c.entity.noun == noun]
            rows = "".join(f'    "{command.name}": ${command.handler},\n' for command in own)
            blocks.append(f"$exports = {{\n{rows}}}")
        body = Template("\n\n\n".join(blocks))
        imports, names = self._imports(module, body.get_identifiers())
        head = [f'"""{docstring}"""', _LIBRARIES.get(module), imports]
        if module in self.history.revisions:
            head.append(f"{self.layout.names['revision']} = {self.history.revisions[module]}")
        return "\n\n".join(filter(None, head)) + f"\n\n\n{body.substitute(names)}\n"

    def _block(self, word: str, unit: Unit) -> str:
        text = unit.spelled().replace("$name", self.layout.names.get(word, unit.names[0]))
        return f"{self.history.marks[word]}\n{text}" if word in self.history.marks else text

    def _imports(self, module: str, words: Iterable[str]) -> tuple[str, dict[str, str]]:
        """The lines that import some words, and what the module then calls each."""
        layout, names = self.layout, {}
        imported: dict[str, set[str]] = {}
        for word in words:
            names[word], home = layout.names[word], layout.homes.get(word, module)
            if home == module:
                continue
            source, member = layout.modules[home], names[word]
            if layout.is_qualified and home not in SHARED_MODULES:
                source, _, member = source.rpartition(".")
                noun = home.partition(".")[0]
                layer = member if noun not in member else source.rpartition(".")[2]
                names[word] = f"{noun}_{layer}.{names[word]}"
                member += "" if member == f"{noun}_{layer}" else f" as {noun}_{layer}"
            imported.setdefault(source, set()).add(member)
        return "\n".join(_import(*pair) for pair in sorted(imported.items())), names

    def _tables(self, module: str) -> dict[str, object]:
        """What the shared modules list."""
        world, modules = self.world, self.layout.modules
        order = random.Random(world.seed).sample(list(_CATALOGUES), len(_CATALOGUES))
        routed = self._registered("routes") if module == "routes" else []
        handlers = sorted(modules[f"{entity.noun}.handlers"] for entity in world.entities)
        return {
            "handler_modules": "\n".join(f'    "{name}",' for name in handlers),
            "catalogues": "\n".join(f'        "{key}": {_CATALOGUES[key]},' for key in order),
            "default_list": "\n".join(f'    "{k}": {v},' for k, v in world.settings.items()),
            "rows": "\n".join(f'    "{c.name}": "{self._target(c)}",' for c in routed),
            "build_number": self.history.build,
        }

    def _registered(self, registry: str) -> list[Command]:
        return [command for command in self.world.commands if command.registry == registry]

    def _target(self, command: Command) -> str:
        layout = self.layout
        return f"{layout.modules[layout.homes[command.handler]]}:{layout.names[command.handler]}"


def _import(source: str, members: set[str]) -> str:
    line = f"from {source} import {', '.join(sorted(members))}"
    rows = "".join(f"    {member},\n" for member in sorted(members))
    return line if len(line) <= 88 else f"from {source} import (\n{rows})"
