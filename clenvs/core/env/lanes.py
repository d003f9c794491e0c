"""A domain and its clock: the episode bookkeeping behind every adapter and the evaluation."""

import copy
import functools
import inspect
import warnings
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.utils.env_checker import data_equivalence

from clenvs.core.batches import Array, Batch, Info, StepResult, objects, only_info, take
from clenvs.core.config import checks
from clenvs.core.config.errors import ConfigError, UnexpectedKeywordError
from clenvs.core.config.loading import is_ours, loaded
from clenvs.core.env import actions as action_rules
from clenvs.core.env import returns
from clenvs.core.env.action_log import ActionLog
from clenvs.core.env.batch_domain import BatchDomain
from clenvs.core.env.clock import KEYWORDS as CLOCK_KEYWORDS
from clenvs.core.env.clock import Clock
from clenvs.core.env.domain import Domain
from clenvs.core.env.lifted_domain import LiftedDomain, as_written
from clenvs.core.env.timing import TIMINGS
from clenvs.core.kernels.threads import Threads

RENDER_MODES = ("ansi", "rgb_array")
#: The keywords that every id takes. The others are its domain's.
KEYWORDS = (*CLOCK_KEYWORDS, "threads")
_SAMPLED = 4


class Lanes:
    """A batch of lifetimes. Methods take the indices of the lanes that they concern.

    A pickle holds the recipe and the position: the domain's name and keywords, the clock, and the
    actions taken in the current instances. A domain of ours is built anew and given those actions
    again. A user's is pickled whole, since we can't know which of its attributes matter.
    """

    def __init__(self, domain: str | type, size: int, /, threads: int = 1, **keywords: Any) -> None:
        common = common_keywords(domain, keywords)
        keywords = {name: value for name, value in keywords.items() if name not in common}
        spread_over = Threads(threads)
        built = build_domain(domain, size, keywords)
        #: What tells this domain from another, whatever the schedule.
        self.recipe = domain, keywords
        self._join(built, Clock(size, built.presets(), **common), spread_over)

    def _join(self, domain: BatchDomain, clock: Clock, threads: Threads) -> None:
        self.domain, self.clock, self.all = domain, clock, clock.lanes
        domain.threads, space = threads, domain.action_space
        self.validate = action_rules.validator(space, threads)
        self._choices = int(space.n) if isinstance(space, spaces.Discrete) else 0
        self.log = ActionLog(clock, domain.max_steps)
        # Our compiled rules give no NaN, and are too quick to be looked over.
        self.may_give_nan = isinstance(domain, LiftedDomain) or not is_ours(type(domain))
        self._looks_for_nan = self.may_give_nan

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

    def play(self, lanes: Array, actions: Array) -> StepResult:
        """Play actions that ``validate`` returned. A lane that is done begins its next instance."""
        if dealer := self.clock.dealer:  # compiled rules move a cursor on without the clock
            dealer.deal(self.clock.cursors, lanes[self.clock.cursors["done"][lanes]])
        observations, rewards, terminated, truncated, masks, feedback = self.domain.step_or_begin(
            self.clock, lanes, actions
        )
        self.log.add(lanes, actions)
        if self._looks_for_nan:
            self._mention_nan(observations)
        info = self.clock.info(lanes)
        if self._choices:
            info["action_mask"] = self._all_legal(lanes) if masks is None else masks
        if feedback is not None:
            info["target"], info["target_mask"] = feedback
        return observations, rewards, terminated, truncated, info

    def play_one(self, lane: Array, action: Any) -> tuple[Any, float, bool, bool, Info]:
        """Check and play the action of the one lane in ``lane``, as a single environment does."""
        seen, rewards, ended, cut, infos = self.play(lane, self.validate([action], 1))
        return take(seen, 0), rewards.item(), ended.item(), cut.item(), only_info(infos)

    def observe(self, lanes: Array) -> Batch:
        """The observations."""
        observations = self.domain.observe(lanes)
        if self._looks_for_nan:
            self._mention_nan(observations)
        return observations

    def first_info(self, lanes: Array) -> Info:
        """The infos at the start of an instance."""
        info = self.clock.info(lanes)
        if self._choices:
            info["action_mask"] = self.action_mask(lanes)
        if self.domain.instructions is not None:
            info["instructions"] = self.instructions(lanes)
        return info

    def instructions(self, lanes: Array) -> Array:
        """A text domain's instructions, once for each lane."""
        return objects([self.domain.instructions] * len(lanes))

    def action_mask(self, lanes: Array) -> Array:
        """1 for each legal choice. With several choices an action, theirs stand side by side."""
        space = self.domain.action_space
        if self._choices:
            masks = self.domain.action_mask(lanes)
            return self._all_legal(lanes) if masks is None else masks
        if isinstance(space, spaces.MultiDiscrete):
            return np.ones((len(lanes), space.nvec.sum()), np.int8)
        if isinstance(space, spaces.MultiBinary):
            return np.ones((len(lanes), 2 * np.prod(space.shape)), np.int8)
        raise ConfigError(f"only discrete actions have masks, and these are {space}")

    def truth(self, lanes: Array) -> dict[str, Batch]:
        """Everything hidden: the world's key, the concept, its parameters and the luck."""
        self.clock.require_started()
        place = {name: self.clock.cursors[name][lanes] for name in ("world", "concept")}
        return {**place, **self.domain.parameters(lanes), **self.domain.luck(lanes)}

    def render(self, lane: int, mode: str) -> Any:
        """A lane as text or as an image."""
        self.clock.require_started()
        if mode == "ansi":
            return self.domain.describe(lane)
        picture = self.domain.picture(lane)
        if picture is None:
            from clenvs.core.env.text.lettering import text_picture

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

    def _mention_nan(self, observations: Batch) -> None:
        """Only a warning, since a user's agent or wrapper may take NaN for a missing value."""
        if found := returns.first_nan(observations):
            name = type(as_written(self.domain)).__name__
            warnings.warn(f"the domain {name} gave NaN as observation{found[1]}", stacklevel=1)
            self._looks_for_nan = False

    def _all_legal(self, lanes: Array) -> Array:
        return np.ones((len(lanes), self._choices), np.int8)

    def __deepcopy__(self, memo: dict[int, Any]) -> "Lanes":
        # Within one process nothing can have moved, and a world is quicker to copy than to build.
        twin = memo[id(self)] = object.__new__(Lanes)
        vars(twin).update(copy.deepcopy(vars(self), memo))
        return twin

    def __getstate__(self) -> dict[str, Any]:
        domain, state = self.domain, {"recipe": self.recipe, "clock": self.clock}
        author = as_written(domain)
        # Release 0.1.0 pickled every domain whole. The actions of such a pickle are unknown, so it
        # stays whole until the instances that it was in have ended.
        if not is_ours(type(author)) or (actions := self.log.current()) is None:
            return {**state, "domain": domain}
        return {
            **state,
            "contents": author.file_contents(self.recipe[1]),
            "threads": domain.threads.count,
            "actions": actions,
            "extra": domain.get_extra_state(),
            "revision": domain.revision,
            "observations": self._sample(),
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.recipe, clock = state["recipe"], state["clock"]
        if "domain" in state:
            self._join(domain := state["domain"], clock, domain.threads)
            cls = type(as_written(domain))
            if is_ours(cls) and cls.revision > domain.revision:  # its state is old, its code new
                self._warn(f"it had revision {domain.revision}, and now has {cls.revision}")
                domain.revision = cls.revision
            return
        name, keywords = self.recipe
        domain = build_domain(name, len(clock.lanes), keywords | state["contents"])
        self._join(domain, clock, Threads(state["threads"]))
        if clock.started:
            clock.rewind()
            domain.begin(self.all, clock.cursors)
            for lanes, actions in state["actions"]:
                self.play(lanes, actions)
        if state["extra"] is not None:
            domain.set_extra_state(state["extra"])
        if domain.revision != state["revision"]:
            self._warn(f"it had revision {state['revision']}, and now has {domain.revision}")
        elif not data_equivalence(self._sample(), state["observations"]):
            self._warn("what it was built from has changed, or a game in it is not deterministic")

    def _warn(self, cause: str) -> None:
        name = self.recipe[0]
        warnings.warn(f"the domain {name} does not go on as it was pickled: {cause}", stacklevel=3)

    def _sample(self) -> Batch:
        """What a few lanes observe, by which a rebuilt domain is checked."""
        return self.domain.observe(self.all[:_SAMPLED]) if self.clock.started else None


def common_keywords(domain: str | type, keywords: Mapping[str, Any]) -> dict[str, Any]:
    """Those of the keywords that are the clock's, and not the domain's.

    A user's domain keeps a ``timing`` or a ``salt`` that its constructor names. One that takes any
    keyword keeps the values that the clock has no use for.
    """
    common = {name: keywords[name] for name in CLOCK_KEYWORDS if name in keywords}
    for name in common.keys() & {"timing", "salt"}:
        cls, value = loaded(domain), common[name]
        named, takes_any = checks.keywords_of(cls) if isinstance(cls, type) else ([], False)
        is_usable = isinstance(value, str) and (name == "salt" or value.lower() in TIMINGS)
        if name in named or (takes_any and not is_ours(cls) and not is_usable):
            del common[name]
    return common


def takes_device(domain: str | type) -> bool:
    """Whether ``device`` is a keyword of a user's domain. Otherwise it is the environment's."""
    cls = loaded(domain)
    if not isinstance(cls, type) or is_ours(cls):
        return False
    named, takes_any = checks.keywords_of(cls)
    return "device" in named or takes_any


def build_domain(domain: str | type, size: int, keywords: dict[str, Any]) -> BatchDomain:
    """A batch of a domain, from its class or its ``"module:Class"`` string."""
    cls = loaded(domain)
    if not (isinstance(cls, type) and issubclass(cls, Domain | BatchDomain)):
        raise ConfigError(f"{domain!r} is not a subclass of clenvs.Domain or clenvs.BatchDomain")
    if inspect.isabstract(cls):
        raise ConfigError(
            f"{cls.__name__} must define {', '.join(sorted(cls.__abstractmethods__))}"
        )
    if "autoreset_mode" in keywords:
        raise ConfigError("autoreset_mode is a keyword of the native vector environment only")
    if "device" in keywords and not takes_device(cls):
        raise ConfigError("device is a keyword of the native vector environment only")
    batched = issubclass(cls, BatchDomain)
    if "frameskip" in keywords:  # from TorchRL
        named, takes_any = checks.keywords_of(cls)
        if not ("frameskip" in named or takes_any):
            raise UnexpectedKeywordError(
                "the domain got an unexpected keyword argument 'frameskip'"
            )
    checks.keywords("environment keyword", keywords, cls, int(batched), *KEYWORDS)
    if issubclass(cls, BatchDomain):
        return cls(size, **keywords)
    return LiftedDomain(size, functools.partial(cls, **keywords))
