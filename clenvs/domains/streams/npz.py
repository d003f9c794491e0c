"""Finds the images and the labels in an ``.npz``, under the keys that people give them."""

import math
import re
import zipfile
import zlib
from pathlib import Path
from typing import NamedTuple

import numpy as np

from clenvs.core.batches import Array
from clenvs.core.config import limits
from clenvs.core.config.errors import ConfigError

#: The spellings of revision 1: training images and labels, then held-out ones.
NPZ_KEYS = (
    ("images", "labels", "test_images", "test_labels"),
    ("train_images", "train_labels", "test_images", "test_labels"),
    ("x_train", "y_train", "x_test", "y_test"),
    ("x", "y", "x_test", "y_test"),
)
#: A key is one of these words, with a word for its part before or after. Earlier ones win.
IMAGES = ("images", "x", "image", "imgs", "img", "data", "inputs", "features", "pixels")
LABELS = ("labels", "y", "label", "targets", "target", "finelabels", "lbls")
TRAIN, TEST = "train|training|trn|tr", "test|testing|t10k|tst|te|heldout|holdout"
VALIDATION = "val|valid|validation|dev|eval"

#: Anywhere in a key, these tell of held-out examples.
_HELD_OUT = re.compile(r"(?<![a-z])(test|t10k|held|hold|val(?!u)|dev(?!i)|eval)")
_CLASS_NAMES = re.compile(r"classes|((class|label|target)\w*)?names|categories")


class Header(NamedTuple):
    shape: tuple[int, ...]
    dtype: np.dtype[np.generic]


class Contents(NamedTuple):
    """Training images and labels and then any held-out ones, each with its name in messages."""

    arrays: list[tuple[str, Array]]
    #: What the user must be told of the rest.
    notes: list[str]
    #: Whether revision 1 read other arrays from this file.
    revised: bool = False


def read(path: Path) -> Contents:
    """Only the arrays that are used are read, and nothing is ever unpickled."""
    try:
        with zipfile.ZipFile(path) as archive:
            names = [name for name in archive.namelist() if name.endswith(".npy")]
            headers = {name.removesuffix(".npy"): _header(archive, name) for name in names}
            keys = _chosen(path, headers)
            notes = _notes(path, headers, keys)
            arrays = [(f"{key!r} in {path}", _array(archive, key, headers[key])) for key in keys]
    except ConfigError:
        raise
    except (OSError, EOFError, ValueError, zipfile.BadZipFile, zlib.error) as error:
        raise ConfigError(f"{path} is not a whole .npz file of plain arrays ({error})") from None
    found = {key.lower() for key in headers}
    first = next((each for each in NPZ_KEYS if each[0] in found), ())
    return Contents(arrays, notes, [*map(str.lower, keys)] != [k for k in first if k in found])


def _header(archive: zipfile.ZipFile, name: str) -> Header:
    npy = np.lib.format
    with archive.open(name) as stream:
        is_first = npy.read_magic(stream) == (1, 0)
        shape, _, dtype = (npy.read_array_header_1_0 if is_first else npy.read_array_header_2_0)(
            stream
        )
    return Header(shape, dtype)


def _array(archive: zipfile.ZipFile, key: str, header: Header) -> Array:
    if header.dtype.hasobject:
        raise ConfigError(
            f"{archive.filename} must have plain arrays, and {key!r} holds Python objects, which "
            "are never unpickled: save it with .astype(str) or .astype(float)"
        )
    size = math.prod(header.shape) * header.dtype.itemsize
    limits.require_memory(size, f"{key!r} in {archive.filename}", "save fewer or smaller images")
    with archive.open(f"{key}.npy") as stream:
        return np.lib.format.read_array(stream)


def _chosen(path: Path, headers: dict[str, Header]) -> list[str]:
    """The keys to read. A validation set stands in for a missing test set."""
    # Beside images and labels, train_features without labels of its own is something else.
    is_marked = any(_spelt(headers, word, TRAIN) for word in LABELS)
    train = _pair(path, headers, *((TRAIN, "") if is_marked else ("", TRAIN)))
    if not train:
        raise _lacks(path, headers, "images")
    return train + (_pair(path, headers, TEST) or _pair(path, headers, VALIDATION))


def _pair(path: Path, headers: dict[str, Header], *parts: str) -> list[str]:
    """The keys of the images and the labels of a part, or none."""
    images, labels = (
        [key for part in parts for word in words for key in _spelt(headers, word, part)]
        for words in (IMAGES, LABELS)
    )
    if not images:
        if labels and "" not in parts and parts != (VALIDATION,):
            raise _lacks(path, headers, _partner(labels[0], LABELS, IMAGES))
        return []
    partner, count = _partner(images[0], IMAGES, LABELS), headers[images[0]].shape[:1]
    if not labels:
        raise _lacks(path, headers, partner)
    # Beside x and y, `labels` may be the names of the classes.
    labels.sort(key=lambda key: (key.lower() != partner, headers[key].shape[:1] != count))
    return [images[0], labels[0]]


def _spelt(headers: dict[str, Header], word: str, part: str) -> list[str]:
    """The keys such as ``x_test``, ``testX`` and ``test_set_x``."""
    pattern = f"({part})(set)?{word}|{word}({part})"
    return [key for key in headers if re.fullmatch(pattern, re.sub(r"[\W_]", "", key.lower()))]


def _partner(key: str, words: tuple[str, ...], others: tuple[str, ...]) -> str:
    """``y_test`` for ``x_test``, and ``test_labels`` for ``test_images``."""
    word = max((word for word in words if word in key.lower()), key=len)
    return key.lower().replace(word, others[len(word) == 1])


def _lacks(path: Path, headers: dict[str, Header], key: str) -> ConfigError:
    return ConfigError(
        f"{path} has no array {key!r}, only: {', '.join(headers) or 'none'}. Name them images "
        "and labels, and any held-out ones test_images and test_labels"
    )


def _notes(path: Path, headers: dict[str, Header], used: list[str]) -> list[str]:
    """Names the other arrays, but for single values and class names. Refuses a likely test set."""
    others = {
        key: shape
        for key, (shape, dtype) in headers.items()
        if key not in used and (math.prod(shape) > 1 or dtype.hasobject)  # a dict is one object
    }
    counts, image = {headers[key].shape[:1] for key in used}, headers[used[0]].shape[1:]
    if len(used) == 2:
        labelled = {shape[:1] for shape in others.values() if math.prod(shape[1:]) == 1} - counts
        lost = [
            key
            for key, shape in others.items()
            if (_HELD_OUT.search(key.lower()) and _may_be_examples(headers[key], image))
            or (shape[1:] == image and shape[:1] in labelled)
        ]
        if lost:
            raise ConfigError(
                f"{path} may have a test set in {', '.join(map(repr, lost))}: name its arrays "
                "test_images and test_labels, or leave them out"
            )
    unused = [
        key
        for key, shape in others.items()
        if len(shape) > 1
        or shape in counts
        or _HELD_OUT.search(key.lower())
        or not (headers[key].dtype.kind in "SU" or _CLASS_NAMES.fullmatch(key.lower()))
    ]
    note = f"{path}: only {', '.join(used)} are used, and not {', '.join(unused)}"
    return [note] if unused else []


def _may_be_examples(header: Header, image: tuple[int, ...]) -> bool:
    """Whether it may hold images, or pick them: unlike ``std_dev`` or ``val_loss``."""
    return header.dtype.kind != "f" or math.prod(header.shape[1:]) == math.prod(image)
