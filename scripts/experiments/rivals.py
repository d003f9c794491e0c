"""Measure two rivals of ``adaptive``, and print their tables for docs/results.md.

    python scripts/experiments/rivals.py counting
    python scripts/experiments/rivals.py placebo
    python scripts/experiments/rivals.py recall --seeds 64 --domains spectrum cohort

One rival counts instances to know the concept. The other can't recall a concept that has left.
"""

import argparse
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

import clenvs
from clenvs.agents.scripted.one_step.recall import Recalling
from clenvs.core.agent.factory import AgentFactory
from clenvs.core.batches import Array, Batch, Info, take
from clenvs.evaluation.play.env_config import EnvConfig

ONE_STEP = ("spectrum", "sales", "cohort")
#: The worlds of each domain.
SEEDS = {"poker": 1024, "database": 64, **dict.fromkeys(ONE_STEP, 256), "codebase": 64}
#: The instances that the moving window holds.
SPAN = 16


class Counting(clenvs.BatchAgent):
    """One learner for each concept. The preset's concept at this instance picks the one to play."""

    def __init__(self, *args: Any, learner: type, concepts: Sequence[int]) -> None:
        super().__init__(*args)
        self.concepts = tuple(concepts)
        self.learners = [learner(*args, span=SPAN) for _ in set(concepts)]

    def act(self, observations: Batch, info: Info, lanes: Array) -> Array:
        actions = np.zeros((len(lanes), *self.action_space.shape), self.action_space.dtype)
        for learner, rows in self._due(info):
            actions[rows] = learner.act(observations[rows], take(info, rows), lanes[rows])
        return actions

    def learn(self, step: clenvs.Step, lanes: Array) -> None:
        for learner, rows in self._due(step.info):
            learner.learn(step._make(take(field, rows) for field in step), lanes[rows])

    def snapshot(self) -> list[Any]:
        return [learner.snapshot() for learner in self.learners]

    def restore(self, state: list[Any], lanes: Array | None = None) -> None:
        for learner, own in zip(self.learners, state, strict=True):
            learner.restore(own, lanes)

    def _due(self, info: Info) -> Iterator[tuple[clenvs.BatchAgent, Array]]:
        due = np.take(self.concepts, info["instance"])
        return ((self.learners[concept], due == concept) for concept in np.unique(due))


def without_recall(adaptive: type[Recalling]) -> type[Recalling]:
    class OneConcept(adaptive):
        """Has room for the newcomer and for one concept, which each drift replaces."""

        def __init__(self, *args: Any) -> None:
            super().__init__(*args)
            for name in ("beliefs", "weights", "ages"):
                setattr(self, name, getattr(self, name)[:, :2].copy())

    return OneConcept


def adaptive_class(domain: str) -> type:
    return AgentFactory("adaptive", EnvConfig(domain).id).played_by


def counting(domain: str, seeds: int) -> Iterator[list[Any]]:
    if domain not in ONE_STEP:
        return
    phases = EnvConfig(domain).terms.schedule.phases
    concepts = [phase.concept for phase in phases for _ in range(phase.instances)]
    agents = [
        ("adaptive", {}),
        ("forgetful", {"span": SPAN}),
        (Counting, {"learner": adaptive_class(domain), "concepts": concepts}),
    ]
    for timing in ("fixed", "random"):
        adaptive, window, counter = (
            clenvs.evaluate(domain, agent, seeds, env_kwargs={"timing": timing}, agent_kwargs=own)
            for agent, own in agents
        )
        added = clenvs.compare(counter, window, "normalized_reward")
        yield [f"`{timing}`", adaptive.normalized_reward, window.normalized_reward, added]


def recall(domain: str, seeds: int) -> Iterator[list[Any]]:
    agents: dict[str, Any] = {"`adaptive`": "adaptive"}
    if domain in ONE_STEP:
        agents["without recall"] = without_recall(adaptive_class(domain))
    keywords = {"schedule": "revisits", "timing": "random"}
    for label, agent in agents.items():
        result = clenvs.evaluate(domain, agent, seeds, env_kwargs=keywords)
        yield [label, result.normalized_reward, result.stability, result.recall]


def placebo(domain: str, seeds: int) -> Iterator[list[Any]]:
    """Recall beside that of a lifetime in which each supposed return brings a new concept."""
    if domain not in ONE_STEP:
        return
    for agent in ("adaptive", "stubborn"):
        real = clenvs.evaluate(domain, agent, seeds, env_kwargs={"schedule": "revisits"})
        phases = [phase._replace(concept=new) for new, phase in enumerate(real.schedule.phases)]
        sham = clenvs.evaluate(domain, agent, seeds, env_kwargs={"schedule": phases})
        yield [f"`{agent}`", real.recall, replace(sham, terms=real.terms).recall]


TABLES = {
    "counting": (counting, ["timing", "`adaptive`", "moving window", "counting adds"]),
    "recall": (recall, ["agent", "normalized reward", "stability", "recall"]),
    "placebo": (placebo, ["agent", "recall", "with no real return"]),
}


def print_row(cells: list[Any]) -> None:
    def shown(cell: Any) -> str:
        if isinstance(cell, clenvs.Estimate):
            return f"{cell.mean:.3f} ± {(cell.high - cell.low) / 2:.3f}"
        return "undefined" if cell is None else str(cell)

    print(f"| {' | '.join(map(shown, cells))} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("table", choices=TABLES)
    parser.add_argument("--domains", nargs="+", choices=SEEDS, default=SEEDS)
    parser.add_argument("--seeds", type=int, help="in place of each domain's own")
    options = parser.parse_args()
    if options.seeds is not None and options.seeds < 2:
        parser.error("an interval needs at least 2 seeds")
    rows, columns = TABLES[options.table]
    print_row(["domain", "worlds", *columns])
    print_row(["---"] * (2 + len(columns)))
    for domain in options.domains:
        seeds = options.seeds or SEEDS[domain]
        for row in rows(domain, seeds):
            print_row([domain.title(), seeds, *row])


if __name__ == "__main__":
    main()
