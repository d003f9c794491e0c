"""Plays what a store lacks of a client's lifetimes on one environment."""

import os
from collections.abc import Collection

from clenvs.core.config.errors import ConfigError, IncompatibleError
from clenvs.evaluation.play.progress import progress_bar
from clenvs.evaluation.stats.result import Result
from clenvs.serve.client_agent import ClientAgent
from clenvs.serve.seat import Seat
from clenvs.serve.server import commands_of
from clenvs.suite import admission, redoing
from clenvs.suite.backlog import missing_jobs
from clenvs.suite.choices import AgentChoice, EnvChoice, Suite
from clenvs.suite.dispatch import Dispatcher, Summary
from clenvs.suite.engines.seated import SeatedEngine
from clenvs.suite.plan import make_plan
from clenvs.suite.results import Results
from clenvs.suite.store import Store


class Serving:
    """Checks everything when it is made, so that a mistake shows before any client connects."""

    def __init__(
        self,
        env: EnvChoice,
        label: str,
        out: str | os.PathLike[str],
        imports: list[str],
        redo: Collection[str] = (),
    ) -> None:
        agent = AgentChoice(label, f"{ClientAgent.__module__}:{ClientAgent.__name__}")
        self.store, self.imports, self.redo = Store(out), imports, redo
        self.plan = make_plan(Suite([env], [agent], imports))
        (self.pair,) = (pair for pair in self.plan.pairs if pair.listed)
        domain = self.pair.config.prototype
        #: The id's commands.
        self.commands = commands_of(domain.observation_space, domain.action_space)
        if self.pair.probes:
            raise IncompatibleError(f"{env.id} has probes, and a client's memory can't be copied")
        for (_, name), trace in self.plan.broken.items():
            raise ConfigError(f"the baseline {name} can't be built: {trace.splitlines()[-1]}")
        redoing.require_known(redo, self.plan.pairs)
        admission.outdated(self.store, self.plan.pairs, redo)

    def play(self, seat: Seat, progress: bool | None = None) -> Result:
        """Play with the client in ``seat``, and return its result. The store must be locked."""
        store, plan, pair = self.store, self.plan, self.pair
        admission.admit(store, plan.pairs, self.redo)
        jobs = missing_jobs(store, plan, self.imports, set())
        # World by world, baselines first, so that a client which gives up has whole results.
        order = {seed: place for place, seed in enumerate(pair.env.seeds.tolist())}
        jobs.sort(key=lambda job: order.get(int(job.seeds[0]), -1))
        total = len(pair.config.terms.schedule) * sum(len(job.seeds) for job in jobs)
        with progress_bar(total, progress if jobs else False) as report:
            dispatcher = Dispatcher(store, plan, jobs, Summary(), report)
            dispatcher.drain(SeatedEngine(seat, store, pair.key))
        seat.finish()
        return Results(store).result(pair.key, pair.env.seeds)

    def end(self) -> None:
        """Note that all is played. The store must not be locked."""
        redoing.end_redo(self.store, {pair.key for pair in self.plan.pairs})
