"""Drift detection and concept recall, for learners that hold a Bayesian belief about a concept.

A domain supplies a ``Model``. ``Recalling`` keeps one belief for each concept that it has met, and
one *newcomer*: the current belief, loosened, which stands for a concept not met before. It weighs
them all by how well they predicted the latest instances, as the forward pass of a hidden Markov
model would, and acts on the weightiest. A newcomer that leads clearly becomes a concept.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import Space

from clenvs.core.agent.base import BatchAgent, Step
from clenvs.core.batches import Array, Batch, Info
from clenvs.core.config import checks

#: The most concepts that are remembered. The one that has been out of use longest gives way.
CONCEPTS = 7
#: The log odds of a drift to a given concept at any instance.
HAZARD = -6.0
#: The lead in log odds that makes the newcomer a concept.
CONVICTION = 6.0
#: What the newcomer pays at each instance. Without it, one that had come to agree with the leader
#: would never fall behind and start afresh, and so be of no use at the next drift.
TOLL = 0.5

_NEWCOMER, _FIRST = 0, 1  # places in a lane's row of beliefs


class Model(ABC):
    """What a domain's learner believes and how. A belief is one row of float32, of fixed length."""

    @abstractmethod
    def prior(self) -> Array:
        """The belief of one who knows the domain, and nothing of this world."""

    @abstractmethod
    def evidence(self, observations: Array) -> Array:
        """What ``absorb`` needs of each observation, with its feedback if it has any."""

    @abstractmethod
    def absorb(self, beliefs: Array, evidence: Array, rows: Array) -> Array:
        """Update ``beliefs[i]`` in place by ``evidence[rows[i]]``.

        Returns the log likelihood that each belief gave its evidence, up to a shared constant.
        """

    @abstractmethod
    def loosen(self, beliefs: Array) -> Array:
        """What to believe just after a drift, in which part of a concept stays true."""

    @abstractmethod
    def decide(self, beliefs: Array, evidence: Array) -> Array:
        """The best actions, given beliefs that have absorbed this evidence."""


class Memoryless(BatchAgent):
    """Acts on the model's prior and the current observation alone."""

    model: Model

    def act(self, observations: Batch, info: Info, lanes: Array) -> Array:
        evidence = self.model.evidence(observations)
        beliefs = np.tile(self.model.prior(), (len(lanes), 1))
        self.model.absorb(beliefs, evidence, np.arange(len(lanes)))
        return self.model.decide(beliefs, evidence)


