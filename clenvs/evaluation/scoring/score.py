"""``score``: from the rewards of a user's own loop to a result."""

from collections.abc import Iterable, Mapping
from typing import Any

from clenvs.core.config import checks
from clenvs.core.config.errors import ConfigError
from clenvs.evaluation.evaluate import BASELINES, baseline_revisions, play_baselines
from clenvs.evaluation.play.env_config import EnvConfig, seed_array
from clenvs.evaluation.play.memory_check import warn_of
from clenvs.evaluation.play.progress import progress_bar
from clenvs.evaluation.scoring import findings
from clenvs.evaluation.scoring.policy import is_policy
from clenvs.evaluation.scoring.records import rewards_of
from clenvs.evaluation.scoring.runs import are_runs, score_runs
from clenvs.evaluation.stats.result import Result
from clenvs.wrappers import RecordLifetime
from clenvs.wrappers.chain import is_env


def score(
    id: str,
    stateful: Any,
    stateless: Any,
    seeds: int | Iterable[int] | None = None,
    env_kwargs: Mapping[str, Any] | None = None,
    *,
    name: str = "agent",
    independent: bool = False,
    progress: bool | None = None,
) -> Result:
    """The result of lifetimes that you played in your own loop. The baselines are played here.

    Args:
        id: A registered id, or its short form.
        stateful: A ``RecordLifetime`` wrapper or its ``rewards``, with a lifetime in each row. Or a
            list of training runs: recorded vector environments, each pinned to a world. A run is
            one lifetime, and its rewards are the mean over its lanes.
        stateless: The same for the stateless arm. For runs it may also be the untrained policy, or
            a list with each run's: an agent, or a function from observations and info to actions.
        seeds: Those of the lifetimes; by default the wrappers', the runs' worlds, or 0 to n-1.
        env_kwargs: The keywords that they were played with, but for each run's own ``world``.
        name: The agent's, in the result.
        independent: Says that lifetimes of one lane, all in one world, had no learner in common.
        progress: Whether to show a progress bar; by default, on a terminal.
    """
    checks.flag("independent", independent)
    scorer = score_runs if are_runs(stateful) else _score_rows
    result = scorer(id, stateful, stateless, seeds, env_kwargs, name, independent, progress)
    warn_of(result.warnings, UserWarning)
    return result


def _score_rows(
    id: str,
    stateful: Any,
    stateless: Any,
    seeds: int | Iterable[int] | None,
    env_kwargs: Mapping[str, Any] | None,
    name: str,
    independent: bool,
    progress: bool | None,
) -> Result:
    if is_policy(stateless) and not is_env(stateless):
        raise ConfigError(
            "stateless can be a policy only for training runs: give stateful as a list of recorded "
            "environments, even if there is one"
        )
    config = EnvConfig(id, env_kwargs)
    records = {"stateful": stateful, "stateless": stateless}
    arms = {arm: rewards_of(arm, record, config.terms) for arm, record in records.items()}
    recorded = [list(record.seeds) for record in records.values() if hasattr(record, "seeds")]
    worlds = seed_array(seeds if seeds is not None else next(iter(recorded), len(arms["stateful"])))
    for arm, rewards in arms.items():
        if len(rewards) != len(worlds):
            raise ConfigError(f"{arm} has {len(rewards)} lifetimes, for {len(worlds)} seeds")
    if any(own != worlds.tolist() for own in recorded):
        raise ConfigError("both arms must be recorded with the given seeds, in the same order")

    independent |= isinstance(stateful, RecordLifetime)  # a single environment has no lanes
    names = [name for name in BASELINES if config.baseline(name)]
    with progress_bar(len(names) * arms["stateful"].size, progress) as report:
        baselines = play_baselines(config, names, worlds, None, report)
    return Result(
        config.terms,
        name,
        worlds,
        arms["stateful"],
        arms["stateless"],
        drawn_phases=config.phases(worlds),
        drawn_concepts=config.concepts(worlds),
        baseline_revisions=baseline_revisions(config),
        warnings=() if independent else findings.one_world(name, len(worlds), config.terms),
        **baselines,
    )
