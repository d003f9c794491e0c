"""Shares a training's wrappers out between an agent and the environment that it plays in."""

import warnings
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from clenvs.core.agent.base import Agent
from clenvs.core.config import checks
from clenvs.wrappers.sb3.carried import Carried, checked, shape_of, warn_of_lost
from clenvs.wrappers.sb3.training import Training, normalized_by
from clenvs.wrappers.trained import TrainedInWrappers, Wrap


class WrappedAgent(Agent, TrainedInWrappers):
    """An agent that has copies of the wrappers that its model trained in."""

    _training = Training()
    #: Once it is known where the agent plays: the wrappers that are left for it to apply.
    _left: Training | None = None

    @cached_property  # which a subclass may set, for a use of its own
    def wrappers(self) -> list[Wrap]:
        """The training's Gymnasium wrappers, for ``evaluate`` beside others, or for a loop."""
        self._left = self._left or replace(self._training, wrappers=[])
        return [Carried(self._training)] if self.is_wrapped else []

    @property
    def is_wrapped(self) -> bool:
        """Whether it brings any wrapper that may have a memory."""
        return bool(_others(self._training))

    def wrappers_for(self, given: list[Wrap]) -> list[Wrap]:
        training = self._training
        self._left = replace(training, wrappers=[], lost={})
        if not given:
            warn_of_lost(training)
            return [Carried(training)] if training.wrappers else []
        is_carried = any(isinstance(wrapper, Carried) for wrapper in given)
        if not is_carried:
            self._left = standard_only(training)
        if not (self.is_wrapped or training.lost):
            return given
        return [*given, partial(checked, training=training, is_carried=is_carried)]

    def __setstate__(self, state: Any) -> None:
        super().__setstate__(state)
        if (normalizer := vars(self).pop("_normalizer", None)) is not None:  # of release 0.1.0
            self._training = normalized_by(normalizer)


def standard_only(training: Training) -> Training:
    """Without what the caller's own wrappers would stand for."""
    vec = [stage for stage in training.vec if stage.is_standard]
    return replace(training, wrappers=[], outer=[], vec=vec, lost={})


def carried(training: Training, carry: bool | None, overrider: str | None) -> Training:
    """What an agent takes over. A subclass with an ``act`` of its own may do the wrappers' work."""
    if carry is None and overrider and (names := _others(training)):
        warnings.warn(
            f"the model trained under {', '.join(names)}, whose work {overrider}.act may do: give "
            "SB3Agent carry=True to play in them, or carry=False to go on without",
            stacklevel=3,
        )
    is_whole = not overrider if carry is None else checks.flag("carry", carry)
    return training if is_whole else standard_only(training)


def for_own_loop(left: Training | None, training: Training, observation: Any) -> Training:
    """Warn of the wrappers that a loop may lack, or may have as well as the agent."""
    warn_of_lost(left or training)
    if left:
        return replace(left, lost={}) if left.lost else left
    if names := ", ".join(stage.name for stage in training.vec if not stage.is_standard):
        warnings.warn(
            f"the agent applies {names} itself: if this loop does so too, give carry=False. If "
            "not, wrap the environment in each of agent.wrappers",
            stacklevel=3,
        )
    if training.wrappers and _shape(observation) == shape_of(
        training.wrappers[0].observation_space
    ):
        names = ", ".join(stage.name for stage in training.wrappers)
        warnings.warn(
            f"the model trained under {names}: if this environment lacks them, wrap it in each "
            "of agent.wrappers",
            stacklevel=3,
        )
    return replace(training, wrappers=[], lost={})


def spaces_within(training: Training, model: Any) -> tuple[Any, Any]:
    """The spaces that ``LifetimeEpisode`` wrapped. The first is None if there was none."""
    # A saved model has lost its environment, but keeps its space.
    extended = model.observation_space if training.extended is None else training.extended
    acted = next(
        (stage.action_space for stage in training.outer + training.vec), model.action_space
    )
    return vars(extended).get("recap_of"), acted


def _others(training: Training) -> list[str]:
    """The names of the wrappers that ``standard_only`` leaves out."""
    stages = training.wrappers + training.outer + training.vec
    return [stage.name for stage in stages if not stage.is_standard]


def _shape(observation: Any) -> Any:
    if isinstance(observation, dict):
        return {key: _shape(part) for key, part in observation.items()}
    return np.shape(observation)
