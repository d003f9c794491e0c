"""``CL/Stripes-v0``: a stream on which no frozen encoder behind a low-pass filter can do well."""

import math
from typing import Any

import numpy as np

from clenvs.core.batches import Array
from clenvs.core.config import checks
from clenvs.core.config.errors import ConfigError
from clenvs.domains.streams import gratings
from clenvs.domains.streams.layout import Layout
from clenvs.domains.streams.stream import MAX_TASKS, Stream, checked

#: Batches in a phase of the presets.
PHASE_LENGTH = 200


class Stripes(Stream):
    """Coarse stripes give an image's group, and fine stripes its class within the group.

    A world assigns the frequencies. A task is ``groups / tasks`` whole groups, by default one.
    """

    def __init__(
        self,
        groups: int = 5,
        group_size: int = 4,
        tasks: int | None = None,
        noise: float = 1.0,
        bandwidth: float = 3.0,
        shared_patterns: bool = True,
        size: int = 16,
        scenario: str = "class",
        batch_size: int = 128,
    ) -> None:
        self.groups = checks.whole("groups", groups, 1, MAX_TASKS)
        self.group_size = checks.whole("group_size", group_size, 2, 1000)
        tasks, scenario, batch_size = checked(
            self.groups if tasks is None else tasks, scenario, batch_size
        )
        if self.groups % tasks:
            raise ConfigError(f"a task is whole groups: tasks must divide {groups}, not be {tasks}")
        self.noise = checks.number("noise", noise, 0, 50)
        self.shared_patterns = checks.flag("shared_patterns", shared_patterns)
        self.size = checks.whole("size", size, 4, 256)
        bandwidth = checks.positive("bandwidth", bandwidth)

        self.coarse = gratings.frequencies(self.size, 0, bandwidth)
        self.fine = gratings.frequencies(self.size, bandwidth, math.inf)
        self.patterns = self.group_size * (1 if self.shared_patterns else self.groups)
        for kind, found, needed, remedy in (
            ("coarse", len(self.coarse), self.groups, "raise bandwidth or size"),
            ("fine", len(self.fine), self.patterns, "lower bandwidth or raise size"),
        ):
            if found < needed:
                raise ConfigError(
                    f"{needed} {kind} patterns are needed, but size {size} with bandwidth "
                    f"{bandwidth:g} has {found}: {remedy}"
                )
        classes, shape = self.groups // tasks * self.group_size, (1, self.size, self.size)
        layout = Layout(shape, tasks, classes, scenario, batch_size, 1.0, None, bandwidth)
        # The noise is uniform, so that pixels are bounded with no clipping, which would leak.
        bound = 2.001 + math.sqrt(3) * self.noise
        super().__init__(layout, PHASE_LENGTH, -bound, bound)

    def make_world(self, rng: np.random.Generator) -> tuple[Array, Array]:
        """Each class's coarse and fine frequency."""
        classes = np.arange(self.groups * self.group_size)
        coarse, fine = rng.permutation(self.coarse), rng.permutation(self.fine)
        return coarse[classes // self.group_size], fine[classes % self.patterns]

    def make_concept(self, world: Any, concept: int, rng: np.random.Generator) -> dict[str, Any]:
        task, count = concept % self.layout.tasks, self.layout.classes
        coarse, fine = (each[task * count : (task + 1) * count] for each in world)
        return {"task": task, "coarse": coarse, "fine": fine}

    def draw(self, parameters: dict[str, Any], rng: np.random.Generator) -> tuple[Array, Array]:
        within = rng.integers(self.layout.classes, size=self.layout.batch_size)
        return self.paint(parameters["coarse"][within], parameters["fine"][within], rng), within

    def paint(self, coarse: Array, fine: Array, rng: np.random.Generator) -> Array:
        """An image for each pair of frequencies. Phases and noise don't depend on them."""
        count, size = len(coarse), self.size
        turns = np.stack([coarse, fine], axis=1)[..., None] * np.arange(size) / size
        turns[:, :, 0] += rng.random((count, 2, 1))
        down, across = (2 * np.pi * (turns % 1)).astype(np.float32).transpose(2, 0, 1, 3)
        # cos(a + b) = cos a cos b - sin a sin b: both gratings are one product of thin matrices.
        rows = np.concatenate([np.cos(down), -np.sin(down)], axis=1)
        columns = np.concatenate([np.cos(across), np.sin(across)], axis=1)
        noise = rng.random((count, size, size), np.float32) - 0.5
        return np.asarray(rows.mT @ columns + math.sqrt(12) * self.noise * noise)[:, None]
