"""What can be read off the text: a report's symptom, a command's handler, a module's imports."""

import functools
import re

#: The first three compare a command's total with the right one.
SYMPTOMS = ("too low", "too high", "same total", "wrong type", "exception")

_REPORT = re.compile(r"should return (.*), but (returned|raised) (.*)")
_TOTAL = re.compile(r"(?:'total': |^\[|^'\w*:|^)(-?[0-9]+)")
_IMPORT = re.compile(r"^(?:from (\S+) import (\w+)|import (\S+) as \w+)$", re.MULTILINE)
_ROUTE = re.compile(r'"[\w-]+": "([\w.]+):\w+"')


def symptom(report: str) -> str:
    """Which of the ``SYMPTOMS`` a bug report shows."""
    match = _REPORT.search(report)
    if match is None or match[2] == "raised":
        return "exception"
    right, given = total(match[1]), total(match[3])
    if right is None or given is None or re.search(r"None|[0-9]\.[0-9]", match[3]):
        return "wrong type"
    difference = given - right
    return "too low" if difference < 0 else "too high" if difference else "same total"


def total(value: str) -> int | None:
    """The total in what a command returned, as a report gives it."""
    match = _TOTAL.search(value)
    return int(match[1]) if match else None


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
