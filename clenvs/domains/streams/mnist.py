"""``CL/SplitMNIST-v0`` and ``CL/PermutedMNIST-v0``: tasks cut from a set of labelled images."""

import functools
import math
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from clenvs.core.batches import Array
from clenvs.core.config import checks
from clenvs.core.config.errors import ConfigError
from clenvs.core.env.schedule import MAX_INSTANCES
from clenvs.core.kernels import draw
from clenvs.domains.streams import datasets
from clenvs.domains.streams.layout import Layout
from clenvs.domains.streams.stream import Stream, checked

#: Batches in a task of Split MNIST, as in van de Ven and Tolias (2019).
SPLIT_BATCHES = 2000
#: Standardised pixels stay within this, however sparse the images are.
_MAX_PIXEL = 100


class _Dealt(Stream):
    """Deals a task's images in a new order each epoch. A concept names its ``classes``."""

    def __init__(
        self,
        dataset: datasets.Dataset,
        keywords: tuple[int, str, int],
        classes: int,
        epochs: float | None,
        standardize: bool,
        held_out: int,
    ) -> None:
        self.dataset, (tasks, scenario, batch_size) = dataset, keywords
        # Revision 2 reads some files otherwise. Rows that were stored from the others still hold.
        self.revision = type(self).revision + dataset.revised
        rows = dataset.train.rows
        batches = sum(map(len, rows)) * classes / len(rows) / batch_size  # in the mean task
        epochs = SPLIT_BATCHES / batches if epochs is None else checks.positive("epochs", epochs)
        checks.number("epochs", epochs, high=MAX_INSTANCES / batches)
        span = dataset.white - dataset.black
        self.zero, self.unit = dataset.black, span
        if checks.flag("standardize", standardize):
            self.zero, self.unit = dataset.moments[0], max(dataset.moments[1], span / _MAX_PIXEL)
        low, high = self._scaled(np.array([dataset.black, dataset.white])).tolist()
        shape = dataset.train.images.shape[1:]
        layout = Layout(shape, tasks, classes, scenario, batch_size, epochs, held_out, None)
        super().__init__(layout, max(1, round(epochs * batches)), low, high)
        self._deck: tuple[Any, ...] = (None,)

    def draw(self, parameters: dict[str, Any], rng: np.random.Generator) -> tuple[Array, Array]:
        cursor, count = self.cursor, self.layout.batch_size
        images, rows, within = self._task(parameters["classes"])
        # Probes deal on through one order, so that no image comes twice before all have come.
        start = -1 if cursor["probe"] else int(cursor["instance"] - cursor["offset"])
        key = int(cursor["luck_seed"]), int(cursor["world"]), start + 1, parameters["task"]
        epoch, first = divmod(int(cursor["offset"]) * count, len(rows))
        epochs = range(epoch, epoch + math.ceil((first + count) / len(rows)))
        orders = [_order(len(rows), (*key, each)) for each in epochs]
        dealt = (orders[0] if len(orders) == 1 else np.concatenate(orders))[first : first + count]
        return self._scaled(self.altered(images[rows[dealt]], parameters)), within[dealt]

    @classmethod
    def files_by_keyword(cls, keywords: Mapping[str, Any]) -> dict[str, list[Path]]:
        data = keywords.get("data")
        is_path = isinstance(data, str | os.PathLike) and not datasets.is_named(data)
        return {"data": datasets.files_of(data)} if is_path else {}

    def file_contents(self, keywords: dict[str, Any]) -> dict[str, Any]:
        return {} if datasets.is_named(keywords.get("data", "mnist")) else {"data": self.dataset}

    def altered(self, images: Array, parameters: dict[str, Any]) -> Array:
        """The images as a task shows them."""
        return images

    def _task(self, classes: Array) -> tuple[Any, ...]:
        """The images of the cursor's part, the rows of these classes, and each row's class."""
        # The last bit of a world's key is 1 in the split "train".
        tuning, probe = bool(self.cursor["world"] & 1), bool(self.cursor["probe"])
        if self._deck[0] != (key := (tuning, probe, classes.tobytes())):
            rows = [self.dataset.parts(tuning)[probe].rows[each] for each in classes]
            within = np.repeat(np.arange(len(rows)), [len(own) for own in rows])
            self._deck = key, np.concatenate(rows), within
        part = self.dataset.test if probe and not tuning else self.dataset.train
        return part.images, *self._deck[1:]

    def _scaled(self, pixels: Array) -> Array:
        scaled = pixels.astype(np.float32)
        if self.zero:
            scaled -= np.float32(self.zero)
        scaled /= np.float32(self.unit)
        return scaled


