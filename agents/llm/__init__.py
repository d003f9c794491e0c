"""Language-model agents, which differ only in what they carry from one instance to the next."""

from clenvs.agents.llm.agent import LanguageAgent
from clenvs.agents.llm.memory import Memory
from clenvs.agents.llm.metered import MeteredModel
from clenvs.agents.llm.model import OverlongError, Reply, Usage
from clenvs.agents.llm.transcript import Transcript

__all__ = [
    "LanguageAgent",
    "Memory",
    "MeteredModel",
    "OverlongError",
    "Reply",
    "Transcript",
    "Usage",
]
