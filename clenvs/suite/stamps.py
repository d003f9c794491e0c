"""What each file of a store says of itself, so that it is never taken for another's.

A Parquet file has its stamp in its metadata. A pickle has a seal after its last byte, where
``pickle`` doesn't look.
"""

import hashlib
import json
import pickletools
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

_KEY = "clenvs"
_SEAL = b"\nclenvs "
_IDENTITY_LENGTH = 16
_SEAL_LENGTH = len(_SEAL) + _IDENTITY_LENGTH + 8


class Stamp(NamedTuple):
    """Whose rows a file holds. Its marks go with it, in case the manifest is replaced."""

    identity: str
    warnings: tuple[str, ...] = ()
    devices: tuple[str, ...] = ()

    def to_metadata(self) -> dict[str, str]:
        return {_KEY: json.dumps(self._asdict())}

    @classmethod
    def from_metadata(cls, metadata: Mapping[bytes, bytes] | None) -> "Stamp | None":
        """None for a file of release 0.1.0, which stamped nothing."""
        if (text := (metadata or {}).get(_KEY.encode())) is None:
            return None
        fields = json.loads(text)
        return cls(fields["identity"], tuple(fields["warnings"]), tuple(fields["devices"]))


def identity_of(env_settings: Mapping[str, Any], entry: Mapping[str, Any]) -> str:
    """A digest of all that decides the rows of a manifest's entry."""
    parts = env_settings, {"revision": 1, **entry["settings"]}, entry.get("lineage")
    text = json.dumps(parts, sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:_IDENTITY_LENGTH]


def sealed(data: bytes, identity: str) -> bytes:
    return b"%s%s%s%08x" % (data, _SEAL, identity.encode(), zlib.crc32(data))


def seal_of(data: bytes) -> str | None:
    """The identity at the end of these bytes, if there is one."""
    seal = data[-_SEAL_LENGTH:]
    return seal[len(_SEAL) : -8].decode(errors="replace") if seal.startswith(_SEAL) else None


def seal_in(path: Path) -> str | None:
    """The same of a file, of which only the end is read."""
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - _SEAL_LENGTH))
        return seal_of(file.read())


def unsealed(data: bytes) -> bytes | None:
    """What was sealed, or a pickle that never was. None if it is cut off or damaged."""
    if seal_of(data):
        content = data[:-_SEAL_LENGTH]
        return content if b"%08x" % zlib.crc32(content) == data[-8:] else None
    try:
        for _ in pickletools.genops(data):  # which runs none of it
            pass
    except ValueError:
        return None
    return data
