"""Cross-validation."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hornbeam._base.params import ParamsLike, check_number, check_params
from hornbeam._base.settings import Settings
from hornbeam._booster.custom import Metric, Objective
from hornbeam._data.arrays import Floats, as_queries
from hornbeam._rounds import run_rounds, with_watchers
from hornbeam.booster import Booster
from hornbeam.callback import CallbackContainer, TrainingCallback
from hornbeam.dmatrix import DMatrix, check_matrix
from hornbeam.quantile_dmatrix import QuantileDMatrix

Rows = NDArray[np.intp]


def cv(
    params: ParamsLike,
    dtrain: DMatrix,
    num_boost_round: int = 10,
    nfold: int = 3,
    *,
    stratified: bool = False,
    folds: Any = None,
    groups: ArrayLike | None = None,
    metrics: str | Sequence[str] = (),
    obj: Objective | None = None,
    maximize: bool | None = None,
    early_stopping_rounds: int | None = None,
    fpreproc: Callable[..., Any] | None = None,
    as_pandas: bool = True,
    verbose_eval: bool | int | None = None,
    show_stdv: bool = True,
    seed: int = 0,
    callbacks: Sequence[TrainingCallback] | None = None,
    shuffle: bool = True,
    custom_metric: Metric | None = None,
    return_models: bool = False,
    return_predictions: bool = False,
) -> Any:
    """Train a model for each fold, a round at a time. The features are binned once, for them all.

    Parameters
    ----------
    nfold : int, default 3
    stratified : bool, default False
        Give each fold the same share of each label.
    folds : scikit-learn splitter, or list of (train rows, test rows), optional
    groups : array of shape (n_rows,), optional
        Rows with one id stay in one fold. By default, the matrix's queries.
    metrics : str or list of str, optional
        In place of ``eval_metric``.
    fpreproc : callable, optional
        Takes a fold's (dtrain, dtest, params), and returns those to use.
    as_pandas : bool, default True
        Return the scores as a DataFrame, if pandas is installed.
    seed, shuffle
        How rows are dealt to folds.
    return_models, return_predictions : bool, default False

    The rest are as in `train`.

    Returns
    -------
    scores : DataFrame or dict
        For each round, up to the best under early stopping: ``train-rmse-mean``, ``test-rmse-std``
        and so on. If more is asked for, this is the first of a tuple.
    models : list of Booster
    predictions : ndarray
        For each row, the mean from the folds that tested it, or NaN if none did.
    """
    given = check_params(params) | (check_params({"eval_metric": metrics}) if metrics else {})
    settings, rows = Settings(given), check_matrix("dtrain", dtrain).num_row()
    ids = dtrain._info.get("qid") if groups is None else as_queries(groups, rows)
    if folds is None:
        splits = _deal(
            dtrain, nfold, stratified, ids, np.random.default_rng(seed) if shuffle else None
        )
    else:
        splits = _given_folds(dtrain, folds, ids)
    repeats = any((np.diff(part) == 0).any() for split in splits for part in split)
    needs_values = settings["tree_method"] == "exact" or fpreproc or repeats
    whole = dtrain if needs_values else QuantileDMatrix._sharing_bins(dtrain, settings)

    model = Folds([], settings)
    for split in splits:
        fitted, held_out = (whole.slice(part, allow_groups=True) for part in split)
        own = given
        if fpreproc:
            fitted, held_out, own = fpreproc(fitted, held_out, dict(params))
            own = check_params(own) | {
                k: v for k, v in given.items() if k == "eval_metric" and metrics
            }
        model.cvfolds.append(Fold(Booster(own), fitted, held_out))
        model.cvfolds[-1].bst._start(fitted, obj is not None)
    watchers = with_watchers(
        callbacks, verbose_eval, show_stdv, early_stopping_rounds, maximize, custom_metric
    )
    container = CallbackContainer(watchers, custom_metric, obj is not None, is_cv=True)
    model = run_rounds(
        model, container, num_boost_round, [], lambda each, epoch: each.update(epoch, obj)
    )

    kept = int(model.attr("best_iteration") or num_boost_round) + 1
    scores: Any = {
        f"{name}-{metric}-{statistic}": [pair[index] for pair in history[:kept]]
        for name, histories in container.history.items()
        for metric, history in histories.items()
        for index, statistic in enumerate(("mean", "std"))
    }
    if as_pandas and find_spec("pandas"):
        import pandas

        scores = pandas.DataFrame(scores)
    for fold in model.cvfolds:
        fold.bst.reset()._run().clear()
    extras: list[Any] = [[fold.bst for fold in model.cvfolds]] if return_models else []
    extras += [model.predict([test for _, test in splits], rows)] if return_predictions else []
    return (scores, *extras) if extras else scores


@dataclass
class Fold:
    """One fold's booster and rows, under XGBoost's names."""

    bst: Booster
    dtrain: DMatrix
    dtest: DMatrix


@dataclass
class Folds:
    """Stands for all the folds' boosters before callbacks."""

    cvfolds: list[Fold]
    _settings: Settings

    def update(self, epoch: int, obj: Objective | None) -> None:
        """Train each for a round."""
        for fold in self.cvfolds:
            fold.bst._run().setdefault("start", 0)
            fold.bst.update(fold.dtrain, epoch, obj)

    def set_param(self, *arguments: Any) -> None:
        """Set parameters in each."""
        for fold in self.cvfolds:
            fold.bst.set_param(*arguments)

    def set_attr(self, **attributes: Any) -> None:
        """Set attributes in each."""
        for fold in self.cvfolds:
            fold.bst.set_attr(**attributes)

    def attr(self, key: str) -> str | None:
        """Return an attribute."""
        return self.cvfolds[0].bst.attr(key)

    def num_boosted_rounds(self) -> int:
        """Return the number of rounds that each has."""
        return self.cvfolds[0].bst.num_boosted_rounds()

    def predict(self, tested: list[Rows], rows: int) -> Floats:
        """Return each row's mean prediction from the folds that tested it."""
        found = np.concatenate(
            [fold.bst.predict(fold.dtest, strict_shape=True) for fold in self.cvfolds]
        )
        places = np.concatenate(tested)
        if len(found) != len(places):
            raise ValueError("fpreproc changed the test rows, so their predictions have no places.")
        with np.errstate(invalid="ignore"):
            means = [
                np.bincount(places, column, rows) / np.bincount(places, None, rows)
                for column in found.T
            ]
        return means[0] if len(means) == 1 else np.column_stack(means)

    def _run(self) -> dict[str, Any]:
        return self.cvfolds[0].bst._run()

    def _dart_weights(self) -> list[Any] | None:
        weights = [fold.bst._dart_weights() for fold in self.cvfolds]
        return None if weights[0] is None else weights

    def _cut_back(self, rounds: int, weights: list[Any] | None) -> None:
        for index, fold in enumerate(self.cvfolds):
            fold.bst._cut_back(rounds, weights[index] if weights else None)

    def _evaluate(self, _: Any, metric: Metric | None, raw: bool) -> dict[str, dict[str, Any]]:
        each = [
            fold.bst._evaluate([(fold.dtrain, "train"), (fold.dtest, "test")], metric, raw)
            for fold in self.cvfolds
        ]
        return {
            name: {key: _spread([scores[name][key] for scores in each]) for key in metrics}
            for name, metrics in each[0].items()
        }


