"""CUDA graphs, which replay hundreds of small kernels for the price of one launch."""

import functools
from collections.abc import Callable
from typing import Any

import torch


def graphed(function: Callable[..., Any], device: torch.device) -> Callable[..., Any]:
    """A function that on a GPU is replayed from a graph, one for each set of plain arguments.

    A replay runs no Python. So the function must take its data from tensors that stay where they
    are, change them in place, and ask the device for no value. What it returns is overwritten by
    the next call.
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
            if arguments not in self._warm:
                self._warm.add(arguments)
                return self._warm_up(arguments)
            if arguments not in self._captured:
                graph, stream = torch.cuda.CUDAGraph(), _side_stream(self._device)
                with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
                    outputs = self._function(*arguments)
                self._captured[arguments] = graph, outputs
            graph, outputs = self._captured[arguments]
            graph.replay()
            return outputs

    def _warm_up(self, arguments: tuple[Any, ...]) -> Any:
        """On the stream of the capture, for which libraries set up their workspaces."""
        usual, side = torch.cuda.current_stream(), _side_stream(self._device)
        side.wait_stream(usual)
        with torch.cuda.stream(side):
            outputs = self._function(*arguments)
        usual.wait_stream(side)
        return outputs


@functools.cache
def _side_stream(device: torch.device) -> Any:
    return torch.cuda.Stream(device)
