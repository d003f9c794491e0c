"""The chat in which one instance is played."""

from clenvs.agents.llm.memory import Memory
from clenvs.agents.llm.metered import MeteredModel
from clenvs.agents.llm.model import Message, OverlongError
from clenvs.agents.llm.transcript import Transcript
from clenvs.agents.llm.trimming import cut_longest

RECALLED = "What you remember from earlier instances. The world may have changed since."


class Conversation:
    """The instructions, what the memory recalls, and the turns so far."""

    def __init__(self, instance: int, instructions: str) -> None:
        self.instance, self.transcript = instance, Transcript(instructions)
        self.recalled: str | None = None
        #: The turns that the model still sees.
        self.turns: list[Message] = []

    def ask(self, observation: str, memory: Memory, model: MeteredModel) -> str:
        """The model's reply, after whatever trimming its window needs."""
        if self.recalled is None:
            self.recalled = str(memory.recall(observation, model) or "")
        turns = [*self.turns, Message("user", observation)]
        while True:
            try:
                reply = str(model.chat([*self._system(), *turns]).content)
                break
            except OverlongError as error:
                if self.recalled:
                    shorter = memory.shorten(self.recalled)
                    self.recalled = shorter if len(shorter) < len(self.recalled) else ""
                elif len(turns) > 3:  # the first states the task, so the oldest after it go
                    del turns[1 : 1 + 2 * max(1, len(turns) // 8)]
                else:
                    turns = cut_longest(turns, error)
        # Some servers reject a chat that has an empty turn.
        self.turns = [*turns, Message("assistant", reply or "(no reply)")]
        self.transcript.turns.append((observation, reply))
        return reply

    def _system(self) -> list[Message]:
        parts = [self.transcript.instructions, self.recalled and f"{RECALLED}\n\n{self.recalled}"]
        text = "\n\n".join(part for part in parts if part)
        return [Message("system", text)] if text else []
