"""The CPUs and the memory that the process may use, inside a container too."""

import functools
import math
import os
import resource
from collections.abc import Iterator
from pathlib import Path

_ROOT = Path("/")


@functools.cache
def cpu_quota(root: Path = _ROOT) -> float:
    """Return the CPUs that the process's control groups allow it, rounded up, or infinity."""
    quota = math.inf
    for group in _control_groups(root, "cpu"):
        limit = _words(group / "cpu.max") or (
            _words(group / "cpu.cfs_quota_us") + _words(group / "cpu.cfs_period_us")
        )
        if len(limit) == 2 and limit[0].isdigit():
            quota = min(quota, math.ceil(int(limit[0]) / int(limit[1])))
    return quota


def available_memory(root: Path = _ROOT) -> int:
    """Return the bytes that the process could still take."""
    installed = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    bounds = [1024 * _entry(root / "proc/meminfo", "MemAvailable:") or installed]
    for group in _control_groups(root, "memory"):
        limit = _words(group / "memory.max") or _words(group / "memory.limit_in_bytes")
        if limit and limit[0].isdigit():
            # A group's cached files count against its limit, but give way.
            taken = _entry(group / "memory.stat", "anon") or _entry(
                group / "memory.stat", "total_rss"
            )
            bounds.append(int(limit[0]) - taken)
    for kind, used in [(resource.RLIMIT_AS, "VmSize:"), (resource.RLIMIT_DATA, "VmData:")]:
        if (cap := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY:
            bounds.append(cap - 1024 * _entry(root / "proc/self/status", used))
    return min(bounds)


def _control_groups(root: Path, controller: str) -> Iterator[Path]:
    """Yield the folders that may limit the process, under either version of control groups."""
    mount = root / "sys/fs/cgroup"
    for line in _words(root / "proc/self/cgroup"):
        _, controllers, path = f"{line}::".split(":")[:3]
        if controllers and controller not in controllers.split(","):
            continue
        # A limit on any ancestor applies. A container sees its own group at the top.
        own = Path(path.lstrip("/"))
        for group in (own, *own.parents):
            yield mount / controller / group if controllers else mount / group


def _entry(path: Path, key: str) -> int:
    words = _words(path)
    return int(words[words.index(key) + 1]) if key in words else 0


def _words(path: Path) -> list[str]:
    try:
        return path.read_text().split()
    except OSError:
        return []
