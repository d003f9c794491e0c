"""Chooses the device that PyTorch computes on, and sends arrays there."""

import re

import numpy as np
import torch
from numpy.typing import ArrayLike

from clenvs.core.batches import Array
from clenvs.core.config.errors import ConfigError, unknown

NAMES = ("auto", "cpu", "cuda", "mps")


def choose_device(name: str | torch.device = "auto") -> torch.device:
    """The device called ``name``, such as ``"cuda:1"``. ``"auto"`` is CUDA, or MPS, or the CPU."""
    match = re.fullmatch(r"(auto)|(cpu|cuda|mps)(?::(\d+))?", str(name).lower())
    if match is None:
        raise unknown("device", name, NAMES)
    if match[1]:
        return torch.device(next(kind for kind in ("cuda", "mps", "cpu") if _count(kind)))
    kind, index = match[2], int(match[3] or 0)
    if index >= _count(kind):
        present = ["cpu", *(f"{k}:{i}" for k in ("cuda", "mps") for i in range(_count(k)))]
        raise ConfigError(
            f"device {match[0]!r} is not available here; PyTorch finds {', '.join(present)}"
        )
    return torch.device(kind, index) if match[3] and kind == "cuda" else torch.device(kind)


def gpu_memory(device: torch.device) -> int:
    """The bytes that a device has apart from the machine's."""
    return torch.cuda.get_device_properties(device).total_memory if device.type == "cuda" else 0


def upload(
    values: ArrayLike, device: torch.device, dtype: torch.dtype | None = None
) -> torch.Tensor:
    """A copy on a device. Unlike ``torch.tensor``, it doesn't wait for a GPU's queued work."""
    host = torch.tensor(values, dtype=dtype, device="cpu")
    if device.type == "cuda":
        return host.pin_memory().to(device, non_blocking=True)
    return host.to(device)


def send(arrays: dict[str, Array], device: torch.device) -> dict[str, torch.Tensor]:
    """Arrays as float32 tensors, in one transfer. Whole numbers are exact up to 16 million."""
    packed = np.concatenate([array.ravel() for array in arrays.values()], dtype=np.float32)
    parts = torch.from_numpy(packed).to(device).split([a.size for a in arrays.values()])
    return {name: part.view(arrays[name].shape) for name, part in zip(arrays, parts, strict=True)}


def _count(kind: str) -> int:
    if kind == "cuda":
        return torch.cuda.device_count() if torch.cuda.is_available() else 0
    return int(kind == "cpu" or torch.backends.mps.is_available())
