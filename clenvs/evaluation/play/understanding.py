"""Finds a text run whose results come from lost replies, and not from what the agent can do."""

from typing import Any

import numpy as np

from clenvs.core.agent.base import Step
from clenvs.core.batches import Array
from clenvs.core.env.text.domain import REFUSAL
from clenvs.evaluation.stats.cost import Ledger

#: The count that is shown with the cost.
COUNT = "replies_not_understood"
#: What the ``command`` agent counts, of its ``calls``, and the share of them that is let pass.
FAILED, MOST_FAILED = "failed_instances", 0.03
#: Every such finding says one of these. A store keeps its text alone, so none has a number.
DEFAULT_MOVES, ITS_MODEL = "the id's default moves", "the model of"


def not_understood(step: Step) -> Array:
    """Whether each reply of a step was empty, or was refused by the id."""

    def is_lost(reply: Any, answer: Any) -> bool:
        return not str(reply).strip() or (isinstance(answer, str) and answer.startswith(REFUSAL))

    return np.array(list(map(is_lost, step.action, step.next_observation)), bool)


def of_replies(agent: str, part: str, costs: Ledger, has_model: bool) -> str | None:
    """The finding for a ``part`` of a run with these costs, if most of its replies were lost."""
    if COUNT not in costs or 2 * costs[COUNT].sum() <= costs["steps"].sum():
        return None
    advice = ": a language model may need a higher max_tokens, or tools=true" * has_model
    return (
        f"most replies of {agent} in {part} were empty or not understood, so its score is "
        f"largely that of {DEFAULT_MOVES}. Read a transcript{advice}"
    )


def of_program(agent: str, part: str, costs: Ledger) -> str | None:
    """The finding for a ``part`` of a run with these costs, if a program often failed."""
    if FAILED not in costs or costs[FAILED].sum() <= MOST_FAILED * np.sum(costs.get("calls", 0)):
        return None
    return (
        f"the program of {agent} crashed, ran out of time or left early in more than a few "
        f"percent of a world's instances in {part}. That leaves the rest to {DEFAULT_MOVES}, or "
        "loses the notes. Read its output in a transcript: it may need a higher timeout"
    )


def of_updates(agent: str, costs: Ledger, instances: int) -> str | None:
    """The finding for a language agent whose memory learned nothing from most instances."""
    if 2 * np.sum(costs.get("lost_updates", 0)) <= instances:
        return None
    return (
        f"{ITS_MODEL} {agent} gave no usable answer to most updates of its memory. Read a "
        "transcript: it may need a higher max_tokens, or keep_cut_off=true"
    )


def of_prompts(agent: str, costs: Ledger) -> str | None:
    """The finding for a language agent whose server seems to have cut prompts."""
    if not np.any(costs.get("truncated_prompts", 0)):
        return None
    return (
        f"{ITS_MODEL} {agent} seems to have read only a part of some prompts: widen the server's "
        "window, for Ollama with OLLAMA_CONTEXT_LENGTH, or lower max_prompt_characters"
    )
