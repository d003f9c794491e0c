"""The training loop: turns a stream's instances into tasks, batches and predictions."""

import math
from abc import abstractmethod
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, ClassVar

import numpy as np
import torch
from gymnasium import Space
from torch import Tensor

from clenvs.agents.streams import holdout as holding
from clenvs.agents.streams.examples import Examples
from clenvs.core.agent.base import Agent, Step
from clenvs.core.batches import Array, Info
from clenvs.core.config import checks
from clenvs.core.config.errors import ConfigError, IncompatibleError
from clenvs.core.kernels.devices import choose_device, upload
from clenvs.domains.streams.layout import Layout

#: Images that go through a network at once, outside training.
CHUNK = 512


class StreamAgent(Agent):
    """An agent for the image streams. A method defines ``predict`` and ``train``.

    For each phase the loop calls ``begin_task``, ``train`` on every batch, and ``end_task``.
    Memory may change within those calls only: that is what makes snapshots nearly free.
    """

    #: Whether it must be told an image's task. It then runs in the task scenario only.
    needs_task: bool = False
    #: Whether an ended task's logits never change. That task's later batches are then skipped.
    exact: bool = False
    #: Whether it skips those batches although it is not exact.
    learns_once: bool = False
    #: How many of a task's latest examples ``end_task`` is given. They are dropped after it.
    task_examples: int = 0
    #: Whether the method keeps examples of a task after it has ended.
    rehearses: bool = False
    #: In ``clenvs carg``: "method", "upper bound" (never certified) or "control" (not ranked).
    role: ClassVar[str] = "method"
    #: The keywords that ``clenvs carg`` adds, to get the method's best certificate.
    certifying: ClassVar[Mapping[str, Any]] = {}

    run_keywords = ("settings", "device")
    not_memory: tuple[str, ...] = ("_unchanged",)

    def __init__(
        self,
        observation_space: Space[Any],
        action_space: Space[Any],
        seed: int = 0,
        *,
        settings: Mapping[str, Any] | None = None,
        holdout: int = 0,
        device: str = "auto",
    ) -> None:
        super().__init__(observation_space, action_space, seed)
        name = type(self).__name__
        if settings is None or settings.keys() != set(Layout._fields):
            raise IncompatibleError(f"{name} is for image streams: build it with make_agent")
        #: The stream's ``Layout``.
        self.layout = Layout(**settings)
        if self.needs_task and self.layout.scenario != "task":
            raise IncompatibleError(
                f"{name} needs the task's id at test time, which the {self.layout.scenario} "
                "scenario withholds: use scenario='task'"
            )
        self.device = choose_device(device)
        self.holdout = holding.Holdout(checks.whole("holdout", holdout))
        #: The task whose phase is under way.
        self.task: int | None = None
        #: The share of that phase that has been served.
        self.progress = 0.0
        #: The tasks begun so far.
        self.seen: list[int] = []
        #: The tasks that have ended, and have not been trained on since.
        self.ended: list[int] = []
        #: What ``report`` said after each task.
        self.reports: list[dict[str, Any]] = []
        self._latest: deque[Examples] = deque()
        self._was_right: dict[int, Array] = {}
        self._unchanged: Any = None  # a snapshot that the memory still equals

    @abstractmethod
    def predict(self, images: Tensor, task: int | None) -> Tensor:
        """Each image's label, whatever the others are. Only the task scenario gives ``task``."""

    @abstractmethod
    def train(self, batch: Examples) -> None:
        """Learn from a batch. During a blend it may be of the last task, not of ``self.task``."""

    def begin_task(self, task: int) -> None:
        """A phase begins. ``task`` joins ``self.seen`` afterwards, so it is there if it returns."""

    def end_task(self, task: int, examples: Examples) -> None:
        """A phase's last batch has been trained on. ``examples`` are its ``task_examples``."""

    def report(self) -> dict[str, Any]:
        """What to note after each task, such as ``parameters`` and the ``capacity`` used."""
        return {}

    @property
    def stores_examples(self) -> bool:
        """Whether any example outlasts its task, to train on or to certify with."""
        return self.rehearses or self.holdout.size > 0

    def certify(self) -> dict[int, float]:
        """For ended tasks, a bound on the chance that an image right at their end is now wrong."""
        if self.exact and self.layout.scenario == "task":
            return dict.fromkeys(self.ended, 0.0)
        claims = {}
        for task, was_right in self._was_right.items():
            flipped = was_right & ~self.is_right(self.held_out(task))[: len(was_right)]
            claims[task] = holding.claim(int(flipped.sum()), int(was_right.sum()))
        return claims

    def witness(self, examples: Examples) -> None:
        """Note what ``certify`` will need of the held-out examples of a task that just ended."""
        self._was_right[examples.task] = self.is_right(examples)

    def held_out(self, task: int) -> Examples:
        """The examples of a task that were kept out of training."""
        return self._examples(*self.holdout.of(task), task)

    def is_right(self, examples: Examples) -> Array:
        """Which examples the agent would label rightly in a probe."""
        hits = [
            self._answer(part.images, part.task) == part.labels for part in examples.split(CHUNK)
        ]
        return torch.cat(hits).cpu().numpy()

    @contextmanager
    def seeded(self) -> Iterator[None]:
        """Within this, PyTorch's CPU generator draws from ``rng``. It is put back afterwards."""
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(int(self.rng.integers(2**63)))
            yield

    def act(self, observation: Any, info: Info) -> Array:
        pixels = np.require(observation["images"], np.float32, ["C", "W"])  # copies if it must
        images = torch.from_numpy(pixels).to(self.device)
        return self._answer(images, int(observation["task"][0])).cpu().numpy()

    def learn(self, step: Step) -> None:
        observation = step.observation
        task, self.progress = int(observation["task"][0]), float(observation["progress"][0])
        self._unchanged = None
        if not ((self.exact or self.learns_once) and task in self.ended):
            if task != self.task and not observation["fading"]:
                self._end()  # a loop that skips instances may have missed the last batch
                self._begin(task)
            if task in self.seen:
                self._train(observation["images"], step.info["target"], task)
        if observation["last"]:
            self._end()

    def snapshot(self) -> Any:
        if self._unchanged is None:
            self._unchanged = super().snapshot()
        return self._unchanged

    def restore(self, state: Any) -> None:
        if state is not self._unchanged:
            super().restore(state)
            self._unchanged = state

    def memory_text(self) -> str | None:
        lines = [", ".join(f"{k} {v}" for k, v in report.items()) for report in self.reports]
        return "\n".join(lines) or None

    def _answer(self, images: Tensor, task: int) -> Tensor:
        if self.needs_task and task not in self.seen:  # it has no part of the network yet
            return torch.zeros(len(images), dtype=torch.int64, device=self.device)
        with torch.no_grad():
            return self.predict(images, task if self.layout.scenario == "task" else None)

    def _begin(self, task: int) -> None:
        self.task = task
        with self.seeded():
            self.begin_task(task)
        if task not in self.seen:
            self.seen.append(task)
        self._latest = deque(maxlen=math.ceil(self.task_examples / self.layout.batch_size))

    def _train(self, images: Array, labels: Array, task: int) -> None:
        if self.holdout.size:
            images, labels = self.holdout.sift(images, labels, task)
        if task in self.ended:
            self.ended.remove(task)
        if len(labels):
            batch = self._examples(images, labels, task)
            if task == self.task:
                self._latest.append(batch)
            self.train(batch)

    def _end(self) -> None:
        if (task := self.task) is None:
            return
        none = self._examples(np.zeros((0, *self.layout.shape)), np.zeros(0), task)
        examples = Examples.join([none, *self._latest])
        self._latest.clear()
        with self.seeded():
            self.end_task(task, examples.take(slice(-self.task_examples, None)))
        self.task = None
        self.ended.append(task)
        if self.holdout.kept.get(task):
            self.witness(self.held_out(task))
        self.reports.append({"task": task, **self.report()})

    def _examples(self, images: Array, labels: Array, task: int) -> Examples:
        return Examples(
            upload(images, self.device, torch.float32),
            upload(labels, self.device, torch.int64),
            task,
        )


def widths(name: str, value: Any) -> tuple[int, ...]:
    """The widths of some layers. One number means two layers of that width."""
    if isinstance(value, str | Mapping):
        raise ConfigError(f"{name} must be a width or a list of widths, not {value!r}")
    listed = (
        checks.at_most(f"layers in {name}", value, 10**4) if np.iterable(value) else [value] * 2
    )
    return tuple(checks.whole(name, width, 1, 1 << 16) for width in listed)
