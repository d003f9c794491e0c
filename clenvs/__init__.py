"""Continual-learning environments: how much does an agent learn in a world that drifts?

Importing the package registers its ids. Everything heavy is imported on first use.
"""

import importlib
from typing import TYPE_CHECKING, Any

from clenvs import catalog, moved
from clenvs.core.config.errors import (
    AgentError,
    ConfigError,
    DivergenceWarning,
    MemoryWarning,
    ReplyWarning,
    SandboxWarning,
)
from clenvs.core.config.registry import register, register_agent
from clenvs.core.env.schedule import Phase, Schedule
from clenvs.version import __version__ as __version__

if TYPE_CHECKING:
    from clenvs.core.agent.base import Agent as Agent
    from clenvs.core.agent.base import BatchAgent as BatchAgent
    from clenvs.core.agent.base import Step as Step
    from clenvs.core.agent.making import make_agent as make_agent
    from clenvs.core.env.batch_domain import BatchDomain as BatchDomain
    from clenvs.core.env.domain import Domain as Domain
    from clenvs.core.env.domain import Outcome as Outcome
    from clenvs.evaluation.audit.agent_check import check_agent as check_agent
    from clenvs.evaluation.audit.checks import audit as audit
    from clenvs.evaluation.certificates.carg import carg as carg
    from clenvs.evaluation.certificates.examiner import examine as examine
    from clenvs.evaluation.evaluate import evaluate as evaluate
    from clenvs.evaluation.histories.write import histories as histories
    from clenvs.evaluation.scoring.probes import add_probes as add_probes
    from clenvs.evaluation.scoring.score import score as score
    from clenvs.evaluation.stats.comparison import compare as compare
    from clenvs.evaluation.stats.intervals import Estimate as Estimate
    from clenvs.evaluation.stats.result import Result as Result
    from clenvs.suite.published import published as published
    from clenvs.suite.results import load as load

_HOMES = {
    "Agent": "core.agent.base",
    "BatchAgent": "core.agent.base",
    "Step": "core.agent.base",
    "make_agent": "core.agent.making",
    "BatchDomain": "core.env.batch_domain",
    "Domain": "core.env.domain",
    "Outcome": "core.env.domain",
    "check_agent": "evaluation.audit.agent_check",
    "evaluate": "evaluation.evaluate",
    "score": "evaluation.scoring.score",
    "add_probes": "evaluation.scoring.probes",
    "histories": "evaluation.histories.write",
    "Estimate": "evaluation.stats.intervals",
    "Result": "evaluation.stats.result",
    "compare": "evaluation.stats.comparison",
    "load": "suite.results",
    "published": "suite.published",
    "audit": "evaluation.audit.checks",
    "examine": "evaluation.certificates.examiner",
    "carg": "evaluation.certificates.carg",
}

__all__ = ["AgentError", "ConfigError", "DivergenceWarning", "MemoryWarning", "ReplyWarning"]
__all__ += ["Phase", "SandboxWarning", "Schedule"]
__all__ += ["register", "register_agent", *_HOMES]


def __getattr__(name: str) -> Any:
    if name in ("agents", "wrappers"):
        return importlib.import_module(f"clenvs.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'clenvs' has no attribute {name!r}")
    globals()[name] = getattr(importlib.import_module(f"clenvs.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted([*globals(), *_HOMES])


moved.install()
catalog.register_all()
