"""Makes an agent of a stable-baselines3 model."""

import copy
import warnings
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from sb3_contrib.common.recurrent.policies import RecurrentActorCriticPolicy
from sb3_contrib.common.recurrent.type_aliases import RNNStates
from stable_baselines3.common import buffers
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm

from clenvs.agents.neural.sharing import Log, Shared
from clenvs.agents.rl.sb3 import experience, wrapping
from clenvs.agents.rl.sb3.experience import Transition, tensors
from clenvs.agents.rl.sb3.fitting import batch_of, detached, fitted
from clenvs.agents.rl.sb3.pipeline import Pipeline
from clenvs.agents.rl.sb3.seeding import seeded
from clenvs.core.agent.base import Step
from clenvs.core.batches import Array, Info, take
from clenvs.core.config import checks
from clenvs.core.config.errors import ConfigError, IncompatibleError
from clenvs.wrappers.features import Recap
from clenvs.wrappers.sb3.training import training_of


class SB3Agent(wrapping.WrappedAgent):
    """Plays a copy of a model, which stays frozen or, with ``learn``, goes on training.

    A recurrent state is carried across instances. The model is shown what it saw in training: the
    agent stands for ``LifetimeEpisode`` and all that lies outside it, such as ``VecNormalize``, and
    an evaluation puts the other Gymnasium ``wrappers`` around its environments.

    Args:
        model: Any model of stable-baselines3 or sb3-contrib. It is never changed.
        learn: Whether to train by the model's own settings, on this lifetime's steps alone.
        deterministic: Whether a frozen model takes its likeliest action.
        horizon: Steps over which the model's schedules, such as DQN's exploration, run anew.
            By default they stay where its training left them.
        carry: Whether to carry over any wrappers but ``LifetimeEpisode``, ``VecNormalize``,
            ``VecFrameStack`` and ``VecTransposeImage``. By default, unless ``act`` is overridden.
    """

    revision = 2
    not_memory: tuple[str, ...] = ("_recap", "_training", "_left")
    _pipeline: Pipeline | None = None

    def __init__(
        self,
        model: BaseAlgorithm,
        learn: bool = False,
        *,
        deterministic: bool = False,
        horizon: int | None = None,
        seed: int = 0,
        carry: bool | None = None,
    ) -> None:
        if not isinstance(model, BaseAlgorithm):
            raise ConfigError(f"SB3Agent takes a model of stable-baselines3, not {model!r}")
        if (venv := model.get_env()) is not None:
            overrider = None if type(self).act is SB3Agent.act else type(self).__name__
            self._training = wrapping.carried(training_of(venv), carry, overrider)
        seen, acted = wrapping.spaces_within(self._training, model)
        super().__init__(seen or model.observation_space, copy.copy(model.action_space), seed)
        self.learns = checks.flag("learn", learn)
        self.deterministic = checks.flag("deterministic", deterministic)
        self.horizon = None if horizon is None else checks.whole("horizon", horizon, 1)
        self._recap: Any = seen and Recap(seen, acted)
        self._on_policy = isinstance(model, OnPolicyAlgorithm)
        self._recurrent = isinstance(model.policy, RecurrentActorCriticPolicy)
        #: Whether the frozen model carries anything over. Then it learns a lifetime as one episode.
        self.remembers = self._recurrent or bool(self._recap)
        if learn:
            self._check_learning(model)
        own: Any = model
        self._rollout = own.n_steps * own.n_envs + self.remembers if self._on_policy else None
        self._shared = Shared(detached(model))

        #: The steps of the rollout so far, or the replay buffer.
        self.steps = Log((), getattr(model, "buffer_size", None))
        self.played = self.instances = self.updates = 0
        self._waiting = 0  # steps since the last update
        self._noise = copy.deepcopy(model.action_noise) if learn else None
        self._instance: int | None = None
        self._state: Any = None
        self._previous: Any = self._recap and self._recap.blank(1)
        self._chosen: tuple[Any, ...] | None = None

    @property
    def model(self) -> Any:
        """The model as it is now, to read only. Snapshots may share it."""
        return self._shared.value

    def own_model(self) -> Any:
        """The model, to change. It is copied first if a snapshot shares it."""
        return self._shared.own()

    def act(self, observation: Any, info: Info) -> Any:
        if starts := info.get("instance") != self._instance:
            self._instance = info.get("instance")
            self.begin(info)
        seen, mask = self._prepared(observation, info, starts), info.get("action_mask")
        if self._recurrent and self._state is None:
            zeros = torch.zeros(self.model.policy.lstm_hidden_state_shape, device=self.model.device)
            self._state = RNNStates((zeros, zeros), (zeros, zeros))
        state = self._state
        action = self.choose(seen, mask)
        self._chosen = seen, mask, action, state
        played = self.to_environment(action)
        return self._pipeline.send(played) if self._pipeline else played

    def learn(self, step: Step) -> None:
        chosen, self._chosen = self._chosen, None
        if step.done:
            self._instance = None
        if self._recap and self._is_bare(step.next_observation):
            ends = np.array([step.reward]), np.array([step.done])
            self._previous = self._recap.of(batch_of(step.next_observation), [step.action], *ends)
        if chosen is None or not (self.learns or self._pipeline):
            return
        seen, reward = self._extended(step.next_observation), float(step.reward)
        if self._pipeline:
            is_joined = self._recap and self._is_bare(step.next_observation)
            over = (False, False) if is_joined else (step.terminated, step.truncated)
            result = seen, reward, *over, step.info
            seen, reward = self._pipeline.follow(result, step.done, self.learns)
        if not self.learns:
            return
        after = fitted(seen, self.model.observation_space), step.info.get("action_mask")
        self.remember(Transition._make([*chosen, reward, *after, step.terminated, step.done]))
        self.played += 1
        self._waiting += 1
        self.instances += bool(step.done)
        if self._is_due(step.done):
            self._update()

    def close(self) -> None:
        # A stateless arm never holds two instances, and is not expected to learn.
        if self.learns and self.instances > 1 and not self.updates:
            wanted = self._rollout or self.model.learning_starts
            warnings.warn(
                f"{type(self).__name__} made no update in a whole lifetime: it needs {wanted:,} "
                "or more steps for its first. Lengthen it with stretch, or update sooner.",
                stacklevel=2,
            )

    def begin(self, info: Info) -> None:
        """Called before an instance's first action. An override must call ``super().begin(info)``.

        Under ``reveal="drift"``, ``info["drift"]`` is true in the first instance of each phase.
        """
        if self.steps and not self.steps[-1].done:  # the last one was abandoned
            self.steps[-1] = self.steps[-1]._replace(done=True)

    def choose(self, seen: Any, mask: Array | None) -> Any:
        """Return the action in the model's own space, for one observation and its mask."""
        model = self.model
        policy, greedy = model.policy, self.deterministic
        if hasattr(model, "exploration_rate"):
            legal = np.arange(model.action_space.n) if mask is None else np.flatnonzero(mask)
            if not greedy and self.rng.random() < self._exploration():
                return legal[self.rng.integers(len(legal))]
            return legal[self.decide(seen)[legal].argmax()]

        observation = tensors(batch_of(seen), model.device)
        with torch.no_grad(), seeded(self.rng, model.device, numpy=bool(self._noise)):
            if model.use_sde:  # worlds share the policy, so its noise can't last
                policy.reset_noise()
            if self._recurrent:
                starts = torch.zeros(1, device=model.device)
                actions, _, _, self._state = policy(observation, self._state, starts, greedy)
            elif isinstance(policy, MaskableActorCriticPolicy):
                actions = policy._predict(observation, greedy, mask)
            else:
                actions = policy._predict(observation, greedy)
            action = actions.cpu().numpy().reshape(model.action_space.shape)
            if self._noise:
                action = np.clip(action + self._noise(), -1, 1).astype(np.float32)
        if self._is_warming_up():
            return self.rng.uniform(-1, 1, action.shape).astype(np.float32)
        return action[()]

    def outputs(self, policy: Any, observations: Any) -> torch.Tensor:
        """What decides the action, for a batch: Q-values, or in ``PPO`` the logits or means."""
        if hasattr(policy, "quantile_net"):
            return policy.quantile_net(observations).mean(1)
        return policy.q_net(observations)

    @torch.no_grad()
    def decide(self, seen: Any) -> Array:
        """The ``outputs`` for one observation."""
        model = self.model
        return self.outputs(model.policy, tensors(batch_of(seen), model.device))[0].cpu().numpy()

    def to_environment(self, action: Any) -> Any:
        """The action that the environment is given."""
        space, policy = self.action_space, self.model.policy
        if isinstance(space, spaces.Discrete):
            return int(action)
        if isinstance(space, spaces.Box):
            unsquashed = policy.unscale_action(action) if policy.squash_output else action
            return np.clip(unsquashed, space.low, space.high)
        return action.astype(space.dtype)

    def remember(self, step: Transition) -> None:
        """Add a ``Transition`` to ``steps``. An override must call ``super().remember(step)``."""
        self.steps.append(step)

    def rewards(self, steps: list[Transition]) -> Array:
        """Return the rewards that an on-policy model trains on, one for each of ``steps``."""
        return np.array([step.reward for step in steps])

    def train(self, model: Any) -> None:
        """Make one update from ``steps``, which an on-policy model then empties.

        ``model`` is the stable-baselines3 model, and may be changed. An override does its own work
        before or after ``super().train(model)``.
        """
        if self._on_policy:
            steps = list(self.steps)
            experience.fill_rollout(model, steps, self.rewards(steps), self.remembers)
            model.train()
            experience.resize_rollout(model, 0)
            self.steps.clear()
            return
        for _ in range(self._waiting):
            model._on_step()  # where DQN renews its target network
        model.replay_buffer = experience.Replay(self.steps, self.rng, model.device)
        count = self._waiting if model.gradient_steps < 0 else model.gradient_steps
        model.train(gradient_steps=count, batch_size=model.batch_size)
        model.replay_buffer = None

    def _update(self) -> None:
        model = self.own_model()
        model.num_timesteps += self._waiting
        if self.horizon:
            model._current_progress_remaining = max(0.0, 1 - self.played / self.horizon)
        with seeded(self.rng, model.device):
            self.train(model)
        model.policy.set_training_mode(False)
        model.policy.zero_grad()
        self.updates += 1
        self._waiting = 0

    def _is_due(self, done: bool) -> bool:
        if self._rollout:
            return len(self.steps) >= self._rollout
        every, unit = self.model.train_freq
        on_time = (
            self.played % every == 0
            if unit.value == "step"
            else done and self.instances % every == 0
        )
        return bool(on_time and self.played > self.model.learning_starts)

    def _is_warming_up(self) -> bool:
        """Whether an off-policy model that has never trained still plays at random."""
        return self.learns and not self._on_policy and not self.model._n_updates

    def _exploration(self) -> float:
        model = self.model
        if self._is_warming_up():
            return 1.0
        if not self.learns:
            return float(model.exploration_rate)
        left = max(0.0, 1 - self.played / self.horizon) if self.horizon else 0.0
        return float(model.exploration_schedule(left))

    def _prepared(self, observation: Any, info: Info, starts: bool) -> Any:
        """An observation as the model saw them in training, in arrays of its own."""
        seen = self._extended(observation)
        left = self._left = wrapping.for_own_loop(self._left, self._training, observation)
        if self._pipeline is None and (left.outer or left.vec):
            outer = left.outer if seen is not observation else []  # else the environment has them
            self._pipeline = Pipeline(outer, left.vec, left.width, seen)
        if self._pipeline:
            if starts:
                self._pipeline.reseed(self.rng)
            is_joined = self._recap and seen is observation  # then its episode goes on
            seen = self._pipeline.observe(seen, info, starts and not is_joined)
        return fitted(seen, self.model.observation_space)

    def _extended(self, observation: Any) -> Any:
        """An observation with what ``LifetimeEpisode`` added in training."""
        if not (self._recap and self._is_bare(observation)):
            return observation
        bare = batch_of(fitted(observation, self.observation_space))
        return take(self._recap.join(bare, self._previous), 0)

    def _is_bare(self, observation: Any) -> bool:
        """Whether no ``LifetimeEpisode`` has extended an observation already."""
        if isinstance(observation, dict):
            return "previous" not in observation
        return not self._recap.flatten or np.shape(observation) == self.observation_space.shape

    def _check_learning(self, model: Any) -> None:
        if self.deterministic:
            raise ConfigError("a model that learns must explore: leave deterministic off")
        if not self._on_policy:
            plain = (buffers.ReplayBuffer, buffers.DictReplayBuffer)
            if not isinstance(model, OffPolicyAlgorithm) or model.replay_buffer_class not in plain:
                raise IncompatibleError(
                    "only an on-policy model, or one with a plain replay buffer, can go on learning"
                )
            if self._recap:
                raise IncompatibleError("under LifetimeEpisode only an on-policy model can learn")
        if not self.horizon and model.lr_schedule(model._current_progress_remaining) <= 0:
            raise ConfigError("the model's learning rate has run down to 0: give a horizon")