class Recalling(BatchAgent):
    """Learns a belief for each concept, notices drift, and recalls a concept that returns.

    With ``handles_drift`` off it pours everything into one belief. With a ``span`` it remembers
    only that many instances. With empty memory, each of them acts just as ``Memoryless`` does.
    """

    model: Model
    handles_drift = True
    span: int | None = None

    def __init__(
        self,
        observation_space: Space[Any],
        action_space: Space[Any],
        seeds: Sequence[int] | Array,
        handles_drift: bool | None = None,
        span: int | None = None,
    ) -> None:
        super().__init__(observation_space, action_space, seeds)
        if handles_drift is not None:
            self.handles_drift = checks.flag("handles_drift", handles_drift)
        if span is not None:
            self.span = checks.whole("span", span, 1, 64)
        places = _FIRST + (self.span or (CONCEPTS if self.handles_drift else 1))
        prior = self.model.prior()
        self.beliefs = np.zeros((self.size, places, len(prior)), np.float32)
        self.beliefs[:, _FIRST] = prior
        #: Log odds against the leader; minus infinity where a place is empty.
        self.weights = np.full((self.size, places), -np.inf)
        self.weights[:, _FIRST] = 0.0
        #: Instances since each belief last led or, with a span, since it began.
        self.ages = np.zeros((self.size, places), np.int64)

    def act(self, observations: Batch, info: Info, lanes: Array) -> Array:
        evidence = self.model.evidence(observations)
        updated, where, weights = self._weigh(evidence, lanes)
        chosen = (self.ages[lanes] + (where >= 0) if self.span else weights).argmax(axis=1)
        return self.model.decide(updated[where[np.arange(len(lanes)), chosen]], evidence)

    def learn(self, step: Step, lanes: Array) -> None:
        updated, where, weights = self._weigh(self.model.evidence(step.next_observation), lanes)
        if self.span:
            self._slide(updated, where, lanes)
        elif self.handles_drift:
            self._track(updated, where, weights, lanes)
        else:
            self.beliefs[lanes, _FIRST] = updated

    def restore(self, state: dict[str, Any], lanes: Array | None = None) -> None:
        # The stateless arm restores before every instance, and most places are empty then.
        chosen = np.arange(self.size)[slice(None) if lanes is None else lanes]
        rows, places = np.nonzero(np.isfinite(state["weights"][chosen]))
        self.beliefs[chosen[rows], places] = state["beliefs"][chosen[rows], places]
        self.weights[chosen], self.ages[chosen] = state["weights"][chosen], state["ages"][chosen]

    def _weigh(self, evidence: Array, lanes: Array) -> tuple[Array, Array, Array]:
        """Try the evidence on copies of the beliefs.

        Returns the copies, and by lane and place each copy's index and its new weight; -1 and
        minus infinity where none was made. Dormant concepts are tried only where the newcomer
        fits best, so an instance costs much the same however many are remembered.
        """
        weights = self.weights[lanes]
        fits, where = np.full(weights.shape, -np.inf), np.full(weights.shape, -1)

        def attempt(chosen: Array, before: int) -> Array:
            rows, places = np.nonzero(chosen)
            copies: Array = self.beliefs[lanes[rows], places]
            fits[chosen] = self.model.absorb(copies, evidence, np.ascontiguousarray(rows))
            where[chosen] = before + np.arange(len(rows))
            return copies

        dormant = weights == HAZARD
        dormant[:, _NEWCOMER] = False
        updated = attempt(np.isfinite(weights) & ~dormant, 0)
        woken = dormant & (fits.argmax(axis=1) == _NEWCOMER)[:, None]
        if woken.any():
            updated = np.concatenate([updated, attempt(woken, len(updated))])
        weights += fits
        return updated, where, weights - weights.max(axis=1, keepdims=True)

    def _track(self, updated: Array, where: Array, weights: Array, lanes: Array) -> None:
        rows, model = np.arange(len(lanes)), self.model
        leader = weights.argmax(axis=1)
        leading = updated[where[rows, leader]]
        ages, held = self.ages[lanes] + 1, np.isfinite(self.weights[lanes])

        runner_up = weights[:, _FIRST:].max(axis=1)
        founded = runner_up < -CONVICTION  # only the newcomer can be that far ahead
        vacancy = np.where(held, ages, np.inf)[:, _FIRST:].argmax(axis=1)
        leader[founded] = _FIRST + vacancy[founded]
        weights[founded, _NEWCOMER] = -np.inf
        weights[rows, leader] = ages[rows, leader] = 0
        self.beliefs[lanes, leader] = leading

        weights[:, _NEWCOMER] -= TOLL
        # A newcomer that has fallen behind what a drift just now would weigh starts afresh.
        spent = weights[:, _NEWCOMER] <= HAZARD
        self.beliefs[lanes[spent], _NEWCOMER] = model.loosen(leading[spent])
        self.beliefs[lanes[~spent], _NEWCOMER] = updated[where[~spent, _NEWCOMER]]
        held[rows, leader] = held[:, _NEWCOMER] = True
        self.weights[lanes] = np.where(held, np.maximum(weights, HAZARD), -np.inf)
        self.ages[lanes] = ages

    def _slide(self, updated: Array, where: Array, lanes: Array) -> None:
        """Keep beliefs of the last 1, 2, ... ``span`` instances. The oldest is acted on."""
        rows, places = np.nonzero(where >= 0)
        self.beliefs[lanes[rows], places] = updated
        self.ages[lanes[rows], places] += 1
        # The place after the youngest is either empty or now beyond the span.
        youngest = np.where(where >= 0, self.ages[lanes], np.inf).argmin(axis=1)
        fresh = lanes, (youngest + 1) % where.shape[1]
        self.beliefs[fresh], self.weights[fresh], self.ages[fresh] = self.model.prior(), 0.0, 0
