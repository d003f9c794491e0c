"""A dry run's bill, as plain data."""

import math
from collections.abc import Collection
from typing import Any

import numpy as np

from clenvs.core.agent.paying import AMOUNTS, Script, is_paying
from clenvs.core.batches import Array
from clenvs.suite.backlog import Backlog
from clenvs.suite.bill import worlds
from clenvs.suite.bill.charges import HABITS, charges_of
from clenvs.suite.bill.scripts import scripts_of
from clenvs.suite.plan import Pair


def billed_envs(backlogs: list[Backlog]) -> set[str]:
    """The environments on which worlds may cost money: those in text, or with an account."""
    return {
        pair.env.label
        for pair in (backlog.pair for backlog in backlogs)
        if pair.config.prototype.instructions is not None or "account" in pair.factory.run_keywords
    }


def forecast(backlogs: list[Backlog], envs: Collection[str]) -> dict[str, Any]:
    """What each pair with work left will be charged, and the worlds needed on ``envs``.

    ``total`` is unknown where any pair is, and ``known`` sums the others.
    """
    scripts: dict[tuple[str, str], list[Script]] = {}
    pairs, amounts = [], []
    for backlog in (each for each in backlogs if each.jobs or each.shared):
        pair = backlog.pair
        place = pair.env.label, pair.config.terms.split  # the tries of tuning have their own worlds
        if is_paying(pair.factory.cls) and place not in scripts:
            scripts[place] = scripts_of(pair.config, pair.env.seeds)
        charges = charges_of(backlog, scripts.get(place, []))
        amounts.append(charges.amounts)
        pairs.append(
            {
                "env": pair.env.label,
                "agent": pair.label,
                "try_of": pair.try_of,
                "lifetimes": sum(len(job.seeds) for job in backlog.jobs),
                "shared_lifetimes": backlog.shared,
                "basis": charges.basis,
                **_named(charges.amounts),
                "longest_prompt": charges.longest_prompt,
                "budget_left": charges.budget,
            }
        )
    stacked = np.reshape(amounts, (-1, len(HABITS), len(AMOUNTS)))
    parts = [_parts(each) for each in stacked]
    tested = {each.pair.env.label: each.pair for each in backlogs if not each.pair.try_of}
    return {
        "pairs": pairs,
        "total": _named(stacked.sum(axis=0)),
        "known": _known(parts),
        "assumptions": {name: habits._asdict() for name, habits in HABITS.items()},
        "worlds_needed": [_worlds_needed(pair) for env, pair in tested.items() if env in envs],
    }


def _worlds_needed(pair: Pair) -> dict[str, Any]:
    """The worlds that it takes to see a difference on a pair's environment. None is unknown."""
    spread = worlds.spread_of(pair.config)
    return {
        "env": pair.env.label,
        "worlds": len(pair.env.seeds),
        "metric": "normalized_reward",
        "difference": worlds.DIFFERENCE,
        "needed": spread and spread.worlds_needed(),
        "needed_for_power": spread and spread.worlds_needed(worlds.POWER),
        "power": worlds.POWER,
        "spread": spread and spread.deviation,
        "measured_in": spread and spread.worlds,
    }


def _parts(amounts: Array) -> dict[str, Array]:
    """Each amount under every habit. Here, input is all that a model reads, cached or not."""
    named = dict(zip(AMOUNTS, amounts.T, strict=True))
    read = named["tokens"] - named["output_tokens"] - named["embedded_tokens"]
    return {"input_tokens": read, **named}


def _named(amounts: Array) -> dict[str, Any]:
    return _plain(_parts(amounts))


def _known(parts: list[dict[str, Array]]) -> dict[str, Any]:
    names = _parts(np.zeros((1, len(AMOUNTS))))
    columns = {
        name: np.reshape([each[name] for each in parts], (-1, len(HABITS))) for name in names
    }
    sums = {name: np.nansum(column, axis=0) for name, column in columns.items()}
    # Nothing but zeros beside an unknown amount is not a known 0.
    is_unknown = {name: np.isnan(columns[name]).any() and not sums[name].any() for name in names}
    return _plain(
        {name: each + (math.nan if is_unknown[name] else 0) for name, each in sums.items()}
    )


def _plain(parts: dict[str, Array]) -> dict[str, Any]:
    """The expected amounts, with the ``low`` and the ``high`` ones beside them."""

    def number(name: str, value: float) -> float | None:
        return None if math.isnan(value) else float(value) if name == "dollars" else round(value)

    found = {
        habit: {name: number(name, each[row]) for name, each in parts.items()}
        for row, habit in enumerate(HABITS)
    }
    return {**found.pop("expected"), **found}
