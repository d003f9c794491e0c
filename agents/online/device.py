"""The online learners on a device."""

from typing import NamedTuple

from torch import Tensor

from clenvs.agents.neural import diagnostics
from clenvs.agents.neural.device import DeviceNetworks, Entry, copy_networks, tensors_in
from clenvs.agents.neural.networks import each
from clenvs.agents.online.learner import Online
from clenvs.agents.online.monitor import PERIOD
from clenvs.core.agent import logbook
from clenvs.core.agent.base import Step
from clenvs.core.agent.device import Length
from clenvs.core.batches import Array, Info
from clenvs.core.kernels import records


class _Counters(NamedTuple):
    """Both are the same in every lane."""

    updates: int
    has_ended: bool


class DeviceOnline(DeviceNetworks):
    """All lanes update at the same times: after an instance, and at each horizon within one."""

    agent: Online
    twin: Online

    def __init__(self, agent: Online, length: Length) -> None:
        super().__init__(agent, length)
        twin, self._depth = self.twin, min(length.most, agent.rates.horizon + 1) + 1
        agent.rollout.resize(self._depth)
        for name in ("rollout", "_chance", "_monitor"):
            setattr(twin, name, records.twin_on(getattr(agent, name), self.device))
        twin.networks = agent.networks
        twin._networks.own()
        self._count()

    @classmethod
    def host_only(cls, agent: Online, length: Length) -> str | None:
        if length.least < length.most > agent.rates.horizon + 1:
            return f"with a horizon under {length.most - 1}, its lanes update at different times"
        return None

    def buffers(self) -> list[Tensor]:
        return tensors_in(self.twin.rollout)

    def weights(self) -> list[Tensor]:
        return tensors_in(self.twin.networks)

    def load(self) -> None:
        self.agent.rollout.resize(self._depth)
        records.load(self.twin.rollout, self.agent.rollout)
        copy_networks(self.twin.networks, self.agent.networks)
        self._count()

    def store(self) -> None:
        records.store(self.twin.rollout, self.agent.rollout)
        self.agent.networks = each(self.twin.networks, Tensor.clone)

    def update(self, number: int, observations: Tensor, info: Info) -> None:
        horizon = self.agent.rates.horizon
        if self.counters.has_ended or (number > horizon and (number - 1) % horizon == 0):
            self.counters = _Counters(self.counters.updates + 1, has_ended=False)
            is_logged = diagnostics.is_logged(self.counters.updates, PERIOD)
            self.launch_update(DeviceOnline._train, is_logged and logbook.is_heard(self.agent))

    def act(self, observations: Tensor, info: Info, playing: Tensor) -> Tensor:
        twin = self.twin
        outputs = twin._outputs(_floats(twin._observed(observations, self.lanes)))
        actions: Tensor = twin._choose(self.finite(outputs, playing), info, self.lanes)
        return actions

    def learn(self, step: Step, chosen: Tensor, may_be_cut: bool) -> None:
        self.twin._note(step, self.lanes, chosen)

    def finish(self, steps: Array, diverged: Array) -> None:
        super().finish(steps, diverged)
        self.counters = self.counters._replace(has_ended=True)

    def _train(self, is_measured: bool) -> tuple[None, Entry]:
        twin = self.twin
        lessons = _floats(twin._taken(self.lanes))
        measured = twin._monitor.measure(twin._shown(twin.networks, lessons)) if is_measured else {}
        twin.update(twin.networks, lessons)
        return None, (measured, None)

    def _count(self) -> None:
        rollout = self.agent.rollout
        self.counters = _Counters(int(rollout.updates[0]), bool(rollout.ended[0]))


def _floats(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    return {name: tensor.float().contiguous() for name, tensor in tensors.items()}
