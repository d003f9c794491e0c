"""One instance, as the agent saw it."""

from dataclasses import dataclass, field


@dataclass
class Transcript:
    """What was said in an instance. ``str()`` gives it as a text, without the instructions."""

    #: The id's rules and reply format.
    instructions: str
    #: A pair for each turn: the observation, and the reply to it.
    turns: list[tuple[str, str]] = field(default_factory=list)
    #: The last observation, which says how the instance ended.
    feedback: str = ""
    #: The instance's reward.
    reward: float = 0.0

    def __str__(self) -> str:
        lines = [f"Task: {observation}\nYou: {reply}" for observation, reply in self.turns]
        return "\n".join([*lines, f"Task: {self.feedback}", f"Reward: {self.reward:.4g}"])
