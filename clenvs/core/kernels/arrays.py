"""For code that serves both NumPy's arrays on the host and PyTorch's tensors on a device.

A device must never be asked for a value in the middle of a step. So where the host skips work that
it sees no need for, a device does the work, and a mask decides what counts.
"""

import functools
import sys
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

#: An array or a tensor.
Numbers: TypeAlias = Any


def is_tensor(values: Any) -> bool:
    """Tells without importing PyTorch."""
    if isinstance(values, np.ndarray):
        return False
    return isinstance(values, getattr(sys.modules.get("torch"), "Tensor", ()))


def library(values: Numbers) -> Any:
    """``numpy`` or ``torch``, for the functions that both have."""
    return sys.modules["torch"] if is_tensor(values) else np


def special(values: Numbers) -> Any:
    """The same for ``scipy.special`` and ``torch.special``."""
    if is_tensor(values):
        return library(values).special
    import scipy.special

    return scipy.special


def as_numbers(values: Any) -> Numbers:
    """A tensor as it is, and anything else as an array."""
    return values if is_tensor(values) else np.asarray(values)


def cast(values: Numbers, dtype: DTypeLike) -> Numbers:
    """In one of NumPy's types, or PyTorch's of that name. It is a copy only if it must be."""
    if isinstance(values, np.ndarray) or not is_tensor(values):
        return np.asarray(values, dtype)
    return values.to(tensor_type(dtype))


def tensor_type(dtype: DTypeLike) -> Any:
    """PyTorch's name for one of NumPy's types."""
    return getattr(sys.modules["torch"], np.dtype(dtype).name)


def zeros(beside: Numbers, shape: Any, dtype: DTypeLike = np.float64) -> Numbers:
    """Zeros, in the place of some other numbers."""
    if isinstance(beside, np.ndarray) or not is_tensor(beside):
        return np.zeros(shape, dtype)
    return beside.new_zeros(shape, dtype=tensor_type(dtype))


def arange(beside: Numbers, count: int) -> Numbers:
    """The whole numbers below ``count``, likewise."""
    if is_tensor(beside):
        return library(beside).arange(count, device=beside.device)
    return np.arange(count)


def constant(beside: Numbers, values: Numbers) -> Numbers:
    """A small table that never changes, likewise. It goes to a device once, and is to read only."""
    if not is_tensor(beside) or is_tensor(values):
        return values
    return _uploaded(values.tobytes(), values.dtype, values.shape, beside.device)


def select(values: Numbers, index: Numbers, axis: int = 0) -> Numbers:
    """A contiguous copy of some rows, or of some places along another axis."""
    if isinstance(values, np.ndarray):
        return values.take(index, axis)
    return values[(*[slice(None)] * axis, index)]


def put(into: Numbers, index: Any, values: Numbers) -> None:
    """``into[index] = values``. Unlike NumPy, PyTorch would not convert their type."""
    into[index] = values.to(into.dtype) if is_tensor(into) else values


def maybe_any(mask: Numbers) -> bool:
    """False if the host sees that none is set."""
    return is_tensor(mask) or bool(mask.any())


def at_most(counts: Numbers, bound: int) -> int:
    """The largest of some counts on the host, and on a device a bound on them."""
    return bound if is_tensor(counts) else int(counts.max())


@functools.cache  # for good, since a CUDA graph holds no more than an address
def _uploaded(data: bytes, dtype: Any, shape: tuple[int, ...], device: Any) -> Any:
    from clenvs.core.kernels.devices import upload

    return upload(np.frombuffer(data, dtype).reshape(shape), device)
