// Conversions between NumPy arrays and the core's views.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <optional>

#include "base/error.h"
#include "base/span.h"
#include "base/team.h"

namespace hornbeam {

namespace py = pybind11;
using Doubles = py::array_t<double, py::array::c_style>;

inline Span<const double> span_of(const std::optional<Doubles>& array) {
  if (!array) return {};
  return {array->data(), static_cast<size_t>(array->size())};
}

// The array has shape (outputs, rows).
inline Planes<double> planes_of(Doubles& array) {
  if (array.ndim() != 2) fail("Margins must have two dimensions.");
  const auto rows = static_cast<size_t>(array.shape(1));
  return {array.mutable_data(), static_cast<size_t>(array.shape(0)), rows, rows};
}

inline void run_without_gil(size_t work, int threads, const std::function<void(Team&)>& algorithm) {
  const py::gil_scoped_release release;
  Team::run(threads_for(work, threads), algorithm);
}

void bind_params(py::module_& module);
void bind_data(py::module_& module);
void bind_model(py::module_& module);
void bind_communicator(py::module_& module);
void bind_boost(py::module_& module);
void bind_predict(py::module_& module);
void bind_row(py::module_& module);

}  // namespace hornbeam
