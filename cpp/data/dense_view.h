// A caller's two-dimensional array, of any number type and layout, read in place.
#pragma once

#include <string>
#include <vector>

#include "data/feature_source.h"

namespace hornbeam {

struct StridedArray {
  const std::byte* data = nullptr;
  ptrdiff_t row_step = 0;  // In bytes.
  ptrdiff_t feature_step = 0;

  const std::byte* at(size_t row, size_t feature) const {
    return data + static_cast<ptrdiff_t>(row) * row_step +
           static_cast<ptrdiff_t>(feature) * feature_step;
  }
};

struct DenseArray {
  size_t rows = 0;
  size_t features = 0;
  char kind = 'f';  // 'f'loat, signed 'i'nteger or 'u'nsigned integer, in native byte order.
  size_t item_bytes = 4;
  StridedArray values;
  // Optional: a non-zero byte marks its cell as missing.
  StridedArray mask;
  // The bytes of each item that stands for a missing value.
  std::vector<uint64_t> markers;
  // Optional: a whole number for each feature, subtracted before its values become float64. It
  // keeps integers past 2^53 apart.
  std::vector<double> offsets;
  // What errors call the array's one column, if it is part of a table.
  std::string name;
};

// Reading an infinite value throws.
class DenseView final : public RawSource {
 public:
  explicit DenseView(DenseArray array);

  size_t rows() const override { return array_.rows; }
  size_t features() const override { return array_.features; }
  bool fits_float32() const override;
  void read(const Tile<float>& tile) const override;
  void read(const Tile<double>& tile) const override;
  void gather(size_t feature, size_t first_row, Span<const uint16_t> offsets,
              double* out) const override;
  // Asks for some ascending features to be fetched into cache, if they lie close together by row.
  void prefetch(size_t first_row, size_t rows, Span<const uint32_t> features) const;

 private:
  DenseArray array_;
};

}  // namespace hornbeam
