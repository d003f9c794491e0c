"""The native vector environment. Lane i equals a single environment seeded s + i."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space, concatenate, create_empty_array

from clenvs.core import checks
from clenvs.core.batches import FEEDBACK_KEYS, Array, Batch, Info, take
from clenvs.core.errors import ConfigError
from clenvs.core.jit import kernel
from clenvs.core.lanes import RENDER_MODES, Lanes
from clenvs.core.schedule import Schedule


class VectorEnv(gym.vector.VectorEnv[Any, Any, Any]):
    """Many lifetimes, stepped by the domain's batched rules, in any autoreset mode."""

    metadata: dict[str, Any] = {"render_modes": list(RENDER_MODES), "render_fps": 2}  # noqa: RUF012

    def __init__(
        self,
        domain: str | type,
        num_envs: int = 1,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        render_mode: str | None = None,
        **keywords: Any,
    ) -> None:
        self.num_envs = checks.whole("num_envs", num_envs, 1)
        self.render_mode = render_mode and checks.one_of("render mode", render_mode, RENDER_MODES)
        self.autoreset_mode = _autoreset_mode(autoreset_mode)
        self.metadata = {**self.metadata, "autoreset_mode": self.autoreset_mode}
        self.lanes = Lanes(domain, self.num_envs, **keywords)
        self.clock = self.lanes.clock
        self.single_observation_space = self.lanes.domain.observation_space
        self.single_action_space = self.lanes.domain.action_space
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self._in_arrays = _is_arrays(self.single_observation_space)
        self._by_turns = self.lanes.takes_turns and self.autoreset_mode == AutoresetMode.NEXT_STEP
        self._done = np.zeros(self.num_envs, bool)
        self._everywhere = np.ones(self.num_envs, bool)

    @property
    def schedule(self) -> Schedule:
        """The schedule, stretched. Its length is a lifetime's instances."""
        return self.clock.schedule

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> tuple[Any, Info]:
        lanes = self.lanes
        chosen = np.asarray((options or {}).get("reset_mask", self._everywhere))
        if chosen.shape != (self.num_envs,) or chosen.dtype != bool:
            raise ConfigError(f"reset_mask must be {self.num_envs} booleans")
        if chosen.any():
            lanes.reset(np.flatnonzero(chosen), seed, options)
        lanes.require_reset()
        if seed is not None and np.ndim(seed) == 0:
            super().reset(seed=int(seed))
        self._done = self._done & ~chosen
        return self._observe(), self._info(chosen, first=chosen)

    def step(self, actions: Any) -> tuple[Any, Array, Array, Array, Info]:
        lanes, waiting = self.lanes, self._done
        lanes.require_reset()
        actions = lanes.validate(actions, self.num_envs)
        if self._by_turns:
            transition, everywhere = lanes.play(lanes.all, actions), self._everywhere
            transition[-1].update(_instance=everywhere.copy(), _action_mask=everywhere.copy())
            return transition
        restarted = waiting.nonzero()[0]
        if not len(restarted):
            rewards, terminated, truncated = lanes.step(lanes.all, actions)
        elif self.autoreset_mode == AutoresetMode.DISABLED:
            raise ResetNeeded(
                f"lane {restarted[0]} is done: call reset(options={{'reset_mask': done}})"
            )
        else:
            rewards, terminated, truncated = self._step_some((~waiting).nonzero()[0], actions)
            lanes.advance(restarted)

        done = terminated | truncated
        if self.autoreset_mode == AutoresetMode.SAME_STEP:
            info = self._restart(done)
        else:
            self._done = done
            info = self._info(self._everywhere, first=waiting, last=done)
        return self._observe(), rewards, terminated, truncated, info

    def action_masks(self) -> Array:
        """The legal actions, one row a lane."""
        self.lanes.require_reset()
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

    def __getattr__(self, name: str) -> Any:
        if "lanes" not in vars(self):
            raise AttributeError(name)
        return self.lanes.exposed(name)

    def _step_some(self, playing: Array, actions: Array) -> tuple[Array, Array, Array]:
        size = self.num_envs
        rewards, terminated, truncated = np.zeros(size), np.zeros(size, bool), np.zeros(size, bool)
        if len(playing):
            played = self.lanes.step(playing, actions[playing])
            rewards[playing], terminated[playing], truncated[playing] = played
        return rewards, terminated, truncated

    def _restart(self, done: Array) -> Info:
        """Same-step autoreset. Returns the step's info, with the finished instances' ends."""
        lanes, finished = self.lanes, done.nonzero()[0]
        if not len(finished):
            return self._info(self._everywhere)
        last = lanes.domain.observe(finished)
        final_obs = np.full(self.num_envs, None, object)
        for row, lane in enumerate(finished.tolist()):
            final_obs[lane] = take(last, row)
        final = {"final_obs": final_obs, "final_info": self._info(done, last=done)}
        lanes.advance(finished)
        masks = {f"_{key}": done.copy() for key in final}
        return {**final, **masks, **self._info(self._everywhere, first=done)}

    def _observe(self) -> Any:
        observations = self.lanes.domain.observe(self.lanes.all)
        if self._in_arrays:
            return observations
        space, rows = self.single_observation_space, range(self.num_envs)
        items = [take(observations, row) for row in rows]
        out: Any = create_empty_array(space, self.num_envs)
        return concatenate(space, items, out)

    def _info(self, present: Array, first: Array | None = None, last: Array | None = None) -> Info:
        """The infos of the ``present`` lanes, laid out as in Gymnasium's own vector envs."""
        lanes = self.lanes
        is_first = first is not None and lanes.domain.instructions is not None and first.any()
        is_last = last is not None and np.count_nonzero(last) > 0  # several times faster than any()
        info = lanes.info(lanes.all, bool(is_first), bool(is_last))
        if last is not None and "target" in info:
            last = last & _any_in_row(info["target_mask"].reshape(self.num_envs, -1))
            if not last.any():
                del info["target"], info["target_mask"]
        for key, rows in list(info.items()):
            where = first if key == "instructions" else last if key in FEEDBACK_KEYS else present
            assert where is not None
            if where is not self._everywhere and not where.all():
                rows[~where] = None if rows.dtype == object else 0
            info[f"_{key}"] = where.copy()
        return info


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
