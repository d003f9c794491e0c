"""Arrays of any type, records included, in a device's memory; and the way there and back."""

import copy
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor

from clenvs.core.batches import Array
from clenvs.core.kernels.arrays import tensor_type
from clenvs.core.kernels.devices import upload

Holder = TypeVar("Holder")


class Records:
    """A structured array, which PyTorch lacks. ``data`` has each record's bytes as its last axis.

    A field's name gives a tensor that views it, and any other index gives some of the records.
    """

    def __init__(self, data: Tensor, dtype: np.dtype[Any]) -> None:
        self.data, self.dtype = data, dtype

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.data.shape[:-1])

    def __len__(self) -> int:
        return len(self.data)

    def __getitem__(self, index: Any) -> Any:
        if not isinstance(index, str):
            return Records(self.data[index], self.dtype)
        fields: Any = self.dtype.fields
        kind, start = fields[index][:2]
        numbers = self.data[..., start : start + kind.itemsize].view(tensor_type(kind.base))
        return numbers.view(*self.shape, *kind.shape)

    def __setitem__(self, index: Any, records: "Records") -> None:
        self.data[index] = records.data

    def reshape(self, *shape: int) -> "Records":
        return Records(self.data.reshape(*shape, self.dtype.itemsize), self.dtype)


@torch.inference_mode(False)  # or it could not be changed in place outside that mode
def to_device(array: Array, device: torch.device) -> Any:
    """A copy, as a tensor or as ``Records``."""
    data = upload(_plain(array), device)
    return Records(data, array.dtype) if array.dtype.names else data


def to_host(values: Tensor | Records) -> Array:
    """The same numbers as an array, once the device has got to them. The CPU's are not copied."""
    data = tensor_of(values).cpu()
    return view(Records(data, values.dtype) if isinstance(values, Records) else data)


def view(values: Any) -> Array:
    """Of what is in the host's memory, the array that shares it."""
    if isinstance(values, Records):
        return np.asarray(values.data.numpy().view(values.dtype)[..., 0])
    return np.asarray(values.numpy())


def overwrite(values: Tensor | Records, array: Array) -> None:
    """Copy an array to where ``to_device`` put one like it."""
    tensor = tensor_of(values)
    tensor.copy_(upload(_plain(array), tensor.device))


def tensor_of(values: Any) -> Tensor:
    """The tensor that holds them."""
    tensor: Tensor = values.data if isinstance(values, Records) else values
    return tensor


def twin_on(holder: Holder, device: torch.device) -> Holder:
    """A copy of an object, in which each attribute that is an array is on the device."""
    twin = copy.copy(holder)
    for name, value in vars(holder).items():
        if isinstance(value, np.ndarray):
            setattr(twin, name, to_device(value, device))
    return twin


def held_by(twin: Any) -> dict[str, Any]:
    """Those attributes, by name."""
    return {name: each for name, each in vars(twin).items() if isinstance(each, Tensor | Records)}


def load(twin: Any, holder: Any) -> None:
    """Give a twin the arrays that its original has now, in the memory that it already has."""
    for name, values in held_by(twin).items():
        overwrite(values, getattr(holder, name))


def store(twin: Any, holder: Any) -> None:
    """The reverse."""
    for name, values in held_by(twin).items():
        getattr(holder, name)[...] = to_host(values)


def _plain(array: Array) -> Array:
    array = np.ascontiguousarray(array)
    return array[..., None].view(np.uint8) if array.dtype.names else array
