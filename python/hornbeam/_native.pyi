from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

_Floats: TypeAlias = NDArray[np.float64]
_Tree: TypeAlias = tuple[NDArray[np.void], int, NDArray[np.uint32], _Floats]

NODE: np.dtype[np.void]
MAX_LEVELS: int

def openmp_thread_limit() -> int: ...
def instruction_sets() -> list[str]: ...
def use_instruction_set(name: str, /) -> None: ...
def set_prefetch_distance(entries: int, /) -> int: ...

class Params:
    def __init__(self, values: dict[str, Any], /) -> None: ...

class ParamSpec:
    names: list[str]
    type: str
    default: Any
    allowed: str
    meaning: str

class ObjectiveSpec:
    name: str
    default_metric: str
    predicts: str
    labels: str
    block: str
    parameters: list[str]

def param_specs() -> list[ParamSpec]: ...
def objective_specs() -> list[ObjectiveSpec]: ...
def metric_directions() -> dict[str, bool]: ...

class FeatureSource:
    @property
    def absent(self) -> float | None: ...
    def count_missing(self, threads: int, /) -> int: ...
    def to_array(self) -> _Floats: ...
    def to_entries(self) -> NDArray[np.void]: ...

class RawSource(FeatureSource):
    def set_levels(self, levels: list[int], /) -> None: ...

class TableView(RawSource):
    def __init__(self, columns: tuple[DenseView, ...], /) -> None: ...

def sparse_view(
    width: int,
    starts: NDArray[np.int64],
    features: NDArray[np.int32],
    values: NDArray[Any],
    absent_is_missing: bool,
) -> RawSource: ...
def parse_libsvm(content: bytes, index_limit: int, /) -> tuple[NDArray[Any], ...]: ...

class DenseView(RawSource):
    def __init__(
        self,
        values: NDArray[Any],
        mask: NDArray[np.bool_] | None,
        markers: list[int],
        offsets: list[float],
        name: str = "",
    ) -> None: ...

class BinnedMatrix(FeatureSource):
    def take(self, rows: NDArray[np.intp], threads: int, /) -> BinnedMatrix: ...
    def cuts(self, feature: int, /) -> list[float]: ...
    @staticmethod
    def from_quantiles(
        source: RawSource, weights: _Floats | None, max_bin: int, threads: int, /
    ) -> BinnedMatrix: ...
    @staticmethod
    def from_reference(
        source: RawSource, reference: BinnedMatrix, threads: int, /
    ) -> BinnedMatrix: ...

def widen_thresholds(thresholds: NDArray[np.float32], /) -> _Floats: ...

class Forest:
    weights: list[float]
    def __init__(self, features: int, base_margins: list[float], /) -> None: ...
    def add_round(self, trees: Sequence[_Tree], /) -> None: ...
    def trees(self) -> list[_Tree]: ...
    @property
    def outputs(self) -> int: ...
    @property
    def rounds(self) -> int: ...
    @property
    def base_margins(self) -> list[float]: ...
    @property
    def round_starts(self) -> list[int]: ...

class Predictor:
    def __init__(self, forest: Forest, first_round: int, end_round: int, /) -> None: ...
    @property
    def has_vectors(self) -> bool: ...
    def add_to(self, source: FeatureSource, margins: _Floats, threads: int) -> None: ...
    def find_leaves(
        self, source: FeatureSource, leaves: NDArray[np.float32], threads: int
    ) -> None: ...

class Explanation:
    CONTRIBUTIONS: Explanation
    INTERACTIONS: Explanation
    PATH_CONTRIBUTIONS: Explanation

class Explainer:
    def __init__(self, forest: Forest, first_round: int, end_round: int, /) -> None: ...
    @property
    def expected(self) -> list[float]: ...
    def explain(
        self, source: FeatureSource, kind: Explanation, result: _Floats, threads: int
    ) -> None: ...

class Objective:
    def __init__(self, params: Params, /) -> None: ...
    @property
    def outputs(self) -> int: ...
    def to_base_margins(self, scores: list[float], /) -> list[float]: ...
    def to_base_scores(self, margins: list[float], /) -> list[float]: ...
    def to_scores(self, margins: _Floats, threads: int) -> None: ...

class Targets:
    def __init__(
        self, labels: _Floats, weights: _Floats | None, queries: NDArray[np.intp] | None, /
    ) -> None: ...

class Constraints:
    def __init__(
        self, directions: list[int], groups: list[list[int]], feature_weights: list[float], /
    ) -> None: ...

def estimate_base_margins(params: Params, targets: Targets, /) -> list[float]: ...

class Trainer:
    def __init__(
        self,
        params: Params,
        matrix: FeatureSource,
        targets: Targets,
        margins: _Floats,
        constraints: Constraints,
    ) -> None: ...
    def add_round(
        self,
        forest: Forest,
        eta: float,
        derivatives: tuple[_Floats, _Floats] | None,
        threads: int,
        /,
    ) -> None: ...

class Evaluator:
    def __init__(self, params: Params, targets: Targets, metrics: list[str], /) -> None: ...
    def evaluate(self, margins: _Floats, threads: int, /) -> list[float]: ...
