"""A domain and its clock: the episode bookkeeping behind every adapter and the evaluation."""

import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.error import ResetNeeded

from clenvs.core import actions as action_rules
from clenvs.core import checks, clock
from clenvs.core.batches import Array, Batch, Info, Transition, objects
from clenvs.core.compiled_domain import CompiledDomain
from clenvs.core.domain import BatchDomain, Domain
from clenvs.core.errors import ConfigError
from clenvs.core.jit import kernel
from clenvs.core.lifted_domain import LiftedDomain
from clenvs.core.loading import load
from clenvs.core.threads import Threads

RENDER_MODES = ("ansi", "rgb_array")
#: The keywords that every id takes. The others are its domain's.
KEYWORDS = (*clock.KEYWORDS, "threads")


class Lanes:
    """A batch of lifetimes. Methods take the indices of the lanes that they concern."""

    def __init__(self, domain: str | type, size: int, /, threads: int = 1, **keywords: Any) -> None:
        timing = {name: keywords.pop(name) for name in clock.KEYWORDS if name in keywords}
        spread_over = Threads(threads)
        self.domain = build_domain(domain, size, keywords)
        self.domain.threads = spread_over
        #: What tells this domain from another, whatever the schedule.
        self.recipe = domain, keywords
        self.clock = clock.Clock(size, self.domain.presets(), **timing)
        self.all = self.clock.lanes
        self.validate = action_rules.validator(self.domain.action_space, spread_over)
        #: Whether the domain has a ``turn``, and that gives all that ``info`` has.
        self.takes_turns = self.clock.reveal == "nothing" and (
            isinstance(self.domain, CompiledDomain) and self.domain.takes_turns
        )
        space = self.domain.action_space
        self._discrete = (
            (int(space.start), int(space.n)) if isinstance(space, spaces.Discrete) else None
        )

    def reset(self, lanes: Array, seed: Any, options: Mapping[str, Any] | None) -> None:
        """Begin the instances that ``reset(seed=, options=)`` asks for."""
        self.clock.reset(lanes, seed, options)
        self.domain.begin(lanes, self.clock.cursors)

    def advance(self, lanes: Array) -> None:
        """Begin the next instances."""
        self.clock.advance(lanes)
        self.domain.begin(lanes, self.clock.cursors)

    def jump(self, lanes: Array, instance: int | Array) -> None:
        """Begin the given instances."""
        self.clock.jump(lanes, instance)
        self.domain.begin(lanes, self.clock.cursors)

    def probe(self, lanes: Array, concept: int, index: int) -> None:
        """Begin a held-out instance of a concept."""
        self.clock.probe(lanes, concept, index)
        self.domain.begin(lanes, self.clock.cursors)

    def step(self, lanes: Array, actions: Array) -> tuple[Array, Array, Array]:
        """Play actions that ``validate`` returned. Gives rewards, terminated and truncated."""
        domain = self.domain
        if self._discrete and not domain.make_legal(lanes, actions):
            masks = domain.action_mask(lanes)
            if masks is not None:
                action_rules.make_legal(actions, masks, self._discrete[0])
        rewards, terminated = domain.step(lanes, actions)
        truncated = np.empty(len(lanes), np.bool_)
        _count_step(self.clock.cursors, lanes, domain.max_steps, rewards, terminated, truncated)
        cut_short = domain.truncated(lanes)
        if cut_short is not None:
            terminated, truncated = terminated & ~cut_short, truncated | cut_short
        return rewards, terminated, truncated

    def play(self, lanes: Array, actions: Array) -> Transition:
        """``step``, with what follows it. Where ``takes_turns``, a lane that is done moves on."""
        if self.takes_turns:
            return self.domain.turn(self.clock, lanes, actions)  # type: ignore[attr-defined, no-any-return]
        rewards, terminated, truncated = self.step(lanes, actions)
        info = self.info(lanes, last=bool(np.count_nonzero(terminated | truncated)))
        return self.domain.observe(lanes), rewards, terminated, truncated, info

    def info(self, lanes: Array, first: bool = False, last: bool = False) -> Info:
        """The infos, with the keys of an instance's ``first`` or ``last`` step if asked."""
        info = self.clock.info(lanes)
        if self._discrete:
            info["action_mask"] = self.action_mask(lanes)
        if first and self.domain.instructions is not None:
            info["instructions"] = objects([self.domain.instructions] * len(lanes))
        if last and (feedback := self.domain.target(lanes)) is not None:
            info["target"], info["target_mask"] = feedback
        return info

    def action_mask(self, lanes: Array) -> Array:
        """1 for each legal choice. With several choices an action, theirs stand side by side."""
        space = self.domain.action_space
        if self._discrete:
            masks = self.domain.action_mask(lanes)
            return np.ones((len(lanes), self._discrete[1]), np.int8) if masks is None else masks
        if isinstance(space, spaces.MultiDiscrete):
            return np.ones((len(lanes), space.nvec.sum()), np.int8)
        if isinstance(space, spaces.MultiBinary):
            return np.ones((len(lanes), 2 * np.prod(space.shape)), np.int8)
        raise ConfigError(f"only discrete actions have masks, and these are {space}")

    def truth(self, lanes: Array) -> dict[str, Batch]:
        """Everything hidden: the world's key, the concept, its parameters and the luck."""
        self.require_reset()
        place = {name: self.clock.cursors[name][lanes] for name in ("world", "concept")}
        return {**place, **self.domain.parameters(lanes), **self.domain.luck(lanes)}

    def render(self, lane: int, mode: str) -> Any:
        """A lane as text or as an image."""
        self.require_reset()
        if mode == "ansi":
            return self.domain.describe(lane)
        picture = self.domain.picture(lane)
        if picture is None:
            from clenvs.core.lettering import text_picture

            return text_picture(self.domain.describe(lane))
        return picture

    def exposed(self, name: str) -> Callable[..., Any]:
        """A method that the domain offers to users. Its first argument is the lane."""
        if name not in self.domain.exposed:
            raise AttributeError(f"the environment has no attribute {name!r}")
        domain = self.domain
        if isinstance(domain, LiftedDomain):
            return lambda lane, *args, **kwargs: getattr(domain.members[lane], name)(
                *args, **kwargs
            )
        method: Callable[..., Any] = getattr(domain, name)
        return method

    def require_reset(self) -> None:
        """Raise unless a lifetime has started."""
        if not self.clock.started:
            raise ResetNeeded("call reset() first")


