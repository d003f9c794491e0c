"""Measure the remedy ``experts``, and print its tables for docs/results.md.

    python scripts/experiments/experts.py spectrum
    python scripts/experiments/experts.py others
    python scripts/experiments/experts.py poker

On Spectrum it meets ``online`` and a moving average. On Poker it is added to ``pqn``.
"""

import argparse
from collections.abc import Iterator
from typing import Any

import numpy as np
from rivals import print_row

import clenvs
from clenvs.core.batches import Array, Info

#: Spectrum's schedules, by their labels.
SCHEDULES: dict[str, dict[str, Any]] = {
    "`default`": {},
    "`default`, random timing": {"timing": "random"},
    "`revisits`": {"schedule": "revisits"},
    "`revisits`, random timing": {"schedule": "revisits", "timing": "random"},
}


class MovingAverage(clenvs.BatchAgent):
    """For Spectrum: marks the bins that were often loud of late, unless a recent check overrules.

    Its settings were chosen on ``split="train"``.
    """

    DECAY, LOUD, OFTEN, TRUSTED = 0.95, 0.13, 0.08, 0.4

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self.loud, self.checks = np.zeros((2, self.size, *self.action_space.shape))
        self.scans = np.zeros((self.size, 1))

    def act(self, observations: Array, info: Info, lanes: Array) -> Array:
        power = observations[:, : self.loud.shape[1]]
        is_above = power - np.median(power, axis=1, keepdims=True) > self.LOUD
        is_wide = is_above & (np.roll(is_above, 1, axis=1) | np.roll(is_above, -1, axis=1))
        self.loud[lanes] = self.DECAY * self.loud[lanes] + is_wide
        self.scans[lanes] = self.DECAY * self.scans[lanes] + 1
        self.checks[lanes] *= self.DECAY**0.25
        checks, is_often = self.checks[lanes], self.loud[lanes] / self.scans[lanes] > self.OFTEN
        return np.where(np.abs(checks) > self.TRUSTED, checks > 0, is_often)

    def learn(self, step: clenvs.Step, lanes: Array) -> None:
        shown = 2.0 * step.info["target"] - 1
        self.checks[lanes] = np.where(step.info["target_mask"], shown, self.checks[lanes])


def spectrum(seeds: int) -> Iterator[list[Any]]:
    yield [
        "schedule",
        "agent",
        "normalized reward",
        "minus `online`",
        "minus average",
        "recall",
    ]
    agents: dict[str, tuple[Any, dict[str, Any]]] = {
        "`online`": ("online", {}),
        "moving average": (MovingAverage, {}),
        "`online-experts`": ("online-experts", {}),
        "with `max_experts=1`": ("online-experts", {"max_experts": 1}),
        "with `kernel_size=0`": ("online-experts", {"kernel_size": 0}),
    }
    for schedule, keywords in SCHEDULES.items():
        chosen = list(agents.items())[: 3 if "timing" in keywords else None]
        results = {
            label: clenvs.evaluate("spectrum", agent, seeds, env_kwargs=keywords, agent_kwargs=own)
            for label, (agent, own) in chosen
        }
        rivals = results["`online`"], results["moving average"]
        for label, result in results.items():
            leads = [lead(result, rival) for rival in rivals]
            yield [schedule, label, result.normalized_reward, *leads, result.recall]


def others(seeds: int) -> Iterator[list[Any]]:
    yield ["domain", "`online`", "`online-experts` minus `online`", "experts"]
    keywords = {"schedule": "revisits"}
    for domain in ("sales", "cohort", "poker"):
        own = {"pretrained": domain != "sales"}
        plain, result = (
            clenvs.evaluate(domain, agent, seeds, env_kwargs=keywords, agent_kwargs=own)
            for agent in ("online", "online-experts")
        )
        yield [domain.title(), plain.normalized_reward, lead(result, plain), experts_found(result)]


def poker(seeds: int) -> Iterator[list[Any]]:
    yield ["remedies", "normalized reward", "minus none", "stability", "recall", "experts"]
    keywords = {"schedule": "revisits", "stretch": 10}
    plain, result = (
        clenvs.evaluate("poker", "pqn", seeds, lanes=64, env_kwargs=keywords, agent_kwargs=own)
        for own in ({}, {"remedies": ["experts"]})
    )
    yield ["none", plain.normalized_reward, "", plain.stability, plain.recall, ""]
    values = result.normalized_reward, lead(result, plain), result.stability, result.recall
    yield ["`experts`", *values, experts_found(result)]


def lead(result: clenvs.Result, rival: clenvs.Result) -> Any:
    return "" if result is rival else clenvs.compare(result, rival, "normalized_reward")


def experts_found(result: clenvs.Result) -> str:
    """The mean over worlds, at the end of their lifetimes."""
    return f"{np.nanmax(result.logs['experts'], axis=1).mean():.1f}"


TABLES = {"spectrum": (spectrum, 64), "others": (others, 32), "poker": (poker, 8)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("table", choices=TABLES)
    parser.add_argument("--seeds", type=int, help="in place of the table's own")
    options = parser.parse_args()
    if options.seeds is not None and options.seeds < 2:
        parser.error("an interval needs at least 2 seeds")
    rows, seeds = TABLES[options.table]
    for number, row in enumerate(rows(options.seeds or seeds)):
        print_row(row)
        if not number:
            print_row(["---"] * len(row))


if __name__ == "__main__":
    main()
