"""The model object that users hold."""

import dataclasses
import os
import threading
import weakref
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hornbeam import _document, _dump, _importance, _model_file, _native
from hornbeam._arrays import Floats, as_base_margins
from hornbeam._inputs import Data, as_features, check_marker, is_paths, names_of
from hornbeam._model import Model
from hornbeam._model_file import ModelSource, PathLike
from hornbeam._params import ParamsLike, Settings, check_choice, check_count, check_params
from hornbeam._schema import check_names
from hornbeam._threads import thread_count
from hornbeam._tracking import TrackedMatrix, labels_of
from hornbeam._views import view
from hornbeam.dmatrix import Categories, DMatrix, check_matrix

Evals = Sequence[tuple[DMatrix, str]]
Scores = dict[str, dict[str, float]]


class Booster:
    """A boosted forest. `train` returns one.

    Parameters
    ----------
    params : dict or list of (name, value) pairs, optional
    cache : sequence of DMatrix, optional
        The training matrix, then any others. Given it, the model predicts before any `update`.
    model_file : path, bytes or Booster, optional
        A model to start from.
    """

    def __init__(
        self,
        params: ParamsLike | None = None,
        cache: Sequence[DMatrix] | None = None,
        model_file: "ModelSource | Booster | None" = None,
    ) -> None:
        self._settings = Settings({})
        self._model: Model | None = None
        self._tracked: weakref.WeakKeyDictionary[DMatrix, TrackedMatrix]
        self._tracked = weakref.WeakKeyDictionary()
        self._lock = threading.RLock()
        self._dtrain: weakref.ref[DMatrix] | None = None
        self._first_matrix = [check_matrix("cache", matrix) for matrix in cache or []][:1]
        if isinstance(model_file, Booster):
            self._restore(model_file.__getstate__())
        elif model_file is not None:
            self.load_model(model_file)
        self.set_param(check_params(params))

    def set_param(self, params: ParamsLike | str, value: Any = None) -> None:
        """Change parameters, given as a dict, as pairs, or as one name and its value."""
        given = check_params({params: value} if isinstance(params, str) else params)
        with self._lock:
            settings = Settings(self._settings.given | given)
            if self._model is not None:
                _check_settings_fit(settings, self._model.forest, given.get("base_score"))
            self._settings = settings
            self._tracked.clear()

    def update(self, dtrain: DMatrix, iteration: int) -> None:
        """Train for one more round. After an error or Ctrl-C, the model is as it was.

        ``iteration`` is the caller's count. Random draws follow the model's own count of rounds,
        so that a resumed run equals an unbroken one.
        """
        check_count("iteration", iteration)
        check_matrix("dtrain", dtrain)
        with self._lock:
            before = self._model
            try:
                if dtrain is not (self._dtrain and self._dtrain()):
                    self._start(dtrain)
                with self._tracking(dtrain) as tracked:
                    tracked.train_round(dtrain, self._threads())
            except BaseException:
                self._model, self._dtrain = before, None
                self._tracked.clear()
                raise

    def eval_set(self, evals: Evals, iteration: int = 0) -> str:
        """Return the metrics of each (matrix, name), in the line that `train` prints."""
        return format_scores(iteration, self._evaluate(evals), "")

    def eval(self, data: DMatrix, name: str = "eval", iteration: int = 0) -> str:
        """Return the metrics of one matrix, as `eval_set` does."""
        return self.eval_set([(data, name)], iteration)

    def predict(
        self,
        data: DMatrix,
        output_margin: bool = False,
        *,
        validate_features: bool = True,
        training: bool = False,
        iteration_range: tuple[int, int] = (0, 0),
        strict_shape: bool = False,
    ) -> Floats:
        """Predict for the rows of a DMatrix.

        Parameters
        ----------
        output_margin : bool, default False
            Return the sums of the trees, before the objective's transform.
        validate_features : bool, default True
            If False, columns whose names are not the model's go by position.
        training : bool, default False
            Changes nothing: no tree is ever dropped.
        iteration_range : (int, int), default (0, 0)
            The first round to use, and the round to stop before. An end of 0 means all.
        strict_shape : bool, default False
            Keep the second axis even if its length is 1.

        Returns
        -------
        ndarray of float64, of shape (n_rows,) or (n_rows, n_outputs)
        """
        model = self._trained()
        source = check_matrix("The data to predict for", data)._source(
            model.schema, validate_features
        )
        margins = model.start_margins(data.num_row(), data._info.get("base_margin"))
        return self._predict(model, source, margins, iteration_range, output_margin, strict_shape)

    def inplace_predict(
        self,
        data: Data,
        iteration_range: tuple[int, int] = (0, 0),
        predict_type: str = "value",
        missing: float | None = None,
        *,
        validate_features: bool = True,
        base_margin: ArrayLike | None = None,
        strict_shape: bool = False,
    ) -> Floats:
        """Predict for an array, frame or sparse matrix in place. Many threads may call at once.

        Parameters
        ----------
        predict_type : {"value", "margin"}, default "value"
        missing : number, optional
            The marker for a missing value. By default, the training data's.

        The rest are as in `predict` and `DMatrix`.
        """
        model = self._trained()
        raw = check_choice("predict_type", predict_type, ("value", "margin")) == "margin"
        if is_paths(data):
            raise ValueError(
                "inplace_predict takes data in memory. For files, use predict(DMatrix(path))."
            )
        features = as_features(data, check_marker(missing), model.schema.names)
        rows = features.shape[0]
        base_margins = None if base_margin is None else as_base_margins(base_margin, rows)
        margins = model.start_margins(rows, base_margins)
        source = view(model.schema, features, names_of(features), validate_features)
        return self._predict(model, source, margins, iteration_range, raw, strict_shape)

    def save_model(self, fname: PathLike) -> None:
        """Save as JSON if the name ends in ``.json``, and otherwise as UBJSON.

        An existing file is replaced only once the new one is complete.
        """
        is_json = os.fsdecode(fname).lower().endswith(".json")
        _model_file.write(fname, self.save_raw("json" if is_json else "ubj"))

    def save_raw(self, raw_format: str = "ubj") -> bytearray:
        """Return the bytes of a model file, in the format ``"ubj"`` or ``"json"``."""
        check_choice("raw_format", raw_format, ("ubj", "json"))
        with self._lock:
            document = _document.to_document(self._trained(), self._settings)
        return _model_file.encode(document, raw_format)

    def load_model(self, fname: ModelSource) -> None:
        """Replace the model by that of a file, or of its bytes. After an error, it is as it was."""
        model, params = _model_file.read(fname)
        with self._lock:
            kept = {k: v for k, v in self._settings.given.items() if k != "base_score"}
            self._settings, self._model, self._dtrain = Settings(kept | params), model, None
            self._tracked.clear()

    def get_score(self, fmap: PathLike = "", importance_type: str = "weight") -> dict[str, float]:
        """Return the importance of each feature that the model uses.

        Parameters
        ----------
        fmap : path, optional
            A file that names the features, with an index, a name and a type on each line.
        importance_type : str, default "weight"
            ``"weight"`` counts a feature's splits. ``"total_gain"`` and ``"total_cover"`` sum their
            gains and hessians; ``"gain"`` and ``"cover"`` are the means.
        """
        model = self._trained()
        schema = _dump.with_feature_map(model.schema, fmap)
        return _importance.importance(model.forest, schema, importance_type)

    def get_fscore(self, fmap: PathLike = "") -> dict[str, float]:
        """Return the number of splits on each feature that the model uses."""
        return self.get_score(fmap)

    def get_dump(
        self, fmap: PathLike = "", with_stats: bool = False, dump_format: str = "text"
    ) -> list[str]:
        """Return each tree as ``"text"``, ``"json"`` or ``"dot"``.

        ``with_stats`` adds gains and covers. ``fmap`` is as in `get_score`.
        """
        model = self._trained()
        schema = _dump.with_feature_map(model.schema, fmap)
        return _dump.dump(model.forest, schema, with_stats, dump_format)

    def num_boosted_rounds(self) -> int:
        """Return the number of rounds trained."""
        return 0 if self._model is None else self._model.forest.rounds

    def num_features(self) -> int:
        """Return the number of features."""
        return self._trained().schema.width

    @property
    def feature_names(self) -> list[str] | None:
        """The features' names, if they have any."""
        names = None if self._model is None else self._model.schema.names
        return list(names) if names else None

    @feature_names.setter
    def feature_names(self, names: Sequence[str] | None) -> None:
        model = self._trained()
        model.schema = dataclasses.replace(
            model.schema, names=check_names(names, model.schema.width)
        )

    @property
    def feature_types(self) -> list[str] | None:
        """The features' types, if the training data had any."""
        types = None if self._model is None else self._model.schema.types
        return list(types) if types else None

    @feature_types.setter
    def feature_types(self, types: Sequence[str] | None) -> None:
        model = self._trained()
        model.schema = model.schema.with_types(types)

    def get_categories(self, export_to_arrow: bool = False) -> Categories:
        """Return the training categories, by feature name. ``export_to_arrow`` changes nothing."""
        return Categories.of(self._trained().schema)

    def copy(self) -> "Booster":
        """Return an independent copy."""
        return Booster(model_file=self)

    def __getstate__(self) -> dict[str, Any]:
        with self._lock:
            raw = None if self._model is None else self.save_raw()
            return {"params": self._settings.given, "model": raw}

    def __setstate__(self, state: Mapping[str, Any]) -> None:
        Booster.__init__(self)
        self._restore(state)

    def _restore(self, state: Mapping[str, Any]) -> None:
        if state["model"] is not None:
            self.load_model(state["model"])
        self._settings = Settings(check_params(state["params"]))

    def _trained(self) -> Model:
        if self._model is None and self._first_matrix:
            self._start(self._first_matrix[0])
        if self._model is None:
            raise ValueError("This Booster has no model yet. Call train, update or load_model.")
        return self._model

    def _threads(self) -> int:
        return thread_count(self._settings["nthread"])

    def _start(self, dtrain: DMatrix) -> None:
        """Prepare to train on a matrix: make a model without trees, or reconcile the schemas."""
        labels = labels_of(check_matrix("dtrain", dtrain))
        settings = self._settings
        if self._model is None:
            schema = dtrain._learn_schema()
            if settings["base_score"] is None:
                margins = _native.estimate_base_margins(
                    settings.native, labels, dtrain._info.get("weight")
                )
            else:
                margins = settings.margins_of(settings["base_score"])
            self._model = Model(_native.Forest(schema.width, margins), schema)
        elif (schema := dtrain._continue_schema(self._model.schema)) is not self._model.schema:
            self._model = dataclasses.replace(self._model, schema=schema)
            self._tracked.clear()
        self._dtrain, self._first_matrix = weakref.ref(dtrain), []

    @contextmanager
    def _tracking(self, matrix: DMatrix) -> Iterator[TrackedMatrix]:
        """Lend a matrix's margins. A call that raises may have half updated them: they go."""
        with self._lock:
            tracked = self._tracked.pop(matrix, None)
            if tracked is None or tracked.version != matrix._version:
                tracked = TrackedMatrix(matrix, self._trained(), self._settings)
            yield tracked
            self._tracked[matrix] = tracked

    def _evaluate(self, evals: Evals) -> Scores:
        scores: Scores = {}
        for entry in evals:
            match entry:
                case (DMatrix() as matrix, str() as name) if name not in scores:
                    try:
                        with self._tracking(matrix) as tracked:
                            scores[name] = tracked.evaluate(matrix, self._threads())
                    except ValueError as error:
                        raise ValueError(f"Evaluation set {name!r}: {error}") from None
                case _:
                    raise ValueError(
                        "evals must be a list of (DMatrix, name) pairs with distinct names, but "
                        f"one entry is {entry!r:.80}."
                    )
        return scores

    def _predict(
        self,
        model: Model,
        source: _native.FeatureSource,
        margins: Floats,
        iteration_range: tuple[int, int],
        raw: bool,
        strict_shape: bool,
    ) -> Floats:
        if np.shape(iteration_range) != (2,):
            raise ValueError(f"iteration_range must be (first, end), not {iteration_range!r}.")
        first, end = (check_count("iteration_range", bound) for bound in iteration_range)
        threads = self._threads()
        model.add_rounds(range(first, end or model.forest.rounds), source, margins, threads)
        predicts = "margin" if raw else self._settings.objective_spec.predicts
        if predicts == "score":
            self._settings.objective.to_scores(margins, threads)
        elif predicts == "class":
            margins = margins.argmax(axis=0, keepdims=True).astype(np.float64)
        if len(margins) == 1 and not strict_shape:
            return margins.reshape(-1)
        return np.ascontiguousarray(margins.T)


def format_scores(iteration: int, scores: Scores, number_format: str) -> str:
    """Return XGBoost's line of scores: the round in brackets, then each ``set-metric:value``."""
    cells = (
        f"{name}-{metric}:{value:{number_format}}"
        for name, metrics in scores.items()
        for metric, value in metrics.items()
    )
    return "\t".join([f"[{iteration}]", *cells])


def _check_settings_fit(
    settings: Settings, forest: _native.Forest, base_score: list[float] | None
) -> None:
    if settings.objective.outputs != forest.outputs:
        raise ValueError(
            f"objective={settings['objective']!r} with num_class={settings['num_class']} has "
            f"{settings.objective.outputs} outputs, but the model has {forest.outputs}."
        )
    if base_score is not None and not np.allclose(
        settings.margins_of(base_score), forest.base_margins, rtol=1e-6, atol=0
    ):
        raise ValueError(
            f"base_score {base_score} differs from the one that the model was started with. Leave "
            "it out to continue training."
        )
