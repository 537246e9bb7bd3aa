"""The names that scripts import from ``xgboost.core``."""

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
]
