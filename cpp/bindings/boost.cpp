#include "bindings/bindings.h"
#include "boost/evaluator.h"
#include "boost/trainer.h"

namespace hornbeam {
namespace {

using namespace py::literals;
using Weights = std::optional<Doubles>;

void bind_objective(py::module_& module) {
  py::class_<Objective>(module, "Objective")
      .def(py::init(&make_objective))
      .def_property_readonly("outputs", &Objective::outputs)
      .def("to_margin", &Objective::to_margin)
      .def(
          "to_scores",
          [](const Objective& objective, Doubles margins, int threads) {
            const Planes<double> planes = planes_of(margins);
            run_without_gil(2 * planes.outputs * planes.rows, threads,
                            [&](Team& team) { compute_scores(team, objective, planes, planes); });
          },
          "margins"_a.noconvert(), "threads"_a);
  module.def("estimate_base_margins",
             [](const Params& params, const Doubles& labels, const Weights& weights) {
               return estimate_base_margins(params, targets_of(labels, weights));
             });
}

void bind_trainer(py::module_& module) {
  py::class_<Trainer>(module, "Trainer")
      .def(py::init([](const Params& params, const FeatureSource& matrix, const Doubles& labels,
                       const Weights& weights, Doubles margins) {
             return std::make_unique<Trainer>(params, matrix, targets_of(labels, weights),
                                              planes_of(margins));
           }),
           "params"_a, "matrix"_a, "labels"_a.noconvert(), "weights"_a.noconvert(),
           "margins"_a.noconvert(), py::keep_alive<1, 3>(), py::keep_alive<1, 4>(),
           py::keep_alive<1, 5>(), py::keep_alive<1, 6>())
      .def("add_round", [](Trainer& trainer, Forest& forest, int threads) {
        const size_t round = forest.rounds();
        std::vector<Tree> trees;
        {
          const py::gil_scoped_release release;
          trees = trainer.grow_round(round, threads);
        }
        forest.add_round(std::move(trees));
      });
}

void bind_evaluator(py::module_& module) {
  py::class_<Evaluator>(module, "Evaluator")
      .def(py::init([](const Params& params, const Doubles& labels, const Weights& weights,
                       const std::vector<std::string>& metrics) {
             return std::make_unique<Evaluator>(params, targets_of(labels, weights), metrics);
           }),
           "params"_a, "labels"_a.noconvert(), "weights"_a.noconvert(), "metrics"_a,
           py::keep_alive<1, 3>(), py::keep_alive<1, 4>())
      .def("evaluate", [](Evaluator& evaluator, Doubles margins, int threads) {
        const Planes<double> planes = planes_of(margins);
        const py::gil_scoped_release release;
        return evaluator.evaluate(planes, threads);
      });
}

}  // namespace

void bind_boost(py::module_& module) {
  bind_objective(module);
  bind_trainer(module);
  bind_evaluator(module);
}

}  // namespace hornbeam
