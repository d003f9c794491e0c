"""Finds the class that a ``"module:Class"`` or ``"file.py:Class"`` string names."""

import importlib
import importlib.util
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from clenvs.core.config.errors import EXTRAS, ConfigError, missing_extra, unknown


def load(entry: str) -> Any:
    """The object that an entry names. A missing extra, module or name is a ``ConfigError``."""
    where, _, name = entry.rpartition(":")
    if not where or not name:
        raise ConfigError(f"expected 'module:Class', not {entry!r}")
    found: Any = load_module(where)
    for part in name.split("."):
        if not hasattr(found, part):
            classes = [key for key, value in vars(found).items() if isinstance(value, type)]
            raise unknown(f"class in {where}:", part, classes)
        found = getattr(found, part)
    return found


def loaded(given: Any) -> Any:
    """The object that an entry names, or the object itself if that is given."""
    return load(given) if isinstance(given, str) else given


def load_module(where: str) -> ModuleType:
    """Import a module by its name, or by the path of its file."""
    try:
        return _import_file(Path(where)) if where.endswith(".py") else _import_name(where)
    except ModuleNotFoundError as error:
        missing = error.name or ""
        if missing.partition(".")[0] in EXTRAS:
            raise missing_extra(missing.partition(".")[0]) from None
        if f"{where}.".startswith(f"{missing}."):
            raise ConfigError(f"there is no module {where!r} here or on Python's path") from None
        raise


def search_in(folder: Path) -> None:
    """Let modules in a folder be imported. They come last, so that they shadow no library."""
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
    importlib.invalidate_caches()


def entry_of(cls: type) -> str | None:
    """The entry by which another process can load a class, if it has one."""
    module = sys.modules.get(cls.__module__)
    if cls.__module__ == "__main__" or getattr(module, cls.__qualname__, None) is not cls:
        return None
    return f"{cls.__module__}:{cls.__qualname__}"


def _import_name(name: str) -> ModuleType:
    if not all(part.isidentifier() for part in name.split(".")):
        raise ConfigError(f"{name!r} is neither a module's name nor the path of a .py file")
    return importlib.import_module(name)


def _import_file(path: Path) -> ModuleType:
    """Import a file under its own name, with its folder on the path for its neighbours."""
    path = path.expanduser()
    if not path.is_file():
        raise ConfigError(f"there is no file {str(path)!r}")
    search_in(path.resolve().parent)
    module = importlib.import_module(path.stem)
    if not (module.__file__ and path.samefile(module.__file__)):
        raise ConfigError(f"rename {path.name}: another module is already called {path.stem!r}")
    return module


def is_ours(thing: Any) -> bool:
    """Whether a class or a function is defined in this package."""
    return str(thing.__module__).startswith("clenvs.")