class SplitMNIST(_Dealt):
    """Each task has classes of its own. The defaults are van de Ven and Tolias's protocol."""

    def __init__(
        self,
        data: Any = "mnist",
        scenario: str = "class",
        tasks: int = 5,
        batch_size: int = 128,
        epochs: float | None = None,
        classes_per_task: int | None = None,
        shuffle_classes: bool = False,
        standardize: bool = False,
        image_shape: Sequence[int] | None = None,
    ) -> None:
        keywords = checked(tasks, scenario, batch_size)
        self.shuffle_classes = checks.flag("shuffle_classes", shuffle_classes)
        dataset = datasets.load(data, image_shape)
        tasks, total = keywords[0], len(dataset.train.rows)
        if classes_per_task is None and total % tasks:
            raise ConfigError(
                f"{total} classes don't divide into {tasks} tasks: change tasks, or give "
                "classes_per_task to leave some classes out"
            )
        classes = total // tasks
        if classes_per_task is not None:
            classes = checks.whole("classes_per_task", classes_per_task, 1)
        if tasks * classes > total:
            raise ConfigError(f"{tasks} tasks of {classes} need more classes than the {total} here")
        counts = _held_out(dataset)
        smallest = counts[: tasks * classes].reshape(tasks, classes).sum(axis=1).min()
        if self.shuffle_classes:
            smallest = np.sort(counts)[:classes].sum()
        super().__init__(dataset, keywords, classes, epochs, standardize, int(smallest))

    def make_world(self, rng: np.random.Generator) -> Array:
        """The classes in the order of their labels."""
        total = len(self.dataset.train.rows)
        return rng.permutation(total) if self.shuffle_classes else np.arange(total)

    def make_concept(self, world: Any, concept: int, rng: np.random.Generator) -> dict[str, Any]:
        task, count = concept % self.layout.tasks, self.layout.classes
        return {"task": task, "classes": world[task * count : (task + 1) * count]}


class PermutedMNIST(_Dealt):
    """Every task has all the classes, with the pixels in an order of its own."""

    def __init__(
        self,
        data: Any = "mnist",
        scenario: str = "domain",
        tasks: int = 10,
        batch_size: int = 128,
        epochs: float = 1,
        standardize: bool = True,
        image_shape: Sequence[int] | None = None,
    ) -> None:
        keywords = checked(tasks, scenario, batch_size)
        dataset = datasets.load(data, image_shape)
        counts = _held_out(dataset)
        super().__init__(dataset, keywords, len(counts), epochs, standardize, int(counts.sum()))

    def make_concept(self, world: Any, concept: int, rng: np.random.Generator) -> dict[str, Any]:
        layout, task = self.layout, concept % self.layout.tasks
        own = np.random.default_rng(draw.derive(int(self.cursor["world"]), task))
        permutation = own.permutation(math.prod(layout.shape[1:]))
        return {"task": task, "classes": np.arange(layout.classes), "permutation": permutation}

    def altered(self, images: Array, parameters: dict[str, Any]) -> Array:
        flat = images.reshape(*images.shape[:2], -1)
        return np.asarray(flat.take(parameters["permutation"], axis=2).reshape(images.shape))


def _held_out(dataset: datasets.Dataset) -> Array:
    """How many held-out images each class has, in whichever split has fewer."""
    counts = [[len(rows) for rows in dataset.parts(tuning)[1].rows] for tuning in (False, True)]
    return np.asarray(np.min(counts, axis=0))


@functools.lru_cache(maxsize=64)
def _order(count: int, key: tuple[int, ...]) -> Array:
    return np.random.default_rng(key).permutation(count)
