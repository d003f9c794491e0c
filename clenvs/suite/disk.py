"""How a store's files are named and written."""

import hashlib
import os
import re
from contextlib import suppress
from pathlib import Path

from clenvs.core.config.errors import RunStoppedError


def slug(label: str) -> str:
    """A label as a file name that is safe on every system, and that no other label has."""
    plain = re.sub(r"[^A-Za-z0-9]+", "-", label).strip("-").lower()[:40]
    return f"{plain}_{short_hash(label)}" if plain else short_hash(label)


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


def short_hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:8]
