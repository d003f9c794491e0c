"""The long checks of ``CL/DatabaseHard-v0``, for docs/results.md.

python scripts/experiments/database_hard.py oracle
python scripts/experiments/database_hard.py tricks
"""

import argparse
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator

import gymnasium as gym
import numpy as np

from clenvs.core.agent.factory import AgentFactory
from clenvs.domains.database.hard import answers, grammar, tables
from clenvs.domains.database.hard.books import Answer
from clenvs.domains.database.hard.domain import DatabaseHard
from clenvs.domains.database.hard.excerpts import MAX_CHARACTERS
from clenvs.domains.database.hard.policies import OPTIONS, USUAL, draw_policies
from clenvs.domains.database.subjects import PARTY
from clenvs.evaluation.play.arm_run import play_arm
from clenvs.evaluation.play.env_config import EnvConfig
from clenvs.evaluation.stats.intervals import estimate

ID = "CL/DatabaseHard-v0"
WORLDS, QUESTIONS, SAMPLES = 30, 40, 200

Trick = Callable[[DatabaseHard], Answer | None]


def oracle() -> None:
    """Every instance of the default schedule, by SQL through the text interface."""
    rewards = play_arm(
        EnvConfig(ID, {}), AgentFactory("oracle", ID), np.arange(WORLDS), True
    ).rewards
    print(f"the oracle solves {np.count_nonzero(rewards)} of {rewards.size} instances")


def tricks() -> None:
    """How often each way to play without memory is right, if its queries were free."""
    rng = np.random.default_rng(0)
    for name, trick in {
        "the training split's commonest answer, given blind": commonest_answer(),
        "the usual conventions": lambda d: d.books._replace(policies=USUAL).answer(d.question),
        "the likeliest answer over all policies": lambda d: likeliest_answer(d, rng),
    }.items():
        found = estimate(
            np.mean([list(map(is_right_by(trick), w)) for w in worlds("test")], axis=1)
        )
        print(f"{name}: {found.mean:.3f} ({found.low:.3f} to {found.high:.3f})")

    bearing = Counter(name for w in worlds("test") for each in w for name in each.question.policies)
    for name, count in bearing.items():
        print(f"{name} bears on {count / (WORLDS * QUESTIONS):.0%} of questions")
    guesses = [guess_policies(next(world)) for world in worlds("test", 600)]
    for name, hits in zip(("internal", "fiscal month"), np.mean(guesses, axis=0), strict=True):
        print(f"{name}, inferred from the records: right in {hits:.3f} of worlds")
    sizes = np.array([catalogue(next(world)) for world in worlds("test")])
    for name, column in zip(("tables", "characters", "results"), sizes.T, strict=True):
        print(f"a dump of the catalogue: {column.min()} to {column.max()} {name}")


def worlds(split: str, count: int = WORLDS) -> Iterator[Iterator[DatabaseHard]]:
    """For each world, the domain at the start of instances all through a lifetime."""

    def instances(env: gym.Env) -> Iterator[DatabaseHard]:
        for instance in range(QUESTIONS):
            env.reset(options={"instance": 3 * instance})
            yield env.unwrapped.lanes.domain.members[0]

    with gym.make(ID, split=split) as env:
        for seed in range(count):
            env.reset(seed=seed)
            yield instances(env)


def is_right_by(trick: Trick) -> Callable[[DatabaseHard], bool]:
    return lambda domain: answers.is_right(trick(domain), domain.truth, domain.question.unit)


def commonest_answer() -> Trick:
    seen = defaultdict(Counter)
    for world in worlds("train"):
        for domain in world:
            seen[domain.question.form][domain.truth] += 1
    return lambda domain: seen[domain.question.form].most_common(1)[0][0]


def likeliest_answer(domain: DatabaseHard, rng: np.random.Generator) -> Answer | None:
    """It knows all the records, how policies are drawn, and which questions are thrown away."""
    books, question = domain.books, domain.question
    counts = Counter(
        books._replace(policies=draw_policies(rng)).answer(question) for _ in range(SAMPLES)
    )
    impossible = None, books._replace(policies=USUAL).answer(question)
    chances = {
        answer: count * (1 - count / SAMPLES) ** grammar.RIVALS
        for answer, count in counts.items()
        if answer not in impossible and not grammar.is_small(answer, question)
    }
    return max(chances, key=chances.get, default=None)


def guess_policies(domain: DatabaseHard) -> tuple[bool, bool]:
    """Whether the oddest accounts are the internal ones, and the busiest month ends the year."""
    company, lines, policies = domain.books
    parties = lines.links[PARTY]
    sales = np.array([(company.markers[m][parties] == v).sum() for m, v in OPTIONS["internal"]])
    oddest = OPTIONS["internal"][np.abs(sales - sales.mean()).argmax()]
    busiest = np.bincount(lines.month % 12)[:11].argmax()
    return oddest == policies.internal, busiest + 1 == policies.fiscal.month


def catalogue(domain: DatabaseHard) -> tuple[int, int, int]:
    """The tables; the characters in their names and their columns'; the results that takes."""
    content = tables.all_tables(domain.concept)
    characters = sum(len(" ".join([name, *columns])) + 1 for name, columns in content.items())
    return len(content), characters, math.ceil(characters / MAX_CHARACTERS)


if __name__ == "__main__":
    checks = {"oracle": oracle, "tricks": tricks}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("check", choices=checks)
    checks[parser.parse_args().check]()
