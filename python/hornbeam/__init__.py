"""Gradient-boosted trees, behind XGBoost's API and model files."""

from hornbeam import _openmp  # noqa: F401  Must come first: it loads the extension.

# isort: split
from hornbeam import callback, core, interpret
from hornbeam.booster import Booster
from hornbeam.config import config_context, get_config, set_config
from hornbeam.core import XGBoostError
from hornbeam.cross_validation import cv
from hornbeam.data_iter import DataIter
from hornbeam.dmatrix import DMatrix
from hornbeam.plotting import plot_importance
from hornbeam.quantile_dmatrix import ExtMemQuantileDMatrix, QuantileDMatrix
from hornbeam.training import train

__version__ = "0.1.0"

__all__ = [
    "Booster",
    "DMatrix",
    "DataIter",
    "ExtMemQuantileDMatrix",
    "QuantileDMatrix",
    "XGBoostError",
    "callback",
    "config_context",
    "core",
    "cv",
    "get_config",
    "interpret",
    "plot_importance",
    "set_config",
    "train",
]
