"""The names that scripts import from ``xgboost.core``."""

from typing import Any

from hornbeam import _native
from hornbeam.booster import Booster
from hornbeam.data_iter import DataIter
from hornbeam.dmatrix import DMatrix
from hornbeam.quantile_dmatrix import ExtMemQuantileDMatrix, QuantileDMatrix

XGBoostError = ValueError
"""Every complaint about data, parameters or a model file is a ``ValueError``."""

__all__ = [
    "Booster",
    "DMatrix",
    "DataIter",
    "ExtMemQuantileDMatrix",
    "QuantileDMatrix",
    "XGBoostError",
    "build_info",
]


def build_info() -> dict[str, Any]:
    """Return what the core was built with, and the instruction sets that it can use on this CPU."""
    return {"USE_OPENMP": True, "USE_CUDA": False, "instruction_sets": _native.instruction_sets()}
