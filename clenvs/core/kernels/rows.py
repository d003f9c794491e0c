"""Runs a function of one row for all rows: in a loop on the host, or one thread a row on a GPU."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from clenvs.core.kernels.jit import kernel_around

#: Called as ``rule(row, *arguments)``. It is ``inlined`` or ``jitable``, and allocates nothing. No
#: row reads what another writes.
RowRule = Callable[..., None]


def for_rows(rule: RowRule, count: int, *arguments: Any) -> None:
    """Call a rule for each row below ``count``, where its first argument is.

    The arguments are numbers, and either arrays or else tensors and ``Records``. None is empty.
    """
    if isinstance(arguments[0], np.ndarray):
        _loop(rule)(count, *arguments)
    elif count:
        _on_device(rule, count, arguments)


def _on_device(rule: RowRule, count: int, arguments: tuple[Any, ...]) -> None:
    from clenvs.core.kernels import records

    device = records.tensor_of(arguments[0]).device
    if device.type == "cuda":
        from clenvs.core.kernels import cuda

        cuda.launch(rule, count, arguments, device)
    else:
        _loop(rule)(
            count, *(each if np.isscalar(each) else records.view(each) for each in arguments)
        )


@functools.cache
def _loop(rule: RowRule) -> Callable[..., None]:
    def loop(count: int, *arguments: Any) -> None:
        for row in range(count):
            rule(row, *arguments)

    loop.__name__ = rule.__name__  # which names its file in the cache
    return kernel_around(rule, allocates=False)(loop)
