"""Training and prediction on a Dask cluster, behind the API of ``xgboost.dask``."""

import importlib
from typing import TYPE_CHECKING, Any

from hornbeam.dask._matrix import DaskDMatrix, DaskQuantileDMatrix
from hornbeam.dask._prediction import inplace_predict, predict
from hornbeam.dask._training import train

if TYPE_CHECKING:
    from hornbeam.dask._estimators import (
        DaskXGBClassifier,
        DaskXGBRanker,
        DaskXGBRegressor,
        DaskXGBRFClassifier,
        DaskXGBRFRegressor,
    )

__all__ = [
    "DaskDMatrix",
    "DaskQuantileDMatrix",
    "DaskXGBClassifier",
    "DaskXGBRFClassifier",
    "DaskXGBRFRegressor",
    "DaskXGBRanker",
    "DaskXGBRegressor",
    "inplace_predict",
    "predict",
    "train",
]


def __getattr__(name: str) -> Any:
    """Import the estimators on first use, so that workers need not load scikit-learn."""
    if name not in __all__:
        raise AttributeError(f"module 'hornbeam.dask' has no attribute {name!r}")
    return getattr(importlib.import_module("hornbeam.dask._estimators"), name)
