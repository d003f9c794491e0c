"""Compiles kernels with Numba, with a disk cache that can't go stale.

Kernels are serial and release the GIL: ``prange`` kills a forked child, while serial kernels can
be spread over threads from outside.
"""

import contextlib
import functools
import hashlib
import importlib.util
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias, TypeVar, cast

import numba
import numpy as np
from numba.core import event
from numba.extending import intrinsic, overload

from clenvs.core.config.loading import is_ours

#: Whether ``compiler`` knows this release of Numba. With another, compiling takes twice as long.
IS_KNOWN_NUMBA = (0, 62) <= numba.version_info.short <= (0, 68)
if IS_KNOWN_NUMBA:
    from clenvs.core.kernels import compiler

#: One element of a structured array. A kernel reads and writes its fields as attributes.
Record: TypeAlias = Any

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS: Any = {"error_model": "numpy", "no_cfunc_wrapper": True}
_INLINE: Any = {**_OPTIONS, "forceinline": True}
#: The folders that make up the package, and the files in them that a kernel can depend on.
_PACKAGES, _SOURCES = ("clenvs", "clenvs.agents", "clenvs.wrappers"), (".py", ".npz")


def kernel(function: Function) -> Function:
    """Compile a function on its first call. It does not check bounds."""
    return _cached(function, function.__qualname__)


def in_place(function: Function) -> Function:
    """Like ``kernel``, for a function that neither allocates an array nor returns one.

    It counts no references to arrays, so it is quicker to compile, to call and to run.
    """
    return _cached(function, function.__qualname__, _nrt=False)


def kernel_around(
    *inner: Callable[..., Any], allocates: bool = True
) -> Callable[[Function], Function]:
    """Like ``kernel``, for closures over some functions.

    Those from outside the package could change unnoticed, so a closure over them is not cached.
    Unless it ``allocates``, it is compiled as by ``in_place``.
    """
    options = {} if allocates else {"_nrt": False}
    if not all(map(is_ours, inner)):
        return lambda function: _compiled(function, **options)
    # Processes that write one cache file at once can mix up its entries, so each has its own.
    return lambda function: _cached(
        function, f"{function.__name__}.{inner[0].__module__}", **options
    )


def inlined(function: Function) -> Function:
    """Like ``kernel``, for a small function that other kernels call in their hot loops.

    Within them it needs no wrapper, machine code or cache file of its own, so it compiles far
    sooner. And it stays a plain function, so a kernel that closes over it can be cached. One of
    the package's own may neither allocate an array nor return one.
    """
    return _helper(function, _INLINE)


def subroutine(function: Function) -> Function:
    """Like ``inlined``, for a larger function. It is inlined only where the optimizer sees fit."""
    return _helper(function, _OPTIONS)


def jitable(function: Function) -> Function:
    """Like ``inlined`` within kernels. Called from Python it is not compiled, so takes tensors."""
    _call_in_kernels(function, function, _INLINE)
    return function


def floats(record: Record) -> Any:
    """A record whose fields are all float32, as one run of numbers to index. Nothing is copied."""
    return np.frombuffer(record, np.float32)


@intrinsic
def _float_pointer(typing_context: Any, record: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(signature.return_type))

    return numba.types.CPointer(numba.float32)(record), lower


@overload(floats, _OPTIONS, strict=False)
def _compiled_floats(record: Any) -> Any:
    return lambda record: _float_pointer(record)  # type: ignore[call-arg]


def _helper(function: Function, options: Any) -> Function:
    compiled = (in_place if is_ours(function) else kernel)(function)

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        return compiled(*arguments)

    _call_in_kernels(call, function, options)
    return cast(Function, call)


def _call_in_kernels(name: Any, function: Any, options: Any) -> None:
    overload(name, options, strict=False)(lambda *arguments: function)  # for any device
    if IS_KNOWN_NUMBA and is_ours(function):
        compiler.link_on_call(name, function, options)


def _compiled(function: Function, **options: Any) -> Function:
    if IS_KNOWN_NUMBA and is_ours(function):
        options["pipeline_class"] = compiler.Pipeline
    return cast(Function, numba.njit(nogil=True, **_OPTIONS, **options)(function))


def _cached(function: Function, file_name: str, **options: Any) -> Function:
    compiled: Any = _compiled(function, **options)
    if compiled is function:  # NUMBA_DISABLE_JIT is set
        return function
    # Numba names a cache file after the function, and watches the function's own file only. With
    # the digest in the name, an edit to a helper, a constant or a table is noticed too.
    name, function.__qualname__ = function.__qualname__, f"{file_name}-{_digest()}"
    try:
        compiled.enable_caching()
    except RuntimeError:
        pass  # no cache folder is writable, so every process compiles for itself
    finally:
        function.__qualname__ = name
    return cast(Function, compiled)


@functools.cache
def _digest() -> str:
    """A hash of all the package's sources and tables."""
    files: dict[tuple[str, str], Path] = {}
    for package in _PACKAGES:
        spec: Any = importlib.util.find_spec(package)
        for folder, inner, names in os.walk(root := spec.submodule_search_locations[0]):
            inner[:] = set(inner) - {"__pycache__"}
            place = package.replace(".", os.sep) + folder.removeprefix(root)
            files |= {(place, n): Path(folder, n) for n in names if n.endswith(_SOURCES)}
    digest = hashlib.sha256()
    for name, path in sorted(files.items()):
        digest.update(repr(name).encode() + path.read_bytes())
    return digest.hexdigest()[:12]


@functools.cache
def _sweep(folder: str) -> None:
    """Delete the kernels that other sources left in a cache folder of ours."""
    for path in Path(folder).glob("*.nb[ci]"):
        if _digest() not in path.name:
            with contextlib.suppress(OSError):
                path.unlink()


class _CompileNotice(event.Listener):
    """When our kernels miss the cache, it explains the wait, once, and clears out old ones."""

    said = False

    def on_start(self, event: Any) -> None:
        dispatcher = event.data["dispatcher"]
        if not is_ours(dispatcher.py_func):
            return
        if dispatcher.stats.cache_path:
            _sweep(dispatcher.stats.cache_path)
        if not self.said:
            self.said = True
            print("clenvs: compiling kernels; later runs reuse them", file=sys.stderr, flush=True)

    def on_end(self, event: Any) -> None:
        pass


class _CompileTimer(event.Listener):
    """Adds up the time spent compiling kernels and loading them from the cache."""

    seconds = cpu_seconds = 0.0
    _depth = 0

    def on_start(self, event: Any) -> None:
        if not self._depth:
            self._since = time.perf_counter(), time.process_time()
        self._depth += 1

    def on_end(self, event: Any) -> None:
        self._depth -= 1
        if not self._depth:
            self.seconds += time.perf_counter() - self._since[0]
            self.cpu_seconds += time.process_time() - self._since[1]


def working_time() -> float:
    """A clock in seconds that stands still while kernels compile, so that costs leave that out."""
    return time.perf_counter() - _TIMER.seconds


def processor_time() -> float:
    """The same for the processor's time in this process, over all its threads."""
    return time.process_time() - _TIMER.cpu_seconds


_TIMER = _CompileTimer()
event.register("numba:compiler_lock", _TIMER)
event.register("numba:compile", _CompileNotice())
