"""The native vector environment. Lane i equals a single environment seeded s + i."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space, concatenate, create_empty_array

from clenvs.core.batches import FEEDBACK_KEYS, Array, Batch, Info, gather, unstack
from clenvs.core.config import checks
from clenvs.core.config.errors import ConfigError
from clenvs.core.config.loading import load
from clenvs.core.env.batch_domain import require_room, space_bytes
from clenvs.core.env.lanes import RENDER_MODES, Lanes, takes_device
from clenvs.core.env.schedule import Schedule
from clenvs.core.kernels.jit import kernel

MAX_ENVS = 10**8

_DISABLED, _SAME_STEP = AutoresetMode.DISABLED, AutoresetMode.SAME_STEP  # slow to look up
_OCCASIONAL = frozenset(("instructions", *FEEDBACK_KEYS))
_DERIVED = ("_in_arrays", "_everywhere")


class VectorEnv(gym.vector.VectorEnv[Any, Any, Any]):
    """Many lifetimes, stepped by the domain's batched rules, in any autoreset mode.

    With the keyword ``device``, what is made is a ``TensorVectorEnv``.
    """

    metadata: dict[str, Any] = {"render_modes": list(RENDER_MODES), "render_fps": 2}  # noqa: RUF012
    takes_tensors = False

    def __new__(cls, domain: Any = None, *_: Any, device: Any = None, **__: Any) -> Any:
        if cls is VectorEnv and device is not None and not takes_device(domain):
            cls = load("clenvs.core.env.tensor_vector:TensorVectorEnv")  # by name: it needs PyTorch
        return super().__new__(cls)

    def __init__(
        self,
        domain: str | type,
        num_envs: int = 1,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        render_mode: str | None = None,
        **keywords: Any,
    ) -> None:
        self.num_envs = checks.whole("num_envs", num_envs, 1, MAX_ENVS)
        self.render_mode = render_mode and checks.one_of("render mode", render_mode, RENDER_MODES)
        self.autoreset_mode = _autoreset_mode(autoreset_mode)
        self.metadata = {**self.metadata, "autoreset_mode": self.autoreset_mode}
        if keywords.get("device", "") is None and not takes_device(domain):
            del keywords["device"]
        self.lanes = Lanes(domain, self.num_envs, **keywords)
        self.clock = self.lanes.clock
        self.single_observation_space = self.lanes.domain.observation_space
        self.single_action_space = self.lanes.domain.action_space
        # A batched space has both bounds of every lane.
        spaces = self.single_observation_space, self.single_action_space
        require_room(self.lanes.domain, self.num_envs, 2 * sum(map(space_bytes, spaces)))
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self._derive()

    @property
    def schedule(self) -> Schedule:
        """The schedule, stretched. Its length is a lifetime's instances.

        Under random timing it is what each of ``schedules`` is drawn from.
        """
        return self.clock.schedule

    @property
    def schedules(self) -> list[Schedule]:
        """What each lane's lifetime plays."""
        return [self.clock.schedule_of(lane) for lane in range(self.num_envs)]

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> tuple[Any, Info]:
        lanes = self.lanes
        chosen = np.asarray((options or {}).get("reset_mask", self._everywhere))
        if chosen.shape != (self.num_envs,) or chosen.dtype != bool:
            raise ConfigError(f"reset_mask must be {self.num_envs} booleans")
        if chosen.any():
            lanes.reset(np.flatnonzero(chosen), seed, options)
        self.clock.require_started()
        if seed is not None and np.ndim(seed) == 0:
            super().reset(seed=int(seed))
        return self._observe(), self._laid_out(lanes.first_info(lanes.all), chosen, first=chosen)

    def step(self, actions: Any) -> tuple[Any, Array, Array, Array, Info]:
        lanes, mode = self.lanes, self.autoreset_mode
        self.clock.require_started()
        actions = lanes.validate(actions, self.num_envs)
        if mode is _DISABLED and len(over := self.clock.cursors["done"].nonzero()[0]):
            raise ResetNeeded(f"lane {over[0]} is done: call reset(options={{'reset_mask': done}})")
        observations, rewards, terminated, truncated, info = lanes.play(lanes.all, actions)

        if mode is _SAME_STEP and (done := terminated | truncated).any():
            info = self._restart(done, observations, info)
            return self._observe(), rewards, terminated, truncated, info
        first = None
        if lanes.domain.instructions is not None:
            first = self.clock.cursors["steps"] == 0
            info["instructions"] = lanes.instructions(lanes.all)
        last = terminated | truncated if "target" in info else None
        info = self._laid_out(info, self._everywhere, first, last)
        return self._batched(observations), rewards, terminated, truncated, info

    def action_masks(self) -> Array:
        """The legal actions, one row a lane."""
        self.clock.require_started()
        return self.lanes.action_mask(self.lanes.all)

    def truth(self) -> dict[str, Batch]:
        """Everything hidden, one row a lane, for oracles and analysis."""
        return self.lanes.truth(self.lanes.all)

    def render(self) -> Any:
        mode = self.render_mode
        return (
            tuple(self.lanes.render(lane, mode) for lane in range(self.num_envs)) if mode else None
        )

    def close_extras(self, **kwargs: Any) -> None:
        if "lanes" in vars(self):
            self.lanes.domain.close()

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in _DERIVED}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._derive()

    def __getattr__(self, name: str) -> Any:
        if "lanes" not in vars(self):
            raise AttributeError(name)
        return self.lanes.exposed(name)

    def _derive(self) -> None:
        self._in_arrays = _is_arrays(self.single_observation_space)
        self._everywhere = np.ones(self.num_envs, bool)

    def _restart(self, done: Array, observations: Batch, info: Info) -> Info:
        """Same-step autoreset. Returns the step's info, with the finished instances' ends."""
        lanes, finished = self.lanes, done.nonzero()[0]
        final_obs = np.full(self.num_envs, None, object)
        for lane, last in zip(
            finished.tolist(), unstack(gather(observations, finished)), strict=True
        ):
            final_obs[lane] = last
        final = {"final_obs": final_obs, "final_info": self._laid_out(info, done, last=done)}
        lanes.advance(finished)
        masks = {f"_{key}": done.copy() for key in final}
        first = self._laid_out(lanes.first_info(lanes.all), self._everywhere, first=done)
        return {**final, **masks, **first}

    def _observe(self) -> Any:
        return self._batched(self.lanes.observe(self.lanes.all))

    def _batched(self, observations: Batch) -> Any:
        """Our batch of observations, laid out as Gymnasium's."""
        if self._in_arrays:
            return observations
        space = self.single_observation_space
        out: Any = create_empty_array(space, self.num_envs)
        return concatenate(space, unstack(observations), out)

    def _laid_out(
        self, info: Info, present: Array, first: Array | None = None, last: Array | None = None
    ) -> Info:
        """The infos of the ``present`` lanes, with a mask for each key, as Gymnasium has them.

        Instructions go to the ``first`` lanes alone, and feedback to the ``last``.
        """
        if last is not None and "target" in info:
            last = last & _any_in_row(info["target_mask"].reshape(self.num_envs, -1))
        laid_out = {}
        for key, rows in info.items():
            where: Any = present
            if key in _OCCASIONAL:
                where = last if key in FEEDBACK_KEYS else first
                if not where.any():
                    continue
            if where is not self._everywhere and not where.all():
                rows[~where] = None if rows.dtype == object else 0
            laid_out[key], laid_out[f"_{key}"] = rows, where.copy()
        return laid_out


def takes_tensors(env: Any) -> bool:
    """Whether a vector environment of ours, wrapped or not, was made with ``device``."""
    base = getattr(env, "unwrapped", None)
    return isinstance(base, VectorEnv) and base.takes_tensors


@kernel
def _any_in_row(rows: Array) -> Array:
    """Unlike NumPy's ``any``, it stops at a row's first."""
    found = np.zeros(len(rows), np.bool_)
    for row in range(len(rows)):
        for value in rows[row]:
            if value:
                found[row] = True
                break
    return found


def _is_arrays(space: gym.Space[Any]) -> bool:
    """Whether our batch of a space is laid out as Gymnasium's is. One of text or tuples is not."""
    if isinstance(space, gym.spaces.Dict):
        return all(map(_is_arrays, space.values()))
    return space.shape is not None


def _autoreset_mode(mode: AutoresetMode | str) -> AutoresetMode:
    if isinstance(mode, AutoresetMode):
        return mode
    spellings = {name.lower(): each for each in AutoresetMode for name in (each.name, each.value)}
    return spellings[checks.one_of("autoreset mode", str(mode).replace("-", "_"), spellings)]
