"""Gives the keywords of a command line to those of a suite's agents that take them."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from clenvs.core.config import checks, registry
from clenvs.core.config.errors import ConfigError, IncompatibleError, unknown
from clenvs.core.config.loading import loaded
from clenvs.suite.choices import AgentChoice, Suite, within


def with_keywords(suite: Suite, keywords: Mapping[str, Any]) -> Suite:
    """The suite with these keywords in place of its own. Each must be some agent's."""
    given = {key.lower(): value for key, value in keywords.items()}
    for key in suite.required.keys() - given.keys():
        raise ConfigError(f"the suite {suite.source} needs a {key}: {suite.required[key]}")
    if not given:
        return suite
    if len(given) < len(keywords):
        raise ConfigError("--agent-arg has a keyword twice, in different letter cases")
    with within(suite.source):
        taken = {agent.label: _keywords_of(agent, suite) for agent in suite.agents}
    known = sorted({name for names in taken.values() for name in names})
    for key in given.keys() - set(known):
        raise unknown(f"argument of the agents of {suite.source}:", key, known)

    def changed(agent: AgentChoice, own: dict[str, Any]) -> AgentChoice:
        for key in own.keys() & map(str.lower, agent.point):
            raise ConfigError(f"{key} is in the grid of {agent.label}, so --agent-arg can't set it")
        kept = {key: value for key, value in agent.keywords.items() if key.lower() not in own}
        tries = tuple(changed(each, own) for each in agent.tries)
        return replace(agent, keywords=kept | own, tries=tries)

    agents = [
        changed(agent, {key: value for key, value in given.items() if key in taken[agent.label]})
        for agent in suite.agents
    ]
    return replace(suite, agents=agents)


def _keywords_of(agent: AgentChoice, suite: Suite) -> set[str]:
    """The keywords that an agent names on every environment that it can play, in lower case."""
    found = []
    for env in suite.envs:
        try:
            named = registry.resolve_agent(agent.name, env.id).agent
        except IncompatibleError:
            continue
        cls = loaded(named)
        names = checks.keywords_of(cls, 3)[0] if isinstance(cls, type) else []
        found.append({name.lower() for name in names})
    return set.intersection(*found) if found else set()
