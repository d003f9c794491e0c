"""Compiles kernels with Numba, with a disk cache that can't go stale.

Kernels are serial and release the GIL: ``prange`` kills a forked child, while serial kernels can
be spread over threads from outside.
"""

import functools
import hashlib
import re
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias, TypeVar, cast

import numba
from numba.core import event
from numba.extending import overload

#: One element of a structured array. A kernel reads and writes its fields as attributes.
Record: TypeAlias = Any

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}
_IMPORT = re.compile(r"^from (clenvs[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


def kernel(function: Function) -> Function:
    """Compile a function on its first call. It does not check bounds."""
    compiled = numba.njit(nogil=True, **_OPTIONS)(function)
    if not hasattr(compiled, "enable_caching"):  # NUMBA_DISABLE_JIT is set
        return function
    # Numba names a cache file after the function, and watches the function's own file only. With
    # the digest in the name, an edit to an imported helper or constant is noticed too.
    name = function.__qualname__
    function.__qualname__ = f"{name}-{_digest(function.__module__)}"
    try:
        compiled.enable_caching()
    except RuntimeError:
        pass  # no cache folder is writable, so every process compiles for itself
    finally:
        function.__qualname__ = name
    return cast(Function, compiled)


def inlined(function: Function) -> Function:
    """Like ``kernel``, for a small function that other kernels call in their hot loops.

    Within them it needs no wrapper and no cache file of its own, which saves a third of the time
    of compiling. And it stays a plain function, so a kernel that closes over it can be cached.
    """
    compiled = kernel(function)

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        return compiled(*arguments)

    options: Any = {**_OPTIONS, "forceinline": True}
    overload(call, options, strict=False)(lambda *arguments: function)
    return cast(Function, call)


def kernel_around(inner: Callable[..., Any]) -> Callable[[Function], Function]:
    """Like ``kernel``, for closures over the functions of the module that defines ``inner``."""

    def compile_there(function: Function) -> Function:
        function.__module__ = inner.__module__  # so that the cache watches that module
        return kernel(function)

    return compile_there


@functools.cache
def _digest(module: str) -> str:
    """A hash of a module's source and of every clenvs module that it imports, at any depth."""
    sources: dict[str, str] = {}
    waiting = [module]
    while waiting:
        name = waiting.pop()
        if name not in sources and name in sys.modules:
            sources[name] = _source(name)
            for package, members in _IMPORT.findall(sources[name]):
                waiting += [package, *(f"{package}.{m}" for m in re.findall(r"\w+", members))]
    return hashlib.sha256(repr(sorted(sources.items())).encode()).hexdigest()[:12]


@functools.cache
def _source(module: str) -> str:
    path = Path(getattr(sys.modules[module], "__file__", None) or "")
    return path.read_text(encoding="utf-8") if path.suffix == ".py" and path.is_file() else ""


class _CompileNotice(event.Listener):
    """Explains the wait, once, when the first of our kernels misses the cache."""

    said = False

    def on_start(self, event: Any) -> None:
        if not self.said and event.data["dispatcher"].py_func.__module__.startswith("clenvs."):
            self.said = True
            print("clenvs: compiling kernels; later runs reuse them", file=sys.stderr, flush=True)

    def on_end(self, event: Any) -> None:
        pass


class _CompileTimer(event.Listener):
    """Adds up the time spent compiling kernels and loading them from the cache."""

    seconds = 0.0
    _depth = 0

    def on_start(self, event: Any) -> None:
        if not self._depth:
            self._since = time.perf_counter()
        self._depth += 1

    def on_end(self, event: Any) -> None:
        self._depth -= 1
        if not self._depth:
            self.seconds += time.perf_counter() - self._since


def working_time() -> float:
    """A clock in seconds that stands still while kernels compile, so that costs leave that out."""
    return time.perf_counter() - _TIMER.seconds


_TIMER = _CompileTimer()
event.register("numba:compiler_lock", _TIMER)
event.register("numba:compile", _CompileNotice())
