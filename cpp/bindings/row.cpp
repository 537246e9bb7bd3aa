// Predicts for one row of Python objects. A call takes about a microsecond, so this reads them
// through Python's own C interface.
#include <cmath>
#include <map>

#include "base/numbers.h"
#include "bindings/bindings.h"
#include "objective/objective.h"
#include "predict/predictor.h"
#include "predict/walk.h"

namespace hornbeam {
namespace {

// Null if the key is absent, or cannot be hashed: Python's slower way then finds the cause.
PyObject* item_of(PyObject* dict, PyObject* key) {
  PyObject* item = PyDict_GetItemWithError(dict, key);
  if (item == nullptr) PyErr_Clear();
  return item;
}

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
        markers_(std::move(narrow_markers), std::move(wide_markers)),
        known_(known.empty() ? 0 : known.rbegin()->first + 1),
        encode_(std::move(encode)) {
    for (const auto& [feature, answers] : known) known_[feature] = answers;
  }

  size_t width() const { return width_; }

  // The items of an array of T, if they need no reading; or else null.
  template <class T>
  const T* items_as_they_are(py::handle row) const {
    if (!known_.empty() || !markers<T>().empty() || !is_row_of<T>(row)) return nullptr;
    const auto array = py::reinterpret_borrow<py::array>(row);
    const bool is_aligned = reinterpret_cast<uintptr_t>(array.data()) % sizeof(T) == 0;
    return is_aligned && array.strides(0) == sizeof(T) ? static_cast<const T*>(array.data())
                                                       : nullptr;
  }

  // False unless the row is a float array, list, tuple or dict with a cell for each feature.
  bool read(py::handle row, double* values) const {
    if (is_row_of<float>(row)) return read_array<float>(row, values);
    if (is_row_of<double>(row)) return read_array<double>(row, values);
    PyObject* object = row.ptr();
    const bool is_dict = PyDict_CheckExact(object) && names_.size() == width_;
    if (!is_dict && !PyList_CheckExact(object) && !PyTuple_CheckExact(object)) return false;
    for (size_t j = 0; j < width_; ++j) {
      // Each time, because encoding a cell runs Python code, which may change the row.
      if (!is_dict && static_cast<size_t>(PySequence_Fast_GET_SIZE(object)) != width_) return false;
      PyObject* cell = is_dict ? item_of(object, PyTuple_GET_ITEM(names_.ptr(), j))
                               : PySequence_Fast_GET_ITEM(object, j);
      if (cell == nullptr) return false;
      values[j] = read_cell(j, py::reinterpret_borrow<py::object>(cell));
    }
    return true;
  }

 private:
  bool is_plain(size_t feature) const { return feature >= known_.size() || !known_[feature]; }

  template <class T>
  const std::vector<T>& markers() const {
    return std::get<std::vector<T>>(markers_);
  }

  template <class T>
  double unless_marked(T value) const {
    for (const T marker : markers<T>()) {
      if (value == marker) return kNaN;
    }
    return value;
  }

  template <class T>
  bool is_row_of(py::handle row) const {
    if (Py_TYPE(row.ptr()) != array_type_) return false;
    const auto array = py::reinterpret_borrow<py::array>(row);
    return array.itemsize() == sizeof(T) && py::array_t<T>::check_(row) && array.ndim() == 1 &&
           static_cast<size_t>(array.shape(0)) == width_;
  }

  template <class T>
  bool read_array(py::handle row, double* values) const {
    const auto array = py::reinterpret_borrow<py::array>(row);
    const auto* item = static_cast<const std::byte*>(array.data());
    const py::ssize_t step = array.strides(0);
    for (size_t j = 0; j < width_; ++j, item += step) {
      T value;
      std::memcpy(&value, item, sizeof value);
      values[j] = unless_marked(value);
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
      value = unless_marked(PyFloat_AS_DOUBLE(object));
    } else if (Py_TYPE(object) == float32_type_) {
      const auto narrow = static_cast<float>(PyFloat_AsDouble(object));
      if (std::isnan(narrow)) return kNaN;
      value = unless_marked(narrow);
    } else if (PyLong_Check(object) || Py_TYPE(object) == int64_type_) {
      int overflow = 0;
      const auto whole = static_cast<double>(PyLong_AsLongLongAndOverflow(object, &overflow));
      if (overflow == 0 && std::abs(whole) < 0x1p53) value = unless_marked(whole);
    }
    return is_plain(feature) && !std::isinf(value) ? value : look_up(feature, cell);
  }

