"""What domains share whose instance is one look, one answer and one reward."""

from typing import Any, ClassVar

import numpy as np
from gymnasium import Space, spaces

from clenvs.core.batches import Array
from clenvs.core.config.errors import ConfigError
from clenvs.core.env.compiled_domain import CompiledDomain
from clenvs.core.kernels.jit import Record, floats, inlined
from clenvs.core.kernels.threads import HEAVY


def named(observations: Array, layout: np.dtype[Any]) -> Array:
    """Flat observations as a row of records. Contiguous float32 input is not copied."""
    return np.ascontiguousarray(observations, np.float32).view(layout).reshape(-1)


@inlined
def observe(state: Record, out: Array, tables: Record) -> None:
    """The rule ``observe``: a copy of the state's field ``observation``."""
    stored = floats(state.observation)
    for index in range(len(out)):
        out[index] = stored[index]


class OneStepDomain(CompiledDomain):
    """Its ``state`` has a field ``observation``, a ``layout`` that the rules fill in by name."""

    max_steps = 1
    # What an instance shows is evidence of its concept. A warm-up would teach again what an agent
    # had forgotten, and so hide it.
    probe_warmup = False
    lanes_a_thread = HEAVY
    #: The record of an observation, all float32.
    layout: ClassVar[np.dtype[Any]]

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        # Release 0.1.0 called these, and a subclass that counts on that would be wrong in silence.
        for old, new in (("pose", "begin"), ("score", "step")):
            if hasattr(cls, old):
                raise ConfigError(f"{cls.__name__}.{old} would never be called: override {new}")

    def __init__(self, size: int, action_space: Space[Any]) -> None:
        flat = spaces.Box(-1.0, 1.0, (self.layout.itemsize // 4,), np.float32)
        super().__init__(size, flat, action_space)

    @property
    def views(self) -> Array:
        """Every lane's observation, as records."""
        return self.states["observation"]

    def fields(self, lanes: Array, *names: str) -> dict[str, Array]:
        """Copies of some fields of the lanes' states."""
        return {name: self.states[name][lanes] for name in names}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if "_observations" in state:  # release 0.1.0 kept them beside the states
            self.states = np.zeros(self.size, self.state)
            self.views[:] = named(vars(self).pop("_observations"), self.layout)
            for name in state["states"].dtype.names:
                self.states[name] = state["states"][name]
