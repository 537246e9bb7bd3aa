// Seeded inputs for the tests.
#pragma once

#include <doctest/doctest.h>

#include <random>
#include <vector>

#include "base/isa.h"
#include "data/dense_view.h"

namespace hornbeam {

class Draw {
 public:
  explicit Draw(uint64_t seed) : engine_(seed) {}

  size_t below(size_t end) { return engine_() % end; }
  double uniform() { return std::uniform_real_distribution<>()(engine_); }
  double normal() { return std::normal_distribution<>()(engine_); }

  // One of kShapes awkward distributions.
  static constexpr size_t kShapes = 7;
  double shaped(size_t shape) {
    switch (shape) {
      case 0:
        return normal();
      case 1:
        return std::exp(6 * normal());
      case 2:
        return static_cast<double>(below(12)) - 6;
      case 3:
        return uniform() < 0.97 ? 0 : normal();
      case 4:
        return 1.7e9 + static_cast<double>(below(100000));
      case 5:
        return 1000 * static_cast<double>(below(3)) + 1e-3 * normal();
      default:
        return std::round(20 * normal()) / 4;
    }
  }

 private:
  std::mt19937_64 engine_;
};

// Runs the body with each instruction set that this CPU has, ending on the default.
template <class Body>
void on_each_instruction_set(const Body& body) {
  for (const std::string& name : instruction_sets()) {
    CAPTURE(name);
    use_instruction_set(name);
    body();
  }
}

// `values` is row-major.
template <class T>
DenseView view_of(const std::vector<T>& values, size_t features) {
  DenseArray array;
  array.rows = values.size() / features;
  array.features = features;
  array.item_bytes = sizeof(T);
  array.values = {reinterpret_cast<const std::byte*>(values.data()),
                  static_cast<ptrdiff_t>(features * sizeof(T)), sizeof(T)};
  return DenseView(array);
}

}  // namespace hornbeam
