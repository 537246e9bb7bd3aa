// Reads some features of a dense source as columns of the type that a forest compares in.
#pragma once

#include <algorithm>
#include <limits>

#include "base/buffer.h"
#include "data/dense_view.h"

namespace hornbeam {

// Infinity is kept for missing values, so a number that is too large for T becomes the largest.
template <class T, class From>
T rounded_to(From value) {
  return std::min(static_cast<T>(value), std::numeric_limits<T>::max());
}

template <class T>
class ColumnReader {
 public:
  // It has room for so many rows.
  ColumnReader(const FeatureSource& source, size_t rows)
      // The padding puts a row's values in different cache sets.
      : source_(source),
        array_(dynamic_cast<const DenseView*>(&source)),
        stride_(round_up(rows, kPadding) + 16),
        values_(std::min(kFeaturesAtOnce, source.features()) * stride_) {}

  // Calls visit(j, values) for the j-th feature. Zeros follow, up to a multiple of kPadding rows.
  template <class Visitor>
  void for_each_column(size_t first_row, size_t rows, Span<const uint32_t> features,
                       const Visitor& visit) {
    for (size_t first = 0; first < features.size(); first += kFeaturesAtOnce) {
      const size_t count = std::min(kFeaturesAtOnce, features.size() - first);
      read(first_row, rows, features.slice(first, count));
      const size_t next = first + count;
      const auto coming = features.slice(next, std::min(kFeaturesAtOnce, features.size() - next));
      for (size_t j = 0; j < count; ++j) {
        // Long rows are read in short runs, which the CPU cannot foresee.
        const size_t start = rows * j / kFeaturesAtOnce;
        const size_t end = rows * (j + 1) / kFeaturesAtOnce;
        if (array_ != nullptr) array_->prefetch(first_row + start, end - start, coming);
        visit(first + j, column(j));
      }
    }
  }

 private:
  static constexpr size_t kPadding = 32;
  static constexpr size_t kFeaturesAtOnce = 32;

  T* column(size_t j) const { return &values_[j * stride_]; }

  void read(size_t first_row, size_t rows, Span<const uint32_t> features) {
    for (size_t j = 0; j < features.size(); ++j) {
      std::fill(column(j) + rows, column(j) + round_up(rows, kPadding), T{0});
    }
    if (std::is_same_v<T, double> || source_.fits_float32()) {
      return source_.read(Tile<T>{first_row, rows, features, values_.data(), stride_});
    }
    if (wide_.size() == 0) wide_ = Buffer<double>(values_.size());
    source_.read(Tile<double>{first_row, rows, features, wide_.data(), stride_});
    for (size_t j = 0; j < features.size(); ++j) {
      const double* wide = &wide_[j * stride_];
      std::transform(wide, wide + rows, column(j), [](double x) { return rounded_to<T>(x); });
    }
  }

  const FeatureSource& source_;
  const DenseView* array_;  // The source, if it is one array.
  size_t stride_;
  Buffer<T> values_;
  Buffer<double> wide_;
};

}  // namespace hornbeam
