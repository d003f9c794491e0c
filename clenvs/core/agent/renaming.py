"""Finds a folder's path or a namespace within attributes, and changes it to another."""

import io
import pickle
from collections.abc import Collection, Mapping
from functools import partial
from pathlib import Path, PurePath
from types import FunctionType, ModuleType
from typing import Any

from clenvs.core.agent.place import Place

#: Ends the fingerprint of a value that can't be pickled, and so may change unseen.
CUT_SHORT = b"cut short"


def renamed(value: Any, moves: Mapping[str, str], fixed: Collection[Any]) -> Any:
    """A value whose paths and texts have the new names. Containers and objects change in place.

    The ``fixed`` objects are not entered.
    """
    seen = {id(each) for each in fixed}

    def moved(value: Any) -> Any:
        if isinstance(value, str | PurePath):
            text = str(value)
            for old, new in moves.items():
                text = text.replace(old, new)
            return value if text == str(value) else type(value)(text)
        if isinstance(value, tuple):
            parts = [moved(part) for part in value]
            is_same = all(now is then for now, then in zip(parts, value, strict=True))
            return value if is_same else tuple.__new__(type(value), parts)
        if type(value) is partial:
            return partial(moved(value.func), *moved(value.args), **moved(value.keywords))
        if id(value) in seen or isinstance(value, type | ModuleType | FunctionType | Place):
            return value
        seen.add(id(value))
        if isinstance(value, list):
            value[:] = map(moved, value)
        elif isinstance(value, set):
            value ^= value ^ set(map(moved, value))
        elif isinstance(value, dict):
            for key, part in list(value.items()):
                value[key] = moved(part)
                if (other := moved(key)) is not key:
                    value[other] = value.pop(key)
        elif isinstance(getattr(value, "__dict__", None), dict):
            moved(vars(value))
        return value

    return moved(value)


def fingerprint(value: Any, owner: Any) -> bytes:
    """Bytes that hold all of a value's texts, in closures too, and that change when it does."""

    class Fingerprinter(pickle.Pickler):
        def persistent_id(self, each: Any) -> Any:
            if isinstance(each, FunctionType):
                cells = [cell.cell_contents for cell in each.__closure__ or ()]
                is_new = id(each) not in entered
                entered.add(id(each))
                return [cells, each.__defaults__, each.__kwdefaults__] if is_new else ""
            return "" if each is owner or isinstance(each, type | ModuleType | Place) else None

    entered: set[int] = set()
    pickler = Fingerprinter(written := io.BytesIO())
    try:
        pickler.dump(value)
    except (TypeError, ValueError, RuntimeError, pickle.PicklingError):
        written.write(CUT_SHORT)
    return written.getvalue()


def mentions(pickled: bytes, names: Collection[str | None]) -> bool:
    """Whether a ``fingerprint`` has one of these folders or namespaces in it."""
    return any(Path(name).name.encode() in pickled for name in names if name)
