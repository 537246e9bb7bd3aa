// The extension module hornbeam._native. Its types are in _native.pyi.
#include "base/isa.h"
#include "bindings/bindings.h"
#include "tree/exact/column_scanner.h"

namespace hornbeam {
void bind_model_file(py::module_& module);
}

PYBIND11_MODULE(_native, module) {
  namespace py = pybind11;
  hornbeam::set_interrupt_hook([] {
    const py::gil_scoped_acquire acquire;
    if (PyErr_CheckSignals() != 0) throw py::error_already_set();
  });
  module.def("openmp_thread_limit", &hornbeam::openmp_thread_limit);
  module.def("instruction_sets", &hornbeam::instruction_sets);
  module.def("use_instruction_set", &hornbeam::use_instruction_set);
  module.def("set_prefetch_distance", &hornbeam::set_prefetch_distance);
  hornbeam::bind_params(module);
  hornbeam::bind_data(module);
  hornbeam::bind_model(module);
  hornbeam::bind_model_file(module);
  hornbeam::bind_communicator(module);
  hornbeam::bind_boost(module);
  hornbeam::bind_predict(module);
  hornbeam::bind_row(module);
}
