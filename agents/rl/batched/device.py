"""``batch-ppo`` and ``pqn`` on a device."""

from contextlib import nullcontext
from typing import Any

import numpy as np
import torch
from torch import Tensor

from clenvs.agents.neural import diagnostics
from clenvs.agents.neural.device import DeviceNetworks, Entry, copy_networks, only, tensors_in
from clenvs.agents.neural.networks import each
from clenvs.agents.rl.batched.learner import LOG_PERIOD, OnPolicyLearner
from clenvs.core.agent import logbook
from clenvs.core.agent.base import Step
from clenvs.core.agent.device import Length
from clenvs.core.batches import Array, Info
from clenvs.core.kernels import records
from clenvs.core.kernels.arrays import constant


class DeviceLearner(DeviceNetworks):
    """Every update is of all worlds, and is undone in those that were not due.

    ``counters`` is the host's copy of the queues' counts at the start of the instance, which tells
    it when to launch one. Once lanes may have ended it can't know, so updates wait for the next.
    """

    agent: OnPolicyLearner
    twin: OnPolicyLearner

    def __init__(self, agent: OnPolicyLearner, length: Length) -> None:
        super().__init__(agent, length)
        unwatched = length.most - length.least + 1
        agent.rollouts.make_room(agent.rollouts.room + unwatched * agent.lanes)
        self.twin.rollouts = records.twin_on(agent.rollouts, self.device)
        self.twin.population = agent.population.twin()
        self.counters = agent.rollouts.queues.copy()
        self._worlds = torch.arange(agent.worlds, device=self.device)

    @classmethod
    def host_only(cls, agent: OnPolicyLearner, length: Length) -> str | None:
        return agent.population.remedies.host_only()

    def buffers(self) -> list[Tensor]:
        rollouts = self.twin.rollouts
        held = records.held_by(rollouts)
        return [records.tensor_of(held[name]) for name in held if name not in rollouts.RINGS]

    def weights(self) -> list[Tensor]:
        # No step that waits in a ring is overwritten until an update has taken it.
        rings = [getattr(self.twin.rollouts, name) for name in self.twin.rollouts.RINGS]
        return [*self._learned(), *map(records.tensor_of, rings)]

    def load(self) -> None:
        records.load(self.twin.rollouts, self.agent.rollouts)
        records.load(self.twin.population, self.agent.population)
        copy_networks(self.twin.population.state, self.agent.population.state)
        self.counters = self.agent.rollouts.queues.copy()

    def store(self) -> None:
        records.store(self.twin.rollouts, self.agent.rollouts)
        population: Any = self.twin.population
        state = each(population.state, Tensor.clone), records.to_host(population.updates)
        self.agent.population.restore(state, np.arange(self.agent.worlds))

    def update(self, number: int, observations: Tensor, info: Info) -> None:
        if number >= self.length.least:
            return
        rollouts, is_open, queues = self.agent.rollouts, number > 0, self.counters.copy()
        queues["added"] += number * rollouts.lanes
        if is_open and rollouts.due_together(queues, is_open).any():
            self._shown = observations, info
            self.graphs.run(self._take_values)
        while (due := rollouts.due_together(queues, is_open)).any():
            queues["taken"][due] += rollouts.size
            is_logged = due & diagnostics.is_logged(queues["taken"] // rollouts.size, LOG_PERIOD)
            is_measured = bool(is_logged.any()) and logbook.is_heard(self.agent)
            self.launch_update(DeviceLearner._train, is_open, bool(due.all()), is_measured)
        queues["added"] = self.counters["added"]
        self.counters = queues

    def act(self, observations: Tensor, info: Info, playing: Tensor) -> Tensor:
        outputs = self.finite(self._outputs(observations), playing)
        legal = self._legal(info) | ~playing[:, None] & constant(playing, self.twin.head.possible)
        actions: Tensor = self.twin.decide(outputs, legal, self.lanes)
        return actions

    def learn(self, step: Step, chosen: Tensor, may_be_cut: bool) -> None:
        last_values = torch.zeros_like(step.reward)
        if may_be_cut:
            values = self._values(step.next_observation, step.info)
            last_values += values.where(step.truncated & ~step.terminated, 0)
        inputs = self.twin.inputs(step.observation)
        self.twin.rollouts.add(self.lanes, inputs, step.reward, step.done, last_values, chosen)

    def finish(self, steps: Array, diverged: Array) -> None:
        super().finish(steps, diverged)
        self.counters = self.counters.copy()
        self.counters["added"] += steps.reshape(self.agent.worlds, -1).sum(1)
        self.counters["starts"] += 1

    def learners_of(self, lanes: Array) -> Array:
        return np.unique(lanes // self.agent.lanes)

    def _train(self, is_open: bool, is_all: bool, is_measured: bool) -> tuple[Tensor | None, Entry]:
        rollouts, population = self.twin.rollouts, self.twin.population
        due = rollouts.due_together(rollouts.queues, is_open)
        changed = [*self._learned(), records.tensor_of(rollouts.queues)]
        with nullcontext() if is_all else only(due, changed):
            measured = self.twin.train(self._worlds, is_measured)
        is_logged = due & diagnostics.is_logged(population.updates, LOG_PERIOD)
        return None if is_all else due, (measured, is_logged)

    def _learned(self) -> list[Tensor]:
        return tensors_in(self.twin.population.state, self.twin.population)

    def _take_values(self) -> None:
        self.twin.rollouts.bootstrap(self.lanes, self._values(*self._shown))

    def _values(self, observations: Tensor, info: Info) -> Tensor:
        outputs = self._outputs(observations).nan_to_num(0, 0, 0)
        values: Tensor = self.twin.values(outputs, self._legal(info))
        return values

    def _outputs(self, observations: Tensor) -> Tensor:
        inputs = self.twin.inputs(observations).reshape(self.agent.worlds, self.agent.lanes, -1)
        return self.twin.population.outputs(inputs).flatten(0, 1)

    def _legal(self, info: Info) -> Tensor:
        legal: Tensor = constant(self.lanes, self.twin.head.legal(info.get("action_mask")))
        return legal.expand(len(self.lanes), -1)
