"""The user's own code behind an agent or a domain: what is checked for edits, and shipped."""

import ast
import hashlib
import inspect
import os
import sys
import sysconfig
from collections.abc import Iterable, Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

_INSTALLED = [Path(sysconfig.get_path(name)).resolve() for name in ("stdlib", "purelib", "platlib")]


def own_files(things: Iterable[type | ModuleType]) -> dict[str, Path]:
    """The files that define these classes and modules, by their path from an import root.

    The user's other modules are followed as far as the files' top-level names refer to them.
    clenvs itself is left out, and so are the installed libraries that the files merely use.
    """
    waiting = [
        thing if isinstance(thing, ModuleType) else inspect.getmodule(thing) for thing in things
    ]
    named, files = set(waiting), {}
    while waiting:
        module = waiting.pop()
        file = getattr(module, "__file__", None) or ""
        if module is None or not file.endswith(".py") or module.__name__.split(".")[0] == "clenvs":
            continue
        path = Path(file).resolve()
        depth = module.__name__.count(".") + 1 + (path.name == "__init__.py")
        name = "/".join(path.parts[-depth:])
        if name in files or not path.is_file() or (module not in named and _is_installed(path)):
            continue
        files[name] = path
        waiting.append(sys.modules.get(module.__name__.rpartition(".")[0]))
        waiting += [*map(_home, vars(module).values()), *_imported(path)]
    return files


def digests(cls: type, keywords: Mapping[str, Any]) -> dict[str, str]:
    """A hash of each of a class's own files, and of each file that a keyword names."""
    found = {
        name: hashlib.sha256(path.read_bytes().replace(b"\r\n", b"\n")).hexdigest()
        for name, path in sorted(own_files([cls, *named_code(keywords)]).items())
    }
    for value in keywords.values():
        if isinstance(value, str) and os.path.isfile(value):
            with open(value, "rb") as file:
                found[value] = hashlib.file_digest(file, "sha256").hexdigest()
    return found


def named_code(keywords: Mapping[str, Any]) -> list[ModuleType]:
    """The loaded modules behind keywords such as ``memory="mine.py:Notes"``."""
    places = [v.split(":")[-2] for v in keywords.values() if isinstance(v, str) and ":" in v]
    names = [Path(place).stem if place.endswith(".py") else place for place in places]
    return [sys.modules[name] for name in names if name in sys.modules]


def _is_installed(path: Path) -> bool:
    return "site-packages" in path.parts or any(map(path.is_relative_to, _INSTALLED))


def _home(value: Any) -> ModuleType | None:
    if isinstance(value, ModuleType):
        return value
    return inspect.getmodule(value) if inspect.isclass(value) or inspect.isfunction(value) else None


def _imported(path: Path) -> list[ModuleType | None]:
    """The modules of ``from module import CONSTANT``, which leaves no other trace."""
    nodes = ast.parse(path.read_bytes()).body
    return [
        sys.modules.get(n.module or "")
        for n in nodes
        if isinstance(n, ast.ImportFrom) and not n.level
    ]
