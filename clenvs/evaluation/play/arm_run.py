"""Plays one arm of an evaluation: lifetimes with the memory kept, or wiped."""

from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial
from typing import Any

import numpy as np
from gymnasium import spaces

from clenvs.core.agent.base import Step
from clenvs.core.agent.factory import AgentFactory
from clenvs.core.agent.logbook import Logbook
from clenvs.core.agent.memory import size_in_bytes, undisturbed
from clenvs.core.agent.place import PLACE
from clenvs.core.agent.worlds import authors
from clenvs.core.batches import Array
from clenvs.evaluation.play import divergence, understanding
from clenvs.evaluation.play.env_config import EnvConfig
from clenvs.evaluation.play.memory_check import MemoryCheck
from clenvs.evaluation.play.placement import player_for
from clenvs.evaluation.play.player import Player, Watcher
from clenvs.evaluation.play.probes import probe, require_copyable
from clenvs.evaluation.play.progress import Report
from clenvs.evaluation.play.solo_player import SoloPlayer
from clenvs.evaluation.stats import cost
from clenvs.evaluation.stats.arm import Arm


class ArmRun:
    """Plays one arm for one chunk of worlds, a piece at a time, so that it can stop and resume."""

    def __init__(
        self,
        config: EnvConfig,
        factory: AgentFactory,
        seeds: Array,
        stateful: bool,
        probes: int = 0,
        blank: Any = None,
        check: bool = False,
        make_player: Callable[[EnvConfig, AgentFactory, Array], Player] = Player,
    ) -> None:
        """``blank`` is a snapshot for the stateless arm to be restored to, if not the new agent.

        With ``check``, a stateful arm ends with warnings of memory that the wipe would miss.
        """
        config.require_room(len(seeds), probes=probes if stateful else 0)
        self.schedule, self.stateful, self.worlds = config.terms.schedule, stateful, len(seeds)
        # Stateless instances don't depend on each other, so a slow agent plays several at once.
        wanted = 1 if stateful or blank else factory.cls.concurrency(**factory.keywords)
        self._lanes = self.worlds * config.terms.lanes
        self._parallel = min(max(1, -(-wanted // self._lanes)), len(self.schedule))
        self._probes = probes if stateful else 0
        self._warmup = config.warmup
        self.arm = Arm(np.full((self.worlds, len(self.schedule)), np.nan))
        self.arm.phases, self.arm.concepts = config.phases(seeds), config.concepts(seeds)
        if self._probes:
            rounds, concepts = len(self.schedule.starts), len(self.schedule.concepts)
            self.arm.probes = np.full((self.worlds, rounds, concepts), np.nan)
        #: When each world, or all alike, is probed; and the instances before which any is.
        self._rounds = np.array([self.schedule.starts])
        if self.arm.phases is not None:
            self._rounds = np.pad(self.arm.phases[..., 1].cumsum(axis=1), ((0, 0), (1, 0)))
        self._stops = np.unique(self._rounds).tolist() if self._probes else []
        #: Instances played, and stops made for probes.
        self.played = self._probed = 0

        self.player = make_player(config, factory, np.tile(seeds, self._parallel))
        self.arm.devices = (self.player.device,)
        # Copies of a user's object start with its charges.
        self._charged: cost.Ledger = self.player.agent.spent() if factory.prototype else {}
        self._steps = np.zeros(self.player.size, np.int64)
        #: By lane, on a text id: the replies that it could not use. `random` may well write such.
        self._lost = np.zeros(self.player.size)
        is_text = isinstance(self.player.arena.observation_space, spaces.Text)
        self._counts_lost = is_text and not factory.memoryless
        self._has_model = "account" in factory.run_keywords
        self._authors = []
        if stateful:
            self._authors = authors(self.player.agent, np.arange(self._lanes) // self.player.width)
        self._logbook = Logbook(self.worlds, self._authors)
        #: By name and seed: the first instance in which a logged value was not finite.
        self._diverged: dict[str, dict[int, int]] = {}
        self._blank = None if stateful else blank or self.player.snapshot()
        #: The player's snapshot at the end of a stateful arm.
        self.last: Any = None
        self._check = None
        if check and stateful:
            self._check = MemoryCheck(self.player, factory, len(self.schedule))

    @property
    def finished(self) -> bool:
        return self.played == len(self.schedule) and not self.probing

    @property
    def probing(self) -> bool:
        """Whether the next piece is a round of probes."""
        return self._stops[self._probed : self._probed + 1] == [self.played]

    @property
    def resumable(self) -> bool:
        """Whether a checkpoint made now would hold all of the memory."""
        lacking = self.player.agent.uncopyable_memory() if self.stateful else None
        return lacking is None or lacking.is_rebuilt

    @property
    def instances(self) -> Array:
        """The instance that each lane of the player plays next."""
        return self.played + np.arange(self.player.size) // self._lanes

    def advance(self, watch: Watcher | None = None) -> None:
        """Play the next instance, or the next round of probes."""
        if self.probing:
            self._probe()
            return
        if self._blank is not None:
            self.player.restore(self._blank)
        count = min(self._parallel, len(self.schedule) - self.played)
        watch = partial(self._count_lost, watch) if self._counts_lost else watch
        with self._logbook:
            if self._check and self.played < self._check.instances:
                rewards, steps = self._check.play(self.player, watch)
            else:
                rewards, steps = self.player.play(
                    self.played if self._parallel == 1 else self.instances,
                    remember=self.stateful,
                    lanes=None if count == self._parallel else np.arange(count * self._lanes),
                    watch=watch,
                )
        self._file_logs()
        if self._probes and self.played < 2:  # better now than after a phase that was paid for
            require_copyable(self.player)
        earned = self.player.mean_by_world(rewards).reshape(-1, self.worlds)[:count].T
        self.arm.rewards[:, self.played : self.played + count] = earned
        self._steps += steps
        self.played += count

    def advance_far(self) -> None:
        """The same, but a lone agent plays several instances, where nothing comes between them."""
        player, checked = self.player, self._check.instances if self._check else 0
        # `advance` checks the first two instances for probes, and counts the replies that are lost.
        needs_advance = self.probing or self._counts_lost or self.played < max(checked, 2)
        if needs_advance or not (isinstance(player, SoloPlayer) and player.can_play_on):
            self.advance()
            return
        stop, count = [*self._stops, len(self.schedule)][self._probed], 0
        with self._logbook:
            for reward, steps in player.play_on(self.played, stop, self._blank):
                self._file_logs()
                self.arm.rewards[0, self.played] = reward
                self.played, count = self.played + 1, count + steps
        self._steps += count

    def finish(self, keep: bool = False) -> Arm:
        """The arm, with its costs settled. With ``keep``, a stateful one has its agents too."""
        self._settle(self.arm.costs)
        if self.stateful:
            self.last = self.player.memory()
            size = np.nan if self.player.agent.uncopyable_memory() else size_in_bytes(self.last[0])
            self.arm.costs["memory_bytes"] = np.full(self.worlds, size / self.worlds)
            self.arm.warnings = self._findings(keep)
            self.arm.agents = self.player.hand_over() if keep else []
        name, part = self.player.name, f"the {'stateful' if self.stateful else 'stateless'} arm"
        found = (
            understanding.of_program(name, part, self.arm.costs),
            understanding.of_program(name, "its probes", self.arm.probe_costs),
            understanding.of_replies(name, part, self.arm.costs, self._has_model),
            understanding.of_updates(name, self.arm.costs, self.arm.rewards.size),
            understanding.of_prompts(name, self.arm.costs),
        )
        self.arm.warnings += tuple(filter(None, found))
        return self.arm

    def checkpoint(self) -> dict[str, Any]:
        """All that ``resume`` needs. The environment has no part in it: instances are keyed."""
        self._settle(self.arm.costs)
        with self.player.untimed():
            memory = self.player.memory() if self.stateful else None
        place = {"played": self.played, "probed": self._probed, "diverged": self._diverged}
        return {"arm": self.arm, **place, "memory": memory, "check": self._check}

    def resume(self, checkpoint: dict[str, Any]) -> None:
        """Go on from a checkpoint of the same run."""
        self.arm, self.played = checkpoint["arm"], checkpoint["played"]
        self._probed, self._check = checkpoint["probed"], checkpoint.get("check")
        self._diverged = checkpoint.get("diverged", {})
        self.arm.devices = tuple(dict.fromkeys([*self.arm.devices, self.player.device]))
        if self.stateful:
            self.player.restore(checkpoint["memory"])

    def close(self) -> None:
        self.player.close()

    def _findings(self, keep: bool) -> tuple[str, ...]:
        """Why the results of a lifetime that has just ended may be wrong."""
        name = self.player.name
        found = [divergence.of_logs(name, *each) for each in self._diverged.items()]
        found += divergence.of_weights(name, self._authors, self.player.seeds)
        if self._check:
            with ExitStack() as guards:
                for agent, _ in self._authors if keep and self._check.replays else ():
                    if PLACE not in vars(agent):  # its attributes must go with its new place
                        guards.enter_context(undisturbed(agent))
                found += filter(
                    None, [self._check.finding(self.player, self.last, self.arm.rewards)]
                )
        return tuple(found)

    def _count_lost(self, watch: Watcher | None, step: Step, lanes: Array) -> None:
        self._lost[lanes] += understanding.not_understood(step)
        if watch:
            watch(step, lanes)

    def _file_logs(self) -> None:
        """Book what was logged during the instance just played."""
        for name, (worlds, means) in self._logbook.pop().items():
            if name not in self.arm.logs:
                self.arm.logs[name] = np.full(self.arm.rewards.shape, np.nan)
            self.arm.logs[name][worlds, self.played] = means
            for seed in self.player.seeds[worlds[~np.isfinite(means)]].tolist():
                self._diverged.setdefault(name, {}).setdefault(seed, self.played)

    def _probe(self) -> None:
        assert self.arm.probes is not None
        self._settle(self.arm.costs)
        is_due = np.broadcast_to(self._rounds == self.played, self.arm.probes.shape[:2])
        worlds, rounds = np.nonzero(is_due)
        rewards, self._steps = probe(
            self.player,
            self.schedule.concepts,
            self._probes,
            self._warmup,
            self.player.lanes_of(worlds) if len(worlds) < self.worlds else None,
        )
        self.arm.probes[worlds, rounds] = self.player.mean_by_world(rewards)[worlds]
        self._settle(self.arm.probe_costs)
        self._probed += 1

    def _settle(self, ledger: cost.Ledger) -> None:
        """Book to a ledger whatever has been spent since the last time."""
        none = np.zeros(len(self._steps))
        charged = {"tokens": none, "dollars": none, **self.player.agent.spent()}
        amounts = {name: total - self._charged.get(name, 0.0) for name, total in charged.items()}
        amounts.update(seconds=none + self.player.seconds / len(none), steps=self._steps)
        amounts.setdefault("cpu_seconds", none + self.player.cpu_seconds / len(none))
        if self._lost.any():
            amounts[understanding.COUNT], self._lost = self._lost, none
        shape = self._parallel, self.worlds, self.player.width
        cost.add(ledger, {n: each.reshape(shape).sum(axis=(0, 2)) for n, each in amounts.items()})
        self._charged, self._steps = charged, np.zeros_like(self._steps)
        self.player.seconds = self.player.cpu_seconds = 0.0


def play_arm(
    config: EnvConfig,
    factory: AgentFactory,
    seeds: Array,
    stateful: bool = True,
    probes: int = 0,
    batch_size: int | None = None,
    report: Report = lambda amount, label: None,
    check: bool = False,
    keep: bool = False,
) -> Arm:
    """Play an arm in all worlds, chunk by chunk, and ``report`` the instances played."""
    label = factory.name if stateful else f"{factory.name}, stateless"

    def play(chunk: Array) -> Arm:  # a chunk's worlds are freed before the next are built
        run = ArmRun(config, factory, chunk, stateful, probes, check=check, make_player=player_for)
        with closing(run):
            while not run.finished:
                before = run.played
                run.advance_far()
                report((run.played - before) * len(chunk), label)
            return run.finish(keep)

    return Arm.join([play(chunk) for chunk in config.chunks(seeds, factory, batch_size)])
