"""A model as a document in XGBoost's schema. docs/model-format.md describes it."""

import dataclasses
import itertools
import json
import math
from typing import Any

import numpy as np

from hornbeam import _native
from hornbeam._kinds import KINDS, Kind
from hornbeam._model import Model
from hornbeam._params import check_choice, check_count, check_param, check_params
from hornbeam._schema import Schema, check_names, check_types
from hornbeam._settings import Settings, stored_params
from hornbeam._stored_categories import kinds_from_xgboost, recode, to_cats, xgboost_can_match
from hornbeam._tree_columns import Encoding, Tree, all_nodes, checksum, from_columns, to_columns

FORMAT_VERSION = 1
_XGBOOST_VERSION = [3, 4, 1]
# The most characters in a base score from XGBoost, which has 9 digits. Ours has 17.
_SHORT_SCORE = 18
_ATTRIBUTE = "hornbeam"
_FLAGS = ("xgboost_rules", "open_width", "from_table")
# XGBoost refuses a booster that it does not know, where it would otherwise predict wrongly.
_FLOAT64_BOOSTER = "hornbeam_float64"


def to_document(model: Model, settings: Settings) -> dict[str, Any]:
    """Return the document for a model."""
    forest, schema, trees = model.forest, model.schema, model.trees()
    with np.errstate(over="ignore"):
        needs_float64 = (
            bool(schema.offsets)
            or max(map(abs, settings.objective.to_base_scores(forest.base_margins))) > 1e38
            or any(
                (tree.vectors.astype(np.float32) != tree.vectors).any()
                for tree in trees
                if tree.vectors.size
            )
            or not xgboost_can_match(schema)
        )
    encoding = Encoding.choose(all_nodes(trees), needs_float64)
    # XGBoost lacks this loss, but predicts for it as for squared error.
    is_huber = settings["objective"] == "reg:huber"
    weights = np.array(forest.weights, np.float32)
    ours = {
        "version": FORMAT_VERSION,
        "base_margins": forest.base_margins,
        "missing": None if math.isnan(schema.missing) else schema.missing,
        "offsets": schema.offsets,
        "kinds": _stored_kinds(schema),
        **{flag: getattr(schema, flag) for flag in _FLAGS},
        "encoding": dataclasses.asdict(encoding),
        "run": model.run,
        "stops_at_best": model.stops_at_best,
        "huber_alpha": settings["huber_alpha"] if is_huber else None,
        "checksum": _checksum(model, trees),
    }
    learner = {
        "attributes": model.attributes | {_ATTRIBUTE: json.dumps(ours)},
        "feature_names": list(schema.names or []),
        "feature_types": list(schema.types or []),
        "gradient_booster": {
            "model": {
                "cats": to_cats(schema),
                "gbtree_model_param": {
                    "num_parallel_tree": str(settings["num_parallel_tree"]),
                    "num_trees": str(len(trees)),
                },
                "iteration_indptr": forest.round_starts,
                "tree_info": [output for _, output, _, _ in trees],
                "trees": to_columns(recode(trees, schema, to_file=True), schema.width, encoding),
                **({"weight_drop": weights.tolist()} if (weights != 1).any() else {}),
            },
            "name": _FLOAT64_BOOSTER if encoding.float64 else "gbtree",
        },
        "learner_model_param": shape_of(model, settings),
        "objective": (Settings({}) if is_huber else settings).objective_entry(),
    }
    return {"learner": learner, "version": _XGBOOST_VERSION}


def shape_of(model: Model, settings: Settings) -> dict[str, str]:
    """Return the entry learner_model_param."""
    scores = settings.objective.to_base_scores(model.forest.base_margins)
    has_classes = settings.objective_spec.labels == "class"
    return {
        "base_score": f"[{','.join(f'{score:.16E}' for score in scores)}]",
        "boost_from_average": "0",
        "num_class": str(len(scores) if has_classes else 0),
        "num_feature": str(model.schema.width),
        "num_target": str(1 if has_classes else len(scores)),
    }


def from_document(document: Any) -> tuple[Model, dict[str, Any]]:
    """Return a document's model, with the parameters that belong to it."""
    learner = document["learner"]
    booster, shape = learner["gradient_booster"], learner["learner_model_param"]
    attributes = {str(key): str(value) for key, value in learner["attributes"].items()}
    ours = json.loads(attributes.pop(_ATTRIBUTE, "{}"))
    if ours and ours["version"] != FORMAT_VERSION:
        raise ValueError(
            f"its format version is {ours['version']}, and this hornbeam reads version "
            f"{FORMAT_VERSION}. Upgrade hornbeam"
        )
    encoding = Encoding(**ours.get("encoding", {}))
    if booster["name"] != (_FLOAT64_BOOSTER if encoding.float64 else "gbtree"):
        raise ValueError(f"its booster, {booster['name']!r}, is not supported")

    settings = _read_settings(learner, ours)
    trees = _read_trees(booster["model"], encoding)
    schema = _read_schema(learner, ours, trees)
    forest = _native.Forest(schema.width, _read_base_margins(shape["base_score"], ours, settings))
    _add_trees(
        forest,
        recode(trees, schema, to_file=False),
        booster["model"],
        settings["num_parallel_tree"],
    )
    if "weight_drop" in booster["model"]:
        forest.weights = np.asarray(booster["model"]["weight_drop"], np.float32).tolist()
    model = Model(
        forest, schema, attributes, dict(ours.get("run", {})), bool(ours.get("stops_at_best"))
    )
    # XGBoost keeps our attribute, whatever it does to the model, but shortens the base score.
    as_we_wrote_it = ours and len(shape["base_score"].split(",")[0]) > _SHORT_SCORE
    if as_we_wrote_it and ours["checksum"] not in (None, _checksum(model, model.trees())):
        raise ValueError(
            "it is damaged: it does not match its checksum. If you edited it, set "
            f"'checksum' to null in its {_ATTRIBUTE!r} attribute"
        )
    return model, settings.given


