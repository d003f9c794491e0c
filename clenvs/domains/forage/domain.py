"""``CL/Forage-v0``."""

from typing import Any

from gymnasium import spaces

from clenvs.core.batches import Array, Batch
from clenvs.core.config import checks
from clenvs.core.env.compiled_domain import CompiledDomain
from clenvs.core.kernels.loops import Rules
from clenvs.domains.forage.observation import TABLES, observation_space, observe
from clenvs.domains.forage.rules import ACTIONS, STATE, STEPS, begin, step
from clenvs.domains.forage.world import KINDS, NOTHING, SIGHT, STRIDE, WALL

CUES = ("hidden", "visible")


class Forage(CompiledDomain):
    """An instance is an outing of a fixed length, and its reward is what the items paid."""

    state, tables, rules = STATE, TABLES, Rules(begin, step, observe)
    min_steps = max_steps = STEPS
    phase_length = 64
    short_length = 40
    window = 8
    audit_worlds = 64
    audit_fresh_instances = 64

    def __init__(self, size: int, cue: str = "hidden", pixels: bool = False) -> None:
        observed = observation_space(checks.flag("pixels", pixels))
        super().__init__(size, observed, spaces.Discrete(len(ACTIONS)))
        self.states["is_visible"] = is_visible = checks.one_of("cue", cue, CUES) == "visible"
        self.probe_warmup = not is_visible

    def parameters(self, lanes: Array) -> dict[str, Batch]:
        return {
            "map": _maps(self.states["ground"][lanes]),
            "looks": self.states["looks"][lanes, :KINDS],
            **{name: self.states[name][lanes] for name in ("worth", "needs", "habitat")},
        }

    def luck(self, lanes: Array) -> dict[str, Batch]:
        return {"items": _maps(self.states["items"][lanes])}

    def describe(self, lane: int) -> str:
        state = self.states[lane]
        cells = [
            "#" if ground == WALL else ".,:"[ground] if kind == NOTHING else "abcdef"[kind]
            for ground, kind in zip(state["ground"], state["items"], strict=True)
        ]
        cells[state["cell"]] = "@"
        middles = (state["cell"] + row * STRIDE for row in range(-SIGHT, SIGHT + 1))
        rows = [" ".join(cells[middle - SIGHT : middle + SIGHT + 1]) for middle in middles]
        carried = [*"abcdef", "nothing"][state["carried"]]
        status = (
            f"Step {state['steps']} of {STEPS}. Picked up last: {carried}. "
            f"Reward {state['reward']:.2f}, and {state['earned']:.2f} in all."
        )
        return "\n".join([*rows, status])

    def picture(self, lane: int) -> Array:
        from clenvs.domains.forage.drawing import picture

        return picture(self.states[lane])


def _maps(cells: Any) -> Any:
    """Runs of cells as rows and columns, without the wall around them."""
    return cells.reshape(-1, STRIDE, STRIDE)[:, SIGHT:-SIGHT, SIGHT:-SIGHT].copy()
