// How a binned matrix is read. binning.cpp makes one.
#include "data/binned_matrix.h"

#include <stdexcept>

#include "base/numbers.h"

namespace hornbeam {

size_t FeatureBins::code_of(double value) const {
  if (std::isnan(value)) return bins();
  if (levels > 0) return static_cast<size_t>(value);
  return std::upper_bound(cuts.begin(), cuts.end(), value) - cuts.begin();
}

double FeatureBins::least_value(size_t code) const {
  if (code >= bins()) return kNaN;
  if (levels > 0) return static_cast<double>(code);
  return code > 0 ? cuts[code - 1] : least;
}

double FeatureBins::threshold_after(size_t bin) const {
  return bin < cuts.size() ? cuts[bin] : kInfinity;
}

BinnedMatrix::List BinnedMatrix::list(const BinnedFeature& feature, size_t first_row,
                                      size_t rows) const {
  const uint32_t* all = listed_rows_->data();
  const uint32_t* last = all + feature.start + feature.entries;
  const uint32_t* begin = std::lower_bound(all + feature.start, last, first_row);
  const uint32_t* end = std::lower_bound(begin, std::min(last, begin + rows), first_row + rows);
  return {{begin, static_cast<size_t>(end - begin)}, &listed_codes_[begin - all]};
}

void BinnedMatrix::look_up(const BinnedFeature& feature, size_t first_row,
                           Span<const uint16_t> offsets, uint16_t* codes) const {
  const size_t span = offsets[offsets.size() - 1] + 1 - offsets[0];
  const List found = list(feature, first_row + offsets[0], span);
  const auto absent = static_cast<uint16_t>(absent_code(feature));
  if (span < 16 * offsets.size()) {
    std::fill_n(codes + offsets[0], span, absent);
  } else {
    for (const size_t offset : offsets) codes[offset] = absent;
  }
  if (found.rows.size() < 32 * offsets.size()) {
    for (size_t i = 0; i < found.rows.size(); ++i)
      codes[found.rows[i] - first_row] = found.codes[i];
    return;
  }
  for (const size_t offset : offsets) {
    const uint32_t* row =
        std::lower_bound(found.rows.begin(), found.rows.end() - 1, first_row + offset);
    codes[*row - first_row] = found.codes[row - found.rows.begin()];
  }
}

template <class Visitor>
void BinnedMatrix::for_each_code(const BinnedFeature& feature, size_t first_row, size_t rows,
                                 const Visitor& visit) const {
  if (feature.listed) {
    const List found = list(feature, first_row, rows);
    for (size_t i = 0; i < found.rows.size(); ++i) visit(found.rows[i] - first_row, found.codes[i]);
    return;
  }
  with_codes(feature, [&](const auto* codes) {
    for (size_t i = 0; i < rows; ++i) visit(i, codes[first_row + i]);
  });
}

void BinnedMatrix::read(const Tile<float>& /*tile*/) const {
  throw std::logic_error("Cuts do not fit float32.");
}

void BinnedMatrix::read(const Tile<double>& tile) const {
  for (size_t j = 0; j < tile.features.size(); ++j) {
    const BinnedFeature& bins = feature(tile.features[j]);
    double* out = tile.values + j * tile.stride;
    if (absent_) std::fill_n(out, tile.rows, *absent_);
    for_each_code(bins, tile.first_row, tile.rows,
                  [&](size_t i, size_t code) { out[i] = bins.least_value(code); });
  }
}

void BinnedMatrix::list_entries(size_t first_row, size_t rows, const FeatureSlots& wanted,
                                std::vector<Entry>& entries) const {
  for (uint32_t slot = 0; slot < wanted.features.size(); ++slot) {
    const BinnedFeature& bins = feature(wanted.features[slot]);
    for_each_code(bins, first_row, rows, [&](size_t i, size_t code) {
      entries.push_back({static_cast<uint32_t>(i), slot, bins.least_value(code)});
    });
  }
}

bool BinnedMatrix::separates(size_t index, double threshold) const {
  const BinnedFeature& bins = feature(index);
  return bins.entries == 0 || bins.levels > 0 || std::isinf(threshold) ||
         std::binary_search(bins.cuts.begin(), bins.cuts.end(), threshold);
}

}  // namespace hornbeam
