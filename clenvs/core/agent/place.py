"""A folder and a namespace: where one lifetime keeps the memory that is not in attributes."""

import tempfile
import uuid
import weakref
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from clenvs.core.agent import files
from clenvs.core.agent.files import Files
from clenvs.core.agent.scratch import Scratch, scratch

#: The attribute in which an agent or a memory has its ``Place``, once it has asked for one.
PLACE = "_clenvs_place"
#: How folders and namespaces begin. A namespace is a valid name in SQL.
PREFIX = "clenvs_"


@dataclass
class Mark:
    """Shared by a place and its snapshots, until the namespace may have been written to again."""

    is_stale: bool = False


class Place:
    """Both are made when first asked for. The folder is deleted with the place."""

    def __init__(self) -> None:
        self._directory: str | None = None
        self.name: str | None = None
        #: Whether the owner's constructor is over, and whether the namespace was used since.
        self.is_settled = self.is_written = False
        self.mark = Mark()
        #: If the constructor used the place: the files that it left, and what it set.
        self.first_files: Files = {}
        self.first_fingerprints: dict[str, bytes] | None = None
        #: In a copy, the ``names`` of the original.
        self.formerly: tuple[str | None, str | None] = (None, None)

    @property
    def folder(self) -> Path:
        if self._directory is None:
            parent = scratch()
            self._directory = tempfile.mkdtemp(prefix=PREFIX, dir=parent.path)
            self._delete = weakref.finalize(self, _delete, Path(self._directory), parent)
        return Path(self._directory)

    @property
    def namespace(self) -> str:
        self.name = self.name or PREFIX + uuid.uuid4().hex
        self.use()
        return self.name

    @property
    def names(self) -> tuple[str | None, str | None]:
        """The folder and the namespace, as far as they have been asked for."""
        return self._directory, self.name

    def use(self) -> None:
        """Note that the service may be written to from now on."""
        if self.is_settled and self.name:
            self.is_written, self.mark.is_stale, self.mark = True, True, Mark()

    def pack(self) -> Files:
        return files.read(self.folder) if self._directory else {}

    def unpack(self, packed: Files) -> None:
        """Make the folder hold just what ``pack`` gave."""
        if self._directory:
            files.delete(self.folder)
            self.folder.mkdir(0o700)
        if packed:
            files.write(self.folder, packed)

    def release(self) -> None:
        """Delete the folder."""
        if self._directory is not None:
            self._delete()
            self._directory = None

    def moves(self, former: tuple[str | None, str | None]) -> dict[str, str]:
        """What this place now calls the folder and the namespace that had these names."""
        folder, name = former
        moves = {folder: str(self.folder)} if folder else {}
        if name:
            moves[name] = self.name = self.name or PREFIX + uuid.uuid4().hex
        return {old: new for old, new in moves.items() if old != new}

    def __getstate__(self) -> dict[str, Any]:
        return {"files": self.pack(), "names": self.names, "is_written": self.is_written}

    def __setstate__(self, state: dict[str, Any]) -> None:
        Place.__init__(self)
        self.formerly, self.name = state["names"], state["names"][1]
        self.is_written = self.is_settled = state["is_written"]
        self.unpack(state["files"])

    def __deepcopy__(self, memo: dict[Any, Any]) -> "Place":
        """A pickle goes on in its namespace, but two copies must not write to one."""
        twin = Place()
        twin.formerly = self.names
        twin.unpack(self.pack())
        return twin


def _delete(folder: Path, parent: Scratch) -> None:
    """``parent`` is passed so that it lives until now."""
    files.delete(folder)


def place_if_any(owner: Any) -> Place | None:
    """The place of any object, if it has asked for one."""
    place: Place | None = getattr(owner, "__dict__", {}).get(PLACE)
    return place


def place_of(owner: Any) -> Place:
    """The owner's place, which is made if it has none."""
    if PLACE not in vars(owner):
        vars(owner)[PLACE] = Place()
    place: Place = vars(owner)[PLACE]
    return place
