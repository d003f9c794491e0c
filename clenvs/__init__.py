"""Continual-learning environments: how much does an agent learn in a world that drifts?

Importing the package registers its ids. Everything heavy is imported on first use.
"""

import importlib
from typing import TYPE_CHECKING, Any

from clenvs import catalog
from clenvs.core.errors import AgentError, ConfigError
from clenvs.core.registry import register, register_agent
from clenvs.core.schedule import Phase, Schedule

if TYPE_CHECKING:
    from clenvs.core.agent import Agent as Agent
    from clenvs.core.agent import BatchAgent as BatchAgent
    from clenvs.core.agent import Step as Step
    from clenvs.core.agent_factory import make_agent as make_agent
    from clenvs.core.domain import BatchDomain as BatchDomain
    from clenvs.core.domain import Domain as Domain
    from clenvs.core.domain import Outcome as Outcome
    from clenvs.evaluation.agent_check import check_agent as check_agent
    from clenvs.evaluation.audit import audit as audit
    from clenvs.evaluation.carg import carg as carg
    from clenvs.evaluation.certificates import examine as examine
    from clenvs.evaluation.comparison import compare as compare
    from clenvs.evaluation.evaluate import evaluate as evaluate
    from clenvs.evaluation.evaluate import score as score
    from clenvs.evaluation.intervals import Estimate as Estimate
    from clenvs.evaluation.result import Result as Result
    from clenvs.suite.results import load as load

__version__ = "0.1.0"

_HOMES = {
    "Agent": "core.agent",
    "BatchAgent": "core.agent",
    "Step": "core.agent",
    "make_agent": "core.agent_factory",
    "BatchDomain": "core.domain",
    "Domain": "core.domain",
    "Outcome": "core.domain",
    "check_agent": "evaluation.agent_check",
    "evaluate": "evaluation.evaluate",
    "score": "evaluation.evaluate",
    "Estimate": "evaluation.intervals",
    "Result": "evaluation.result",
    "compare": "evaluation.comparison",
    "load": "suite.results",
    "audit": "evaluation.audit",
    "examine": "evaluation.certificates",
    "carg": "evaluation.carg",
}

__all__ = ["AgentError", "ConfigError", "Phase", "Schedule", "register", "register_agent"]
__all__ += list(_HOMES)


def __getattr__(name: str) -> Any:
    if name in ("agents", "wrappers"):
        return importlib.import_module(f"clenvs.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'clenvs' has no attribute {name!r}")
    globals()[name] = getattr(importlib.import_module(f"clenvs.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted([*globals(), *_HOMES])


catalog.register_all()
