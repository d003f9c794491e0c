"""The audit: tests by experiment whether an environment can measure continual learning."""

import copy
import functools
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from clenvs.core.agent import BatchAgent, Step
from clenvs.core.agent_adapters import RelayAgent
from clenvs.core.agent_factory import AgentFactory
from clenvs.core.batches import Array, Batch, Info
from clenvs.core.errors import ConfigError, IncompatibleError
from clenvs.core.schedule import Schedule
from clenvs.evaluation import metrics
from clenvs.evaluation.arm import ArmRun, play_arm
from clenvs.evaluation.intervals import Estimate, estimate
from clenvs.evaluation.progress import Report, progress_bar
from clenvs.evaluation.setting import Setting, Terms, seed_array

#: The least share of the oracle's lead over random that the heuristic must leave open.
HEADROOM = 0.1
#: The most of the headroom, or of the gain, that may come from other worlds.
CARRY_OVER = 0.25

_ANOTHER_WORLD = 1 << 40  # flipping this bit of a seed gives another world
_ARMS = 11


class Claim(NamedTuple):
    """One thing that a check needs to be true. ``passed`` is None if it could not be tested."""

    text: str
    passed: bool | None
    estimate: Estimate | None = None
    skipped: str | None = None

    def to_dict(self) -> dict[str, Any]:
        limits = self.estimate._asdict() if self.estimate else dict.fromkeys(Estimate._fields)
        return {"passed": self.passed, **limits, "skipped": self.skipped}


@dataclass(frozen=True)
class Check:
    """A check fails if any of its claims does, and passes only if all were tested and hold."""

    claims: list[Claim]

    @property
    def deciding(self) -> Claim:
        """The first claim that failed, or else that was skipped, or else the first."""
        return min(self.claims, key=lambda claim: (False, None, True).index(claim.passed))

    @property
    def passed(self) -> bool | None:
        return self.deciding.passed

    def to_dict(self) -> dict[str, Any]:
        claims = [{"claim": claim.text, **claim.to_dict()} for claim in self.claims]
        return {**self.deciding.to_dict(), "claims": claims}


@dataclass(frozen=True)
class Audit:
    """The checks of one environment, by name."""

    terms: Terms
    agent: str
    worlds: int
    checks: dict[str, Check]

    @property
    def passed(self) -> bool:
        """Whether every check was run and holds."""
        return all(check.passed for check in self.checks.values())

    @property
    def failed(self) -> list[str]:
        """The checks that were run and do not hold."""
        return [name for name, check in self.checks.items() if check.passed is False]

    def to_dict(self) -> dict[str, Any]:
        """What ``clenvs audit --json`` prints."""
        checks = {name: check.to_dict() for name, check in self.checks.items()}
        return {
            "checks": checks,
            "agent": self.agent,
            "worlds": self.worlds,
            **self.terms.to_dict(),
        }


def audit(
    id: str,
    agent: Any = None,
    seeds: int | Iterable[int] | None = None,
    *,
    env_kwargs: Mapping[str, Any] | None = None,
    agent_kwargs: Mapping[str, Any] | None = None,
    progress: bool | None = None,
) -> Audit:
    """Run the five checks, with ``agent`` in the place of ``adaptive`` if one is given."""
    setting = Setting(id, env_kwargs)
    worlds = seed_array(setting.traits.audit_worlds if seeds is None else seeds)
    if len(worlds) < 2:
        raise ConfigError("the audit needs at least 2 seeds: one lifetime has no interval")
    learner = None
    if agent is not None or setting.baseline("adaptive"):
        learner = _Copying("adaptive" if agent is None else agent, setting.id, agent_kwargs)
        if learner.privileged:
            raise ConfigError(f"{learner.name} is privileged: the audit needs an agent that learns")
    with progress_bar(_ARMS * len(worlds) * len(setting.terms.schedule), progress) as report:
        checks = _checks(_Trials(setting, learner, worlds, report))
    return Audit(setting.terms, learner.name if learner else "adaptive", len(worlds), checks)


