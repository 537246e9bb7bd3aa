"""Builds an ONNX graph an operator at a time."""

import itertools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

try:
    from onnx import helper, numpy_helper
except ImportError as error:
    raise ImportError("Export needs onnx: pip install onnx") from error

# The oldest with float64 categories. ONNX Runtime has them from 1.17.
_OPSETS = {"": 18, "ai.onnx.ml": 4}
_IR_VERSION = 9
_ML_OPERATORS = ("LabelEncoder", "TreeEnsembleRegressor")


class Graph:
    """A graph in which a value is its name. An array, as an operand, becomes a constant."""

    def __init__(self, reserved: Iterable[str]) -> None:
        self._names = set(reserved)
        self._nodes, self._constants = list[Any](), list[Any]()
        self._inputs, self._outputs = list[Any](), list[Any]()
        self._numbers = itertools.count()

    def add_input(self, name: str, dtype: DTypeLike, widths: Sequence[int]) -> str:
        """Declare an input with any number of rows."""
        self._inputs.append(_declaration(name, dtype, widths))
        return name

    def add_output(self, name: str, value: str, widths: Sequence[int]) -> None:
        """Declare a float64 output with a row for each of the input's."""
        name = self._unused(name)
        shape = self._operand(np.array([-1, *widths]))
        self._nodes.append(helper.make_node("Reshape", [value, shape], [name]))
        self._outputs.append(_declaration(name, np.float64, widths))

    def apply(self, operator: str, *operands: Any, results: int = 1, **attributes: Any) -> str:
        """Add an operator, and return its first result."""
        names = [self._unused(f"{operator}{next(self._numbers)}") for _ in range(results)]
        attributes = {
            key: numpy_helper.from_array(value) if key.endswith("_tensor") else value
            for key, value in attributes.items()
        }
        domain = "ai.onnx.ml" if operator in _ML_OPERATORS else ""
        inputs = list(map(self._operand, operands))
        self._nodes.append(helper.make_node(operator, inputs, names, domain=domain, **attributes))
        return names[0]

    def to_float64(self, value: str) -> str:
        """Return a value as float64."""
        return self.apply("Cast", value, to=helper.np_dtype_to_tensor_dtype(np.dtype(np.float64)))

    def columns(self, matrix: str, indices: Iterable[int]) -> str:
        """Return some columns of a matrix."""
        return self.apply("Gather", matrix, np.array(list(indices), np.int64), axis=1)

    def finish(self) -> Any:
        """Return the ModelProto."""
        graph = helper.make_graph(
            self._nodes, "hornbeam", self._inputs, self._outputs, self._constants
        )
        opsets = [helper.make_opsetid(*opset) for opset in _OPSETS.items()]
        return helper.make_model(
            graph, opset_imports=opsets, ir_version=_IR_VERSION, producer_name="hornbeam"
        )

    def _operand(self, operand: Any) -> str:
        if isinstance(operand, str):
            return operand
        name = self._unused(f"constant{next(self._numbers)}")
        self._constants.append(numpy_helper.from_array(np.asarray(operand), name))
        return name

    def _unused(self, name: str) -> str:
        while name in self._names:
            name += "_"
        self._names.add(name)
        return name


def _declaration(name: str, dtype: DTypeLike, widths: Sequence[int]) -> Any:
    element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return helper.make_tensor_value_info(name, element, ["rows", *widths])
