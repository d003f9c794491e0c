"""The check of a user's agent that every evaluation makes, in a few percent of its time."""

import re
import time
import warnings
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np

from clenvs.core.agent.base import Step
from clenvs.core.agent.factory import AgentFactory
from clenvs.core.agent.place import PREFIX
from clenvs.core.batches import Array, take
from clenvs.core.config.errors import DivergenceWarning, MemoryWarning, ReplyWarning
from clenvs.core.config.loading import is_ours
from clenvs.evaluation.play import generators
from clenvs.evaluation.play.divergence import DIVERGED
from clenvs.evaluation.play.player import Player, Watcher
from clenvs.evaluation.play.replay import Recording, State
from clenvs.evaluation.play.sharing import shared_early, shared_late
from clenvs.evaluation.play.understanding import DEFAULT_MOVES, ITS_MODEL

#: One instance in so many is recorded, within these limits, and each is replayed about four times.
ONE_IN, FEWEST, MOST = 50, 2, 16
#: An agent that idles for this share of its time, and so many seconds a step, calls on a service.
IDLE_SHARE, IDLE_SECONDS = 0.5, 0.02

_OUTSIDE = (
    "{agent} still recalls what it learned once its memory is blank, so the stateless arm is not "
    "wiped and the worlds share what they learn. Keep all that it learns in the memory's own "
    "attributes, in self.folder, or in a server under self.namespace, and none in a class or a "
    "global"
)


class MemoryCheck:
    """Records a lifetime's opening and replays it after the lifetime, which it so can't change.

    An agent that may be paying for its answers is not replayed. What it shows of its memory when
    that is blank is compared instead.
    """

    def __init__(self, player: Player, factory: AgentFactory, length: int) -> None:
        cls, self._has_account = factory.played_by, "account" in factory.run_keywords
        is_users = not is_ours(cls)
        is_checked = cls.check_memory and (is_users or self._has_account or factory.prototype)
        #: How many of the lifetime's instances are to be played through ``play``.
        self.instances = min(length, max(FEWEST, min(length // ONE_IN, MOST))) if is_checked else 0
        self._played, self._steps, self._seconds, self._busy = 0, 0, 0.0, 0.0
        self._observation: Any = None
        self._recalled: set[str] = set()
        self._recording, self._blank_text = None, None
        if self.instances and is_users:
            with player.untimed(), suppress(Exception):  # the run reports a snapshot that fails
                self._recording, self._blank_text = Recording(player), _text(player)

    @property
    def replays(self) -> bool:
        """Whether ``finding`` may restore the agent and play it again."""
        return self._recording is not None

    def play(self, player: Player, watch: Watcher | None) -> tuple[Array, Array]:
        """Play the next instance, as ``Player.play`` does."""

        def note(step: Step, lanes: Array) -> None:
            self._steps += 1
            if self._observation is None:
                self._observation = take(step.observation, 0)
                self._recall(player)
            if watch:
                watch(step, lanes)

        start, busy = time.perf_counter(), time.process_time()
        if self._recording:
            result = self._recording.play(player, note)
        else:
            result = player.play(self._played, watch=note)
        self._seconds += time.perf_counter() - start
        self._busy += time.process_time() - busy
        self._played += 1
        if self._played == self.instances:
            self._recall(player)
        return result

    def finding(self, player: Player, last: State, rewards: Array) -> str | None:
        """What is wrong with a lifetime that earned ``rewards``. The agent ends as ``last``."""
        if self.instances:
            self._recall(player)
        if len(self._recalled) > 1:
            return _OUTSIDE.format(agent=player.name)
        may_pay = self._may_pay(player)
        if not self._recording or (may_pay and self._blank_text is None):
            return None
        states, found = generators.states(player.agent), None
        # An agent may well fail on what it never meets otherwise, such as the same world twice. Nor
        # does an environment that won't repeat itself tell anything of the agent.
        with suppress(Exception):
            try:
                if may_pay:
                    player.restore(self._recording.blank)
                    if _text(player) != self._blank_text:
                        found = _OUTSIDE.format(agent=player.name)
                else:
                    recording = self._recording
                    found, learned = recording.check_restore(player)
                    found = found or shared_early(player, recording, learned)
                    found = found or shared_late(player, recording, learned, last, states, rewards)
            finally:
                generators.rewind(player.agent, states)
                player.restore(last)
        return found

    def _may_pay(self, player: Player) -> bool:
        spent, idle = player.agent.spent(), self._seconds - self._busy
        return (
            self._has_account
            or any(np.any(spent.get(name, 0)) for name in ("tokens", "dollars", "calls"))
            or idle > max(IDLE_SHARE * self._seconds, IDLE_SECONDS * self._steps)
        )

    def _recall(self, player: Player) -> None:
        with suppress(Exception):  # the memory may need its real model
            if (text := player.agent.blank_recall(self._observation)) is not None:
                self._recalled.add(_without_addresses(text))


def warn_of(findings: Iterable[str], usual: type[Warning] = MemoryWarning) -> None:
    """Warn at the line that called the caller."""
    kinds = {DIVERGED: DivergenceWarning, DEFAULT_MOVES: ReplyWarning, ITS_MODEL: ReplyWarning}
    for text in findings:
        category = next((kind for words, kind in kinds.items() if words in text), usual)
        warnings.warn(f"these results may be wrong: {text}", category, stacklevel=3)


def _text(player: Player) -> str | None:
    text = player.agent.memory_text(0)
    return None if text is None else _without_addresses(text)


def _without_addresses(text: str) -> str:
    return re.sub(rf" at 0x\w+|{PREFIX}\w+", "", text)