def build_domain(domain: str | type, size: int, keywords: dict[str, Any]) -> BatchDomain:
    """A batch of a domain, from its class or its ``"module:Class"`` string."""
    cls = load(domain) if isinstance(domain, str) else domain
    if not (isinstance(cls, type) and issubclass(cls, Domain | BatchDomain)):
        raise ConfigError(f"{domain!r} is not a subclass of clenvs.Domain or clenvs.BatchDomain")
    if inspect.isabstract(cls):
        raise ConfigError(
            f"{cls.__name__} must define {', '.join(sorted(cls.__abstractmethods__))}"
        )
    if "autoreset_mode" in keywords:
        raise ConfigError("autoreset_mode is a keyword of the native vector environment only")
    batched = issubclass(cls, BatchDomain)
    checks.keywords("environment keyword", keywords, cls, int(batched), *KEYWORDS)
    if issubclass(cls, BatchDomain):
        return cls(size, **keywords)
    return LiftedDomain(size, functools.partial(cls, **keywords))


@kernel
def _count_step(
    cursors: Array, lanes: Array, limit: int, rewards: Array, over: Array, truncated: Array
) -> None:
    for row in range(len(lanes)):
        truncated[row] = clock.count_step(cursors[lanes[row]], limit, rewards[row], over[row])
