"""What Dask scripts import from ``xgboost.collective``. hornbeam has no tracker to set up."""

from types import SimpleNamespace


class Config(SimpleNamespace):
    """The tracker's addresses and timeouts, for ``coll_cfg``. Dask's own settings apply instead."""


def get_rank() -> int:
    """Return 0, since callbacks run only in the client."""
    return 0
