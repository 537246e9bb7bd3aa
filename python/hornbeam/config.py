"""Settings for the whole process, or for one block of one thread."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from hornbeam._base.params import SPECS, check_choice, check_param

_PROCESS = {name: SPECS[name].default for name in ("verbosity", "nthread", "use_rmm")}
_BLOCK = ContextVar[dict[str, Any]]("config")


def set_config(**settings: Any) -> None:
    """Set the default of ``verbosity`` or ``nthread``. ``use_rmm`` changes nothing."""
    given = {name: value for name, value in settings.items() if value is not None}
    _BLOCK.get(_PROCESS).update(
        {check_choice("A setting", k, _PROCESS): check_param(k, v) for k, v in given.items()}
    )


def get_config() -> dict[str, Any]:
    """Return the current settings."""
    return dict(_BLOCK.get(_PROCESS))


@contextmanager
def config_context(**settings: Any) -> Iterator[None]:
    """Apply `set_config` within a ``with`` block. Other threads keep their settings."""
    outside = _BLOCK.set(get_config())
    try:
        set_config(**settings)
        yield
    finally:
        _BLOCK.reset(outside)
