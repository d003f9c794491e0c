import numpy as np
import pytest
import torch

from clenvs import ConfigError
from clenvs.core.kernels.devices import choose_device, upload


def pretend(monkeypatch, cuda, mps):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: cuda > 0)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: cuda)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: mps)


@pytest.mark.parametrize(
    ("gpus", "mps", "expected"), [(1, True, "cuda"), (0, True, "mps"), (0, False, "cpu")]
)
def test_auto_takes_the_best_device(monkeypatch, gpus, mps, expected):
    pretend(monkeypatch, gpus, mps)
    assert choose_device("auto") == torch.device(expected)


def test_a_device_can_be_named_with_its_index(monkeypatch):
    pretend(monkeypatch, 2, False)
    assert choose_device("CUDA:1") == torch.device("cuda", 1)
    assert choose_device(torch.device("cpu")) == torch.device("cpu")


@pytest.mark.parametrize(
    ("gpus", "name", "message"),
    [
        (0, "cuda", "device 'cuda' is not available here; PyTorch finds cpu$"),
        (1, "cuda:1", "'cuda:1' is not available here; PyTorch finds cpu, cuda:0$"),
        (0, "mps", "'mps' is not available"),
        (0, "cudda", "did you mean 'cuda'"),
        (0, 3, "unknown device 3"),
    ],
)
def test_a_missing_device_gets_one_line(monkeypatch, gpus, name, message):
    pretend(monkeypatch, gpus, False)
    with pytest.raises(ConfigError, match=message):
        choose_device(name)


def test_an_upload_is_a_copy():
    values = np.arange(3)
    sent = upload(values, choose_device(), torch.float32)
    values[0] = 9
    assert sent.dtype == torch.float32
    assert sent.tolist() == [0, 1, 2]
