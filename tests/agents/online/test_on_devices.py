from collections import Counter

import numpy as np
import pytest
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

from clenvs.agents.neural.networks import each
from clenvs.agents.online import learner
from tests.agents.online.lifetimes import ACTIONS, CUES, LEARNERS, played
from tests.toys import DOORS

CASES = [(DOORS, {}), *((CUES, {"actions": actions}) for actions in ACTIONS)]


class Elsewhere(TorchFunctionMode):
    """Makes PyTorch's ``meta`` device, which has shapes but no data, stand in for a GPU.

    It refuses to mix devices or to read a value, and counts the transfers.
    """

    def __init__(self):
        super().__init__()
        self.transfers = Counter()

    def __torch_function__(self, function, types, args=(), kwargs=None):
        devices = {t.device.type for t in tree_leaves((args, kwargs)) if torch.is_tensor(t)}
        assert len(devices) <= 1, f"{function.__name__} mixes devices"
        if function is torch.Tensor.cpu:
            self.transfers["from"] += 1
            return torch.zeros(args[0].shape)
        result = function(*args, **kwargs or {})
        from_host = devices == {"cpu"} or function in (torch.tensor, torch.as_tensor)
        if from_host and torch.is_tensor(result) and result.is_meta:
            self.transfers["to"] += 1
        return result


@pytest.fixture
def elsewhere(monkeypatch):
    monkeypatch.setattr(learner, "choose_device", lambda name: torch.device("meta"))
    with Elsewhere() as mode:
        yield mode


@pytest.mark.parametrize(
    ("name", "case"),
    [(name, CASES[0]) for name in LEARNERS] + [("online-ewc", case) for case in CASES[2:]],
)
def test_every_tensor_stays_on_the_device(name, case, elsewhere):
    player = played(case[0], name, 5, range(6), case[1], horizon=1)
    blank = player.agent.snapshot()
    elsewhere.transfers.clear()
    steps = sum(player.play(instance)[1].max() for instance in range(5))
    assert elsewhere.transfers["from"] == steps
    if name in ("online", "online-replay"):  # the others send their draws apart
        assert elsewhere.transfers["to"] == steps
    assert all(tensor.is_meta for tensor in tree_leaves(player.agent.networks))
    player.agent.restore(blank, np.array([1]))


def test_a_tensor_on_the_wrong_device_is_caught(elsewhere):
    player = played(DOORS, "online", 0)
    player.agent.networks["powers"] = [torch.zeros(3, 1, 2)]
    player.play(0)
    with pytest.raises(Exception, match="mixes devices"):
        player.play(1)


@pytest.mark.cuda
@pytest.mark.parametrize("name", LEARNERS)
@pytest.mark.parametrize("case", CASES)
def test_cuda_learns_what_the_cpu_learns(name, case):
    cpu, gpu = (
        played(case[0], name, 12, range(5), case[1], device=device).agent.networks
        for device in ("cpu", "auto")
    )
    assert all(tensor.is_cuda for tensor in tree_leaves(gpu))
    torch.testing.assert_close(each(gpu, torch.Tensor.cpu), cpu, rtol=1e-3, atol=1e-3)


@pytest.mark.cuda
def test_a_snapshot_moves_between_cuda_and_the_cpu():
    cpu, gpu = (played(DOORS, "online-replay", n, device=d) for n, d in ((6, "cpu"), (0, "cuda")))
    gpu.agent.restore(cpu.agent.snapshot())
    for instance in range(6, 12):
        assert gpu.play(instance)[0] == pytest.approx(cpu.play(instance)[0])
