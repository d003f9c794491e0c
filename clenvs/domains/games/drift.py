"""``CL/Drift-v0``: one environment, whose attributes change from concept to concept."""

import reprlib
from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.classic_control import CartPoleEnv

from clenvs.core.config.errors import ConfigError
from clenvs.domains.games import attributes
from clenvs.domains.games.hosted import Members, listed

_CARTPOLES = ({"length": 0.5}, {"length": 1.5, "gravity": 4.0}, {"length": 0.2, "gravity": 20.0})


class Drift(Members):
    """Concept i is ``env`` with the attributes ``concepts[i]``; any other keeps its first value.

    In a blend, numbers move in a straight line from the old concept's to the new one's.
    """

    def __init__(
        self,
        env: Any = "CartPole-v1",
        concepts: Sequence[Mapping[str, Any]] | None = None,
        bound: float | None = 100.0,
        max_steps: int | None = None,
        reuse: bool = False,
    ) -> None:
        super().__init__([env], False, bound, max_steps, reuse)
        (self.spec,) = self.specs
        with self.open(0) as member:
            base = member.unwrapped
            if concepts is None and not isinstance(base, CartPoleEnv):
                raise ConfigError(
                    f"give the concepts of {self.spec.id}: a list of its attributes' values"
                )
            tables = listed("concepts", _CARTPOLES if concepts is None else concepts)
            if not all(isinstance(table, Mapping) for table in tables):
                raise ConfigError("each concept must be a table of attributes and their values")
            first = _first_values(member, [str(path) for table in tables for path in table])
        self.concepts = [
            {name: _like(name, table.get(name, own), own) for name, own in first.items()}
            for table in tables
        ]
        self.count = len(tables)

    def parameters(self) -> dict[str, Any]:
        old, new, drawn_by_lot = (
            self.concepts[self.cursor[which] % self.count] for which in ("old", "new", "concept")
        )
        mix = float(self.cursor["mix"])
        return {
            name: _between(old[name], new[name], mix) if _is_number(value) else value
            for name, value in drawn_by_lot.items()
        }

    def host(self) -> int:
        return 0

    def reuses(self, host: int) -> bool:
        return super().reuses(host) and attributes.SHAPES.isdisjoint(self.concepts[0])

    def start(self, env: gym.Env[Any, Any], seed: int) -> tuple[Any, dict[str, Any]]:
        # Before the reset, which may read them; and after it, since it may also write them.
        values = self.parameters()
        attributes.recompile(env.unwrapped, values)
        attributes.write(env.unwrapped, values)
        first = env.reset(seed=seed)
        attributes.write(env.unwrapped, values)
        return first

    def title(self) -> str:
        shown = {n: f"{v:g}" if isinstance(v, float) else v for n, v in self.parameters().items()}
        return ", ".join([self.spec.id, *(f"{name} {value}" for name, value in shown.items())])


def _first_values(env: gym.Env[Any, Any], paths: list[str]) -> dict[str, Any]:
    """Each attribute as the constructor left it, or a reset if that makes its holder."""
    base = env.unwrapped
    early = [path for path in paths if attributes.exists(base, path.rpartition(".")[0])]
    first = {path: attributes.read(base, path) for path in early}
    if len(early) < len(paths):
        env.reset(seed=0)
    return {path: first[path] if path in first else attributes.read(base, path) for path in paths}


def _like(name: str, value: Any, first: Any) -> Any:
    """A value, checked against the attribute's first and given its type."""
    if not _is_number(first):
        return value
    if not _is_number(value) or np.shape(value) != np.shape(first) or not np.isfinite(value).all():
        wanted = f"numbers of shape {np.shape(first)}" if np.ndim(first) else "a number"
        raise ConfigError(f"{name} must be {wanted}, not {reprlib.repr(value)}")
    if np.ndim(first):
        return np.array(value, np.result_type(np.asarray(first), np.asarray(value)))
    return (
        int(value) if isinstance(first, Integral) and isinstance(value, Integral) else float(value)
    )


def _is_number(value: Any) -> bool:
    try:
        return np.asarray(value).dtype.kind in "iuf"
    except ValueError:  # a ragged list
        return False


def _between(old: Any, new: Any, mix: float) -> Any:
    """Whole numbers stay whole, since they may be counts."""
    value = new if mix == 1 else old + mix * (new - old)
    if np.result_type(old, new).kind == "f":
        return value
    return np.rint(value).astype(new.dtype) if np.ndim(new) else round(value)
