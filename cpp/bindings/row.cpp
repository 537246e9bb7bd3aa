// Predicts for one row of Python objects. A call takes about a microsecond, so this reads them
// through Python's own C interface.
#include <cmath>
#include <map>

#include "base/numbers.h"
#include "bindings/bindings.h"
#include "objective/objective.h"
#include "predict/predictor.h"

namespace hornbeam {
namespace {

// Reads plain numbers itself. It passes any other cell to encode(feature, cell), which applies the
// schema, unless `known` has the answer: that is a dict by cell, for each feature that is not
// plain.
class RowReader {
 public:
  RowReader(size_t width, py::tuple names, std::vector<float> narrow_markers,
            std::vector<double> wide_markers, const std::map<size_t, py::dict>& known,
            py::function encode)
      : width_(width),
        names_(std::move(names)),
        narrow_markers_(std::move(narrow_markers)),
        wide_markers_(std::move(wide_markers)),
        known_(known.empty() ? 0 : known.rbegin()->first + 1),
        encode_(std::move(encode)) {
    for (const auto& [feature, answers] : known) known_[feature] = answers;
  }

  size_t width() const { return width_; }

  // False unless the row is a float array, list, tuple or dict with a cell for each feature.
  bool read(py::handle row, double* values) const {
    PyObject* object = row.ptr();
    if (Py_TYPE(object) == array_type_) {
      return read_array<float>(row, values) || read_array<double>(row, values);
    }
    const bool is_dict = PyDict_CheckExact(object) && names_.size() == width_;
    if (!is_dict && !PyList_CheckExact(object) && !PyTuple_CheckExact(object)) return false;
    for (size_t j = 0; j < width_; ++j) {
      // Each time, because encoding a cell runs Python code, which may change the row.
      if (!is_dict && static_cast<size_t>(PySequence_Fast_GET_SIZE(object)) != width_) return false;
      PyObject* cell = is_dict ? PyDict_GetItem(object, PyTuple_GET_ITEM(names_.ptr(), j))
                               : PySequence_Fast_GET_ITEM(object, j);
      if (cell == nullptr) return false;
      values[j] = read_cell(j, py::reinterpret_borrow<py::object>(cell));
    }
    return true;
  }

 private:
  bool is_plain(size_t feature) const { return feature >= known_.size() || !known_[feature]; }

  template <class T>
  static double unless_marked(T value, const std::vector<T>& markers) {
    for (const T marker : markers) {
      if (value == marker) return kNaN;
    }
    return value;
  }

  template <class T>
  bool read_array(py::handle row, double* values) const {
    if (!py::array_t<T>::check_(row)) return false;
    const auto array = py::reinterpret_borrow<py::array>(row);
    if (array.ndim() != 1 || static_cast<size_t>(array.size()) != width_) return false;
    const auto* item = static_cast<const std::byte*>(array.data());
    const py::ssize_t step = array.strides(0);
    for (size_t j = 0; j < width_; ++j, item += step) {
      T value;
      std::memcpy(&value, item, sizeof value);
      if constexpr (std::is_same_v<T, float>) {
        values[j] = unless_marked(value, narrow_markers_);
      } else {
        values[j] = unless_marked(value, wide_markers_);
      }
      if (std::isnan(values[j]) || (is_plain(j) && std::isfinite(values[j]))) continue;
      values[j] = look_up(j, py::float_(values[j]));
    }
    return true;
  }

  double read_cell(size_t feature, const py::object& cell) const {
    PyObject* object = cell.ptr();
    if (cell.is_none()) return kNaN;
    double value = kInfinity;  // Not a plain number.
    if (PyFloat_Check(object)) {
      if (std::isnan(PyFloat_AS_DOUBLE(object))) return kNaN;
      value = unless_marked(PyFloat_AS_DOUBLE(object), wide_markers_);
    } else if (Py_TYPE(object) == float32_type_) {
      const auto narrow = static_cast<float>(PyFloat_AsDouble(object));
      if (std::isnan(narrow)) return kNaN;
      value = unless_marked(narrow, narrow_markers_);
    } else if (PyLong_Check(object) || Py_TYPE(object) == int64_type_) {
      int overflow = 0;
      const auto whole = static_cast<double>(PyLong_AsLongLongAndOverflow(object, &overflow));
      if (overflow == 0 && std::abs(whole) < 0x1p53) value = unless_marked(whole, wide_markers_);
    }
    return is_plain(feature) && !std::isinf(value) ? value : look_up(feature, cell);
  }

  double look_up(size_t feature, const py::object& cell) const {
    PyObject* answer =
        is_plain(feature) ? nullptr : PyDict_GetItem(known_[feature].ptr(), cell.ptr());
    return answer != nullptr ? py::handle(answer).cast<double>()
                             : encode_(feature, cell).cast<double>();
  }

  static PyTypeObject* numpy_type(const char* name) {
    return reinterpret_cast<PyTypeObject*>(py::module_::import("numpy").attr(name).ptr());
  }

  size_t width_;
  py::tuple names_;
  std::vector<float> narrow_markers_;
  std::vector<double> wide_markers_;
  std::vector<py::object> known_;
  py::function encode_;
  PyTypeObject* array_type_ = numpy_type("ndarray");
  PyTypeObject* float32_type_ = numpy_type("float32");
  PyTypeObject* int64_type_ = numpy_type("int64");
};

// It refers to the others, which must outlive it.
struct RowPredictor {
  const Predictor& predictor;
  const RowReader& reader;
  const Objective* objective;  // If margins are to be turned into scores.
  bool picks_class;
  std::vector<double> base_margins;

  // None if the reader cannot read the row.
  py::object predict(py::handle row, bool raw) const {
    const size_t outputs = base_margins.size();
    std::vector<double> values(outputs + reader.width());
    double* margins = values.data();
    if (!reader.read(row, margins + outputs)) return py::none();
    std::copy(base_margins.begin(), base_margins.end(), margins);
    {
      // For a small forest, handing over the interpreter would cost more than the walk.
      std::optional<py::gil_scoped_release> release;
      if (predictor.flat().levels > 10'000) release.emplace();
      predictor.add_to(margins + outputs, margins);
    }
    const bool picks = picks_class && !raw;
    if (picks) *margins = std::max_element(margins, margins + outputs) - margins;
    if (objective != nullptr && !raw) objective->to_scores({margins, outputs, 1, 1});
    Doubles result(static_cast<py::ssize_t>(picks ? 1 : outputs));
    std::copy_n(margins, picks ? 1 : outputs, result.mutable_data());
    return std::move(result);
  }
};

RowPredictor make_row_predictor(const Predictor& predictor, const RowReader& reader,
                                const Objective* objective, bool picks_class,
                                std::vector<double> base_margins) {
  const FlatForest& forest = predictor.flat();
  if (reader.width() != forest.features || base_margins.size() != forest.outputs) {
    fail("The row or its margins do not have the model's shape.");
  }
  return {predictor, reader, objective, picks_class, std::move(base_margins)};
}

}  // namespace

void bind_row(py::module_& module) {
  py::class_<RowReader>(module, "RowReader")
      .def(py::init<size_t, py::tuple, std::vector<float>, std::vector<double>,
                    const std::map<size_t, py::dict>&, py::function>());
  py::class_<RowPredictor>(module, "RowPredictor")
      .def(py::init(&make_row_predictor), py::keep_alive<1, 2>(), py::keep_alive<1, 3>(),
           py::keep_alive<1, 4>())
      .def("predict", &RowPredictor::predict);
}

}  // namespace hornbeam
