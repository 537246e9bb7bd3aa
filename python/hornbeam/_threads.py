"""How many threads to use."""

import functools
import math
from pathlib import Path

from hornbeam import _native
from hornbeam.config import get_config


def thread_count(nthread: int) -> int:
    """Return ``nthread`` if it is positive, or else all that the process may use."""
    nthread = nthread or get_config()["nthread"]
    if nthread > 0:
        return nthread
    return int(min(_native.openmp_thread_limit(), cpu_quota()))


@functools.cache
def cpu_quota(root: Path = Path("/")) -> float:
    """Return the CPUs that the process's control groups allow it, rounded up, or infinity."""
    mount = root / "sys/fs/cgroup"
    quota = math.inf
    for line in _words(root / "proc/self/cgroup"):
        own = Path(line.rpartition(":")[2].lstrip("/"))
        # A limit on any ancestor applies. A container sees its own group at the top.
        for group in (own, *own.parents):
            version_1 = mount / "cpu" / group
            limit = _words(mount / group / "cpu.max") or (
                _words(version_1 / "cpu.cfs_quota_us") + _words(version_1 / "cpu.cfs_period_us")
            )
            if len(limit) == 2 and limit[0].isdigit():
                quota = min(quota, math.ceil(int(limit[0]) / int(limit[1])))
    return quota


def _words(path: Path) -> list[str]:
    try:
        return path.read_text().split()
    except OSError:
        return []
