"""Reads the TOML and JSON files that users write, however their editor saved them."""

import json
import os
import re
import tomllib
import warnings
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from clenvs.core.config.errors import ConfigError, unknown

MAX_BYTES = 1 << 20
#: A few words are too little to tell one code page from another, so only Windows' Western one is
#: allowed. Every file that isn't Unicode is taken for it.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252")


def user_path(path: str | os.PathLike[str]) -> Path:
    """The one place that a user's path means, whatever the working directory is later.

    A shell leaves the tilde of ``--out=~/results`` alone, and so do Python and TOML.
    """
    return Path(os.path.expanduser(path)).absolute()


def read_file(path: str | os.PathLike[str]) -> Any:
    """The content of a TOML or JSON file of at most 1 MiB. Errors leave the path to the caller."""
    file = user_path(path)
    try:
        with file.open("rb") as stream:
            raw = stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise ConfigError(f"can't read the file ({error.strerror})") from None
    if len(raw) > MAX_BYTES:
        raise ConfigError("the file is larger than the limit of 1 MiB")
    import chardet

    found = chardet.detect(raw, max_bytes=MAX_BYTES, include_encodings=_ENCODINGS)["encoding"]
    if found is None:
        raise ConfigError("the file is not text in a known encoding: save it as UTF-8")
    text = raw.decode(found, "replace")
    is_damaged = text != raw.decode(found, "ignore")
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    suffix = file.suffix.lower()
    is_json = suffix == ".json" or (suffix != ".toml" and text.lstrip().startswith("{"))
    try:
        content = (
            json.loads(text, object_pairs_hook=_no_repeats) if is_json else tomllib.loads(text)
        )
    except (ValueError, RecursionError) as error:
        form = "JSON" if is_json else "TOML"
        raise ConfigError(f"not valid {form}: {error}{_quoted(text, error)}") from None
    # What stands in comments can do no harm.
    for word in re.findall(
        r'[^ "]*[^\0-\x7f][^ "]*', json.dumps(content, ensure_ascii=False, default=str)
    ):
        if is_damaged and "\ufffd" in word:
            raise ConfigError(f"{word!r} has bytes that are not {found}: save the file as UTF-8")
        if found == "Windows-1252" and not raw.isascii():
            warnings.warn(
                f"{file} is not UTF-8, and in the encoding {found} it says {word!r}. If that is "
                "not what you wrote, save the file as UTF-8.",
                stacklevel=2,
            )
    return content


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


def _no_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    table: dict[str, Any] = {}
    for key, value in pairs:
        if key in table:
            raise ConfigError(f"the key {key!r} is given twice")
        table[key] = value
    return table


def require_writable(path: str | os.PathLike[str]) -> Path:
    """A file's path, with its folder made. A bad one is refused before any work is done."""
    file = user_path(path)
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise ConfigError(f"can't write {os.fspath(path)}: {error.strerror}") from None
    if file.is_dir() or not os.access(file.parent, os.W_OK):
        raise ConfigError(f"can't write {os.fspath(path)}")
    return file
