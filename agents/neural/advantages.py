"""Generalised advantage estimates (Schulman et al., 2016)."""

from typing import Any


def generalised_advantages(
    rewards: Any, values: Any, next_values: Any, discounts: Any, traces: Any
) -> Any:
    """A_t = r_t + discount_t next_value_t - value_t + discount_t trace_t A_{t+1}.

    All are arrays or tensors whose first axis is time, but that ``discounts`` may be one number. A
    trace is λ where the episode goes on, and 0 where it ends. Added to the values, the estimates
    are TD(λ) returns; if each value is the largest Q, they are Peng's Q(λ).
    """
    advantages, decays = rewards + discounts * next_values - values, discounts * traces
    for step in reversed(range(len(advantages) - 1)):
        advantages[step] += decays[step] * advantages[step + 1]
    return advantages
