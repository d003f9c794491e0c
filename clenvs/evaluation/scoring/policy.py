"""Plays a user's policy, which is a function or an agent, apart from the user's loop."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, ClassVar

from gymnasium import Space

from clenvs.core.agent.base import AgentBase, BatchAgent
from clenvs.core.agent.factory import AgentFactory
from clenvs.core.batches import Array, Batch, Info
from clenvs.core.config.errors import ConfigError
from clenvs.evaluation.play import generators
from clenvs.evaluation.play.env_config import EnvConfig


class Policy(BatchAgent):
    """A function from a batch of observations, and their ``info``, to actions."""

    shared: ClassVar[bool] = True
    not_memory = ("function",)

    def __init__(
        self,
        observation_space: Space[Any],
        action_space: Space[Any],
        seeds: Sequence[int] | Array,
        function: Callable[[Batch, Info], Any],
    ) -> None:
        super().__init__(observation_space, action_space, seeds)
        self.function = function

    def act(self, observations: Batch, info: Info, lanes: Array) -> Any:
        return self.function(observations, info)


def is_policy(value: Any) -> bool:
    """Whether a value is a function, or what ``evaluate`` takes for an agent."""
    return isinstance(value, str | AgentBase) or callable(value)


def factory_of(policy: Any, config: EnvConfig) -> AgentFactory:
    """What builds copies of a policy, for the lanes of one world."""
    if isinstance(policy, str | type | AgentBase):
        factory = AgentFactory(policy, config.id)
    else:
        factory = AgentFactory(Policy, config.id, {"function": policy})
        factory.name = "the policy"
    factory.require_lanes(config.terms.lanes)
    return factory


def require_unwrapped(record: Any, config: EnvConfig, cure: str) -> None:
    """Refuse to play a policy on other observations or actions than it was trained on."""
    for kind in () if config.wrappers else ("observation", "action"):
        space = getattr(record, f"single_{kind}_space", getattr(record, f"{kind}_space"))
        if space != getattr(config.prototype, f"{kind}_space"):
            raise ConfigError(
                f"the policy would be played on the domain's own {kind}s, which a wrapper "
                f"changes: {cure}"
            )


@contextmanager
def generators_kept(agent: BatchAgent) -> Iterator[None]:
    """Leave the libraries' generators as they were, so that training goes on as it would have."""
    states = generators.states(agent)
    try:
        yield
    finally:
        generators.rewind(agent, states)
