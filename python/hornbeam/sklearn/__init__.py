"""scikit-learn estimators: XGBoost's, and three whose defaults are chosen from the data."""

from hornbeam.sklearn._automatic import Classifier, Ranker, Regressor
from hornbeam.sklearn._classifier import XGBClassifier
from hornbeam.sklearn._forests import XGBRFClassifier, XGBRFRegressor
from hornbeam.sklearn._model import XGBModel, XGBRegressor
from hornbeam.sklearn._ranker import XGBRanker

__all__ = [
    "Classifier",
    "Ranker",
    "Regressor",
    "XGBClassifier",
    "XGBModel",
    "XGBRFClassifier",
    "XGBRFRegressor",
    "XGBRanker",
    "XGBRegressor",
]