def _checksum(model: Model, trees: list[Tree]) -> int:
    schema = model.schema
    marker = [] if math.isnan(schema.missing) else [schema.missing]
    constants = [
        *model.forest.base_margins,
        *marker,
        *schema.offsets,
        schema.xgboost_rules,
        *model.forest.weights,
    ]
    return checksum(constants, json.dumps(_stored_kinds(schema)), trees)


def _stored_kinds(schema: Schema) -> list[Any]:
    return [[index, kind.name, kind.levels, kind.is_open] for index, kind in schema.kinds.items()]


def _read_kinds(stored: Any, width: int) -> dict[int, Kind]:
    kinds = {}
    for index, name, levels, is_open in stored:
        types = set(map(type, levels))
        if index not in range(width) or not (types <= {str} or types <= {int, float}):
            raise ValueError(f"the kind of its feature {index!r} is not valid")
        kinds[int(index)] = Kind(check_choice("kind", name, KINDS), tuple(levels), bool(is_open))
    return kinds


def _read_settings(learner: Any, ours: Any) -> Settings:
    shape, forest = learner["learner_model_param"], learner["gradient_booster"]["model"]
    params = {
        "objective": learner["objective"]["name"],
        "num_class": shape["num_class"],
        "num_target": shape.get("num_target", 1),
        "num_parallel_tree": forest["gbtree_model_param"].get("num_parallel_tree", 1),
    }
    if ours.get("huber_alpha") is not None:
        params |= {"objective": "reg:huber", "huber_alpha": ours["huber_alpha"]}
    # Position debiasing shaped the trees, but plays no part in prediction.
    blocks = {
        name: {key: text for key, text in block.items() if key != "lambdarank_unbiased"}
        for name, block in learner["objective"].items()
        if name != "name"
    }
    settings = Settings(dict(stored_params(blocks)) | check_params(params))
    # What is still at its default stays free to follow other parameters.
    own = {k: v for k, v in settings.given.items() if k in params or v != settings.default(k)}
    return Settings(own)


def _read_schema(learner: Any, ours: Any, trees: list[Tree]) -> Schema:
    width = check_count("num_feature", learner["learner_model_param"]["num_feature"])
    offsets = tuple(map(float, ours.get("offsets", [])))
    if len(offsets) not in (0, width) or not np.isfinite(offsets).all():
        raise ValueError(f"it does not have a finite offset for each of its {width} features")
    missing = math.nan if ours.get("missing") is None else ours["missing"]
    names = check_names(learner.get("feature_names") or None, width)
    marker = missing if isinstance(missing, int) else float(missing)
    types = check_types(learner.get("feature_types") or None, width)
    if ours:
        kinds, flags = _read_kinds(ours["kinds"], width), [bool(ours[flag]) for flag in _FLAGS]
    else:
        cats = learner["gradient_booster"]["model"].get("cats")
        kinds, flags = (
            kinds_from_xgboost(cats, types, trees),
            [True, False, bool(cats and cats["enc"])],
        )
    if max(kinds, default=0) >= max(width, 1):
        raise ValueError(f"it has categories for feature {max(kinds)}, but only {width} features")
    return Schema(width, names, marker, offsets, kinds, types, *flags)


def _read_base_margins(text: str, ours: Any, settings: Settings) -> list[float]:
    """Return our float64 margins, unless another program has changed the base score since."""
    scores = check_param("base_score", text)
    stated = settings.margins_of(scores)
    exact = [float(margin) for margin in ours["base_margins"]] if ours else stated
    if len(exact) != len(stated):
        raise ValueError(f"it has {len(exact)} base margins for {len(stated)} outputs")
    unchanged = np.allclose(settings.objective.to_base_scores(exact), scores, rtol=2e-7, atol=0)
    return exact if unchanged else stated


def _read_trees(stored: Any, encoding: Encoding) -> list[Tree]:
    outputs = [check_count("tree_info", output) for output in stored["tree_info"]]
    if not len(stored["trees"]) == len(outputs) == int(stored["gbtree_model_param"]["num_trees"]):
        raise ValueError("trees, tree_info and num_trees disagree on the number of trees")
    return from_columns(stored["trees"], outputs, encoding)


def _add_trees(forest: _native.Forest, trees: list[Tree], stored: Any, parallel: int) -> None:
    starts = list(
        stored.get("iteration_indptr", range(0, len(trees) + 1, forest.outputs * parallel))
    )
    if starts[0] != 0 or starts[-1] != len(trees) or starts != sorted(starts):
        raise ValueError(f"iteration_indptr does not divide its {len(trees)} trees into rounds")
    for start, end in itertools.pairwise(starts):
        forest.add_round(trees[start:end])
