#include "params/params.h"

#include <map>

#include "bindings/bindings.h"
#include "metric/metric.h"
#include "objective/objective.h"

namespace hornbeam {

void bind_params(py::module_& module) {
  py::class_<Params>(module, "Params")
      .def(py::init([](const std::map<std::string, ParamValue>& values) {
        Params params;
        for (const auto& [name, value] : values) params.set(name, value);
        return params;
      }));
  py::class_<ParamSpec>(module, "ParamSpec")
      .def_readonly("names", &ParamSpec::names)
      .def_readonly("type", &ParamSpec::type)
      .def_readonly("default", &ParamSpec::fallback)
      .def_readonly("allowed", &ParamSpec::allowed)
      .def_readonly("meaning", &ParamSpec::meaning);
  py::class_<ObjectiveSpec>(module, "ObjectiveSpec")
      .def_readonly("name", &ObjectiveSpec::name)
      .def_readonly("default_metric", &ObjectiveSpec::default_metric)
      .def_readonly("predicts", &ObjectiveSpec::predicts)
      .def_readonly("labels", &ObjectiveSpec::labels)
      .def_readonly("block", &ObjectiveSpec::block)
      .def_readonly("parameters", &ObjectiveSpec::parameters);
  module.def("param_specs", &param_specs);
  module.def("objective_specs", &objective_specs);
  module.def("metric_directions", &metric_directions);
}

}  // namespace hornbeam
