"""Gradient-boosted trees, behind XGBoost's API and model files."""

from hornbeam import _openmp  # noqa: F401  Must come first: it loads the extension.

# isort: split
from hornbeam import core
from hornbeam.booster import Booster
from hornbeam.core import XGBoostError
from hornbeam.dmatrix import DMatrix
from hornbeam.plotting import plot_importance
from hornbeam.quantile_dmatrix import QuantileDMatrix
from hornbeam.training import train

__version__ = "0.1.0"

__all__ = [
    "Booster",
    "DMatrix",
    "QuantileDMatrix",
    "XGBoostError",
    "core",
    "plot_importance",
    "train",
]