  double look_up(size_t feature, const py::object& cell) const {
    PyObject* answer = is_plain(feature) ? nullptr : item_of(known_[feature].ptr(), cell.ptr());
    return answer != nullptr ? py::handle(answer).cast<double>()
                             : encode_(feature, cell).cast<double>();
  }

  static PyTypeObject* numpy_type(const char* name) {
    return reinterpret_cast<PyTypeObject*>(py::module_::import("numpy").attr(name).ptr());
  }

  size_t width_;
  py::tuple names_;
  std::tuple<std::vector<float>, std::vector<double>> markers_;
  std::vector<py::object> known_;
  py::function encode_;
  PyTypeObject* array_type_ = numpy_type("ndarray");
  PyTypeObject* float32_type_ = numpy_type("float32");
  PyTypeObject* int64_type_ = numpy_type("int64");
};

// It refers to the predictor, the reader and the objective, which must outlive it.
class RowPredictor {
 public:
  // With an objective, margins are turned into scores.
  RowPredictor(const Predictor& predictor, const RowReader& reader, const Objective* objective,
               bool picks_class, std::vector<double> base_margins)
      : forest_(predictor.flat()),
        reader_(reader),
        objective_(objective),
        picks_class_(picks_class),
        base_margins_(std::move(base_margins)) {
    if (reader.width() != forest_.features || base_margins_.size() != forest_.outputs) {
      fail("The row or its margins do not have the model's shape.");
    }
  }

  // None if the reader cannot read the row.
  py::object predict(py::handle row, bool raw) const {
    const size_t outputs = forest_.outputs;
    Doubles result(static_cast<py::ssize_t>(outputs));
    double* margins = result.mutable_data();
    std::copy(base_margins_.begin(), base_margins_.end(), margins);
    if (!add_leaves(row, margins)) return py::none();
    if (picks_class_ && !raw) {
      const auto best = static_cast<double>(std::max_element(margins, margins + outputs) - margins);
      return Doubles(1, &best);
    }
    if (objective_ != nullptr && !raw) objective_->to_scores({margins, outputs, 1, 1});
    return std::move(result);
  }

 private:
  bool add_leaves(py::handle row, double* margins) const {
    if (walk(reader_.items_as_they_are<float>(row), margins)) return true;
    if (walk(reader_.items_as_they_are<double>(row), margins)) return true;
    std::vector<double> values(reader_.width());
    return reader_.read(row, values.data()) && walk(values.data(), margins);
  }

  template <class T>
  bool walk(const T* values, double* margins) const {
    if (values == nullptr) return false;
    // For a small forest, handing over the interpreter would cost more than the walk.
    std::optional<py::gil_scoped_release> release;
    if (forest_.levels > 10'000) release.emplace();
    return walk_row(forest_, values, margins);
  }

  const FlatForest& forest_;
  const RowReader& reader_;
  const Objective* objective_;
  bool picks_class_;
  std::vector<double> base_margins_;
};

}  // namespace

void bind_row(py::module_& module) {
  py::class_<RowReader>(module, "RowReader")
      .def(py::init<size_t, py::tuple, std::vector<float>, std::vector<double>,
                    const std::map<size_t, py::dict>&, py::function>());
  py::class_<RowPredictor>(module, "RowPredictor")
      .def(py::init<const Predictor&, const RowReader&, const Objective*, bool,
                    std::vector<double>>(),
           py::keep_alive<1, 2>(), py::keep_alive<1, 3>(), py::keep_alive<1, 4>())
      .def("predict", &RowPredictor::predict);
}

}  // namespace hornbeam
