"""A booster's parameters, taken together."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from hornbeam import _native
from hornbeam._base.params import OBJECTIVES, SPECS, check_param, metric_stem
from hornbeam.config import get_config

# Defaults that follow from another parameter's value.
_IMPLIED: dict[tuple[str, str], dict[str, Any]] = {
    ("objective", "count:poisson"): {"max_delta_step": 0.7},
    ("step", "gradient"): {"lambda": 0.0},
    ("step", "discrete"): {"lambda": 0.0, "min_child_weight": 0.0, "eta": 1.0},
    ("lambdarank_pair_method", "mean"): {"lambdarank_num_pair_per_sample": 1},
}
# Parameters that belong to some objectives, with the metric that reads each too.
LOSS_PARAMS = {name for spec in OBJECTIVES.values() for name in spec.parameters} - {
    "max_delta_step"
}
_READ_BY_METRIC = {
    "huber_slope": "mphe",
    "quantile_alpha": "quantile",
    "expectile_alpha": "expectile",
    "tweedie_variance_power": "tweedie-nloglik",
    "ndcg_exp_gain": "ndcg",
}
# XGBoost's files have this for a number of pairs that was not set.
_UNSET = "4294967295"


class Settings:
    """Checked parameters, by canonical name. Those not given have their defaults."""

    def __init__(self, given: Mapping[str, Any]) -> None:
        self.given = dict(given)
        self._implied: dict[str, Any] = {}
        for (name, value), defaults in _IMPLIED.items():
            self._implied |= defaults if given.get(name) == value else {}
        self.objective_spec = OBJECTIVES[self["objective"]]
        values = self._implied | self.given
        # With the default objective, num_class gives a custom one its outputs.
        self.needs_custom_objective = (
            self["num_class"] > 1 and self.objective_spec.labels != "class"
        )
        if self.needs_custom_objective:
            values |= {"num_target": self["num_class"], "num_class": 0}
        self.native = _native.Params(
            {k: v for k, v in values.items() if SPECS[k].type not in ("names", "constraints")}
        )
        self.objective = _native.Objective(self.native)

    def __getitem__(self, name: str) -> Any:
        return self.given[name] if name in self.given else self.default(name)

    def default(self, name: str) -> Any:
        """Return the value that a parameter has unless it is given."""
        return (get_config() | self._implied).get(name, SPECS[name].default)

    def updated(self, given: Mapping[str, Any]) -> "Settings":
        """Return these settings, changed. A new objective sheds the old one's parameters."""
        spec = OBJECTIVES[given.get("objective", self["objective"])]
        stale = set(self.objective_spec.parameters) & LOSS_PARAMS - set(spec.parameters)
        return Settings({k: v for k, v in self.given.items() if k not in stale} | dict(given))

    def check_training(self, is_custom: bool) -> None:
        """Raise ValueError for a parameter that would have no effect."""
        objective, spec = self["objective"], self.objective_spec
        if self.needs_custom_objective and not is_custom:
            raise ValueError(
                f"num_class is {self['num_class']}, but the objective {objective} has no classes. "
                "Remove num_class, or use multi:softprob."
            )
        stems = set(map(metric_stem, self.metrics))
        for name in sorted(LOSS_PARAMS - {*spec.parameters, "num_class"}):
            if self[name] != self.default(name) and _READ_BY_METRIC.get(name) not in stems:
                advice = " Weight the rows instead, with the DMatrix's weight (sample_weight)."
                raise ValueError(
                    f"{name} does not apply to {objective}.{advice * (name == 'scale_pos_weight')}"
                )
        if is_custom and self["scale_pos_weight"] != 1:
            raise ValueError(
                "scale_pos_weight does not apply to a custom objective. Weight its result."
            )
        if self["num_target"] not in (1, self.objective.outputs) or (
            self["num_target"] > 1 and objective.startswith(("survival", "rank"))
        ):
            raise ValueError(f"num_target does not apply to {objective}.")
        if self["max_cuts"] and not self.can_sample_cuts:
            raise ValueError(
                "max_cuts does not apply to tree_method='exact', proposal='local' or "
                "multi_strategy='multi_output_tree'."
            )
        if self["step"] == "discrete" and (is_custom or objective != "binary:exponential"):
            raise ValueError(
                "step='discrete' is AdaBoost, and needs objective='binary:exponential'."
            )

    def margins_of(self, base_scores: list[float]) -> list[float]:
        """Return each output's base margin, given one base score or one for each."""
        outputs = self.objective.outputs
        if len(base_scores) not in (1, outputs):
            raise ValueError(f"base_score has {len(base_scores)} values for {outputs} outputs.")
        return self.objective.to_base_margins(base_scores * (outputs // len(base_scores)))

    @property
    def can_sample_cuts(self) -> bool:
        """Whether the way of finding splits obeys max_cuts."""
        ways = {self["tree_method"], self["proposal"], self["multi_strategy"]}
        return ways.isdisjoint({"exact", "local", "multi_output_tree"})

    @property
    def metrics(self) -> list[str]:
        """The metrics to report."""
        if self["eval_metric"] or self["disable_default_eval_metric"]:
            return list(self["eval_metric"] or [])
        name = self.objective_spec.default_metric
        if name == "tweedie-nloglik":
            name += f"@{self['tweedie_variance_power']:g}"
        elif self.objective_spec.labels == "grade" and self["lambdarank_pair_method"] == "topk":
            name += f"@{self['lambdarank_num_pair_per_sample']}"
        return [name]

    def as_text(self, names: Any) -> dict[str, str]:
        """Return those of some parameters that have values, as XGBoost's files write them."""
        values = {name: self[SPECS[name].names[0]] for name in names}
        return {
            name: str(int(value) if isinstance(value, bool) else value).replace("false", "0")
            for name, value in values.items()
            if value is not None
        }

    def objective_entry(self) -> dict[str, Any]:
        """Return the objective's entry in a model file."""
        spec = self.objective_spec
        return {"name": spec.name} | (
            {spec.block: self.as_text(spec.parameters)} if spec.block else {}
        )

    def to_config(self, shape: Mapping[str, str]) -> str:
        """Return every parameter, in the layout of XGBoost's save_config."""
        groups = {
            "generic_param": ["device", "nthread", "n_jobs", "seed", "random_state", "verbosity"],
            "learner_train_param": [
                "booster",
                "objective",
                "disable_default_eval_metric",
                "multi_strategy",
            ],
            "learner_model_param": ["base_score", "num_class", "num_target"],
        }
        placed = {"eval_metric", *self.objective_spec.parameters * bool(self.objective_spec.block)}
        rest = [name for name in SPECS if name not in placed.union(*groups.values())]
        learner: dict[str, Any] = {key: self.as_text(names) for key, names in groups.items()}
        learner["learner_model_param"] |= shape
        learner["gradient_booster"] = {
            "name": "gbtree",
            "gbtree_train_param": self.as_text(["tree_method"]),
            "tree_train_param": self.as_text([name for name in rest if name != "tree_method"]),
        }
        learner["objective"] = self.objective_entry()
        learner["metrics"] = [{"name": name} for name in self["eval_metric"] or []]
        return json.dumps({"learner": learner})

    def from_config(self, config: str) -> dict[str, Any]:
        """Return the parameters that a config changes. Of two aliases, the edited one wins."""
        try:
            learner = json.loads(config)["learner"]
            metrics = [metric["name"] for metric in learner.get("metrics", [])]
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise ValueError(f"This is not a config from save_config: {error!r}") from None
        found = list(stored_params(learner))
        current = {name: SPECS[name].default for name, _ in found} | get_config()
        for key, defaults in _IMPLIED.items():
            current |= defaults if key in found else {}
        current |= self.given
        changed = {name: value for name, value in found if value != current[name]}
        return changed | ({"eval_metric": check_param("eval_metric", metrics)} if metrics else {})


def stored_params(block: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """Yield the parameters that we have among those in part of XGBoost's files, at any depth."""
    for name, value in block.items():
        if isinstance(value, Mapping):
            yield from stored_params(value)
        elif name in SPECS and value != _UNSET:
            yield SPECS[name].names[0], check_param(name, value)
