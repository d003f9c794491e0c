"""What a result was measured under."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from clenvs.core.env.schedule import Schedule


@dataclass(frozen=True)
class Terms:
    """The terms on which a result was measured. Only results on equal terms are compared."""

    #: The environment's id.
    env: str
    #: The domain's revision.
    revision: int
    #: The ``Schedule``, already stretched.
    schedule: Schedule
    #: The factor on every phase's length.
    stretch: float
    #: None if each seed picks its world, the number of a pinned world, or ``"fresh"``.
    world: int | str | None
    #: ``"test"`` or ``"train"``.
    split: str
    #: What the agent was told of drifts: ``"nothing"``, ``"drift"`` or ``"concept"``.
    reveal: str
    #: The domain's own keywords.
    keywords: dict[str, Any]
    #: The instances after a drift over which ``sample_efficiency`` and ``stability`` are taken.
    window: int
    #: The metric by which the domain ranks agents.
    ranked_by: str
    #: Whether each world drew its own order and lengths of the schedule's phases.
    random_timing: bool = False
    #: A digest of the salt of private worlds. The salt itself is never kept.
    salt_digest: str | None = None
    #: The lanes that fed each world's learner.
    lanes: int = 1

    def to_dict(self) -> dict[str, Any]:
        """The terms as plain data. Fixed timing, no salt and one lane go without saying."""
        data = {**vars(self), "schedule": self.schedule.name, "phases": self.schedule.to_list()}
        if data.pop("random_timing", False):
            data["timing"] = "random"
        if self.salt_digest is None:
            data.pop("salt_digest", None)
        if self.lanes == 1:
            data.pop("lanes", None)
        return data

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> "Terms":
        """The reverse of ``to_dict``."""
        fields = dict(data)
        fields["schedule"] = Schedule(fields.pop("phases"), fields["schedule"])
        fields["random_timing"] = fields.pop("timing", "fixed") == "random"
        return cls(**fields)

    @property
    def tell_concepts(self) -> bool:
        """Whether each instance's concept follows from the schedule, the split and the seed."""
        return not self.random_timing and self.salt_digest is None and self.lanes == 1

    @property
    def timing(self) -> str:
        """The lanes, and the keywords that every id takes, in words."""
        notes = [
            f"schedule {self.schedule.name}",
            f"stretch {self.stretch:g}",
            f"reveal {self.reveal}",
        ]
        notes += [f"{self.lanes} lanes"] * (self.lanes > 1)
        notes += ["random timing"] * self.random_timing
        notes += [] if self.world is None else [f"world {self.world}"]
        notes += [] if self.salt_digest is None else [f"salt digest {self.salt_digest}"]
        return ", ".join(notes + ([] if self.split == "test" else [f"split {self.split}"]))

    @property
    def conditions(self) -> str:
        """All keywords, in words."""
        return ", ".join([self.timing, *(f"{key}={value}" for key, value in self.keywords.items())])

    def __str__(self) -> str:
        return f"{self.env} ({self.conditions})"
