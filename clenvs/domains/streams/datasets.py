"""What the ``data`` keyword means: a named data set, a folder of IDX files, or an ``.npz``."""

import functools
import os
import re
import warnings
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from clenvs.core.batches import Array
from clenvs.core.config.errors import ConfigError, unknown
from clenvs.core.config.files import user_path
from clenvs.domains.streams import downloads, idx, npz, pixels
from clenvs.domains.streams.npz import NPZ_KEYS as NPZ_KEYS

#: Where no images are set aside already, one in this many is.
HELD_OUT_ONE_IN = 6


class Part(NamedTuple):
    """Images (count, channels, height, width), and the rows that hold each class."""

    images: Array
    rows: list[Array]

    def divided(self) -> tuple["Part", "Part"]:
        """A part to train on and a part to hold out, each with some of every class."""
        held = [np.arange(len(rows)) % HELD_OUT_ONE_IN == 1 for rows in self.rows]
        pairs = list(zip(self.rows, held, strict=True))
        return (
            Part(self.images, [rows[~out] for rows, out in pairs]),
            Part(self.images, [rows[out] for rows, out in pairs]),
        )


class Dataset:
    """Labelled images. It never changes, so copies of an environment share it."""

    #: Whether revision 1 of the streams read its file otherwise. Its own pickles lack this.
    revised = False

    def __init__(self, train: Part, test: Part, revised: bool = False) -> None:
        self.train, self.test, self.revised = train, test, revised
        #: The pixel values that become 0 and 1.
        self.black, self.white = 0.0, 255.0
        brightest = float(max(train.images.max(), test.images.max()))
        if train.images.dtype != np.uint8 or brightest == 1:
            self.black = float(min(0, train.images.min(), test.images.min()))
            self.white = max(1.0, brightest)

    def parts(self, tuning: bool) -> tuple[Part, Part]:
        """What is trained on, and what is held out. Tuning never meets the test images."""
        return self.train.divided() if tuning else (self.train, self.test)

    @functools.cached_property
    def moments(self) -> tuple[float, float]:
        """The mean and the standard deviation of the training pixels."""
        rows = np.concatenate(self.train.rows)
        blocks = (self.train.images[rows[k : k + 1024]] for k in range(0, len(rows), 1024))
        sums = [(b.size, b.sum(dtype=float), np.square(b, dtype=float).sum()) for b in blocks]
        count, total, squares = np.sum(sums, axis=0)
        return float(total / count), float(max(squares / count - (total / count) ** 2, 0) ** 0.5)

    def __deepcopy__(self, memo: dict[Any, Any]) -> "Dataset":
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return Dataset, (self.train, self.test, self.revised)


def is_named(data: Any) -> bool:
    """Whether ``data`` is the name of a data set that any machine can download."""
    return isinstance(data, str) and data.lower() in downloads.SOURCES


def load(data: Any, image_shape: Any = None) -> Dataset:
    """A data set. Its files are read once a process, unless they change."""
    if isinstance(data, Dataset):
        return data
    if not isinstance(data, str | os.PathLike):
        raise ConfigError(
            f"data must be a data set's name, a folder or an .npz file, not {type(data).__name__}: "
            "save arrays with np.savez(path, images=..., labels=...)"
        )
    name = str(data).lower() if is_named(data) else None
    files = downloads.fetch(name) if name else files_of(data)
    # A copy can keep a file's size and its time of modification, but not its ctime.
    stamps = tuple((s.st_ino, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for s in map(os.stat, files))
    dataset, notes = _read(name, tuple(files), pixels.checked_shape(image_shape), stamps)
    for note in notes:
        warnings.warn(note, stacklevel=2)
    return dataset


def files_of(data: Any) -> list[Path]:
    """The files of a user's data set."""
    path = user_path(data)
    if os.path.isdir(path):
        return [idx.find(path, file) for file in idx.FILES]
    if os.path.isfile(path):
        return [path]
    if path.suffix or len(Path(data).parts) > 1:
        raise ConfigError(f"there is no file or folder {path}")
    raise unknown("data set or folder", os.fspath(data), downloads.SOURCES)


@functools.lru_cache(maxsize=2)
def _read(
    name: str | None, files: tuple[Path, ...], shape: pixels.Shape | None, stamps: object
) -> tuple[Dataset, list[str]]:
    if name:
        downloads.verify(name, list(files))
    if len(files) == 1:
        named, notes, revised = npz.read(files[0])
    else:
        named = [(str(f), idx.read(f, n)) for f, n in zip(files, (3, 1, 3, 1), strict=True)]
        notes, revised = idx.notes(files[0].parent), False
    sources = [source for source, _ in named]
    images = [pixels.numbers(array, source) for source, array in named[::2]]
    if shape is None and images[0].ndim == 2:
        shape, guessed = pixels.folded_shape(images[0], sources[0])
        notes += guessed
        revised |= shape is not None
    images = [pixels.pictures(*each, shape) for each in zip(images, sources[::2], strict=True)]
    labels = [_labels(array) for _, array in named[1::2]]
    as_text = np.unique(labels[0])
    classes = _in_order(as_text)
    if len(classes) < 2:
        raise ConfigError(f"{sources[1]} must have at least 2 classes")
    revised |= classes.dtype.kind == "U" and not np.array_equal(classes, as_text)
    train = _part(images[0], sources[1], labels[0], classes, least=3 if len(images) == 1 else 2)
    if len(images) == 1:
        return Dataset(*train.divided(), revised), notes
    notes += pixels.compare_scales(images[0], images[1], (sources[0], sources[2]))
    forms = [f"{each.dtype} images of shape {each.shape[1:]}" for each in images]
    if forms[0] != forms[1]:
        raise ConfigError(f"{sources[2]} has {forms[1]}, but {sources[0]} has {forms[0]}")
    if (labels[0].dtype.kind == "U") != (labels[1].dtype.kind == "U"):
        raise ConfigError(f"of {sources[1]} and {sources[3]}, one is text and one is numbers")
    return Dataset(train, _part(images[1], sources[3], labels[1], classes, least=1), revised), notes


def _labels(array: Array) -> Array:
    """Bytes as text, and one-hot rows as their columns."""
    if array.dtype.kind == "S":
        return np.strings.decode(array, "utf-8", "backslashreplace")
    is_table = array.ndim == 2 and array.shape[1] > 1 and array.dtype.kind in "biuf"
    if is_table and np.isin(array, (0, 1)).all() and (array.sum(axis=1) == 1).all():
        return np.asarray(array.argmax(axis=1))
    return array


def _in_order(classes: Array) -> Array:
    """Sorted classes, with the numbers in text by their values: "2" and "c2" before "c10"."""
    if classes.dtype.kind != "U":
        return classes
    try:
        return classes[np.argsort(classes.astype(float), kind="stable")]
    except ValueError:
        return np.array(sorted(classes, key=lambda n: re.sub(r"\d+", lambda m: m[0].zfill(40), n)))


def _part(images: Array, source: str, labels: Array, classes: Array, least: int) -> Part:
    if labels.shape not in ((len(images),), (len(images), 1)):
        raise ConfigError(
            f"{source} must have one label for each of {len(images):,} images, "
            f"not the shape {labels.shape}"
        )
    rows = [np.flatnonzero(labels == label) for label in classes]
    for label, own in zip(classes.tolist(), rows, strict=True):
        if len(own) < least:
            raise ConfigError(
                f"{source} has {len(own)} images of class {label!r}, and needs at least {least}"
            )
    if sum(map(len, rows)) < len(labels):
        raise ConfigError(f"{source} has a class that the training labels lack")
    return Part(images, rows)
