"""What can be read off a project's sources: where a command is handled, and what is imported."""

import functools
import re

_IMPORT = re.compile(r"^(?:from (\S+) import (\w+)|import (\S+) as \w+)$", re.MULTILINE)
_ROUTE = re.compile(r'"[\w-]+": "([\w.]+):\w+"')


def routed(path: str, line: str) -> str | None:
    """The path of the module that a line of the table of commands, in ``path``, points to."""
    match = _ROUTE.search(line)
    return _beside(path, match[1]) if match else None


@functools.lru_cache(maxsize=4096)
def imported(path: str, source: str) -> tuple[str, ...]:
    """The paths of the modules that a source imports from the package's folders."""
    modules = [
        whole or (f"{parent}.{name}" if f"{name}." in source.partition("\ndef ")[2] else parent)
        for parent, name, whole in _IMPORT.findall(source)
    ]
    return tuple(dict.fromkeys(_beside(path, name) for name in modules if name.count(".") > 1))


def is_called(function: str, sources: list[str]) -> bool:
    """Whether any of the sources calls a function."""
    return any(s.count(f"{function}(") > s.count(f"def {function}(") for s in sources)


def _beside(path: str, module: str) -> str:
    root = path.partition(f"{module.partition('.')[0]}/")[0]
    return f"{root}{module.replace('.', '/')}.py"
