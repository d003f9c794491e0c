"""The native vector environment on a device, where it takes and gives PyTorch tensors."""

from typing import Any

import numpy as np
import torch
from gymnasium.vector import AutoresetMode
from torch import Tensor

from clenvs.core.batches import FEEDBACK_KEYS, Batch, Info
from clenvs.core.config.errors import ActionError, ConfigError
from clenvs.core.env.clock import Clock
from clenvs.core.env.device_lanes import REFUSE, DeviceLanes, Turn
from clenvs.core.env.schedule import Schedule
from clenvs.core.env.vector import VectorEnv
from clenvs.core.kernels import records
from clenvs.core.kernels.arrays import tensor_type
from clenvs.core.kernels.devices import choose_device, upload
from clenvs.core.kernels.graphs import Graphs
from clenvs.core.kernels.loops import NEXT

_DERIVED = {"on_device", "_all", "_chosen", "_actions", "graphs"}


class TensorVectorEnv(VectorEnv):
    """Plays what ``VectorEnv`` plays, and a step neither transfers anything nor waits.

    So ``info`` has the same keys at every step, and masks tell which lanes they hold for. An
    invalid action leaves its lane as it was, and raises in a later call.
    """

    takes_tensors = True

    def __init__(self, *arguments: Any, device: Any, **keywords: Any) -> None:
        is_auto = str(device).lower() == "auto"  # which here never means MPS
        self.device = choose_device("cpu" if is_auto and not torch.cuda.is_available() else device)
        super().__init__(*arguments, **keywords)

    @property
    def clock(self) -> Clock:  # type: ignore[override]
        """The clock as it stands, on the host. What is done to it before the next step counts."""
        self.synchronize()
        self._is_lent = True
        return self.lanes.clock

    @clock.setter
    def clock(self, clock: Clock) -> None:
        pass  # it is the lanes'

    @property
    def schedule(self) -> Schedule:
        return self.lanes.clock.schedule

    @property
    def cursors(self) -> records.Records:
        """The clock's, on the device, to read only."""
        cursors: records.Records = self._ready().cursors
        return cursors

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> tuple[Any, Info]:
        chosen = (options or {}).get("reset_mask", self._all)
        chosen = chosen if torch.is_tensor(chosen) else torch.from_numpy(np.array(chosen))
        if chosen.shape != (self.num_envs,) or chosen.dtype != torch.bool:
            raise ConfigError(f"reset_mask must be {self.num_envs} booleans")
        self._chosen.copy_(chosen)
        if seed is None and (options or {}).get("instance") is None and self.lanes.clock.started:
            first: tuple[Any, Info] = self.graphs.run(self._advance, *self._ready().constants)
            return first
        if len(lanes := np.flatnonzero(records.to_host(chosen))):
            self.clock.reset(lanes, seed, options)
        if seed is not None and np.ndim(seed) == 0:
            super(VectorEnv, self).reset(seed=int(seed))
        return self._first(self._ready().begin(self._chosen))

    def step(self, actions: Any) -> Any:
        lanes = self._ready()
        self._actions.copy_(self._tensor(actions))
        return self.graphs.run(self._step, self.autoreset_mode, *lanes.constants)

    def synchronize(self) -> None:
        """Wait for the steps so far, and raise if one had an invalid action."""
        self._take_back()
        self.on_device.pull(states=False)

    def action_masks(self) -> Any:
        info = self._ready().show().info
        if "action_mask" in info:
            return info["action_mask"]
        return upload(self.lanes.action_mask(self.lanes.all), self.device)

    def truth(self) -> dict[str, Batch]:
        self._pull()
        return super().truth()

    def render(self) -> Any:
        if self.render_mode:
            self._pull()
        return super().render()

    def close_extras(self, **kwargs: Any) -> None:
        super().close_extras(**kwargs)
        if "graphs" in vars(self):
            self.graphs.close()
            self.synchronize()

    def __getstate__(self) -> dict[str, Any]:
        self._pull()
        state = super().__getstate__()
        return {name: state[name] for name in state.keys() - _DERIVED}

    def __getattr__(self, name: str) -> Any:
        exposed = super().__getattr__(name)

        def on_the_host(*arguments: Any, **keywords: Any) -> Any:
            self._pull()
            return exposed(*arguments, **keywords)

        return on_the_host

    @torch.inference_mode(False)  # these tensors last, and later steps may be outside it
    def _derive(self) -> None:
        self.on_device = DeviceLanes(self.lanes, choose_device(self.device))
        self._all = torch.ones(self.num_envs, dtype=torch.bool, device=self.device)
        # A call's arguments are copied into these, whose addresses the graphs hold.
        space: Any = self.single_action_space
        kind = tensor_type(space.dtype if space.dtype.kind == "f" else np.float64)
        self._actions = self._all.new_zeros((self.num_envs, *space.shape), dtype=kind)
        self._chosen = self._all.clone()
        self.graphs = Graphs(self.device)
        #: Whether the host's clock has been handed out since the last step, and so may be ahead.
        self._is_lent = False

    def _pull(self) -> None:
        """Bring all of the host's lanes up to date."""
        self._take_back()
        self.on_device.pull()

    def _take_back(self) -> None:
        if self._is_lent and self.on_device.is_behind():
            if self.graphs.is_capturing:
                raise ConfigError("after a change to the clock, step once before capturing a graph")
            self.on_device.push()

    def _ready(self) -> DeviceLanes:
        self.lanes.clock.require_started()
        self.on_device.check()
        self._take_back()
        self._is_lent = False
        return self.on_device

    def _tensor(self, actions: Any) -> Tensor:
        """The actions, of the right shape. A kernel checks a tensor's values."""
        if not torch.is_tensor(actions):
            return upload(self.lanes.validate(actions, self.num_envs), self.device)
        if actions.shape != self._actions.shape or actions.is_complex():
            raise ActionError(
                f"expected numeric actions of shape {tuple(self._actions.shape)}, one row a lane, "
                f"not {actions.dtype} of shape {tuple(actions.shape)}"
            )
        return actions.detach()

    def _step(self, mode: AutoresetMode, *constants: Any) -> Any:
        lanes = self.on_device
        turn = lanes.play(self._actions, NEXT if mode is AutoresetMode.NEXT_STEP else REFUSE)
        if mode is not AutoresetMode.SAME_STEP:
            return *turn[:4], self._laid_out_for(turn.info, last=turn)
        done = turn.terminated | turn.truncated
        first = lanes.advance(done)
        final = {
            "final_obs": turn.observations,
            "final_info": self._laid_out_for(turn.info, done, turn),
        }
        masks = {f"_{key}": done.clone() for key in final}
        return first.observations, *turn[1:4], {**final, **masks, **self._laid_out_for(first.info)}

    def _advance(self, *constants: Any) -> tuple[Any, Info]:
        return self._first(self.on_device.advance(self._chosen))

    def _first(self, turn: Turn) -> tuple[Any, Info]:
        return turn.observations, self._laid_out_for(turn.info, self._chosen)

    def _laid_out_for(
        self, info: Info, present: Tensor | None = None, last: Turn | None = None
    ) -> Info:
        """With a mask for each key. Feedback is for the lanes that ended in the ``last`` turn."""
        laid_out, masks = {}, dict.fromkeys(info, present)
        if last is not None and "target" in info:
            is_known = info["target_mask"].view(self.num_envs, -1).any(1)
            masks |= dict.fromkeys(FEEDBACK_KEYS, (last.terminated | last.truncated) & is_known)
        for key, rows in info.items():
            if last is not None or key not in FEEDBACK_KEYS:
                if (where := masks[key]) is not None:
                    rows *= where.view(-1, *[1] * (rows.ndim - 1))
                laid_out[key] = rows
                laid_out[f"_{key}"] = (self._all if where is None else where).clone()
        return laid_out
