"""The loop of evaluation, for a domain and an agent that both stay on a device."""

from typing import Any

import numpy as np
import torch

from clenvs.core.agent.base import Step
from clenvs.core.agent.device import DeviceAgent, Length, Snapshot
from clenvs.core.agent.factory import AgentFactory
from clenvs.core.batches import FEEDBACK_KEYS, Array
from clenvs.core.config.errors import ActionError
from clenvs.core.config.loading import load
from clenvs.core.env.device_lanes import DeviceLanes, Turn
from clenvs.core.kernels import records
from clenvs.core.kernels.loops import STAY
from clenvs.evaluation.play.arena import NativeArena
from clenvs.evaluation.play.env_config import EnvConfig
from clenvs.evaluation.play.player import Player, Watcher, label_of


class DevicePlayer(Player):
    """Every lane takes the most steps that an instance can have, and a mask tells which count.

    So the host queues a whole instance without looking, and then fetches its results. To time the
    agent apart would mean waiting, so ``seconds`` include the domain's.
    """

    def __init__(self, config: EnvConfig, factory: AgentFactory, seeds: Array) -> None:
        """If the agent must stay on the host, ``host_only`` says why, and it can only be closed."""
        super().__init__(config, factory, seeds)
        domain: Any = config.prototype
        form: type[DeviceAgent] = load(factory.cls.device_form)
        length = Length(min(domain.min_steps, domain.max_steps), domain.max_steps)
        self.host_only = form.host_only(self.agent, length)
        if self.host_only:
            return
        assert isinstance(self.arena, NativeArena)
        self._form = self._ask(None, form, self.agent, length)
        device = self._form.device
        self._lanes = DeviceLanes(self.arena.lanes, device)
        self._all, self._playing = torch.ones((2, self.size), dtype=torch.bool, device=device)
        #: Each lane's reward and steps, and whether it diverged.
        self._results = torch.zeros((3, self.size), dtype=torch.float64, device=device)
        self._lanes.place(0)
        # What the lanes show is copied into these, whose addresses the graphs hold.
        self._observations, *_, info = self._lanes.begin(self._all)
        self._info = {key: rows for key, rows in info.items() if key not in FEEDBACK_KEYS}

    @property
    def device(self) -> str:
        return f"{super().device}, with the domain"

    def play(
        self,
        instance: int | Array,
        concept: int | None = None,
        *,
        remember: bool = True,
        lanes: Array | None = None,
        watch: Watcher | None = None,
    ) -> tuple[Array, Array]:
        """Other than ``lanes`` play too, and earn nothing. The snapshot of a probe undoes that."""
        assert watch is None
        self._instance, self._concept = instance, concept
        totals, steps = self._ask(None, self._play, int(instance), concept, remember)
        try:
            self._lanes.check()
        except ActionError as error:
            raise self._invalid(error, np.arange(self.size)) from None
        if not np.isfinite(totals).all():
            raise self._not_finite(totals)
        counts = True if lanes is None else np.isin(np.arange(self.size), lanes)
        return totals * counts, steps * counts

    def snapshot(self, lanes: Array | None = None) -> tuple[Any, Any]:
        return self._ask(None, self._form.snapshot), None

    def memory(self) -> tuple[Any, Any]:
        self._form.store()
        return super().snapshot()

    def restore(self, state: tuple[Any, Any], lanes: Array | None = None) -> None:
        if isinstance(state[0], Snapshot):
            self._ask(None, self._form.restore, state[0])
        else:
            super().restore(state)
            self._form.load()
            self._form.unchanged_since = None

    def close(self) -> None:
        if not self.host_only:
            self._form.graphs.close()
        super().close()

    def _play(self, instance: int, concept: int | None, remember: bool) -> tuple[Array, Array]:
        form, last = self._form, self._form.length.most - 1
        self._lanes.place(instance, concept)
        form.rekey(label_of(instance, concept))
        form.graphs.run(self._begin_all)
        for number in range(last + 1):
            form.update(number, self._observations, self._info)
            form.graphs.run(self._step_all, remember, number == last)
        self._results[2] = form.diverged
        totals, steps, diverged = records.to_host(self._results).copy()
        form.finish(steps := steps.astype(np.int64), diverged > 0)
        return totals, steps

    def _begin_all(self) -> None:
        self._show(self._lanes.begin(self._all))
        self._playing.fill_(True)
        self._results.zero_()
        self._form.diverged.zero_()

    def _step_all(self, remember: bool, is_last: bool) -> None:
        actions = self._form.act(self._observations, self._info, self._playing)
        turn = self._lanes.play(actions, STAY)
        step = Step(self._observations, actions, turn.rewards, turn.observations, *turn[2:])
        self._form.learn(step, self._playing if remember else self._playing & ~step.done, is_last)
        self._results[0].add_(turn.rewards)
        self._results[1].add_(self._playing)
        self._playing &= ~step.done
        self._show(turn)

    def _show(self, turn: Turn) -> None:
        self._observations.copy_(turn.observations)
        for key, rows in self._info.items():
            rows.copy_(turn.info[key])
