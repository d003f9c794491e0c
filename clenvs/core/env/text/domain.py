"""Domains that are played in text, and what happens to text that can't be understood."""

from abc import abstractmethod
from typing import Any

import numpy as np

from clenvs.core.batches import ONE_LANE, Array, plain, take
from clenvs.core.env import actions
from clenvs.core.env.batch_domain import BatchDomain, step_legally
from clenvs.core.env.domain import Domain, Outcome
from clenvs.core.env.schedule import Schedule
from clenvs.core.env.text.reader import MAX_CHARACTERS as MAX_CHARACTERS
from clenvs.core.env.text.reader import Reader
from clenvs.core.env.text.space import Text
from clenvs.core.env.text.tools import Call
from clenvs.core.env.text.tools import NotUnderstoodError as NotUnderstoodError
from clenvs.core.kernels.jit import Record

#: The third reply in a row that can't be understood plays the default.
PATIENCE = 3
#: How the observation after such a reply begins.
REFUSAL = "Not understood"


class TextDomain(Domain):
    """A one-lane domain whose observations and actions are strings.

    ``max_moves`` is the most replies that an instance can take, counting understood ones only.
    """

    #: What is played for the third reply in a row that can't be understood. It must be understood.
    default_reply: str
    #: The ``Reader`` of replies, which has the tools. A domain may read replies itself instead.
    reader: Any = None
    lane_bytes = 20_000  # its two spaces

    def __init__(self, max_moves: int) -> None:
        self.observation_space = Text(MAX_CHARACTERS)
        self.action_space = Text(MAX_CHARACTERS)
        self.max_steps = PATIENCE * max_moves
        self._failures = 0

    @abstractmethod
    def respond(self, reply: str) -> Outcome | tuple[str, float, bool]:
        """Play a reply, or raise ``NotUnderstoodError`` and leave the state as it was."""

    def tools(self) -> list[dict[str, Any]]:
        """Each command's ``name``, ``description`` and JSON schema of ``parameters``."""
        return [tool.declaration() for tool in self.reader.tools]

    def enter(self, cursor: Record) -> str:
        self._failures = 0
        return _fitted(super().enter(cursor))

    def step(self, action: str) -> Outcome:
        try:
            # A reader counts only what is left without the reasoning.
            if len(action) > MAX_CHARACTERS and not isinstance(self.reader, Reader):
                raise NotUnderstoodError(f"A reply may have {MAX_CHARACTERS:,} characters at most.")
            outcome, notice = Outcome(*self.respond(action)), ""
        except NotUnderstoodError as error:
            self._failures += 1
            if self._failures < PATIENCE:
                return Outcome(_fitted(f"{REFUSAL}. {error}"), 0.0, False)
            outcome = Outcome(*self.respond(self.default_reply))
            notice = f"{REFUSAL} {PATIENCE} times in a row; played: {self.default_reply}\n"
        self._failures = 0
        return outcome._replace(observation=_fitted(notice + outcome.observation))


class ToolDomain(TextDomain):
    """A text domain whose ``reader`` turns each reply into a call of one of its tools."""

    reader: Reader
    exposed: tuple[str, ...] = ("tools",)

    @abstractmethod
    def execute(self, call: Call) -> Outcome | tuple[str, float, bool]:
        """Play a call that fits its schema, or raise ``NotUnderstoodError`` and change nothing."""

    def respond(self, reply: str) -> Outcome | tuple[str, float, bool]:
        return self.execute(self.reader.read(reply))


class TextForm(TextDomain):
    """The text form of a batched domain: the same worlds, instances and rewards, in words.

    A subclass passes a batch of one lane, and gives ``narrate`` and ``parse``. One that also
    answers ``queries`` overrides ``respond`` for them.
    """

    def __init__(self, rules: BatchDomain, queries: int = 0) -> None:
        super().__init__(rules.max_steps + queries)
        self.rules = rules
        # Its numbers change with its own reading of replies, and with the rules'.
        self.revision = type(self).revision + rules.revision - 1
        for name in ("window", "probe_warmup", "ranked_by"):
            setattr(self, name, getattr(rules, name))
        self._validate = actions.validator(rules.action_space)

    @abstractmethod
    def narrate(self, observation: Any, reward: float, done: bool) -> str:
        """The numeric observation in words, with the step's reward once the instance is done."""

    @abstractmethod
    def parse(self, reply: str) -> Any:
        """The numeric action that a reply means. Raises ``NotUnderstoodError``."""

    def presets(self) -> dict[str, Schedule]:
        return self.rules.presets()

    def settings(self) -> dict[str, Any]:
        return self.rules.settings()

    def get_extra_state(self) -> Any:
        return self.rules.get_extra_state()

    def set_extra_state(self, state: Any) -> None:
        self.rules.set_extra_state(state)

    def enter(self, cursor: Record) -> str:
        self.cursor, self._failures = cursor, 0
        self.rules.begin(ONE_LANE, np.array([cursor]))
        return self.begin({}, None)

    def begin(self, parameters: dict[str, Any], rng: Any) -> str:
        return self.narrate(take(self.rules.observe(ONE_LANE), 0), 0.0, False)

    def respond(self, reply: str) -> Outcome:
        rules, action = self.rules, self._validate([self.parse(reply)], 1)
        reward, done = (each.item() for each in step_legally(rules, ONE_LANE, action))
        return Outcome(self.narrate(take(rules.observe(ONE_LANE), 0), reward, done), reward, done)

    def parameters(self) -> dict[str, Any]:
        return plain(self.rules.parameters(ONE_LANE), 0)

    def luck(self) -> dict[str, Any]:
        return plain(self.rules.luck(ONE_LANE), 0)

    def picture(self) -> Array | None:
        return self.rules.picture(0)


def _fitted(text: str) -> str:
    cut = "\n[cut]"
    return text if len(text) <= MAX_CHARACTERS else text[: MAX_CHARACTERS - len(cut)] + cut
