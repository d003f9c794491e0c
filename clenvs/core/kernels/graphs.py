"""CUDA graphs, which replay hundreds of small kernels for the price of one launch."""

import gc
from collections.abc import Callable
from typing import Any

import torch


class Graphs:
    """One owner's graphs, which are captured on a stream of their own and freed together.

    PyTorch frees a stream's workspace for matrix products with any graph that was captured on it,
    so no graph may outlive another of its stream.
    """

    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._stream: Any = torch.cuda.Stream(device) if _has_graphs(device) else None
        self._warm: set[tuple[Any, ...]] = set()
        self._captured: dict[tuple[Any, ...], tuple[Any, Any]] = {}

    @property
    def is_capturing(self) -> bool:
        """Whether what is launched just now becomes part of a graph, such as a user's."""
        return self._stream is not None and torch.cuda.is_current_stream_capturing()

    def run(self, method: Callable[..., Any], *arguments: Any) -> Any:
        """Call a method, on a GPU by replaying the graph for its name and these plain arguments.

        A replay runs no Python. So the method must take its data from tensors that stay where they
        are, change them in place, and ask the device for no value. It may return new tensors, in
        tuples, lists and dicts. Its first call runs as it is, to compile what it needs.
        """
        if self._stream is None or self.is_capturing:
            return method(*arguments)
        key = method.__qualname__, *arguments
        with torch.cuda.device(self._device):
            if key not in self._warm:
                self._warm.add(key)
                return _copied(self._warm_up(method, arguments))
            if key not in self._captured:
                self._captured[key] = self._capture(method, arguments)
            graph, outputs = self._captured[key]
            graph.replay()
            return _copied(outputs)

    def close(self) -> None:
        """Free them now, and not when the collector happens to."""
        if self._captured:
            torch.cuda.synchronize(self._device)
        self._warm, self._captured = set(), {}

    def _warm_up(self, method: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        """On the stream of the capture, for which libraries set up their workspaces."""
        usual = torch.cuda.current_stream()
        self._stream.wait_stream(usual)
        with torch.cuda.stream(self._stream):
            outputs = method(*arguments)
        usual.wait_stream(self._stream)
        return outputs

    def _capture(self, method: Callable[..., Any], arguments: tuple[Any, ...]) -> tuple[Any, Any]:
        graph, was_collecting = torch.cuda.CUDAGraph(), gc.isenabled()
        gc.disable()  # to free an older graph just now would spoil this one
        try:
            with torch.cuda.graph(graph, stream=self._stream, capture_error_mode="thread_local"):
                return graph, method(*arguments)
        finally:
            if was_collecting:
                gc.enable()


def _has_graphs(device: torch.device) -> bool:
    return device.type == "cuda"


def _copied(outputs: Any) -> Any:
    """Out of the graph's own memory, which the next replay overwrites."""
    if isinstance(outputs, dict):
        return {key: _copied(each) for key, each in outputs.items()}
    if isinstance(outputs, tuple | list):
        return type(outputs)(map(_copied, outputs))
    return outputs.clone() if isinstance(outputs, torch.Tensor) else outputs
