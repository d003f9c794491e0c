"""Reads from a change's syntax how it marks a fix."""

import ast
import io
import re
import tokenize
import warnings
from typing import NamedTuple

from clenvs.domains.codebase.hard.project import Files


class Usage(NamedTuple):
    """The conventions of one rule that a change has a trace of, and those that it keeps in full."""

    traces: set[str]
    kept: set[str]


class _Module(NamedTuple):
    """What a module's source comes to."""

    #: Its statements, but for imports and marks; those of a function under its name.
    code: dict[str, list[str]]
    #: By convention: the counter's value.
    counters: dict[str, int]
    #: The functions that are tagged with the ticket, and the number of all tags' arguments.
    tagged: set[str]
    tags: int
    is_commented: bool


def mentions(text: str, ticket: str) -> bool:
    """Whether a text has a ticket's number."""
    return re.search(rf"(?<!\d){ticket.partition('-')[2]}(?!\d)", text) is not None


def marks(before: Files, edits: Files, names: dict[str, str], ticket: str) -> Usage:
    """How some edits of Python files mark a fix."""
    traces, kept = set(), set()
    for path in (path for path in edits if path.endswith(".py")):
        old, new = (_read(text, names, ticket) for text in (before.get(path, ""), edits[path]))
        fixed = {name for name in old.code | new.code if old.code.get(name) != new.code.get(name)}
        raised = {key for key, value in new.counters.items() if value > old.counters.get(key, 0)}
        # A fix outside any function has no function to tag, so any tag in its module will do.
        is_tagged = bool(new.tagged & fixed or (new.tagged and "" in fixed))
        found = {
            "comment": (new.is_commented, new.is_commented and fixed),
            "tag": (new.tags > old.tags or new.tagged, is_tagged),
            "revision": (_moved(old, new, "revision"), "revision" in raised and fixed),
            "build": (_moved(old, new, "build"), "build" in raised and "build" in old.counters),
        }
        traces |= {key for key, (is_traced, _) in found.items() if is_traced}
        kept |= {key for key, (_, is_kept) in found.items() if is_kept}
    return Usage(traces, kept)


def _moved(old: _Module, new: _Module, counter: str) -> bool:
    return old.counters.get(counter) != new.counters.get(counter)


def _read(source: str, names: dict[str, str], ticket: str) -> _Module:
    try:
        with warnings.catch_warnings(action="ignore"):
            return _parsed(source.removeprefix("\ufeff"), names, ticket)
    except (SyntaxError, ValueError, RecursionError, MemoryError, tokenize.TokenError):
        return _Module({}, {}, set(), 0, False)  # the tests passed, so nothing imports it


def _parsed(source: str, names: dict[str, str], ticket: str) -> _Module:
    tree = ast.parse(source)
    counter_of = {names[key]: key for key in ("revision", "build")}
    tag_names = {names["tag"]} | {
        node.asname
        for node in ast.walk(tree)
        if isinstance(node, ast.alias) and node.name == names["tag"]
    }
    code: dict[str, list[str]] = {}
    counters: dict[str, int] = {}
    tagged, tags = set(), 0
    for node in tree.body:
        match node:
            case ast.Import() | ast.ImportFrom() | ast.Expr(ast.Constant()):
                pass
            case ast.Assign([ast.Name(name)], ast.Constant(int(value))) | ast.AnnAssign(
                ast.Name(name), _, ast.Constant(int(value))
            ) if name in counter_of:
                counters[counter_of[name]] = value
            case ast.AugAssign(ast.Name(name), ast.Add(), ast.Constant(int(value))) if (
                counter_of.get(name) in counters
            ):
                counters[counter_of[name]] += value
            case ast.FunctionDef():
                for decorator in node.decorator_list:
                    match decorator:
                        case ast.Call(ast.Name(name) | ast.Attribute(_, name)) if name in tag_names:
                            tags += len(decorator.args)
                            if mentions(ast.unparse(decorator), ticket):
                                tagged.add(node.name)
                code.setdefault(node.name, []).extend(map(ast.dump, [node.args, *node.body]))
            case _:
                code.setdefault("", []).append(ast.dump(node))
    tokens = tokenize.generate_tokens(io.StringIO(source).readline)
    is_commented = any(t.type == tokenize.COMMENT and mentions(t.string, ticket) for t in tokens)
    return _Module(code, counters, tagged, tags, is_commented)
