"""Asks the oracle what it would do in the states that another agent meets."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from clenvs.core.agent import memory
from clenvs.core.agent.base import Step
from clenvs.core.agent.factory import AgentFactory
from clenvs.core.batches import Array, Batch, Info, gather
from clenvs.core.config.errors import AgentError, ConfigError, RunStoppedError
from clenvs.core.env.lanes import Lanes
from clenvs.core.env.lifted_domain import as_written
from clenvs.core.env.text.domain import TextForm
from clenvs.evaluation.histories.columns import as_played, blank


class Labels(NamedTuple):
    """The oracle's action in each lane, which is blank unless ``known``."""

    action: Array
    known: Array
    #: Whether the agent has so far played this instance just as the oracle would have.
    on_path: Array


class ShadowOracle:
    """An oracle that watches a batch, and whose actions are never played.

    While the agent plays as it would have, it is in the very state that it would be in alone. Off
    that path, what it remembers of the instance is false, since it takes its own actions for
    played. So there it is asked only if it remembers nothing, and the observation is all it needs.
    """

    def __init__(self, factory: AgentFactory, batch: Lanes, seeds: Array) -> None:
        self._batch, domain = batch, batch.domain
        self._agent = self._ask(
            factory.build, domain.observation_space, domain.action_space, seeds, domain.settings()
        )
        self._new = self._told = self._ask(self._agent.snapshot)
        self._on_path = np.ones(len(seeds), bool)
        self._remembers = False

    def begin(self, instance: int) -> None:
        """Start an instance, with nothing left over from one that the oracle didn't see through."""
        agent = self._agent
        self._ask(agent.restore, self._new)
        agent.rekey(instance)
        if agent.privileged:
            self._ask(agent.tell, self._batch.domain.parameters(self._batch.all))
        self._told = self._ask(agent.snapshot)
        self._on_path[:] = True

    def label(self, observations: Batch, info: Info, lanes: Array) -> Labels:
        """What the oracle would play now."""
        on_path = self._on_path[lanes]
        known = on_path.copy()
        if not on_path.all() and not self._has_remembered():
            known |= self._tell_the_state(observations)
        actions = blank(self._batch.domain.action_space, len(lanes))
        if len(rows := np.flatnonzero(known)):
            seen, own = gather(observations, rows), gather(info, rows)
            answer = self._ask(self._agent.act, seen, own, lanes[rows])
            chosen = self._ask(self._batch.validate, answer, len(rows))
            actions[rows] = as_played(self._batch, lanes[rows], chosen)
            # A masked-out answer off its path shows that the oracle has misread the state.
            if "action_mask" in info:
                misread = rows[(actions[rows] != chosen) & ~on_path[rows]]
                known[misread], actions[misread] = False, 0
        return Labels(actions, known, on_path)

    def follow(self, step: Step, labels: Labels, lanes: Array) -> None:
        """See what the agent played instead, and what came of it."""
        is_same = (step.action == labels.action).reshape(len(lanes), -1).all(axis=1)
        self._on_path[lanes] &= is_same
        if len(rows := np.flatnonzero(labels.known & ~step.done)):
            self._ask(self._agent.learn, Step(*(gather(f, rows) for f in step)), lanes[rows])

    def close(self) -> None:
        self._agent.close()

    def _has_remembered(self) -> bool:
        """Whether play has ever changed the oracle's memory."""
        if not self._remembers:
            now = self._ask(self._agent.snapshot)
            self._remembers = any(memory.without_lanes(now, self._told, -1, ""))
        return self._remembers

    def _tell_the_state(self, observations: Batch) -> Any:
        """Which observations stand alone. A text may only answer the agent's last reply."""
        domain = self._batch.domain
        if not isinstance(domain.observation_space, spaces.Text):
            return True
        form = type(as_written(domain))
        if not (issubclass(form, TextForm) and form.respond is TextForm.respond):
            return False
        return np.array([not text.startswith("Not understood") for text in observations])

    def _ask(self, method: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return method(*arguments)
        except (ConfigError, RunStoppedError):
            raise
        except Exception as error:
            raise AgentError(
                f"the oracle raised {error!r} while it watched the agent: --no-oracle, or "
                "oracle=False, leaves its actions out"
            ) from error
