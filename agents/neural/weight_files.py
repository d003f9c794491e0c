"""The ``.npz`` files in which trained weights are kept. They hold arrays only, and so no code."""

import os
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from clenvs.core.batches import Array
from clenvs.core.config.errors import ConfigError
from clenvs.core.config.files import user_path


def write(path: str | os.PathLike[str], arrays: Mapping[str, Any]) -> None:
    """Write to this very path, whatever its ending."""
    with open(user_path(path), "wb") as file:
        np.savez_compressed(file, **arrays)


@contextmanager
def reading(path: Path, script: str) -> Iterator[dict[str, Array]]:
    """A file's arrays. A missing or misshapen one, met within this, is blamed on the file."""
    try:
        with np.load(user_path(path)) as file:
            yield dict(file)
    except OSError as error:
        raise ConfigError(f"can't read the weights {path}: {error.strerror or error}") from None
    except (ValueError, TypeError, LookupError, EOFError, zipfile.BadZipFile):
        raise ConfigError(f"{path} is not a file of weights from {script}") from None
