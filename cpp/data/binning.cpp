// How a binned matrix is made from a source's values.
#include "base/error.h"
#include "data/binned_matrix.h"
#include "data/find_bins.h"

namespace hornbeam {
namespace {

std::optional<SparseColumns> columns_if_sparse(Team& team, const RawSource& source) {
  if (!source.absent()) return std::nullopt;
  return source.columns(team);
}

// Features with few codes share an update in full columns, so they can be emptier and still be
// faster there. The least share is 1/11, at which a full column is no larger than the entries.
bool is_faster_in_full(const BinnedFeature& feature, size_t rows) {
  // A sparse panel numbers its cells with two bytes, and keeps a few for padding.
  if (feature.codes() > 65000) return true;
  const double bits = std::clamp(std::log2(static_cast<double>(feature.codes())), 1.0, 8.0);
  return 11 * static_cast<double>(feature.entries) >= bits * static_cast<double>(rows);
}

}  // namespace

BinnedMatrix::BinnedMatrix(Team& team, const RawSource& source, Span<const double> weights,
                           size_t max_bin) {
  if (!weights.empty() && weights.size() != source.rows()) {
    fail("There are ", weights.size(), " weights for ", source.rows(), " rows.");
  }
  std::optional<SparseColumns> columns = columns_if_sparse(team, source);
  declare(source, columns);
  const SketchDone cut = [&](size_t slot, const FeatureSketch& sketch) {
    stored_[slot + 1].cuts = choose_cuts(sketch, max_bin);
    stored_[slot + 1].has_missing = sketch.has_missing;
  };
  if (columns) {
    sketch_columns(team, *columns, source.fits_float32(), weights, summary_size(max_bin), cut);
  } else {
    sketch_features(team, source, weights, summary_size(max_bin), cut);
  }
  encode(team, source, columns);
}

BinnedMatrix::BinnedMatrix(Team& team, const RawSource& source, const BinnedMatrix& reference) {
  if (source.features() != reference.features()) {
    fail("The data has ", source.features(), " columns, but its reference has ",
         reference.features(), ".");
  }
  std::optional<SparseColumns> columns = columns_if_sparse(team, source);
  declare(source, columns);
  const std::vector<bool> missing = columns ? std::vector<bool>() : find_missing(team, source);
  const auto column_has_missing = [&](const SparseColumn& column) {
    const Span<double> values = columns->values_of(column);
    return (column.absent_is_missing && column.size < rows_) ||
           std::any_of(values.begin(), values.end(), [](double x) { return std::isnan(x); });
  };
  for (size_t slot = 0; slot + 1 < stored_.size(); ++slot) {
    BinnedFeature& feature = stored_[slot + 1];
    feature.cuts = reference.feature(feature.index).cuts;
    feature.has_missing = columns ? column_has_missing(columns->columns[slot]) : missing[slot];
  }
  encode(team, source, columns);
}

void BinnedMatrix::declare(const RawSource& source, const std::optional<SparseColumns>& columns) {
  rows_ = source.rows();
  entries_ = source.entries();
  absent_ = source.absent();
  std::vector<uint32_t> slots(source.features());
  stored_.resize(1 + (columns ? columns->columns.size() : source.features()));
  for (uint32_t slot = 1; slot < stored_.size(); ++slot) {
    BinnedFeature& feature = stored_[slot];
    feature.index = columns ? columns->columns[slot - 1].feature : slot - 1;
    feature.entries = columns ? columns->columns[slot - 1].size : rows_;
    feature.start = columns ? columns->columns[slot - 1].start : 0;
    slots[feature.index] = slot;
  }
  slots_ = std::make_shared<const std::vector<uint32_t>>(std::move(slots));
}

void BinnedMatrix::encode(Team& team, const RawSource& source,
                          std::optional<SparseColumns>& columns) {
  for (size_t slot = 1; slot < stored_.size(); ++slot) {
    BinnedFeature& feature = stored_[slot];
    feature.listed = !is_faster_in_full(feature, rows_);
    if (!feature.listed && feature.codes() > 256) code_bytes_ = 2;
  }
  allocate_full_columns();
  if (columns) {
    encode_lists(team, *columns);
  } else if (source.fits_float32()) {
    encode_tiles<float>(team, source);
  } else {
    encode_tiles<double>(team, source);
  }
}

void BinnedMatrix::allocate_full_columns() {
  size_t size = 0;
  for (BinnedFeature& feature : stored_) {
    if (feature.listed) continue;
    feature.start = size;
    // An odd number of cache lines, so that the columns of a row do not compete for one cache set.
    size += round_up(rows_, 64) | 64;
  }
  codes_ = Buffer<uint8_t>(size * code_bytes_);
}

template <class T>
void BinnedMatrix::encode_tiles(Team& team, const FeatureSource& source) {
  std::vector<CutTable<T>> tables;
  tables.reserve(features());
  for (const BinnedFeature& feature : stored()) tables.emplace_back(feature.cuts);
  with_code_type([&](auto code) {
    using Code = decltype(code);
    for_each_tile<T>(team, source, [&](const Tile<T>& tile) {
      for (size_t j = 0; j < tile.features.size(); ++j) {
        const BinnedFeature& bins = feature(tile.features[j]);
        Code* out = this->full_codes<Code>(bins) + tile.first_row;
        const auto kernel = HORNBEAM_DISPATCH(find_bins<T, Code>);
        kernel(tables[bins.index], {tile.values + j * tile.stride, tile.rows}, out);
        // Codes index histograms, so they must be in range even if the caller's array changed.
        const auto last = static_cast<Code>(bins.codes() - 1);
        for (size_t i = 0, rows = tile.rows; i < rows; ++i) out[i] = std::min(out[i], last);
      }
    });
  });
}

void BinnedMatrix::encode_lists(Team& team, SparseColumns& columns) {
  listed_codes_ = Buffer<uint16_t>(columns.end());
  team.for_each_block(stored().size(), 16, [&](size_t first, size_t count, size_t /*thread*/) {
    for (size_t slot = first; slot < first + count; ++slot) {
      const BinnedFeature& feature = stored()[slot];
      const SparseColumn& column = columns.columns[slot];
      uint16_t* codes = &listed_codes_[column.start];
      const auto kernel = HORNBEAM_DISPATCH(find_bins<double, uint16_t>);
      kernel(CutTable<double>(feature.cuts), columns.values_of(column), codes);
      if (feature.listed) continue;
      with_code_type([&](auto code) {
        using Code = decltype(code);
        Code* full = this->full_codes<Code>(feature);
        std::fill_n(full, rows_, static_cast<Code>(absent_code(feature)));
        for (const size_t row : columns.rows_of(column)) full[row] = static_cast<Code>(*codes++);
      });
    }
  });
  listed_rows_ = std::make_shared<const Buffer<uint32_t>>(std::move(columns.rows));
}

}  // namespace hornbeam
