"""The names that scripts import from ``xgboost.core``."""

from hornbeam.booster import Booster
from hornbeam.dmatrix import DMatrix
from hornbeam.quantile_dmatrix import QuantileDMatrix

XGBoostError = ValueError
"""Every complaint about data, parameters or a model file is a ``ValueError``."""

__all__ = ["Booster", "DMatrix", "QuantileDMatrix", "XGBoostError"]
