"""What a result was measured under."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from clenvs.core.env.schedule import Schedule


@dataclass(frozen=True)
class Terms:
    """The terms on which a result was measured. Only results on equal terms are compared."""

    env: str
    revision: int
    #: Already stretched.
    schedule: Schedule
    stretch: float
    world: int | str | None
    split: str
    reveal: str
    #: The domain's own keywords.
    keywords: dict[str, Any]
    window: int
    ranked_by: str

    def to_dict(self) -> dict[str, Any]:
        """The terms as plain data."""
        return {**vars(self), "schedule": self.schedule.name, "phases": self.schedule.to_list()}

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> "Terms":
        """The reverse of ``to_dict``."""
        fields = dict(data)
        fields["schedule"] = Schedule(fields.pop("phases"), fields["schedule"])
        return cls(**fields)

    @property
    def timing(self) -> str:
        """The keywords that every id takes, in words."""
        notes = [
            f"schedule {self.schedule.name}",
            f"stretch {self.stretch:g}",
            f"reveal {self.reveal}",
        ]
        notes += [] if self.world is None else [f"world {self.world}"]
        return ", ".join(notes + ([] if self.split == "test" else [f"split {self.split}"]))

    @property
    def conditions(self) -> str:
        """All keywords, in words."""
        return ", ".join([self.timing, *(f"{key}={value}" for key, value in self.keywords.items())])

    def __str__(self) -> str:
        return f"{self.env} ({self.conditions})"
