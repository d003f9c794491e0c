"""The loop of evaluation for one ``Agent`` in one lane, where batching is most of the work."""

import functools
import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from gymnasium import spaces

from clenvs.core.agent import outside
from clenvs.core.agent.adapters import LiftedAgent, copied
from clenvs.core.agent.base import Step
from clenvs.core.agent.factory import AgentFactory
from clenvs.core.batches import ONE_LANE, Array, Info, unstack, unstack_infos
from clenvs.core.config.errors import ActionError, ConfigError, RunStoppedError
from clenvs.core.config.loading import is_ours
from clenvs.core.env.compiled_domain import CompiledDomain
from clenvs.core.env.lanes import Lanes
from clenvs.core.kernels.jit import processor_time, working_time
from clenvs.evaluation.play.arena import NativeArena
from clenvs.evaluation.play.env_config import EnvConfig
from clenvs.evaluation.play.player import Player

#: The instances that a compiled domain begins at once. Each takes a lane, which builds the world.
AHEAD = 32

#: An instance's first observation and info.
Opening = tuple[Any, Info]
_NUMPYS = np.ndarray, np.generic


class SoloPlayer(Player):
    """A ``Player`` that can also play instances in a row, with no batch around the agent."""

    agent: LiftedAgent
    arena: NativeArena

    def __init__(self, config: EnvConfig, factory: AgentFactory, seeds: Array) -> None:
        super().__init__(config, factory, seeds)
        self._config = config
        #: Whether ``play_on`` gives the agent all that ``play`` does. That also tells an oracle,
        #: looks for NaN, and gives each call its own dict of an observation, free to be edited.
        self.can_play_on = isinstance(self.arena, NativeArena) and not (
            self.agent.privileged
            or self._is_our_network
            or isinstance(self.arena.observation_space, spaces.Dict)
        )

    def play_on(self, first: int, stop: int, blank: Any = None) -> Iterable[tuple[float, int]]:
        """The reward and steps of each of some instances from ``first`` on, and before ``stop``.

        With ``blank``, a snapshot, the agent is restored to that before each.
        """
        batch, self._concept = self._batch, None
        lanes = batch.all[: stop - first]
        batch.jump(lanes, first + lanes)
        seen, infos = unstack(batch.observe(lanes)), unstack_infos(batch.first_info(lanes))
        starts = self._starts(first, zip(seen, infos, strict=True), blank)
        remember = blank is None or self._needs_last_step
        if remember or batch.domain.max_steps > 1:
            return self._play_in_turn(starts, lanes, remember)
        return self._play_at_once(starts, lanes, first)

    def _starts(self, first: int, openings: Iterable[Opening], blank: Any) -> Iterator[Opening]:
        """Yield each opening once the agent is ready for its instance."""
        (agent,) = self.agent.members
        for self._instance, opening in enumerate(openings, first):
            if blank is not None:
                outside.covering_restore(agent, blank[0][0])
            agent.rekey(self._instance)
            yield opening

    def _play_in_turn(
        self, starts: Iterator[Opening], lanes: Array, remember: bool
    ) -> Iterator[tuple[float, int]]:
        """Play each instance to its end. The agent's clocks run but for the steps."""
        play, (agent,) = self._batch.play_one, self.agent.members
        is_agents_turn, seconds, busy = True, -working_time(), -processor_time()
        try:
            for lane, (seen, info) in zip(lanes[:, None], starts, strict=True):
                total, steps, done = 0.0, 0, False
                while not done:
                    action = _own(agent.act(seen, info))
                    busy += processor_time()
                    seconds += working_time()
                    is_agents_turn = False
                    after, reward, ended, cut, info = play(lane, action)
                    total, steps, done = total + reward, steps + 1, ended or cut
                    if not math.isfinite(total):
                        raise self._not_finite(np.array([total]))
                    is_agents_turn = True
                    seconds -= working_time()
                    busy -= processor_time()
                    if done and isinstance(info.get("target"), np.int64):
                        info["target"] = int(info["target"])  # as a batch gives it
                    if remember or not done:
                        # The next `act` gets the info as it was, whatever `learn` does to its own.
                        agent.learn(Step(seen, action, reward, after, ended, cut, info.copy()))
                    seen = after
                yield total, steps
        except Exception as error:
            if is_agents_turn and not isinstance(error, ConfigError | RunStoppedError):
                raise self._raised(error, ONE_LANE) from error
            if isinstance(error, ActionError):
                raise self._invalid(error, ONE_LANE) from None
            raise
        self.cpu_seconds += busy + processor_time()
        self.seconds += seconds + working_time()

    def _play_at_once(
        self, starts: Iterator[Opening], lanes: Array, first: int
    ) -> list[tuple[float, int]]:
        """Play instances of one step, whose outcome the agent never sees, as one batch."""
        batch, (agent,) = self._batch, self.agent.members
        actions = self._ask(ONE_LANE, lambda: [_own(agent.act(*opening)) for opening in starts])
        try:
            rewards = batch.play(lanes, batch.validate(actions, len(lanes)))[1]
        except ActionError as error:
            self._instance = first + (error.row or 0)
            raise self._invalid(ActionError(str(error)), ONE_LANE) from None
        if not (is_finite := np.isfinite(rewards)).all():
            self._instance = first + int(is_finite.argmin())
            raise self._not_finite(rewards[~is_finite])
        return [(reward, 1) for reward in rewards.tolist()]

    @functools.cached_property
    def _batch(self) -> Lanes:
        """Instances are keyed, so any lane with the lifetime's seed can play any of them."""
        domain = self._config.prototype
        if not (isinstance(domain, CompiledDomain) and is_ours(type(domain))):
            return self.arena.lanes  # another lane would build the whole world again
        batch = self._config.lanes(AHEAD)
        batch.clock.set_seeds(self._config.lane_seeds(self.seeds), self.seeds)
        return batch


def _own(action: Any) -> Any:
    """The action as a batch passes it to ``learn``: a copy, or one of Python's own numbers."""
    if isinstance(action, np.integer):
        return int(action)  # several times as fast as `item`
    if isinstance(action, _NUMPYS) and not action.ndim:
        return action.item()
    return copied(action)
