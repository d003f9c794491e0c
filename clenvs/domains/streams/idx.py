"""Reads IDX files, the format of MNIST."""

import gzip
import math
import os
import zlib
from pathlib import Path

import numpy as np

from clenvs.core.batches import Array
from clenvs.core.config.errors import ConfigError

FILES = (
    "train-images-idx3-ubyte",
    "train-labels-idx1-ubyte",
    "t10k-images-idx3-ubyte",
    "t10k-labels-idx1-ubyte",
)

_UNSIGNED_BYTES = b"\x00\x00\x08"


def find(folder: Path, name: str) -> Path:
    """One of ``FILES``, spelt with ``-idx`` or ``.idx``, gzipped or not."""
    for spelling in (name, name.replace("-idx", ".idx")):
        for path in (folder / spelling, folder / f"{spelling}.gz"):
            if path.is_file():
                return path
    raise ConfigError(f"{folder} has no file {name}, gzipped or not")


def notes(folder: Path) -> list[str]:
    """Names a folder's IDX files that are none of ``FILES``."""
    names = sorted(path.name for path in folder.glob("*idx[0-9]*ubyte*"))
    unused = [name for name in names if not name.replace(".idx", "-idx").startswith(FILES)]
    note = f"{folder}: only the train and t10k files are used, and not {', '.join(unused)}"
    return [note] if unused else []


def unzipped(raw: bytes, source: str | os.PathLike[str]) -> bytes:
    """A file's content. It tells by itself whether it is gzipped: browsers unzip, not rename."""
    try:
        return gzip.decompress(raw) if raw.startswith(b"\x1f\x8b") else raw
    except (EOFError, OSError, zlib.error):
        raise ConfigError(f"{source} is cut off or damaged: it can't be unzipped") from None


def content(path: Path) -> bytes:
    """A file's bytes, unzipped."""
    try:
        return unzipped(path.read_bytes(), path)
    except OSError as error:
        raise ConfigError(f"can't read {path} ({error.strerror})") from None


def read(path: Path, dimensions: int) -> Array:
    """The images (3 dimensions) or the labels (1) in a file."""
    raw, start = content(path), 4 + 4 * dimensions
    if raw[:4] != _UNSIGNED_BYTES + bytes([dimensions]) or len(raw) < start:
        raise ConfigError(
            f"{path} is not an IDX file of {'images' if dimensions > 1 else 'labels'}"
        )
    shape = np.frombuffer(raw, ">u4", dimensions, 4).tolist()
    if (found := len(raw) - start) != (promised := math.prod(shape)):
        fault = "is cut off" if found < promised else "is too long"
        raise ConfigError(f"{path} {fault}: it has {found:,} bytes of data, not {promised:,}")
    return np.frombuffer(raw, np.uint8, offset=start).reshape(shape)
