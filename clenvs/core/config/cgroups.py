"""Reads the limits that Linux's control groups put on this process's CPU time and memory.

joblib and Ray read the root group alone, and so miss the quota of a systemd unit, of a batch job,
or of a container that shares its host's cgroup namespace.
"""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

PROCESS = Path("/proc/self")


def cpu_quotas() -> Iterator[float]:
    """In cores, those of this process's group and of each group above it."""
    for folder in _groups("cpu"):
        for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):  # v2, v1
            with suppress(OSError, ValueError):  # no limit is "max" in v2, and -1 in v1
                quota, period = map(int, " ".join((folder / n).read_text() for n in names).split())
                if quota > 0:
                    yield quota / period


def memory_limits() -> Iterator[int]:
    """In bytes, those of this process's group and of each group above it."""
    for folder in _groups("memory"):
        for name in ("memory.max", "memory.limit_in_bytes"):  # v2, v1
            with suppress(OSError, ValueError):  # no limit is "max" in v2, and vast in v1
                yield int((folder / name).read_text())


def _groups(controller: str) -> Iterator[Path]:
    try:
        memberships, mounts = (
            (PROCESS / name).read_text(errors="replace").splitlines()
            for name in ("cgroup", "mountinfo")
        )
    except OSError:
        return
    paths = {}  # by the type of file system
    for _, controllers, path in (line.split(":", 2) for line in memberships):
        if not controllers or controller in controllers.split(","):
            paths["cgroup" if controllers else "cgroup2"] = Path(path)
    for line in mounts:
        _, _, _, root, point, *_, kind, _, options = line.split(" ")
        own = paths.get(kind) if kind == "cgroup2" or controller in options.split(",") else None
        if own and own.is_relative_to(root):  # a container may have only its own part mounted
            below = own.relative_to(root)
            yield from (Path(point, group) for group in (below, *below.parents))
