"""Lifts a one-lane ``Domain`` into a ``BatchDomain``."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from gymnasium import Space, spaces

from clenvs.core.batches import Array, Batch, objects, stack
from clenvs.core.config.errors import ConfigError
from clenvs.core.env import returns
from clenvs.core.env.batch_domain import BatchDomain, require_room
from clenvs.core.env.domain import Domain, DomainBase, Outcome
from clenvs.core.env.schedule import Schedule
from clenvs.core.env.text.domain import TextDomain
from clenvs.core.env.text.reader import Reader
from clenvs.core.env.text.space import Text

#: A Python object with its cursor, its world and its latest outcome takes more than this.
_MEMBER_BYTES = 512


class LiftedDomain(BatchDomain):
    """One ``Domain`` object a lane."""

    def __init__(self, size: int, make: Callable[[], Domain]) -> None:
        super().__init__(size)
        first = make()
        for name in DomainBase.__annotations__:
            if not hasattr(first, name):
                raise ConfigError(f"the domain {type(first).__name__} must set {name}")
            setattr(self, name, getattr(first, name))
        require_room(self, size, _MEMBER_BYTES)
        self.members = [first, *(make() for _ in range(size - 1))]
        has_tools = isinstance(first, TextDomain) and isinstance(first.reader, Reader)
        if has_tools and isinstance(self.action_space, Text):
            self.action_space.tools = cast(TextDomain, first).tools()
        self.outcomes = [Outcome(None, 0.0, False)] * size

    def presets(self) -> dict[str, Schedule]:
        return self.members[0].presets()

    def settings(self) -> dict[str, Any]:
        return self.members[0].settings()

    def get_extra_state(self) -> list[Any]:
        return [member.get_extra_state() for member in self.members]

    def set_extra_state(self, state: list[Any]) -> None:
        for member, own in zip(self.members, state, strict=True):
            if own is not None:
                member.set_extra_state(own)

    def close(self) -> None:
        for member in self.members:
            member.close()

    def begin(self, lanes: Array, cursors: Array) -> None:
        for lane in lanes.tolist():
            member = self.members[lane]
            first = returns.first_observation(member, member.enter(cursors[lane].copy()))
            self.outcomes[lane] = Outcome(first, 0.0, False)

    def step(self, lanes: Array, actions: Array) -> tuple[Array, Array]:
        rewards, done = np.empty(len(lanes)), np.empty(len(lanes), bool)
        for row, lane in enumerate(lanes.tolist()):
            action = actions.item(row) if actions.ndim == 1 else actions[row]
            member = self.members[lane]
            self.outcomes[lane] = outcome = returns.outcome(member, member.step(action))
            rewards[row], done[row] = outcome.reward, outcome.done or outcome.truncated
        return rewards, done

    def observe(self, lanes: Array) -> Batch:
        return _batch(self.observation_space, [self.outcomes[lane].observation for lane in lanes])

    def parameters(self, lanes: Array) -> dict[str, Batch]:
        told = type(self.members[0]).parameters  # a member may have an attribute of that name
        return dict(stack([told(self.members[lane]) for lane in lanes]))

    def luck(self, lanes: Array) -> dict[str, Batch]:
        return dict(stack([self.members[lane].luck() for lane in lanes]))

    def describe(self, lane: int) -> str:
        return self.members[lane].describe() or str(self.outcomes[lane].observation)

    def picture(self, lane: int) -> Array | None:
        return self.members[lane].picture()

    def action_mask(self, lanes: Array) -> Array | None:
        masks = [self.members[lane].action_mask() for lane in lanes]
        if all(mask is None for mask in masks):
            return None
        assert isinstance(self.action_space, spaces.Discrete)
        rows = np.ones((len(lanes), self.action_space.n), np.int8)
        for row, mask in enumerate(masks):
            if mask is not None:
                rows[row] = mask
        return rows

    def target(self, lanes: Array) -> tuple[Array, Array] | None:
        outcomes = [self.outcomes[lane] for lane in lanes]
        if all(outcome.target is None for outcome in outcomes):
            return None
        shape = (len(lanes), *(self.action_space.shape or ()))
        targets, masks = np.zeros(shape, self.action_space.dtype), np.zeros(shape, np.int8)
        if isinstance(self.action_space, spaces.Text):
            targets = objects([None] * len(lanes))
        for row, outcome in enumerate(outcomes):
            if outcome.target is not None:
                targets[row] = outcome.target
                masks[row] = 1 if outcome.target_mask is None else outcome.target_mask
        return targets, masks

    def truncated(self, lanes: Array) -> Array:
        return np.array([self.outcomes[lane].truncated for lane in lanes], bool)


def as_written(domain: BatchDomain) -> DomainBase:
    """The object whose class holds a batch's rules: one member of a lifted batch, or itself."""
    return domain.members[0] if isinstance(domain, LiftedDomain) else domain


def _batch(space: Space[Any], observations: list[Any]) -> Batch:
    try:
        if isinstance(space, spaces.Dict):
            columns = {key: [each[key] for each in observations] for key in space}
        elif space.shape is None:
            return objects(observations)
        else:
            batch = np.array(observations, space.dtype)
    except (TypeError, ValueError, LookupError, RuntimeError) as error:
        cause = " ".join(f"{space}: {error!r}".split())
        raise ConfigError(f"the domain gave an observation that does not fit {cause}") from None
    if isinstance(space, spaces.Dict):
        return {key: _batch(space[key], column) for key, column in columns.items()}
    if batch.shape[1:] != space.shape:
        raise ConfigError(f"the domain gave an observation of shape {batch.shape[1:]} for {space}")
    return batch
