"""Compares tensors with arrays, and finds out on the CPU what a GPU would object to."""

import contextlib
import sys
from collections import Counter
from unittest.mock import Mock, patch

import gymnasium as gym
import numpy as np
import pytest
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._device import _device_constructors
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes
from torch.utils._pytree import tree_leaves

from clenvs import Phase
from clenvs.core.kernels import graphs, rows

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)]
COMPILED = [f"CL/{name}-v0" for name in ("Poker", "Spectrum", "Sales", "Cohort", "Forage")]
DRIFTING = [Phase(0, 2), Phase(1, 2)]

aten = torch.ops.aten
_READS = {"cpu", "numpy", "tolist", "__array__"}
#: Beside those that PyTorch tags as having an output that depends on the data.
_WAITS = {aten._linalg_eigh.default, aten._linalg_check_errors.default}
_DEPENDS = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}
_INDEXING = {aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_}


def pair(id, device, size=5, seed=3, **keywords):
    """The environment on arrays and on tensors, both reset."""
    keywords = {"schedule": DRIFTING, **keywords}
    envs = [gym.make_vec(id, size, **keywords, **more) for more in ({}, {"device": device})]
    assert_same(*(env.reset(seed=seed) for env in envs))
    envs[0].action_space.seed(0)
    return envs


def assert_same(arrays, tensors):
    """Integers exactly, and floats up to rounding. What holds for no lane may be left out."""
    if isinstance(arrays, dict):
        for key in tensors.keys() - arrays.keys():
            assert not tensors["_" + key.lstrip("_")].any()
        for key, values in arrays.items():
            if key == "final_obs":
                ended = arrays["_final_obs"]
                assert_same(np.stack(values[ended]), tensors[key].cpu()[ended])
            else:
                assert_same(values, tensors[key])
    elif isinstance(arrays, tuple):
        for both in zip(arrays, tensors, strict=True):
            assert_same(*both)
    else:
        torch.testing.assert_close(tensors.cpu(), torch.from_numpy(arrays), rtol=1e-5, atol=1e-5)


def play(host, env, steps):
    device, ended = env.unwrapped.device, 0
    for _ in range(steps):
        actions = host.action_space.sample()
        expected = _, _, terminated, truncated, _ = host.step(actions)
        assert_same(expected, env.step(torch.tensor(actions, device=device)))
        ended += (done := terminated | truncated).sum()
        if host.metadata["autoreset_mode"].name == "DISABLED":
            masks = done, torch.tensor(done, device=device)
            firsts = (
                e.reset(options={"reset_mask": m}) for e, m in zip((host, env), masks, strict=True)
            )
            assert_same(*firsts)
    return ended


@contextlib.contextmanager
def launches(watch):
    """Tells ``watch`` of each launch of a row rule, whose work PyTorch's modes don't see."""
    launch = rows._on_device

    def hidden(*arguments):
        with _disable_current_modes(), torch._C.DisableTorchFunction():
            launch(*arguments)

    def watched(*arguments):
        watch(hidden, arguments)
        hidden(*arguments)

    with patch.object(rows, "_on_device", watched):
        yield


@contextlib.contextmanager
def traffic():
    """Counts the ``transfers`` to the device and the ``waits`` for it, were the tensors on one.

    ``places`` has the lines that caused them.
    """
    counts = Counter()
    counts.places = Counter()

    def count(kind):
        frame = sys._getframe(2)
        while frame.f_globals["__name__"].startswith(("torch", __name__, "clenvs.core.kernels")):
            frame = frame.f_back
        counts[kind] += 1
        counts.places[f"{kind} at {frame.f_globals['__name__']}:{frame.f_lineno}"] += 1

    class Functions(TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            if function.__name__ in _READS and not getattr(args[0], "is_fetched", False):
                count("waits")
            if function in (torch.tensor, torch.as_tensor):
                pass  # these show as operations
            elif function in _device_constructors() and "device" not in (kwargs or {}):
                count("transfers")  # it is made on the host
            elif any(isinstance(each, np.ndarray) for each in tree_leaves((args, kwargs))):
                count("transfers")
            result = function(*args, **kwargs or {})
            if function is torch.Tensor.cpu:
                result = result.detach()
                result.is_fetched = True
            return result

    class Operations(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            result = function(*args, **kwargs or {})
            if function is aten.lift_fresh.default:  # made from the host's data
                result.is_lifted = True
                if result.ndim:
                    count("transfers")
            elif function.overloadpacket in _INDEXING:
                if any(index is not None and index.dtype == torch.bool for index in args[1]):
                    count("waits")
                if len(args) > 2 and not args[2].ndim and getattr(args[2], "is_lifted", False):
                    count("transfers")
            elif function in _WAITS or _DEPENDS & {*function.tags}:
                count("waits")
            return result

    with Functions(), Operations(), launches(lambda *_: None):
        yield counts


class Tape(TorchDispatchMode):
    """Stands in for a CUDA graph: a replay repeats the operations alone, on the same memory."""

    replays = 0

    def __init__(self):
        super().__init__()
        self.work, self.is_fresh = [], True

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **kwargs or {})
        if not function.is_view:
            self.work.append((function, args, kwargs or {}, result))
        return result

    @torch.no_grad()
    def replay(self):
        Tape.replays += 1
        if self.is_fresh:  # unlike a capture, the recording has done the work once
            self.is_fresh = False
            return
        for function, args, kwargs, recorded in self.work:
            result = function(*args, **kwargs)
            for old, new in zip(tree_leaves(recorded), tree_leaves(result), strict=True):
                if torch.is_tensor(old) and old is not new:
                    old.copy_(new)


@contextlib.contextmanager
def taped():
    """Within this, the CPU replays from a ``Tape`` all that a GPU would replay from a graph."""

    capturing = []

    @contextlib.contextmanager
    def capture(tape, **_):
        record = lambda launch, arguments: tape.work.append((launch, arguments, {}, None))  # noqa: E731
        capturing.append(tape)
        try:
            with traffic() as counts, tape, launches(record):
                yield
        finally:
            capturing.clear()
        assert not counts, f"a graph can't hold {dict(counts.places)}"

    nothing = lambda *_: contextlib.nullcontext()  # noqa: E731
    streams = {"Stream": lambda _: Mock(), "current_stream": Mock(), "synchronize": nothing}
    streams |= {"device": nothing, "stream": nothing}
    streams["is_current_stream_capturing"] = lambda: bool(capturing)
    with (
        patch.multiple(torch.cuda, CUDAGraph=Tape, graph=capture, **streams),
        patch.object(graphs, "_has_graphs", lambda device: True),
    ):
        yield


def with_graphs(device):
    """Real ones on a GPU, and tapes on the CPU."""
    return taped() if device == "cpu" else contextlib.nullcontext()
