// Feature values, read a tile of rows at a time, or by their stored entries if they are sparse.
#pragma once

#include <optional>
#include <vector>

#include "base/span.h"
#include "base/team.h"
#include "data/sparse_columns.h"

namespace hornbeam {

// Rows are indexed with 32 bits.
constexpr size_t kMaxRows = (size_t{1} << 31) - 1;

// A request for some features of consecutive rows. Row i of the j-th feature goes to
// values[j * stride + i]. A missing value arrives as NaN; every other is finite.
template <class T>
struct Tile {
  size_t first_row;
  size_t rows;
  Span<const uint32_t> features;
  T* values;
  size_t stride;
};

// Some features, in ascending order. A feature's slot is its place among them.
struct FeatureSlots {
  static constexpr uint32_t kUnwanted = UINT32_MAX;

  explicit FeatureSlots(std::vector<uint32_t> wanted);
  uint32_t slot_of(size_t feature) const { return slots[std::min(feature, slots.size() - 1)]; }

  std::vector<uint32_t> features;
  std::vector<uint32_t> slots;
};

struct Entry {
  uint32_t row;  // Counted from the first that was asked for.
  uint32_t slot;
  double value;
};

class FeatureSource {
 public:
  virtual ~FeatureSource() = default;

  virtual size_t rows() const = 0;
  virtual size_t features() const = 0;
  // The number of cells that it stores.
  virtual size_t entries() const { return rows() * features(); }
  // Whether reading as float32 loses nothing.
  virtual bool fits_float32() const = 0;
  virtual void read(const Tile<float>& tile) const = 0;
  virtual void read(const Tile<double>& tile) const = 0;

  // Only a sparse source has this: the value of each cell that it does not store, 0 or NaN.
  virtual std::optional<double> absent() const { return std::nullopt; }
  // Only for a sparse source: appends the stored entries of some rows and features.
  virtual void list_entries(size_t first_row, size_t rows, const FeatureSlots& wanted,
                            std::vector<Entry>& entries) const;
};

// A source that has the user's own values.
class RawSource : public FeatureSource {
 public:
  // out[i] is the feature's value in row first_row + offsets[i].
  virtual void gather(size_t feature, size_t first_row, Span<const uint16_t> offsets,
                      double* out) const = 0;
  // Of a dense source, each column leaves out its zeros or its missing values, whichever are more.
  virtual SparseColumns columns(Team& team) const;

  // A categorical feature's values are the codes 0 to levels - 1. Any other has 0 levels.
  void set_levels(std::vector<uint32_t> levels) { levels_ = std::move(levels); }
  uint32_t levels(size_t feature) const { return feature < levels_.size() ? levels_[feature] : 0; }

 private:
  std::vector<uint32_t> levels_;
};

// 0, 1, ..., count - 1.
std::vector<uint32_t> all_features(size_t count);

// Calls visit(tile) for tiles of type Tile<T> that cover the source, in parallel. A tile's stride
// is a multiple of 16, and its padding holds numbers.
template <class T>
void for_each_tile(Team& team, const FeatureSource& source,
                   const std::function<void(const Tile<T>&)>& visit);

// Reads every value of a dense source, and counts each feature's missing ones.
std::vector<size_t> count_missing(Team& team, const FeatureSource& source);

}  // namespace hornbeam
