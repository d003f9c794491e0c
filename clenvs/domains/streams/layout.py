"""What is public about a stream: its images, its tasks, and what a label means."""

from typing import Any, NamedTuple

SCENARIOS = ("task", "domain", "class")

#: An observation's ``task`` where the stream withholds it, and its ``labels`` until the answer.
WITHHELD = -1


class Layout(NamedTuple):
    """A stream's ``settings``."""

    #: Channels, height, width.
    shape: tuple[int, int, int]
    tasks: int
    #: Classes in a task.
    classes: int
    scenario: str
    batch_size: int
    #: Passes over a task's images in a phase of the default schedule; 1 where none ever repeats.
    epochs: float
    #: Distinct held-out images of the smallest task. None if they never run out.
    held_out: int | None
    #: The most cycles an image that reach the shared frozen encoder. None if there is no filter.
    bandwidth: float | None

    @property
    def labels(self) -> int:
        """The choices for an image: any task's class in the class scenario, else its own task's."""
        return self.tasks * self.classes if self.scenario == "class" else self.classes

    @property
    def outputs(self) -> int:
        """A network's outputs: one for each task's class, unless the tasks share their labels."""
        return self.classes if self.scenario == "domain" else self.tasks * self.classes

    def label(self, task: Any, within: Any) -> Any:
        """The label of a task's ``within``-th class. ``label % classes`` is the reverse."""
        return task * self.classes + within if self.scenario == "class" else within
