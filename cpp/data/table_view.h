// A caller's table, whose columns are separate arrays, each of its own type.
#pragma once

#include "data/dense_view.h"

namespace hornbeam {

class TableView final : public RawSource {
 public:
  // At least one view, each of one feature and all of one length.
  explicit TableView(std::vector<DenseView> columns) : columns_(std::move(columns)) {}

  size_t rows() const override { return columns_.front().rows(); }
  size_t features() const override { return columns_.size(); }
  bool fits_float32() const override {
    return std::all_of(columns_.begin(), columns_.end(),
                       [](const DenseView& column) { return column.fits_float32(); });
  }
  void read(const Tile<float>& tile) const override { read_as(tile); }
  void read(const Tile<double>& tile) const override { read_as(tile); }
  void gather(size_t feature, size_t first_row, Span<const uint16_t> offsets,
              double* out) const override {
    columns_[feature].gather(0, first_row, offsets, out);
  }

 private:
  template <class T>
  void read_as(const Tile<T>& tile) const {
    const uint32_t only = 0;
    for (size_t j = 0; j < tile.features.size(); ++j) {
      columns_[tile.features[j]].read(Tile<T>{
          tile.first_row, tile.rows, {&only, 1}, tile.values + j * tile.stride, tile.stride});
    }
  }

  std::vector<DenseView> columns_;
};

}  // namespace hornbeam
