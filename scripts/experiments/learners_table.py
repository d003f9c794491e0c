"""Measure the online learners on the six domains, and print a table for docs/results.md.

    python scripts/experiments/learners_table.py --workers 16
    python scripts/experiments/learners_table.py spectrum sales

A row is what ``clenvs run`` gives. Here the arms are played side by side, and the baselines once.
"""

import argparse
import itertools
import json
import os
import sys
from concurrent.futures import ProcessPoolExecutor, as_completed
from typing import NamedTuple

import numpy as np

from clenvs import ConfigError
from clenvs.core.agent.factory import AgentFactory
from clenvs.core.config import checks
from clenvs.evaluation.play.arm_run import play_arm
from clenvs.evaluation.play.env_config import EnvConfig
from clenvs.evaluation.stats.intervals import Estimate, mean_estimate
from clenvs.evaluation.stats.result import Result


class Arm(NamedTuple):
    """A row of the table, or one of the four arms that it needs."""

    domain: str
    stretch: float
    seeds: int
    agent: str = "online"
    #: The agent's keywords, as pairs.
    arguments: tuple[tuple[str, float], ...] = ()
    stateful: bool = True


PRETRAINED = (("pretrained", True),)
#: Database's one reward comes after dozens of steps, and all of them need its credit.
FULL_CREDIT = (("trace", 1), ("reward_lr", 0.01))


def from_scratch(domain: str, stretch: float, seeds: int) -> list[Arm]:
    names = ("online", "online-replay", "online-ewc", "online-cbp")
    return [Arm(domain, stretch, seeds, name) for name in names]


ROWS = [
    Arm("poker", 15, 64, arguments=PRETRAINED),
    *from_scratch("poker", 5, 32),
    Arm("spectrum", 1, 64, arguments=PRETRAINED),
    *from_scratch("spectrum", 1, 64),
    Arm("sales", 1, 64, arguments=PRETRAINED),
    *from_scratch("sales", 1, 64),
    Arm("cohort", 1, 32, arguments=PRETRAINED),
    Arm("cohort", 10, 32, arguments=PRETRAINED),
    *from_scratch("cohort", 10, 16),
    Arm("database", 3, 8, arguments=PRETRAINED),
    Arm("database", 6, 16, arguments=FULL_CREDIT),
    *from_scratch("database", 1, 8),
    Arm("codebase", 3, 8, arguments=PRETRAINED),
    *from_scratch("codebase", 1, 8),
]
BASELINES = ("oracle", "heuristic")
DOMAINS = list(dict.fromkeys(row.domain for row in ROWS))
#: The worlds in one job. These two domains play their lanes one by one, so large jobs save little.
CHUNKS = {**dict.fromkeys(DOMAINS, 32), "database": 16, "codebase": 8}
COLUMNS = "domain, stretch, worlds, agent, reward, gain, minus `heuristic`, normalized reward"


def play(arm: Arm, first: int) -> np.ndarray:
    """The rewards of an arm's chunk from world ``first``, worlds by instances."""
    config = EnvConfig(arm.domain, {"stretch": arm.stretch})
    keywords = {} if arm.agent in BASELINES else dict(arm.arguments, device="cpu")
    seeds = np.arange(first, min(first + CHUNKS[arm.domain], arm.seeds))
    return play_arm(
        config, AgentFactory(arm.agent, config.id, keywords), seeds, arm.stateful
    ).rewards


def needs(row: Arm) -> list[Arm]:
    """A row's arms, in the order of ``Result``'s arguments."""
    baselines = [Arm(*row[:3], name) for name in BASELINES]
    return [row, row._replace(stateful=False), *baselines]


def line(row: Arm, arms: list[np.ndarray]) -> str:
    config = EnvConfig(row.domain, {"stretch": row.stretch})
    result = Result(config.terms, row.agent, np.arange(row.seeds), *arms)
    lead = mean_estimate((result.stateful - result.heuristic).mean(axis=1))
    decimals = 2 if row.domain == "poker" else 3
    cells = [
        row.domain.title(),
        f"{row.stretch:g}",
        str(row.seeds),
        " ".join([f"`{row.agent}`", *(f"`{k}={json.dumps(v)}`" for k, v in row.arguments)]),
        f"{result.reward.mean:.{decimals}f}",
        *(shown(value, decimals, marked=True) for value in (result.gain, lead)),
        shown(result.normalized_reward, 2),
    ]
    return f"| {' | '.join(cells)} |"


def shown(value: Estimate | None, decimals: int, marked: bool = False) -> str:
    """A mean and its interval; if ``marked``, in bold when that is above 0."""
    if value is None:
        return "undefined"
    text = "{:.{n}f} [{:.{n}f}, {:.{n}f}]".format(value.mean, value.low, value.high, n=decimals)
    return f"**{text}**" if marked and value.low > 0 else text


def table(rows: list[Arm], workers: int) -> str:
    """The table. Each row also goes to standard error as soon as it is known."""
    lines = {}
    os.environ["OMP_NUM_THREADS"] = "1"  # before the workers load PyTorch
    longest_first = sorted(rows, key=lambda row: -row.stretch)
    with ProcessPoolExecutor(workers) as pool:
        jobs = {
            arm: [
                pool.submit(play, arm, first) for first in range(0, arm.seeds, CHUNKS[arm.domain])
            ]
            for arm in dict.fromkeys(arm for row in longest_first for arm in needs(row))
        }
        for _ in as_completed(itertools.chain(*jobs.values())):
            for row in rows:
                arms = [jobs[arm] for arm in needs(row)]
                if row not in lines and all(job.done() for job in itertools.chain(*arms)):
                    lines[row] = line(row, [np.vstack([job.result() for job in a]) for a in arms])
                    print(lines[row], file=sys.stderr, flush=True)
    header = f"| {COLUMNS.replace(',', ' |')} |", "| --- " * len(COLUMNS.split(",")) + "|"
    return "\n".join([*header, *(lines[row] for row in rows)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("domains", nargs="*", help=f"of {', '.join(DOMAINS)}; all by default")
    parser.add_argument("--workers", type=int, default=1, help="processes, of one thread each")
    parser.add_argument("--stretch", type=float, help="in place of each row's own")
    parser.add_argument("--seeds", type=int, help="likewise")
    options = parser.parse_args()
    given = {k: v for k, v in vars(options).items() if k in Arm._fields and v is not None}
    try:
        names = [checks.one_of("domain", name, DOMAINS) for name in options.domains or DOMAINS]
        checks.whole("seeds", given.get("seeds", 2), 2)
        rows = [row._replace(**given) for row in ROWS if row.domain in names]
        print(table(rows, checks.whole("workers", options.workers, 1)))
    except ConfigError as error:
        parser.exit(2, f"{error}\n")


if __name__ == "__main__":
    main()
