"""What an estimator or the command line adds to a model file: labels, arguments and its report."""

import ast
import contextlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hornbeam._base.saving import PathLike
from hornbeam.booster import Booster

# XGBoost's estimators keep their type under this name, and pass over the other fields.
_ATTRIBUTE = "scikit_learn"


@dataclass
class Description:
    """The facts about a model that its Booster does not need.

    Attributes
    ----------
    task : str, optional
        ``"regressor"``, ``"classifier"`` or ``"ranker"``.
    classes : ndarray, optional
        The label of each class.
    arguments : dict
        The estimator's own.
    report : dict
        What was chosen from the data, in JSON's types.
    """

    task: str | None = None
    classes: NDArray[Any] | None = None
    arguments: dict[str, Any] = field(default_factory=dict)
    report: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def take_from(cls, booster: Booster) -> "Description":
        """Return a loaded model's description, and remove it from the attributes."""
        try:
            stored = json.loads(booster.attr(_ATTRIBUTE) or "{}")
            labels = stored.get("labels")
            found = cls(
                stored.get("_estimator_type"),
                labels and _read_labels(labels["values"], np.dtype(labels["dtype"])),
                {key: ast.literal_eval(text) for key, text in stored.get("arguments", {}).items()},
                dict(stored.get("report", {})),
            )
        except (ValueError, TypeError, KeyError, AttributeError, SyntaxError) as error:
            raise ValueError(f"The model's attribute {_ATTRIBUTE!r} is damaged: {error}") from None
        if found.classes is not None and len(found.classes) != count_classes(booster):
            raise ValueError(
                f"The model has {count_classes(booster)} classes, but {len(found.classes)} labels."
            )
        booster.set_attr(**{_ATTRIBUTE: None})
        return found

    def save_with(self, booster: Booster, path: PathLike) -> None:
        """Write a model file that holds this description."""
        with booster._lock:
            before = booster.attr(_ATTRIBUTE)
            self._store_in(booster)
            try:
                booster.save_model(path)
            finally:
                booster.set_attr(**{_ATTRIBUTE: before})

    def leave_labels_in(self, booster: Booster) -> None:
        """Let a booster carry labels that are not its codes, to its own files and later fits."""
        if self.classes is not None and (
            self.classes.dtype.kind == "b" or self.classes.tolist() != [*range(len(self.classes))]
        ):
            # Some labels have no form in a file. The estimator still has them.
            with contextlib.suppress(ValueError):
                Description(self.task, self.classes)._store_in(booster)

    def _store_in(self, booster: Booster) -> None:
        stored = {
            "_estimator_type": self.task,
            "labels": None if self.classes is None else _write_labels(self.classes),
            "arguments": _literals(self.arguments),
            "report": self.report,
        }
        booster.set_attr(**{_ATTRIBUTE: json.dumps(stored)})


def count_classes(booster: Booster) -> int:
    """Return the number of classes that a classifier's model tells apart."""
    return max(int(booster._settings["num_class"]), 2)


def _write_labels(classes: NDArray[Any]) -> dict[str, Any]:
    as_text = classes.dtype.kind == "S"
    values = classes.view(np.int64) if classes.dtype.kind in "mM" else classes
    listed = [x.decode("latin-1") if as_text else _plain(x) for x in values.tolist()]
    for label in listed:
        if not isinstance(label, str | int | float):
            raise ValueError(
                f"A model file cannot hold the class {label!r}. Use strings or numbers, or pickle "
                "the estimator."
            )
    # Text takes its width from the values.
    dtype = classes.dtype.kind if classes.dtype.kind in "STU" else classes.dtype.str
    return {"values": listed, "dtype": dtype}


def _read_labels(values: list[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    if dtype.kind not in "biufmMOSUT" or dtype.itemsize > 16:
        raise ValueError(f"labels cannot have the type {dtype}")
    if dtype.kind == "S":
        values = [value.encode("latin-1") for value in values]
    return np.array(values, dtype).reshape(len(values))


def _literals(arguments: Mapping[str, Any]) -> dict[str, str]:
    """Return those that are plain data as Python literals, which unlike JSON keep a key's type."""
    literals = {}
    for name, value in arguments.items():
        with contextlib.suppress(ValueError, SyntaxError):
            literals[name] = repr(ast.literal_eval(repr(_plain(value))))
    return literals


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {_plain(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return (tuple if isinstance(value, tuple) else list)(map(_plain, value))
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value
