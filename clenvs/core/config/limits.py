"""The memory and the cores that this process may use.

Sizes that can't fit in memory are refused before anything is allocated. Callers count only what
they are sure to need, so that nothing which would run is refused.
"""

import math
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from clenvs.core.config.cgroups import cpu_quotas, memory_limits
from clenvs.core.config.errors import ConfigError

#: Less than this fits anywhere, and is not worth a look at the machine.
_SMALL = 1 << 26
_worlds = ContextVar("worlds", default=1)


def require_memory(size: int, what: str, remedy: str, on_gpu: int = 0) -> None:
    """Refuse ``what`` if its ``size`` in bytes is more than this process, or its GPU, can have."""
    size *= (worlds := _worlds.get())
    if size > _SMALL and size > (limit := max(memory(), on_gpu)):
        if worlds > 1:
            what += f", in each of {worlds:,} worlds,"
            remedy += ", or hold fewer worlds at once (batch_size)"
        raise ConfigError(
            f"{what} would take at least {size / 1e9:,.1f} GB of memory, and the limit here is "
            f"{limit / 1e9:,.1f} GB: {remedy}"
        )


@contextmanager
def in_each_of(worlds: int) -> Iterator[None]:
    """What is required within this is required so many times over."""
    token = _worlds.set(worlds)
    try:
        yield
    finally:
        _worlds.reset(token)


def memory() -> int:
    """The machine's memory in bytes, or less if a control group or ``ulimit -v`` allows less."""
    if sys.platform == "win32":  # which has neither call, and never promises what it lacks
        return sys.maxsize
    import resource

    sizes = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    sizes.append(resource.getrlimit(resource.RLIMIT_AS)[0])
    sizes += memory_limits()
    return min(size for size in sizes if size > 0)


def cores() -> int:
    """The cores that this process may use, within a container's quota."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min([allowed or 1, *map(math.ceil, cpu_quotas())])
