"""Fetches the named data sets into the user's cache, once."""

import hashlib
import http.client
import os
import sys
import urllib.request
import uuid
from pathlib import Path
from typing import NamedTuple

from clenvs.core.config.errors import ConfigError
from clenvs.domains.streams import idx

TIMEOUT_SECONDS = 30
MAX_BYTES = 1 << 26


class Source(NamedTuple):
    """Where a data set's ``idx.FILES`` are served, and the SHA-256 of each, unzipped."""

    mirrors: tuple[str, ...]
    checksums: tuple[str, ...]


SOURCES = {
    "mnist": Source(
        (
            "https://ossci-datasets.s3.amazonaws.com/mnist/",
            "https://storage.googleapis.com/cvdf-datasets/mnist/",
        ),
        (
            "ba891046e6505d7aadcbbe25680a0738ad16aec93bde7f9b65e87a2fc25776db",
            "65a50cbbf4e906d70832878ad85ccda5333a97f0f4c3dd2ef09a8a9eef7101c5",
            "0fa7898d509279e482958e8ce81c8e77db3f2f8254e26661ceb7762c4d494ce7",
            "ff7bcfd416de33731a308c3f266cc351222c34898ecbeaf847f06e48f7ec33f2",
        ),
    ),
    "fashion-mnist": Source(
        (
            "https://raw.githubusercontent.com/zalandoresearch/fashion-mnist/master/data/fashion/",
            "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/",
        ),
        (
            "c59f468a2f672dc815687fe0f83887768d799fd8a3f3276145d20f83aa44d888",
            "bad3541b69d912435c50bb6ba87bec294ff4f6a2e1246121d8633921760443d9",
            "5b4141f0afbad91edebe8549f8fcffe087ea10ca49f1dbef5c9a5cd8815ce37b",
            "0402a96d92fd2663957122ceb108a494c5af83dab82d92729df917d7dec38c34",
        ),
    ),
}


def cache_folder() -> Path:
    """``$XDG_CACHE_HOME/clenvs``, by default in ``~/.cache``."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "clenvs"


def fetch(name: str) -> list[Path]:
    """The cached files of one of ``SOURCES``. Those that are missing are downloaded first."""
    paths = [cache_folder() / name / f"{file}.gz" for file in idx.FILES]
    for path, checksum in zip(paths, SOURCES[name].checksums, strict=True):
        if not path.is_file():
            _store(path, _download(SOURCES[name].mirrors, path.name, checksum))
    return paths


def verify(name: str, paths: list[Path]) -> None:
    """Refuse cached files that have changed since they were fetched."""
    for path, checksum in zip(paths, SOURCES[name].checksums, strict=True):
        try:
            _check(idx.content(path), checksum, path)
        except ConfigError as error:
            raise ConfigError(f"{error}; delete it, and it is downloaded again") from None


def _download(mirrors: tuple[str, ...], file: str, checksum: str) -> bytes:
    failures = []
    for mirror in mirrors:
        try:
            with urllib.request.urlopen(mirror + file, timeout=TIMEOUT_SECONDS) as response:
                print(f"clenvs: downloading {mirror}{file}", file=sys.stderr, flush=True)
                raw: bytes = response.read(MAX_BYTES)
            _check(idx.unzipped(raw, "it"), checksum, "it")
            return raw
        except (OSError, http.client.HTTPException, ConfigError) as error:
            failures.append(f"{mirror}: {getattr(error, 'reason', error)}")
    raise ConfigError(
        f"can't download {file} ({'; '.join(failures)}): give data= a folder with the four files"
    )


def _check(content: bytes, checksum: str, source: object) -> None:
    if hashlib.sha256(content).hexdigest() != checksum:
        raise ConfigError(f"{source} has the wrong checksum")


def _store(path: Path, raw: bytes) -> None:
    """Write a file whole or not at all, as other processes may be fetching it too."""
    partial = path.with_suffix(f".{uuid.uuid4().hex}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            partial.write_bytes(raw)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise ConfigError(f"can't write {path} ({error.strerror}): set XDG_CACHE_HOME") from None
