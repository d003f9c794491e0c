"""The user's code and data behind an agent or a domain: what is checked for edits, and shipped."""

import ast
import functools
import hashlib
import inspect
import os
import sys
import sysconfig
from collections.abc import Iterable, Iterator, Mapping
from importlib.machinery import PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any

from clenvs.core.config.files import user_path

_INSTALLED = [Path(sysconfig.get_path(name)).resolve() for name in ("stdlib", "purelib", "platlib")]


def own_files(things: Iterable[type | ModuleType]) -> dict[str, Path]:
    """The files that define these classes and modules, by their path from an import root.

    Their imports are followed, without being run. clenvs itself is left out, and so are the
    installed libraries that the files merely use.
    """
    named = {
        thing.__name__ if isinstance(thing, ModuleType) else thing.__module__ for thing in things
    }
    waiting, files = list(named), {}
    while waiting:
        module = waiting.pop()
        path = None if module.split(".")[0] in ("clenvs", "") else _source_of(module)
        if path is None or (module not in named and _is_installed(path)):
            continue
        is_package, parent = path.name == "__init__.py", module.rpartition(".")[0]
        name = "/".join(path.parts[-(module.count(".") + 1 + is_package) :])
        if name not in files:
            files[name] = path
            waiting += [parent, *_imports(path.read_bytes(), module if is_package else parent)]
    return files


def digests(cls: type, keywords: Mapping[str, Any]) -> dict[str, str]:
    """A hash of each of a class's own files, and of each file that a keyword plainly names."""
    named = [value for value in keywords.values() if _is_plain_file(value)]
    return code_digests(cls, keywords) | {name: _digest(Path(name)) for name in named}


def code_digests(cls: type, keywords: Mapping[str, Any]) -> dict[str, str]:
    return {
        name: hashlib.sha256(path.read_bytes().replace(b"\r\n", b"\n")).hexdigest()
        for name, path in sorted(own_files([cls, *named_code(keywords)]).items())
    }


def input_digests(cls: type, keywords: Mapping[str, Any]) -> dict[str, str]:
    """By keyword, a hash of the files that it names in any other way."""
    found = {key: list(_files_in(v)) for key, v in keywords.items() if not _is_plain_file(v)}
    return _by_keyword(found) | declared_digests(cls, keywords)


def declared_digests(cls: type, keywords: Mapping[str, Any]) -> dict[str, str]:
    """The same of those that the class says it reads. Any other folder may be for its output."""
    declared = getattr(
        cls, "files_by_keyword", None
    )  # a user's class may have its own of that name
    return _by_keyword(declared(keywords)) if inspect.ismethod(declared) else {}


def named_code(keywords: Mapping[str, Any]) -> list[ModuleType]:
    """The loaded modules behind keywords such as ``memory="mine.py:Notes"``, and ``remedies``."""
    remedies = keywords.get("remedies")
    if isinstance(remedies, str):
        remedies = [name.strip() for name in remedies.split(",")]
    listed = remedies if isinstance(remedies, list | tuple) else [remedies]
    values = [*keywords.values(), *(r.get("name") if isinstance(r, Mapping) else r for r in listed)]
    places = [v.split(":")[-2] for v in values if isinstance(v, str) and ":" in v]
    names = [Path(place).stem if place.endswith(".py") else place for place in places]
    return [sys.modules[name] for name in names if name in sys.modules]


def _is_plain_file(value: Any) -> bool:
    return isinstance(value, str) and os.path.isfile(value)


def _files_in(value: Any) -> Iterator[Path]:
    if isinstance(value, Mapping | list | tuple):
        for each in value.values() if isinstance(value, Mapping) else value:
            yield from _files_in(each)
    elif isinstance(value, str | os.PathLike) and os.path.isfile(os.path.expanduser(value)):
        yield user_path(value)


def _by_keyword(files: Mapping[str, list[Path]]) -> dict[str, str]:
    joined = {key: "".join(map(_digest, own)) for key, own in files.items() if own}
    return {key: hashlib.sha256(text.encode()).hexdigest() for key, text in joined.items()}


def _digest(path: Path) -> str:
    status = path.stat()
    return _read_digest(path.absolute(), status.st_size, status.st_mtime_ns, status.st_ctime_ns)


@functools.cache
def _read_digest(path: Path, *version: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _is_installed(path: Path) -> bool:
    return "site-packages" in path.parts or any(map(path.is_relative_to, _INSTALLED))


def _source_of(module: str) -> Path | None:
    file, folders = getattr(sys.modules.get(module), "__file__", None), sys.path
    for part in module.split(".") if module not in sys.modules else ():
        spec = PathFinder.find_spec(part, folders)
        file, folders = spec and spec.origin, list((spec and spec.submodule_search_locations) or [])
    return Path(file).resolve() if file and file.endswith(".py") and os.path.isfile(file) else None


@functools.lru_cache(4096)  # every pair asks, and a shard does so while it holds the store's lock
def _imports(source: bytes, package: str) -> tuple[str, ...]:
    """Every name that a file's imports might take for a module, those in functions too."""
    try:
        return tuple(_imported(ast.parse(source), package))
    except SyntaxError:  # it has not been imported, and will say so itself when it is
        return ()


def _imported(tree: ast.AST, package: str) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            start = package.rsplit(".", node.level - 1)[0] if node.level else ""
            base = f"{start}.{node.module or ''}".strip(".")
            yield from (base, *(f"{base}.{alias.name}" for alias in node.names))
