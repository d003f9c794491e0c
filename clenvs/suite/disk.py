"""How a store's files are named and written."""

import hashlib
import os
import re
from contextlib import suppress
from pathlib import Path

from clenvs.core.batches import Array
from clenvs.core.config.errors import RunStoppedError


def job_name(arm: str, seeds: Array) -> str:
    """What a job's files are called."""
    return f"{arm}-{seeds[0]:06d}-{_hash(repr(seeds.tolist()))}"


def first_seed(name: str) -> tuple[str, int | None]:
    """The arm and the first seed in a job's name. Any other name has no seed."""
    match = re.match(r"(\w+)-(\d+)-", name)
    return (match[1], int(match[2])) if match else (name, None)


def slug(label: str) -> str:
    """A label as a file name that is safe on every system, and that no other label has."""
    plain = re.sub(r"[^A-Za-z0-9]+", "-", label).strip("-").lower()[:40]
    return f"{plain}_{_hash(label)}" if plain else _hash(label)


def write_atomically(path: Path, data: bytes) -> None:
    """A reader, and a command that comes after a crash, find the whole file or none."""
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")  # pyarrow skips hidden files
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise RunStoppedError(
            f"can't write {path} ({error.strerror}); once that is mended, the same command goes on"
        ) from None
    finally:
        with suppress(OSError):
            partial.unlink()


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:8]
