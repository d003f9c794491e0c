"""The audit: tests by experiment whether an environment can measure continual learning."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from clenvs.core.batches import Array
from clenvs.core.config.errors import ConfigError, IncompatibleError
from clenvs.core.env.schedule import Schedule
from clenvs.evaluation.audit.findings import Audit, Check, Claim
from clenvs.evaluation.audit.trials import CopyingFactory, Trials
from clenvs.evaluation.play.env_config import EnvConfig, seed_array
from clenvs.evaluation.play.progress import progress_bar
from clenvs.evaluation.stats import metrics
from clenvs.evaluation.stats.intervals import Estimate, estimate

#: The least share of the oracle's lead over random that the heuristic must leave open.
HEADROOM = 0.1
#: The most of the headroom, or of the gain, that may come from other worlds.
CARRY_OVER = 0.25

_ARMS = 11


def audit(
    id: str,
    agent: Any = None,
    seeds: int | Iterable[int] | None = None,
    *,
    env_kwargs: Mapping[str, Any] | None = None,
    agent_kwargs: Mapping[str, Any] | None = None,
    progress: bool | None = None,
) -> Audit:
    """Test whether an environment can measure continual learning, by five checks.

    ``docs/own-domain.md`` explains each check, and what to change if it fails.

    Args:
        id: A registered id, or its short form.
        agent: The learner to test with, in any form that ``evaluate`` takes. By default, the id's
            ``adaptive``.
        seeds: A count of worlds, or their seeds. By default, the domain's ``audit_worlds``.
        env_kwargs: Keywords of the environment.
        agent_kwargs: Keywords of the agent's constructor.
        progress: Whether to show a progress bar; by default, on a terminal.

    Returns:
        An ``Audit``. A check that fails raises nothing.
    """
    config = EnvConfig(id, env_kwargs)
    worlds = seed_array(config.prototype.audit_worlds if seeds is None else seeds)
    if len(worlds) < 2:
        raise ConfigError("the audit needs at least 2 seeds: one lifetime has no interval")
    learner = None
    if agent is not None or config.baseline("adaptive"):
        learner = CopyingFactory("adaptive" if agent is None else agent, config.id, agent_kwargs)
        if learner.privileged:
            raise ConfigError(f"{learner.name} is privileged: the audit needs an agent that learns")
    with progress_bar(_ARMS * len(worlds) * len(config.terms.schedule), progress) as report:
        checks = _checks(Trials(config, learner, worlds, report))
    return Audit(config.terms, learner.name if learner else "adaptive", len(worlds), checks)


def _checks(trials: Trials) -> dict[str, Check]:
    lead, name = trials.lead, trials.learner.name if trials.learner else "adaptive"
    window, whole = trials.config.terms.window, metrics.whole_lifetime
    spans = metrics.spans_of(window)
    arriving, returning = spans["sample_efficiency"], spans["stability"]

    def fresh(schedule: Schedule) -> list[slice]:
        return [slice(0, trials.fresh_instances)]

    def drifted(schedule: Schedule) -> list[slice]:
        return metrics.whole_phases(schedule, schedule.arrivals)

    def late(schedule: Schedule) -> list[slice]:
        return metrics.second_halves(schedule, [0, *schedule.arrivals])

    def early(schedule: Schedule) -> list[slice]:
        firsts = metrics.first_windows(schedule, [0, *schedule.arrivals], window)
        pairs = zip(firsts, late(schedule), strict=True)
        return [slice(first.start, min(first.stop, last.start)) for first, last in pairs]

    def gain(spans: metrics.Spans) -> Array:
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