def _checks(trials: "_Trials") -> dict[str, Check]:
    schedule, window = trials.setting.terms.schedule, trials.setting.terms.window
    lead, name = trials.lead, trials.learner.name if trials.learner else "adaptive"
    whole, fresh = [slice(0, len(schedule))], [slice(0, trials.fresh_instances)]
    new, drifted = [0, *schedule.arrivals], metrics.whole_phases(schedule, schedule.arrivals)
    late = metrics.second_halves(schedule, new)
    early = [
        slice(first.start, min(first.stop, last.start))
        for first, last in zip(metrics.first_windows(schedule, new, window), late, strict=True)
    ]
    arriving = metrics.first_windows(schedule, schedule.arrivals, window)
    returning = metrics.first_windows(schedule, schedule.returns, window)

    def gain(spans: list[slice]) -> Array:
        return lead("stateful", "stateless", spans)

    claims = {
        "headroom": [
            _claim(
                f"the oracle beats heuristic by over {HEADROOM:g} of its lead over random",
                lambda: estimate(
                    lead("oracle", "heuristic", whole), lead("oracle", "random", whole)
                ),
                above=HEADROOM,
            ),
            _claim(
                "the oracle beats heuristic", lambda: estimate(lead("oracle", "heuristic", whole))
            ),
            _claim(
                f"a lifetime in another world closes under {CARRY_OVER:g} of that gap",
                lambda: estimate(
                    lead("moved", "heuristic", whole), lead("oracle", "heuristic", whole)
                ),
                below=CARRY_OVER,
            ),
        ],
        "shared_structure": [
            _claim(f"{name} has a gain", lambda: estimate(gain(whole))),
            _claim(
                f"fresh worlds leave under {CARRY_OVER:g} of that gain",
                lambda: estimate(lead("fresh stateful", "fresh stateless", fresh), gain(fresh)),
                below=CARRY_OVER,
            ),
        ],
        "learning_signal": [
            _claim("the gain grows within a phase", lambda: estimate(gain(late) - gain(early)))
        ],
        "plasticity": [
            _claim(
                f"after a drift, {name} beats stubborn",
                lambda: estimate(lead("stateful", "stubborn", drifted)),
            )
        ],
        "stability": [
            _claim(
                f"when a concept returns, {name} beats forgetful",
                lambda: estimate(lead("stateful", "forgetful", returning)),
            ),
            _claim(
                "the first window's gain is larger after a return than after a new concept",
                lambda: estimate(gain(returning) - gain(arriving)),
            ),
        ],
    }
    return {check: Check(own) for check, own in claims.items()}


def _claim(
    text: str,
    measure: Callable[[], Estimate | None],
    above: float = 0.0,
    below: float | None = None,
) -> Claim:
    """Test that a whole interval lies above a bound, or below one. An undefined ratio fails."""
    try:
        found = measure()
    except IncompatibleError as error:
        return Claim(text, None, skipped=str(error))
    if found is None or found.low is None or found.high is None:
        return Claim(text, False)
    return Claim(text, found.low > above if below is None else found.high < below, found)


class _Trials:
    """The arms that the checks compare, each played when it is first needed."""

    def __init__(
        self, setting: Setting, learner: AgentFactory | None, seeds: Array, report: Report
    ) -> None:
        self.setting, self.learner, self.seeds, self.report = setting, learner, seeds, report
        length = len(setting.terms.schedule)
        self.fresh_instances = min(length, setting.traits.audit_fresh_instances or length)
        self.rewards = functools.cache(self._play)

    def lead(self, ahead: str, behind: str, spans: list[slice]) -> Array:
        """By how much one arm is ahead of another over some instances, in each lifetime."""
        if not sum(span.stop - span.start for span in spans):
            raise IncompatibleError("the schedule has no such phases")
        self._agent(behind)  # if it is missing, skip before the other arm is played
        first, second = (metrics.mean_over(self.rewards(arm), spans) for arm in (ahead, behind))
        return np.asarray(first - second)

    def _agent(self, arm: str) -> AgentFactory:
        is_learner = arm.endswith(("stateful", "stateless", "moved"))
        factory = self.learner if is_learner else self.setting.baseline(arm)
        if factory is None:
            raise IncompatibleError(f"there is no agent {'adaptive' if is_learner else arm!r}")
        return factory

    def _play(self, arm: str) -> Array:
        setting, factory = self.setting, self._agent(arm)
        if arm == "moved":
            chunks = setting.chunks(self.seeds, factory)
            return np.concatenate([self._moved(factory, chunk) for chunk in chunks])
        if arm.startswith("fresh"):
            schedule = _opening(setting.terms.schedule, self.fresh_instances)
            setting = Setting(
                setting.id, {**setting.keywords, "world": "fresh", "schedule": schedule}
            )
        return play_arm(
            setting, factory, self.seeds, not arm.endswith("stateless"), report=self.report
        ).rewards

    def _moved(self, factory: AgentFactory, seeds: Array) -> Array:
        """Rewards when restored before each instance to the end of another world's lifetime."""
        memory = None
        for stateful, worlds in ((True, seeds ^ _ANOTHER_WORLD), (False, seeds)):
            with closing(ArmRun(self.setting, factory, worlds, stateful, blank=memory)) as run:
                while not run.finished:
                    run.advance()
                    self.report(len(seeds), f"{factory.name}, in another world")
                memory = run.player.snapshot()
        return run.arm.rewards


def _opening(schedule: Schedule, instances: int) -> Schedule:
    """A schedule's first instances."""
    phases = []
    for start, phase in zip(schedule.starts, schedule.phases, strict=False):
        if (length := min(phase.instances, instances - start)) > 0:
            phases.append(phase._replace(instances=length, blend=min(phase.blend, length)))
    return Schedule(phases, schedule.name)


class _Copying(AgentFactory):
    def build(self, *args: Any, **kwargs: Any) -> BatchAgent:
        return _GivenCopies(super().build(*args, **kwargs))


class _GivenCopies(RelayAgent):
    """Hands on copies, so that no view or reference leads back to the domain's hidden state."""

    def act(self, observations: Batch, info: Info, lanes: Array) -> Any:
        return super().act(*copy.deepcopy((observations, info, lanes)))

    def learn(self, step: Step, lanes: Array) -> None:
        super().learn(*copy.deepcopy((step, lanes)))
