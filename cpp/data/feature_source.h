// Feature values, read a tile at a time. Sketching, binning and prediction all read through this.
#pragma once

#include <vector>

#include "base/span.h"
#include "base/team.h"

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

class FeatureSource {
 public:
  virtual ~FeatureSource() = default;

  virtual size_t rows() const = 0;
  virtual size_t features() const = 0;
  // Whether reading as float32 loses nothing.
  virtual bool fits_float32() const = 0;
  virtual void read(const Tile<float>& tile) const = 0;
  virtual void read(const Tile<double>& tile) const = 0;
};

// 0, 1, ..., count - 1.
std::vector<uint32_t> all_features(size_t count);

// Calls visit(tile) for tiles of type Tile<T> that cover the source, in parallel. A tile's stride
// is a multiple of 16, and its padding holds numbers.
template <class T>
void for_each_tile(Team& team, const FeatureSource& source,
                   const std::function<void(const Tile<T>&)>& visit);

// Reads every value, and says which features have a missing one.
std::vector<bool> find_missing(Team& team, const FeatureSource& source);

}  // namespace hornbeam
