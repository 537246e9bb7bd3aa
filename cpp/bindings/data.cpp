#include "bindings/bindings.h"
#include "data/binned_matrix.h"
#include "data/dense_view.h"
#include "data/threshold.h"

namespace hornbeam {
namespace {

using namespace py::literals;

StridedArray strides_of(const py::array& array) {
  return {static_cast<const std::byte*>(array.data()), array.strides(0), array.strides(1)};
}

DenseView make_view(const py::array& values, const std::optional<py::array>& mask,
                    std::vector<uint64_t> markers, std::vector<double> offsets) {
  if (mask && (mask->shape(0) != values.shape(0) || mask->shape(1) != values.shape(1))) {
    fail("The mask and the data differ in shape.");
  }
  return DenseView({static_cast<size_t>(values.shape(0)), static_cast<size_t>(values.shape(1)),
                    values.dtype().kind(), static_cast<size_t>(values.itemsize()),
                    strides_of(values), mask ? strides_of(*mask) : StridedArray{},
                    std::move(markers), std::move(offsets)});
}

template <class... Arguments>
std::unique_ptr<BinnedMatrix> bin(int threads, const FeatureSource& source,
                                  const Arguments&... arguments) {
  std::unique_ptr<BinnedMatrix> matrix;
  run_without_gil(5 * source.rows() * source.features(), threads, [&](Team& team) {
    matrix = std::make_unique<BinnedMatrix>(team, source, arguments...);
  });
  return matrix;
}

}  // namespace

void bind_data(py::module_& module) {
  py::class_<FeatureSource>(module, "FeatureSource")
      .def("check_values", [](const FeatureSource& source, int threads) {
        run_without_gil(source.rows() * source.features(), threads,
                        [&](Team& team) { find_missing(team, source); });
      });
  py::class_<DenseView, FeatureSource>(module, "DenseView")
      .def(py::init(&make_view), "values"_a.noconvert(), "mask"_a.noconvert(), "markers"_a,
           "offsets"_a, py::keep_alive<1, 2>(), py::keep_alive<1, 3>());
  py::class_<BinnedMatrix, FeatureSource>(module, "BinnedMatrix")
      .def_static(
          "from_quantiles",
          [](const FeatureSource& source, const std::optional<Doubles>& weights, size_t max_bin,
             int threads) { return bin(threads, source, span_of(weights), max_bin); })
      .def_static("from_reference", [](const FeatureSource& source, const BinnedMatrix& reference,
                                       int threads) { return bin(threads, source, reference); });
  module.def("widen_thresholds", py::vectorize(&widen_threshold));
}

}  // namespace hornbeam
