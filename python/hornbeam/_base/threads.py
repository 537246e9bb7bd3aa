"""How many threads to use."""

from hornbeam import _native
from hornbeam._base.machine import cpu_quota
from hornbeam.config import get_config


def thread_count(nthread: int) -> int:
    """Return ``nthread`` if it is positive, or else all that the process may use."""
    nthread = nthread or get_config()["nthread"]
    if nthread > 0:
        return nthread
    return int(min(_native.openmp_thread_limit(), cpu_quota()))
