"""Reads the TOML and JSON files that users write, however their editor saved them."""

import codecs
import json
import os
import re
import tomllib
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from clenvs.core.errors import ConfigError, unknown

MAX_BYTES = 1 << 20


def read_settings(path: str | os.PathLike[str]) -> Any:
    """The content of a TOML or JSON file of at most 1 MiB. Errors leave the path to the caller."""
    file = Path(path).expanduser()
    try:
        with file.open("rb") as stream:
            raw = stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise ConfigError(f"can't read the file ({error.strerror})") from None
    if len(raw) > MAX_BYTES:
        raise ConfigError("the file is larger than the limit of 1 MiB")
    text = _decode(raw).replace("\r\n", "\n").replace("\r", "\n")
    suffix = file.suffix.lower()
    is_json = suffix == ".json" or (suffix != ".toml" and text.lstrip().startswith("{"))
    try:
        return json.loads(text, object_pairs_hook=_no_repeats) if is_json else tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        form = "JSON" if is_json else "TOML"
        raise ConfigError(f"not valid {form}: {error}{_quoted(text, error)}") from None


def fold_keys(table: Mapping[Any, Any], known: Collection[str] | None = None) -> dict[str, Any]:
    """The table with lower-case keys, each of which must be among ``known`` if that is given."""
    folded = _no_repeats([(str(key).strip().lower(), value) for key, value in table.items()])
    for key in folded:
        if known is not None and key not in known:
            raise unknown("key", key, known)
    return folded


def _quoted(text: str, error: Exception) -> str:
    """The line that an error points to, which shows a pasted fence or an invisible character."""
    place = re.search(r"line (\d+),? column", str(error))
    line = text.split("\n")[int(place[1]) - 1].strip(" ") if place else ""
    return f" in {line[:80]!r}" if line else ""


def _decode(raw: bytes) -> str:
    if raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return raw.decode("utf-16", errors="replace")
    try:
        return raw.decode("utf-8-sig")
    except UnicodeDecodeError:
        return raw.decode("cp1252", errors="replace")  # what older Windows editors write


def _no_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    table: dict[str, Any] = {}
    for key, value in pairs:
        if key in table:
            raise ConfigError(f"the key {key!r} is given twice")
        table[key] = value
    return table
