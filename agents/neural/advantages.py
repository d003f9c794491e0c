"""Generalised advantage estimates (Schulman et al., 2016)."""

from typing import Any

from clenvs.core.batches import Array
from clenvs.core.kernels.arrays import Numbers, zeros
from clenvs.core.kernels.jit import inlined
from clenvs.core.kernels.rows import for_rows


def generalised_advantages(
    rewards: Any,
    values: Any,
    next_values: Any,
    discounts: Any,
    traces: Any,
    lanes: tuple[Numbers, int] | None = None,
) -> Any:
    """A_t = r_t + discount_t next_value_t - value_t + discount_t trace_t A_{t+1}.

    All are arrays or tensors whose first axis is time, but that ``discounts`` may be one number. A
    trace is λ where the episode goes on, and 0 where it ends. Added to the values, the estimates
    are TD(λ) returns; if each value is the largest Q, they are Peng's Q(λ).

    With ``lanes``, they are queues by steps instead, and a queue holds several lanes' steps in
    turn. ``lanes`` is then each step's lane, and the number of lanes in a queue.
    """
    advantages, decays = rewards + discounts * next_values - values, discounts * traces
    if lanes is None:
        for step in reversed(range(len(advantages) - 1)):
            advantages[step] += decays[step] * advantages[step + 1]
    else:
        later = zeros(advantages, (len(advantages), lanes[1]))
        for_rows(_carry_back, len(advantages), advantages, decays, lanes[0], later)
    return advantages


@inlined
def _carry_back(queue: int, advantages: Array, decays: Array, lanes: Array, later: Array) -> None:
    for step in range(advantages.shape[1] - 1, -1, -1):
        advantages[queue, step] += decays[queue, step] * later[queue, lanes[queue, step]]
        later[queue, lanes[queue, step]] = advantages[queue, step]
