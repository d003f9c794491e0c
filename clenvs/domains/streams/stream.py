"""The rules that all image streams share."""

import math
from abc import abstractmethod
from typing import Any

import numpy as np
from gymnasium import spaces

from clenvs.core.batches import Array
from clenvs.core.config import checks
from clenvs.core.config.errors import ConfigError
from clenvs.core.env.domain import Domain, Outcome
from clenvs.core.env.schedule import Phase, Schedule, revisits
from clenvs.domains.streams.layout import SCENARIOS, WITHHELD, Layout

MAX_TASKS = 1000
#: The most numbers in one observation, 256 MB of them.
MAX_PIXELS = 1 << 26
#: Held-out images of a task that a round of probes scores, if it has that many.
PROBE_IMAGES = 2048


class Stream(Domain):
    """An instance is a batch of one task's images, and the reward is the share labelled rightly.

    Concept c is task ``c % tasks``.
    """

    max_steps = 1
    probe_warmup = False
    ranked_by = "final_reward"
    max_worlds = 1  # a network gains nothing from company, and may keep a whole data set

    def __init__(self, layout: Layout, phase_length: int, low: float, high: float) -> None:
        self.layout, self.phase_length = layout, phase_length
        batch = layout.batch_size
        if batch * math.prod(layout.shape) > MAX_PIXELS:
            raise ConfigError(f"a batch of {batch:,} images is too large: lower batch_size")
        self.default_probes = math.ceil(min(layout.held_out or math.inf, PROBE_IMAGES) / batch)
        self.action_space = spaces.MultiDiscrete(np.full(batch, layout.labels))
        self.observation_space = spaces.Dict(
            {
                "images": spaces.Box(low, high, (batch, *layout.shape), np.float32),
                "labels": spaces.Box(WITHHELD, layout.labels - 1, (batch,), np.int64),
                "task": spaces.Box(WITHHELD, layout.tasks - 1, (1,), np.int64),
                "progress": spaces.Box(0, 1, (1,), np.float32),
                "last": spaces.Discrete(2),
                "fading": spaces.Discrete(2),
            }
        )

    @abstractmethod
    def draw(self, parameters: dict[str, Any], rng: np.random.Generator) -> tuple[Array, Array]:
        """The instance's float32 images, and the class of each within its task."""

    def presets(self) -> dict[str, Schedule]:
        length, tasks = self.phase_length, range(self.layout.tasks)
        in_order = [Phase(task, length) for task in tasks]
        phases = {
            "default": in_order,
            "stationary": [Phase(0, length * len(tasks))],
            "abrupt": in_order,
            "gradual": [Phase(task, length, length // 2 if task else 0) for task in tasks],
            "recurring": in_order[:2] * 3,
            "short": [Phase(task, min(length, 20)) for task in tasks],
            "long": in_order * 10,
            "revisits": revisits(length, len(tasks)),
        }
        return {name: Schedule(preset, name) for name, preset in phases.items()}

    def settings(self) -> dict[str, Any]:
        return self.layout._asdict()

    def begin(self, parameters: dict[str, Any], rng: np.random.Generator) -> dict[str, Any]:
        cursor, layout, task = self.cursor, self.layout, parameters["task"]
        images, within = self.draw(parameters, rng)
        self.labels = layout.label(task, within)
        self.answers: Array | None = None
        done, length = int(cursor["offset"]) + 1, int(cursor["length"])  # a probe's length is 0
        told = layout.scenario == "task" or not cursor["probe"]
        self.observation: dict[str, Any] = {
            "images": images,
            "labels": np.full(layout.batch_size, WITHHELD),
            "task": [task if told else WITHHELD],
            "progress": [done / length if length else 0.0],
            "last": int(done == length),
            "fading": int(task != cursor["new"] % layout.tasks),
        }
        return self.observation

    def step(self, action: Array) -> Outcome:
        self.answers = action
        accuracy = np.count_nonzero(action == self.labels) / len(action)
        return Outcome({**self.observation, "labels": self.labels}, accuracy, True, self.labels)

    def luck(self) -> dict[str, Any]:
        return {"labels": self.labels}

    def describe(self) -> str:
        layout, (task,) = self.layout, self.observation["task"]
        named = "task withheld" if task == WITHHELD else f"task {task}"
        heading = f"{named}, {layout.scenario} scenario: {layout.batch_size} images"
        if self.answers is None:
            return f"{heading}, each to be labelled from 0 to {layout.labels - 1}"
        return f"{heading}, {np.count_nonzero(self.answers == self.labels)} labelled rightly"

    def picture(self) -> Array:
        from clenvs.domains.streams.drawing import contact_sheet

        return contact_sheet(self.describe(), self.observation["images"], self.labels, self.answers)


def checked(tasks: Any, scenario: Any, batch_size: Any) -> tuple[int, str, int]:
    """The keywords that every stream takes."""
    return (
        checks.whole("tasks", tasks, 1, MAX_TASKS),
        checks.one_of("scenario", scenario, SCENARIOS),
        checks.whole("batch_size", batch_size, 1),
    )
