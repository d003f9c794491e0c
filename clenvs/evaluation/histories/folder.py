"""Puts a new data set into a Minari root folder, whole or not at all."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from minari.dataset.minari_dataset import DATASET_ID_RE

from clenvs.core.config import registry
from clenvs.core.config.errors import ConfigError


def default_name(id: str, agent: str) -> str:
    """``poker-adaptive-v0``."""
    words = f"{registry.short_name(id)}-{agent.rpartition(':')[2]}".lower()
    return re.sub(r"[^\w-]", "-", words) + "-v0"


@contextmanager
def new_folder(root: Path, name: str) -> Iterator[Path]:
    """A hidden folder, which becomes ``root / name`` if the block ends without an error."""
    match = DATASET_ID_RE.fullmatch(name) if isinstance(name, str) else None
    if not (match and match["version"]):
        raise ConfigError(
            f"a data set's name looks like 'poker-v0' or 'mine/poker-v0', not {name!r}"
        )
    try:
        _require_free(root, name)
        root.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".histories-", dir=root) as hidden:
            folder = Path(hidden, "new")  # which, unlike `hidden`, has the usual permissions
            folder.mkdir()
            yield folder
            _require_free(root, name)
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            folder.rename(root / name)
    except OSError as error:
        raise ConfigError(f"can't write the data set in {root}: {error}") from error


def _require_free(root: Path, name: str) -> None:
    if (root / name).exists():
        raise ConfigError(f"{root / name} exists already: give another --name or folder")
