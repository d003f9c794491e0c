"""``rl2`` on a device."""

from torch import Tensor

from clenvs.agents.neural.device import DeviceNetworks, only
from clenvs.agents.rl.rl2 import RL2
from clenvs.core.agent.base import Step
from clenvs.core.agent.device import Length
from clenvs.core.batches import Info
from clenvs.core.kernels import records


class DeviceRL2(DeviceNetworks):
    """Its weights are frozen, so it makes no updates."""

    agent: RL2
    twin: RL2

    def __init__(self, agent: RL2, length: Length) -> None:
        super().__init__(agent, length)
        self._state = self.twin.state = agent.state.clone()
        self._previous: Tensor = self.twin.previous  # type: ignore[assignment]

    def buffers(self) -> list[Tensor]:
        return [self._state, self._previous]

    def load(self) -> None:
        self._state.copy_(self.agent.state)
        records.overwrite(self._previous, self.agent.previous)

    def store(self) -> None:
        self.agent.state = self._state.clone()
        self.agent.previous = records.to_host(self._previous).copy()

    def act(self, observations: Tensor, info: Info, playing: Tensor) -> Tensor:
        with only(playing, [self._state]):
            outputs, policy = self.twin.read(observations, self.lanes), self.twin.network.policy
        actions: Tensor = policy.mode(outputs, policy.legal(info.get("action_mask")))
        return actions

    def learn(self, step: Step, chosen: Tensor, may_be_cut: bool) -> None:
        with only(chosen, [self._previous]):
            self.twin.learn(step, self.lanes)
