"""Launches row rules on a GPU. This is the one file that knows numba-cuda."""

import functools
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numba import cuda

from clenvs.core.kernels.records import Records, tensor_of

#: Threads in a block. With few, a few hundred worlds still spread over the multiprocessors.
BLOCK = 64


def launch(
    rule: Callable[..., None], count: int, arguments: tuple[Any, ...], device: torch.device
) -> None:
    """Queue a thread for each row on PyTorch's current stream, among its own work."""
    with torch.cuda.device(device):
        stream = torch.cuda.current_stream().cuda_stream
        views = tuple(each if np.isscalar(each) else _view(each) for each in arguments)
        _configured(rule, -(-count // BLOCK), stream)(count, views)


@functools.cache
def _kernel(rule: Callable[..., None]) -> Any:
    def thread(count: int, arguments: tuple[Any, ...]) -> None:
        row: int = cuda.grid(1)  # type: ignore[call-arg]
        if row < count:
            rule(row, *arguments)

    return cuda.jit(thread)


@functools.lru_cache(256)
def _configured(rule: Callable[..., None], blocks: int, stream: int) -> Any:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*Grid size")  # that few lanes don't fill a GPU
        return _kernel(rule)[blocks, BLOCK, cuda.external_stream(stream)]


def _view(values: torch.Tensor | Records) -> Any:
    tensor = tensor_of(values)
    strides = tuple(stride * tensor.element_size() for stride in tensor.stride())
    shape = tuple(values.shape)
    return _array(tensor.data_ptr(), shape, strides[: len(shape)], values.dtype)


@functools.lru_cache(4096)  # typing a record takes far longer than a launch, and addresses recur
def _array(address: int, shape: tuple[int, ...], strides: tuple[int, ...], dtype: Any) -> Any:
    kind = str(dtype).removeprefix("torch.") if isinstance(dtype, torch.dtype) else dtype
    layout = {"shape": shape, "strides": strides, "typestr": kind}
    return cuda.from_cuda_array_interface({**layout, "data": (address, False), "version": 2})
