"""``make_agent``: an agent for a user's own loop over an environment."""

from typing import Any

from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv, VectorEnv

from clenvs.core.agent.adapters import LiftedAgent, RelayAgent, SingleAgent
from clenvs.core.agent.base import BatchAgent
from clenvs.core.agent.factory import AgentFactory
from clenvs.core.agent.shared import JoinedAgent
from clenvs.core.batches import Array, Batch, Info
from clenvs.core.config import checks, registry
from clenvs.core.config.errors import ConfigError
from clenvs.core.env.clock import pinned_world
from clenvs.core.env.lanes import Lanes
from clenvs.core.env.single import Env
from clenvs.core.env.vector import VectorEnv as NativeVectorEnv
from clenvs.core.env.vector import takes_tensors


def make_agent(name: Any, env: Any, seed: int = 0, **kwargs: Any) -> Any:
    """An ``Agent`` for your own loop over ``env``, or a ``BatchAgent`` if ``env`` is a vector.

    ``seed`` is the lifetime's: the agent is the one that ``evaluate`` builds for that seed. An
    oracle reads the hidden parameters from ``env`` by itself.

    A ``shared`` agent is one learner for all the lanes. One that holds many worlds is so if ``env``
    is pinned to a world, and otherwise has a learner a lane, unless ``lanes`` says otherwise.
    """
    if not hasattr(env, "unwrapped"):
        raise ConfigError(f"env must be an environment, as gym.make returns it, not {env!r}")
    seed, is_vector = checks.whole("seed", seed), isinstance(env, VectorEnv)
    base = env.unwrapped
    if takes_tensors(env):
        raise ConfigError(
            "make_agent's agents take NumPy arrays: make the environment without device=, or use "
            "evaluate(..., device=)"
        )
    lanes = base.lanes if isinstance(base, Env | NativeVectorEnv) else None
    specs, settings = [base.spec], lanes.domain.settings() if lanes else {}
    clocks = [lanes.clock] if lanes else []
    if is_vector:
        spaces = env.single_observation_space, env.single_action_space
        if isinstance(base, SyncVectorEnv | AsyncVectorEnv):
            specs += base.get_attr("spec")
            if specs[-1] and specs[-1].id in registry.ENVS:
                settings, clocks = base.get_attr("public_settings")[0], [*base.get_attr("clock")]
    else:
        spaces = env.observation_space, env.action_space
    factory = AgentFactory(name, next((spec.id for spec in specs if spec), None), kwargs)
    size = env.num_envs if is_vector else 1
    width = size if factory.shared else 1
    if "lanes" in factory.run_keywords:
        usual = width if pinned_world(clocks) is not None else 1
        width = checks.whole("lanes", factory.keywords.pop("lanes", usual), 1)
        if size % width:
            raise ConfigError(f"lanes={width} does not divide the environment's {size} lanes")
    batch = factory.build(*spaces, range(seed, seed + size // width), settings, width)
    if isinstance(batch, JoinedAgent):
        (batch,) = batch.members
    if batch.privileged:
        if lanes is None:
            raise ConfigError("an oracle needs a single or native vector environment of clenvs")
        batch = _SelfTold(batch, lanes)
    if is_vector:
        return batch
    return batch.members[0] if isinstance(batch, LiftedAgent) else SingleAgent(batch)


class _SelfTold(RelayAgent):
    """An oracle that looks its parameters up in an environment, until someone else tells it."""

    def __init__(self, inner: BatchAgent, source: Lanes) -> None:
        super().__init__(inner)
        self.source: Lanes | None = source

    def act(self, observations: Batch, info: Info, lanes: Array) -> Any:
        if self.source is not None:
            self.inner.tell(self.source.domain.parameters(self.source.all))
        return super().act(observations, info, lanes)

    def tell(self, parameters: dict[str, Batch]) -> None:
        self.source = None
        super().tell(parameters)
