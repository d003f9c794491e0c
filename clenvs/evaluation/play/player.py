"""The one loop of evaluation: an agent plays one instance in every world of a chunk."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np

from clenvs.core.agent import pulse
from clenvs.core.agent.adapters import Ensemble
from clenvs.core.agent.base import BatchAgent, Step
from clenvs.core.agent.factory import AgentFactory
from clenvs.core.agent.shared import JoinedAgent
from clenvs.core.agent.worlds import by_world, device_of
from clenvs.core.batches import FEEDBACK_KEYS, Array, Batch, gather, objects, stack
from clenvs.core.config.errors import ActionError, AgentError, ConfigError, RunStoppedError
from clenvs.core.config.loading import is_ours
from clenvs.core.env.returns import first_nan
from clenvs.core.kernels.jit import in_place, processor_time, working_time
from clenvs.evaluation.play.arena import NativeArena, WrappedArena
from clenvs.evaluation.play.env_config import EnvConfig
from clenvs.wrappers.trained import TrainedInWrappers

#: Called with each step and its lanes, before the agent learns from it.
Watcher = Callable[[Step, Array], None]


class Player:
    """An agent and the worlds that it plays in: one for each seed, with ``width`` lanes each."""

    agent: BatchAgent

    def __init__(self, config: EnvConfig, factory: AgentFactory, seeds: Array) -> None:
        self.name, self.seeds = factory.name, seeds
        self.width = config.terms.lanes
        self.size = len(seeds) * self.width
        self._closes_agent = not factory.shares_clients  # those are the user's to close
        self._needs_last_step = factory.played_by.needs_last_step
        # One NaN would spoil a network of ours for good. Another agent may have a use for it.
        self._is_our_network = is_ours(factory.played_by) and "device" in factory.run_keywords
        self.arena = (WrappedArena if config.wrappers else NativeArena)(config, seeds)
        #: Spent in the agent. The environment's time depends on what it has cached, so is left out.
        self.seconds = self.cpu_seconds = 0.0
        self._instance: int | Array | None = None
        self._concept: int | None = None
        try:
            spaces = self.arena.observation_space, self.arena.action_space
            settings = config.prototype.settings()
            self.agent = self._ask(None, factory.build, *spaces, seeds, settings, self.width)
            self._adopt_wrappers(config)
        except BaseException:
            self.arena.close()
            raise

    @property
    def device(self) -> str:
        """Where the agent computes."""
        return device_of(self.agent)

    def play(
        self,
        instance: int | Array,
        concept: int | None = None,
        *,
        remember: bool = True,
        lanes: Array | None = None,
        watch: Watcher | None = None,
    ) -> tuple[Array, Array]:
        """Play an instance, or a held-out one of ``concept``. Returns each lane's reward and steps.

        Without ``remember`` the last step is not learned from, as that would be thrown away.
        """
        agent, arena, remember = self.agent, self.arena, remember or self._needs_last_step
        if lanes is not None and self._instance is None:
            arena.begin(instance, concept)  # an oracle is told of every lane, so all must be begun
        self._instance, self._concept = instance, concept
        observations, info = arena.begin(instance, concept, lanes)
        agent.rekey(label_of(instance, concept))
        if agent.privileged:
            self._ask(None, agent.tell, arena.parameters())
        lanes = np.arange(self.size) if lanes is None else lanes

        totals, steps = np.zeros(self.size), np.zeros(self.size, np.int64)
        refuses_nan = self._is_our_network and arena.may_give_nan
        if refuses_nan:
            self._refuse_nan(observations, lanes)
        while True:
            actions = self._ask(lanes, agent.act, observations, info, lanes)
            try:
                after, rewards, terminated, truncated, info, scored = arena.step(lanes, actions)
            except ActionError as error:
                raise self._invalid(error, lanes) from None
            if refuses_nan:
                self._refuse_nan(after, lanes)
            going = np.empty(len(lanes), np.int64)
            left = _book(totals, steps, lanes, scored, terminated, truncated, going)
            if left < 0:
                raise self._not_finite(totals)
            step = Step(observations, _rows(actions), rewards, after, terminated, truncated, info)
            if watch:
                watch(step, lanes)
            if remember or left == len(lanes):
                self._ask(lanes, agent.learn, step, lanes)
            if not left:
                return totals, steps
            observations = after
            if left < len(lanes):
                going = going[:left]
                lanes, observations = lanes[going], gather(after, going)
                if not remember:
                    self._learn_part(Step(*(gather(f, going) for f in step)), lanes)
                info = gather({k: v for k, v in info.items() if k not in FEEDBACK_KEYS}, going)

    def lanes_of(self, worlds: Array) -> Array:
        """The lanes of the worlds at these places in ``seeds``."""
        return np.ravel(worlds[:, None] * self.width + np.arange(self.width))

    def mean_by_world(self, values: Array) -> Array:
        """The mean over each world's lanes, of values that have a row a lane."""
        if self.width == 1:
            return values
        return np.asarray(values.reshape(-1, self.width, *values.shape[1:]).mean(axis=1))

    def snapshot(self, lanes: Array | None = None) -> tuple[Any, Any]:
        """The memory of the agent, and of any wrappers.

        With ``lanes``, it need only undo what is played in those. A batch's is whole even so, since
        playing some of its lanes may change what all share, such as a count of steps.
        """
        agent = self.agent
        some = [lanes] if isinstance(agent, Ensemble) else []
        return self._ask(None, agent.snapshot, *some), self._ask(None, self.arena.snapshot)

    def memory(self) -> tuple[Any, Any]:
        """A snapshot that the agent itself can restore, to keep beyond this player."""
        return self.snapshot()

    def restore(self, state: tuple[Any, Any], lanes: Array | None = None) -> None:
        """Go back to a snapshot, which was taken with the same ``lanes``."""
        some = [lanes] if isinstance(self.agent, Ensemble) else []
        self._ask(None, self.agent.restore, state[0], *some)
        self.arena.restore(state[1])

    @contextmanager
    def untimed(self) -> Iterator[None]:
        """What the agent does within this is no part of its lifetime's cost."""
        before = self.seconds, self.cpu_seconds
        try:
            yield
        finally:
            self.seconds, self.cpu_seconds = before

    def hand_over(self) -> list[Any]:
        """Each world's agent, which from now on is the caller's to close."""
        self._closes_agent = False
        return by_world(self.agent, self.width)

    def close(self) -> None:
        self.arena.close()
        if self._closes_agent:
            self.agent.close()

    def _adopt_wrappers(self, config: EnvConfig) -> None:
        """Play in the wrappers that the agent was trained in, if it knows of any."""
        members = self.agent.members if isinstance(self.agent, Ensemble) else []
        asked = [
            member.wrappers_for(config.wrappers)
            for member in members
            if isinstance(member, TrainedInWrappers)
        ]
        if asked and asked[0] != config.wrappers:
            self.arena.close()
            self.arena = WrappedArena(config.within(asked[0]), self.seeds)

    def _learn_part(self, step: Step, lanes: Array) -> None:
        """Teach the agent the rows of a step whose instances go on."""
        try:
            self._ask(lanes, self.agent.learn, step, lanes)
        except AgentError as error:
            if self.width == 1:
                raise
            raise AgentError(
                f"{error}. In the stateless arm and in probes, learn gets only the lanes whose "
                "instance goes on: keep what act passes to learn by lane, not by row"
            ) from error.__cause__

    def _ask(self, lanes: Array | None, method: Callable[..., Any], *arguments: Any) -> Any:
        """Call the agent. An exception is reported as its own, with the world and the instance."""
        pulse.beat()
        start, busy = working_time(), processor_time()
        try:
            return method(*arguments)
        except (ConfigError, RunStoppedError):
            raise
        except Exception as error:
            agent = getattr(self, "agent", None)
            if isinstance(agent, Ensemble):
                lanes = np.array([agent.lane])
                if isinstance(agent, JoinedAgent) and isinstance(error, ActionError):
                    # It reads its members' actions before the arena can.
                    raise self._invalid(ActionError(str(error)), lanes) from None
            raise self._raised(error, np.arange(self.size) if lanes is None else lanes) from error
        finally:
            self.cpu_seconds += processor_time() - busy
            self.seconds += working_time() - start
            pulse.beat()

    def _raised(self, error: Exception, lanes: Array) -> AgentError:
        return AgentError(f"{self.name} raised {error!r} in {self._place(lanes)}")

    def _invalid(self, error: ActionError, lanes: Array) -> AgentError:
        where = self._place(lanes if error.row is None else lanes[[error.row]])
        return AgentError(f"{self.name} chose an invalid action in {where}: {error}")

    def _refuse_nan(self, observations: Batch, lanes: Array) -> None:
        if found := first_nan(observations):
            raise ConfigError(
                f"{self.name} can't learn from the NaN in observation{found[1]}, in "
                f"{self._place(lanes[[found[0]]])}: give a missing value a number and a flag"
            )

    def _not_finite(self, totals: Array) -> ConfigError:
        where = self._place(np.flatnonzero(~np.isfinite(totals))[:1])
        return ConfigError(f"the domain gave a reward that is not a finite number in {where}")

    def _place(self, lanes: Array) -> str:
        seeds = np.unique(self.seeds[lanes // self.width])
        worlds = f"world {seeds[0]}"
        if len(seeds) > 1:
            worlds = f"a batch of worlds from {seeds[0]} to {seeds[-1]}"
        if self._instance is None:
            return f"{worlds}, before the first instance"
        instance = np.full(self.size, self._instance)[lanes[0]]
        if self._concept is None:
            return f"{worlds}, instance {instance}"
        return f"{worlds}, probe instance {instance} of concept {self._concept}"


def label_of(instance: Any, concept: int | None) -> Any:
    """What an agent is rekeyed with before an instance, or a held-out one of ``concept``."""
    return instance if concept is None else -2 - (concept << 32) - instance


def _rows(actions: Any) -> Array:
    """The actions as the agent chose them, which is what a user's own loop would pass on."""
    if hasattr(actions, "shape"):
        return np.array(actions)
    is_tool_call = isinstance(actions[0], Mapping)
    return objects(actions) if is_tool_call else np.asarray(stack(actions))


@in_place
def _book(
    totals: Array,
    steps: Array,
    lanes: Array,
    rewards: Array,
    ended: Array,
    cut: Array,
    going: Array,
) -> int:
    """Add up a step, and list the rows that go on. Returns their number; -1 for a bad reward."""
    left = 0
    for row, lane in enumerate(lanes):
        totals[lane] += rewards[row]
        steps[lane] += 1
        if not np.isfinite(totals[lane]):
            return -1
        going[left] = row
        left += not (ended[row] | cut[row])
    return left
