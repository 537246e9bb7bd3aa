"""Settings for the whole process."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from hornbeam._params import SPECS, check_choice, check_param

_CONFIG = {name: SPECS[name].default for name in ("verbosity", "nthread", "use_rmm")}


def set_config(**settings: Any) -> None:
    """Set the default of ``verbosity`` or ``nthread``. ``use_rmm`` changes nothing."""
    given = {name: value for name, value in settings.items() if value is not None}
    _CONFIG.update(
        {check_choice("A setting", k, _CONFIG): check_param(k, v) for k, v in given.items()}
    )


def get_config() -> dict[str, Any]:
    """Return the current settings."""
    return dict(_CONFIG)


@contextmanager
def config_context(**settings: Any) -> Iterator[None]:
    """Apply `set_config` within a ``with`` block."""
    before = get_config()
    set_config(**settings)
    try:
        yield
    finally:
        set_config(**before)
