"""What the ``data`` keyword means: a named data set, a folder of IDX files, or an ``.npz``."""

import functools
import os
import zipfile
import zlib
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from clenvs.core.batches import Array
from clenvs.core.config.errors import ConfigError, unknown
from clenvs.domains.streams import downloads, idx

#: The arrays of an ``.npz``, in each spelling: training images and labels, then held-out ones.
NPZ_KEYS = (
    ("images", "labels", "test_images", "test_labels"),
    ("train_images", "train_labels", "test_images", "test_labels"),
    ("x_train", "y_train", "x_test", "y_test"),
    ("x", "y", "x_test", "y_test"),
)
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

    def __init__(self, train: Part, test: Part) -> None:
        self.train, self.test = train, test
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
        return Dataset, (self.train, self.test)


def is_named(data: Any) -> bool:
    """Whether ``data`` is the name of a data set that any machine can download."""
    return isinstance(data, str) and data.lower() in downloads.SOURCES


def load(data: Any) -> Dataset:
    """A data set. Its files are read once a process, unless they change."""
    if isinstance(data, Dataset):
        return data
    if not isinstance(data, str | os.PathLike):
        raise ConfigError(
            f"data must be a data set's name, a folder or an .npz file, not {type(data).__name__}"
        )
    path, name = Path(data).expanduser(), None
    if is_named(data):
        name = str(data).lower()
        files = downloads.fetch(name)
    elif os.path.isdir(path):
        files = [idx.find(path, file) for file in idx.FILES]
    elif os.path.isfile(path):
        files = [path]
    elif path.suffix or len(path.parts) > 1:
        raise ConfigError(f"there is no file or folder {path}")
    else:
        raise unknown("data set or folder", os.fspath(data), downloads.SOURCES)
    stamps = tuple((file.stat().st_mtime_ns, file.stat().st_size) for file in files)
    return _read(name, tuple(file.absolute() for file in files), stamps)


@functools.lru_cache(maxsize=2)
def _read(name: str | None, files: tuple[Path, ...], stamps: object) -> Dataset:
    if name:
        downloads.verify(name, list(files))
    if len(files) == 1:
        named = _npz(files[0])
    else:
        named = [
            (str(file), idx.read(file, n)) for file, n in zip(files, (3, 1, 3, 1), strict=True)
        ]
    sources, arrays = zip(*named, strict=True)
    images = [_images(array, source) for source, array in named[::2]]
    classes = np.unique(arrays[1])
    if len(classes) < 2:
        raise ConfigError(f"{sources[1]} must have at least 2 classes")
    train = _part(images[0], *named[1], classes, least=3 if len(images) == 1 else 2)
    if len(images) == 1:
        return Dataset(*train.divided())
    if (images[0].shape[1:], images[0].dtype) != (images[1].shape[1:], images[1].dtype):
        raise ConfigError(f"{sources[2]} has images of another shape or type than {sources[0]}")
    return Dataset(train, _part(images[1], *named[3], classes, least=1))


def _npz(path: Path) -> list[tuple[str, Array]]:
    try:
        with path.open("rb") as stream, np.lib.npyio.NpzFile(stream) as archive:
            found = {key.lower(): archive[key] for key in archive}
    except (OSError, EOFError, ValueError, zipfile.BadZipFile, zlib.error) as error:
        raise ConfigError(f"{path} is not a whole .npz file of plain arrays ({error})") from None
    keys = next((keys for keys in NPZ_KEYS if keys[0] in found), NPZ_KEYS[0])
    wanted = keys if found.keys() & keys[2:] else keys[:2]
    for key in wanted:
        if key not in found:
            raise ConfigError(f"{path} has no array {key!r}, only: {', '.join(found) or 'none'}")
    return [(f"{key!r} in {path}", np.asarray(found[key])) for key in wanted]


def _images(array: Array, source: str) -> Array:
    """Channels first, as bytes or float32."""
    if array.dtype.kind not in "biuf" or not 2 <= array.ndim <= 4 or not array.size:
        raise ConfigError(f"{source} must be images, not {array.dtype} of shape {array.shape}")
    if array.ndim == 4 and array.shape[3] <= 4 < array.shape[1]:
        array = array.transpose(0, 3, 1, 2)
    array = array.reshape(len(array), *[1] * (4 - array.ndim), *array.shape[1:])
    if array.dtype != np.uint8:
        array = array.astype(np.float32)
        if not np.isfinite(array).all():
            raise ConfigError(f"{source} has pixels that are not finite numbers")
    return np.ascontiguousarray(array)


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
