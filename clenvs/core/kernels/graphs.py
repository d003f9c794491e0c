"""CUDA graphs, which replay hundreds of small kernels for the price of one launch."""

import functools
import gc
from collections.abc import Callable
from typing import Any

import torch


def graphed(function: Callable[..., Any], device: torch.device) -> Callable[..., Any]:
    """A function that on a GPU is replayed from a graph, one for each set of plain arguments.

    A replay runs no Python. So the function must take its data from tensors that stay where they
    are, change them in place, and ask the device for no value. It may return new tensors, in
    tuples, lists and dicts.
    """
    return Graphs(function, device) if device.type == "cuda" else function


class Graphs:
    """The first call runs as it is, to compile what it needs, and the second is captured."""

    def __init__(self, function: Callable[..., Any], device: torch.device) -> None:
        self._function, self._device = function, device
        self._warm: set[tuple[Any, ...]] = set()
        self._captured: dict[tuple[Any, ...], tuple[Any, Any]] = {}

    def __call__(self, *arguments: Any) -> Any:
        with torch.cuda.device(self._device):
            if torch.cuda.is_current_stream_capturing():  # it is to be part of a user's graph
                return self._function(*arguments)
            if arguments not in self._warm:
                self._warm.add(arguments)
                return _copied(self._warm_up(arguments))
            if arguments not in self._captured:
                self._captured[arguments] = self._capture(arguments)
            graph, outputs = self._captured[arguments]
            graph.replay()
            return _copied(outputs)

    def _capture(self, arguments: tuple[Any, ...]) -> tuple[Any, Any]:
        graph, stream = torch.cuda.CUDAGraph(), _side_stream(self._device)
        was_collecting = gc.isenabled()
        gc.disable()  # to free an older graph just now would spoil this one
        try:
            with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
                return graph, self._function(*arguments)
        finally:
            if was_collecting:
                gc.enable()

    def _warm_up(self, arguments: tuple[Any, ...]) -> Any:
        """On the stream of the capture, for which libraries set up their workspaces."""
        usual, side = torch.cuda.current_stream(), _side_stream(self._device)
        side.wait_stream(usual)
        with torch.cuda.stream(side):
            outputs = self._function(*arguments)
        usual.wait_stream(side)
        return outputs


def _copied(outputs: Any) -> Any:
    """Out of the graph's own memory, which the next replay overwrites."""
    if isinstance(outputs, dict):
        return {key: _copied(each) for key, each in outputs.items()}
    if isinstance(outputs, tuple | list):
        return type(outputs)(map(_copied, outputs))
    return outputs.clone() if isinstance(outputs, torch.Tensor) else outputs


@functools.cache
def _side_stream(device: torch.device) -> Any:
    return torch.cuda.Stream(device)
