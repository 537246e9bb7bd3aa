// A caller's matrix in compressed sparse rows, read in place.
#pragma once

#include "data/feature_source.h"

namespace hornbeam {

// Row i has the entries from starts[i] up to starts[i + 1]. The caller has checked that their
// features ascend and are in range, and that their values are finite or NaN.
template <class Value>
struct SparseRows {
  size_t width;
  Span<const int64_t> starts;
  const int32_t* features;
  const Value* values;
};

template <class Value>
class SparseView final : public RawSource {
 public:
  SparseView(SparseRows<Value> matrix, bool absent_is_missing);

  size_t rows() const override { return matrix_.starts.size() - 1; }
  size_t features() const override { return matrix_.width; }
  size_t entries() const override { return matrix_.starts[rows()]; }
  bool fits_float32() const override { return sizeof(Value) == sizeof(float); }
  void read(const Tile<float>& tile) const override { read_as(tile); }
  void read(const Tile<double>& tile) const override { read_as(tile); }
  std::optional<double> absent() const override { return absent_; }
  void list_entries(size_t first_row, size_t rows, const FeatureSlots& wanted,
                    std::vector<Entry>& entries) const override;
  void gather(size_t feature, size_t first_row, Span<const uint16_t> offsets,
              double* out) const override;
  SparseColumns columns(Team& team) const override;

 private:
  double at(size_t row, size_t feature) const;
  template <class T>
  void read_as(const Tile<T>& tile) const {
    for (size_t j = 0; j < tile.features.size(); ++j) {
      for (size_t i = 0; i < tile.rows; ++i) {
        tile.values[j * tile.stride + i] = static_cast<T>(at(tile.first_row + i, tile.features[j]));
      }
    }
  }

  SparseRows<Value> matrix_;
  double absent_;
};

extern template class SparseView<float>;
extern template class SparseView<double>;

}  // namespace hornbeam
