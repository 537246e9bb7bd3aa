"""The ranker, whose rows belong to queries."""

from typing import Any, Self

from numpy.typing import ArrayLike

from hornbeam._data.inputs import Data
from hornbeam.dmatrix import DMatrix
from hornbeam.sklearn._model import EvalSet, ForEachSet, Rows, Start, XGBModel, evaluation_rows


class XGBRanker(XGBModel):
    """A ranker with XGBoost's defaults. The arguments are those of `XGBModel`."""

    _task = "ranker"

    def __init__(self, *, objective: Any = "rank:ndcg", **kwargs: Any) -> None:
        super().__init__(objective=objective, **kwargs)

    def fit(
        self,
        X: Data,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        group: ArrayLike | None = None,
        qid: ArrayLike | None = None,
        base_margin: ArrayLike | None = None,
        eval_set: EvalSet = None,
        eval_group: ForEachSet = None,
        eval_qid: ForEachSet = None,
        verbose: bool | int | None = True,
        xgb_model: Start = None,
        sample_weight_eval_set: ForEachSet = None,
        base_margin_eval_set: ForEachSet = None,
        feature_weights: ArrayLike | None = None,
    ) -> Self:
        """Train a model. After an error, the estimator is as it was.

        Parameters
        ----------
        qid : array of shape (n_rows,), optional
            The id of each row's query, of any type and in any order. A frame may hold it instead,
            in a column named ``qid``.
        group : array of shape (n_queries,), optional
            In place of ``qid``, the sizes of the queries, in order.
        eval_qid, eval_group : list of arrays, optional
            The same for each evaluation set.

        The rest are as in `XGBModel.fit`.
        """
        rows = {"data": X, "label": y, "weight": sample_weight, "base_margin": base_margin}
        evals = evaluation_rows(
            eval_set,
            group=eval_group,
            qid=eval_qid,
            weight=sample_weight_eval_set,
            base_margin=base_margin_eval_set,
        )
        sets = [rows | {"group": group, "qid": qid}, *evals]
        return self._fit(list(map(_with_queries, sets)), verbose, xgb_model, feature_weights)

    def score(
        self,
        X: Data,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        group: ArrayLike | None = None,
        qid: ArrayLike | None = None,
    ) -> float:
        """Return the last ``eval_metric``, by default NDCG. The queries are as in `fit`."""
        rows = {"data": X, "label": y, "weight": sample_weight, "group": group, "qid": qid}
        matrix = DMatrix(**_with_queries(rows), missing=self._marker(), nthread=self.n_jobs)
        names, metric = self._metrics()
        booster = self.get_booster().copy()
        booster.set_param("eval_metric", names)
        scores = booster._evaluate([(matrix, "X")], metric, callable(self.objective))
        return list(scores["X"].values())[-1]


def _with_queries(rows: Rows) -> Rows:
    """Return the rows, with their queries taken from the frame if they are there."""
    data = rows["data"]
    in_frame = "qid" in list(getattr(data, "column_names", getattr(data, "columns", [])))
    ways = in_frame + sum(rows.get(name) is not None for name in ("qid", "group"))
    if ways != 1:
        raise ValueError(
            "A ranker needs each set's queries in exactly one way: as qid (eval_qid), as group "
            f"(eval_group), or in a column named 'qid'. They are given in {ways}."
        )
    return rows | {"qid": "qid"} if in_frame else rows
