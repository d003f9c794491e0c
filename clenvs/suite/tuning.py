"""Tunes a suite's agents on the training split, and gives each environment its winners.

The tries are a store of their own, within the suite's. They have no stateless arm, and no
baselines: those are the same for all tries, and so can't change their order.
"""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from clenvs.core.config.errors import ConfigError
from clenvs.core.env.schedule import Schedule
from clenvs.evaluation.stats import metrics
from clenvs.evaluation.stats.arm import Arm
from clenvs.evaluation.stats.result import Result
from clenvs.suite import identity
from clenvs.suite.choices import AgentChoice, EnvChoice, Suite, Tuning, within
from clenvs.suite.plan import Plan, config_of, make_plan
from clenvs.suite.results import Results
from clenvs.suite.store import Key, Store


def plan_tries(suite: Suite, elsewhere: bool, offline: bool = False) -> Plan:
    """Every try of every agent, on each environment's training split."""
    assert suite.tuning is not None
    tries = [each for agent in suite.agents for each in agent.tries]
    with within(suite.source):
        envs = [_for_training(env, suite.tuning) for env in suite.envs]
    return make_plan(replace(suite, envs=envs, agents=tries), elsewhere, False, offline)


def with_winners(suite: Suite, plan: Plan, store: Store, unfinished: set[Key]) -> Suite:
    """The suite, in which each tuned agent has its best try's keywords in each environment.

    It is left out of one where a try has failed, or is ``unfinished``: it would have had fewer.
    """
    results, pairs = Results(store), {pair.key: pair for pair in plan.pairs}
    agents = [agent for agent in suite.agents if not agent.tries]
    for agent in (agent for agent in suite.agents if agent.tries):
        for env in suite.envs:
            keys = [(env.label, each.label) for each in agent.tries]
            if any(key not in pairs or key in unfinished for key in keys):
                continue
            seeds = pairs[keys[0]].env.seeds
            metric = env.ranked_by or pairs[keys[0]].config.terms.ranked_by
            scores = [_score(results, key, seeds, metric) for key in keys]
            # One that diverged, or whose memory is amiss, wins only among its like.
            best = max(range(len(keys)), key=lambda n: (not store.warnings(keys[n]), scores[n]))
            record = {"worlds": len(seeds), "winner": best, "scores": scores}
            record |= identity.plain({"tries": [each.point for each in agent.tries]})
            keywords = agent.tries[best].keywords
            agents.append(
                AgentChoice(agent.label, agent.name, keywords, env=env.label, tuned=record)
            )
    order = [agent.label for agent in suite.agents]
    return replace(suite, agents=sorted(agents, key=lambda agent: order.index(agent.label)))


def agents_of(suite: Suite, tries: Iterable[Key]) -> set[Key]:
    """The pairs that these are tries of."""
    labels = {each.label: agent.label for agent in suite.agents for each in agent.tries}
    return {(env, labels[label]) for env, label in tries}


def _for_training(env: EnvChoice, tuning: Tuning) -> EnvChoice:
    own: dict[str, Any] = {"split": "train"}
    with within(f"envs: {env.label}"):
        terms = config_of(env).terms
        if "gain" in (metric := env.ranked_by or terms.ranked_by):
            raise ConfigError("tuning plays no stateless arm, so it can't rank by a gain")
        if terms.split == "train":
            raise ConfigError("tuning takes the training split, so the results need the test split")
        if tuning.phases and tuning.phases < len(terms.schedule.phases):
            first = Schedule(terms.schedule.phases[: tuning.phases], terms.schedule.name)
            if not metrics.is_defined(metric, first):
                raise ConfigError(f"{metric} needs more than tuning's {tuning.phases} phases")
            own |= {"schedule": first, "stretch": 1}
    others = {key: each for key, each in env.keywords.items() if key.lower() not in own}
    return replace(env, keywords=others | own, seeds=tuning.seeds)


def _score(results: Results, key: Key, seeds: Any, metric: str) -> float:
    """The ranking metric before it is normalized, or the reward where that is undefined."""
    arm = results.arm(key, "stateful", seeds)
    assert arm is not None
    zeros = np.zeros_like(arm.rewards)
    terms = results.terms(key[0])
    result = Result.of_arms(
        terms, key[1], seeds, arm, Arm(zeros), heuristic=zeros, oracle=zeros + 1
    )
    found = result.metrics[metric] or result.reward
    assert found is not None
    return found.mean