def _spread(scores: list[float]) -> tuple[float, float]:
    return float(np.mean(scores)), float(np.std(scores))


def _deal(
    dtrain: DMatrix,
    nfold: int,
    stratified: bool,
    ids: Rows | None,
    random: np.random.Generator | None,
) -> list[tuple[Rows, Rows]]:
    """Deal the rows, or their groups, to folds."""
    units = np.arange(dtrain.num_row()) if ids is None else ids
    count = int(units.max(initial=-1)) + 1
    nfold = check_number("nfold", nfold, f"[2, {max(count, 2)}]", whole=True)
    if count < 2:
        raise ValueError(f"Cross-validation needs at least 2 rows or groups, but there is {count}.")
    order = random.permutation(count) if random else np.arange(count)
    fold_of = np.empty(count, np.intp)
    if stratified:
        labels = dtrain._info.get("label")
        if labels is None or labels.ndim > 1:
            raise ValueError("stratified=True needs one column of labels.")
        # In order of label, and then dealt in turn. A group goes by its mean.
        means = np.bincount(units, labels) / np.bincount(units)
        fold_of[order[np.argsort(means[order], kind="stable")]] = np.arange(count) % nfold
    else:
        fold_of[order] = np.arange(count) * nfold // count
    return [
        (np.flatnonzero(fold_of[units] != k), np.flatnonzero(fold_of[units] == k))
        for k in range(nfold)
    ]


def _given_folds(dtrain: DMatrix, folds: Any, ids: Rows | None) -> list[tuple[Rows, Rows]]:
    every = np.arange(dtrain.num_row())
    if hasattr(folds, "get_n_splits"):
        folds = folds.split(every[:, None], dtrain._info.get("label"), ids)
    try:
        splits = [
            (np.sort(every[np.asarray(fitted)]), np.sort(every[np.asarray(tested)]))
            for fitted, tested in folds
        ]
    except (TypeError, ValueError, IndexError) as error:
        raise ValueError(
            f"folds must list (train rows, test rows) pairs of indices: {error}"
        ) from None
    if not splits:
        raise ValueError("folds is empty.")
    return splits
