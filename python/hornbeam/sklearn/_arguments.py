"""The estimators' arguments, and the Booster parameters that they stand for."""

import inspect
import math
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from hornbeam._base.params import SPECS, check_count, check_param
from hornbeam.callback import TrainingCallback
from hornbeam.dmatrix import FeatureTypes

_DEFAULT_ROUNDS = 100
# Older XGBoost code passes it. Labels are always encoded.
_WITHOUT_EFFECT = "use_label_encoder"


class Arguments(BaseEstimator):  # type: ignore[misc]
    """The base of `XGBModel`. A subclass that takes ``**kwargs`` inherits these arguments."""

    def __init__(
        self,
        *,
        n_estimators: int | None = None,
        learning_rate: float | None = None,
        max_depth: int | None = None,
        max_leaves: int | None = None,
        max_bin: int | None = None,
        grow_policy: str | None = None,
        objective: str | Callable[..., Any] | None = None,
        booster: str | None = None,
        tree_method: str | None = None,
        gamma: float | None = None,
        min_child_weight: float | None = None,
        max_delta_step: float | None = None,
        subsample: float | None = None,
        sampling_method: str | None = None,
        colsample_bytree: float | None = None,
        colsample_bylevel: float | None = None,
        colsample_bynode: float | None = None,
        reg_alpha: float | None = None,
        reg_lambda: float | None = None,
        scale_pos_weight: float | None = None,
        base_score: float | Sequence[float] | None = None,
        num_parallel_tree: int | None = None,
        monotone_constraints: Any = None,
        interaction_constraints: Any = None,
        max_cat_to_onehot: int | None = None,
        max_cat_threshold: int | None = None,
        multi_strategy: str | None = None,
        missing: float = np.nan,
        feature_types: FeatureTypes = None,
        feature_weights: ArrayLike | None = None,
        eval_metric: Any = None,
        maximize: bool | None = None,
        early_stopping_rounds: int | None = None,
        callbacks: Sequence[TrainingCallback] | None = None,
        warm_start: bool = False,
        importance_type: str | None = None,
        random_state: int | np.random.RandomState | np.random.Generator | None = None,
        n_jobs: int | None = None,
        verbosity: int | None = None,
        device: str | None = None,
        validate_parameters: bool | None = None,
        enable_categorical: bool = True,
        **kwargs: Any,
    ) -> None:
        given = locals()
        self.__dict__.update({name: given[name] for name in _named(Arguments.__init__)})
        if kwargs:
            self.kwargs = kwargs

    def __init_subclass__(cls, **options: Any) -> None:
        """Spell out the inherited arguments: scikit-learn reads them from the signature."""
        super().__init_subclass__(**options)
        own = vars(cls).get("__init__")
        if own is None:
            return
        first, *rest = inspect.signature(own).parameters.values()
        if rest and rest[-1].kind == first.VAR_KEYWORD:
            inherited = _named(super(cls, cls).__init__)
            added = [
                p.replace(kind=p.KEYWORD_ONLY) for n, p in inherited.items() if n not in _named(own)
            ]
            own.__signature__ = inspect.Signature([first, *rest[:-1], *added, rest[-1]])

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the arguments, those in ``kwargs`` too."""
        return dict(super().get_params(deep)) | self._further()

    def set_params(self, **params: Any) -> Self:
        """Change arguments, or any parameter that `train` takes."""
        named = self._get_param_names()
        further = {k: v for k, v in params.items() if k.partition("__")[0] not in named}
        for name in further.keys() - SPECS.keys() - self._further().keys() - {_WITHOUT_EFFECT}:
            check_param(name, further[name])
        super().set_params(**{k: v for k, v in params.items() if k not in further})
        if further:
            self.kwargs = self._further() | further
        return self

    def get_xgb_params(self) -> dict[str, Any]:
        """Return the arguments that are parameters of `train`. None leaves one unset."""
        params = {name: getattr(self, name) for name in _named(Arguments.__init__) if name in SPECS}
        if isinstance(self.random_state, np.random.RandomState | np.random.Generator):
            params["random_state"] = int.from_bytes(self.random_state.bytes(4))
        return params | {k: v for k, v in self._further().items() if k != _WITHOUT_EFFECT}

    def get_num_boosting_rounds(self) -> int:
        """Return the number of rounds to train."""
        given = self.n_estimators
        return check_count("n_estimators", _DEFAULT_ROUNDS if given is None else given)

    def _further(self) -> dict[str, Any]:
        return getattr(self, "kwargs", {})

    def _marker(self) -> float | None:
        """Return ``missing``, or None to leave it to the model."""
        is_nan = isinstance(self.missing, float | np.floating) and math.isnan(self.missing)
        return None if is_nan else self.missing

    def _given_arguments(self) -> dict[str, Any]:
        """Return the arguments that differ from their defaults."""
        defaults = {name: repr(p.default) for name, p in _named(type(self).__init__).items()}
        return {k: v for k, v in self.get_params(deep=False).items() if repr(v) != defaults.get(k)}


def _named(constructor: Callable[..., None]) -> dict[str, inspect.Parameter]:
    parameters = list(inspect.signature(constructor).parameters.values())[1:]
    return {p.name: p for p in parameters if p.kind != p.VAR_KEYWORD}
