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
  if (feature.codes() > 65000 || feature.levels > 0) return true;
  const double bits = std::clamp(std::log2(static_cast<double>(feature.codes())), 1.0, 8.0);
  return 11 * static_cast<double>(feature.entries) >= bits * static_cast<double>(rows);
}

// Codes index histograms, so they must be in range even if the caller's array has changed.
template <class T, class Code>
void find_codes(const BinnedFeature& feature, const CutTable<T>& table, Span<const T> values,
                Code* codes) {
  const size_t count = values.size();
  const auto last = static_cast<Code>(feature.codes() - 1);
  if (feature.levels > 0) {
    const auto highest = static_cast<T>(last);
    for (size_t i = 0; i < count; ++i) {
      const T value = values[i];
      codes[i] =
          static_cast<Code>(static_cast<int32_t>(value >= 0 && value < highest ? value : highest));
    }
  } else if constexpr (sizeof(Code) <= 2) {
    HORNBEAM_DISPATCH(find_bins<T, Code>)(table, values, codes);
    for (size_t i = 0; i < count; ++i) codes[i] = std::min(codes[i], last);
  }
}

}  // namespace

void FeatureBins::cut(const FeatureSketch& sketch, size_t max_bin) {
  has_missing = sketch.has_missing;
  if (levels > 0 || sketch.summary.entries().empty()) return;
  cuts = choose_cuts(sketch, max_bin);
  least = sketch.summary.entries().front().value;
}

void FeatureBins::cut_as(const FeatureBins& other) {
  cuts = other.cuts;
  least = other.least;
}

BinnedMatrix::BinnedMatrix(Team& team, const RawSource& source, Span<const double> weights,
                           size_t max_bin) {
  if (!weights.empty() && weights.size() != source.rows()) {
    fail("There are ", weights.size(), " weights for ", source.rows(), " rows.");
  }
  std::optional<SparseColumns> columns = columns_if_sparse(team, source);
  declare(source, columns);
  const SketchDone cut = [&](size_t slot, const FeatureSketch& sketch) {
    stored_[slot + 1].cut(sketch, max_bin);
  };
  if (columns) {
    sketch_columns(team, *columns, source.fits_float32(), weights, summary_size(max_bin), cut);
  } else {
    sketch_features(team, source, weights, summary_size(max_bin), cut);
  }
  choose_storage();
  allocate_full_columns();
  encode(team, source, columns);
}

BinnedMatrix::BinnedMatrix(Team& team, const RawSource& source, const BinnedMatrix& reference) {
  if (source.features() != reference.features()) {
    fail("The data has ", source.features(), " columns, but its reference has ",
         reference.features(), ".");
  }
  std::optional<SparseColumns> columns = columns_if_sparse(team, source);
  declare(source, columns);
  const std::vector<size_t> missing = columns ? std::vector<size_t>() : count_missing(team, source);
  const auto column_has_missing = [&](const SparseColumn& column) {
    const Span<double> values = columns->values_of(column);
    return (column.absent_is_missing && column.size < rows_) ||
           std::any_of(values.begin(), values.end(), [](double x) { return std::isnan(x); });
  };
  for (size_t slot = 0; slot + 1 < stored_.size(); ++slot) {
    BinnedFeature& feature = stored_[slot + 1];
    feature.cut_as(reference.feature(feature.index));
    feature.has_missing = columns ? column_has_missing(columns->columns[slot]) : missing[slot] > 0;
  }
  choose_storage();
  allocate_full_columns();
  encode(team, source, columns);
}

BinnedMatrix::BinnedMatrix(Team& team, const BinnedMatrix& whole, Span<const int64_t> rows)
    : BinnedMatrix(whole.blank(rows.size())) {
  entries_ = 0;
  listed_codes_ = Buffer<uint16_t>(whole.listed_codes_.size());
  constexpr uint32_t kLeftOut = UINT32_MAX;
  std::vector<uint32_t> places(whole.rows_, kLeftOut);
  for (uint32_t i = 0; i < rows.size(); ++i) places.at(rows[i]) = i;
  Buffer<uint32_t> listed_rows(listed_codes_.size());
  team.for_each_block(stored().size(), 4, [&](size_t first, size_t count, size_t /*thread*/) {
    for (size_t slot = first + 1; slot <= first + count; ++slot) {
      BinnedFeature& feature = stored_[slot];
      feature.entries = feature.listed ? 0 : rows_;
      if (!feature.listed) {
        with_codes(feature, [&](auto* codes) {
          const auto* from = whole.full_codes<std::decay_t<decltype(*codes)>>(whole.stored_[slot]);
          for (const int64_t row : rows) *codes++ = from[row];
        });
        continue;
      }
      const List list = whole.list(whole.stored_[slot], 0, whole.rows_);
      for (size_t i = 0; i < list.rows.size(); ++i) {
        if (places[list.rows[i]] == kLeftOut) continue;
        listed_rows[feature.start + feature.entries] = places[list.rows[i]];
        listed_codes_[feature.start + feature.entries++] = list.codes[i];
      }
    }
  });
  listed_rows_ = std::make_shared<const Buffer<uint32_t>>(std::move(listed_rows));
  for (const BinnedFeature& feature : stored()) entries_ += feature.entries;
}

BinnedMatrix::BinnedMatrix(const RawSource& sample, size_t rows,
                           std::vector<BinnedFeature> features)
    : rows_(rows), absent_(sample.absent()) {
  std::move(features.begin(), features.end(), std::back_inserter(stored_));
  for (const BinnedFeature& feature : stored()) entries_ += feature.entries;
  index_features(sample.features());
  choose_storage();
}

BinnedMatrix BinnedMatrix::blank(size_t rows) const {
  BinnedMatrix result;
  result.rows_ = rows;
  result.entries_ = entries_;
  result.absent_ = absent_;
  result.slots_ = slots_;
  result.stored_ = stored_;
  result.code_bytes_ = code_bytes_;
  result.allocate_full_columns();
  return result;
}

BinnedMatrix BinnedMatrix::encode_like(Team& team, const RawSource& source) const {
  if (source.features() != features() || source.absent().has_value() != absent_.has_value()) {
    fail("These rows do not have the form of the others.");
  }
  BinnedMatrix page = blank(source.rows());
  page.entries_ = source.entries();
  std::optional<SparseColumns> columns = columns_if_sparse(team, source);
  if (columns) {
    // Each stored feature gets a column, though it may be empty in these rows.
    std::vector<SparseColumn> every(stored().size());
    for (const SparseColumn& column : columns->columns)
      every.at((*slots_)[column.feature] - 1) = column;
    size_t end = SparseColumns::kSlack;
    for (size_t slot = 0; slot < every.size(); ++slot) {
      BinnedFeature& feature = page.stored_[slot + 1];
      every[slot].start = std::exchange(end, end + every[slot].size);
      feature.entries = every[slot].size;
      if (feature.listed) feature.start = every[slot].start;
    }
    columns->columns = std::move(every);
  }
  page.encode(team, source, columns);
  return page;
}

void BinnedMatrix::declare(const RawSource& source, const std::optional<SparseColumns>& columns) {
  rows_ = source.rows();
  entries_ = source.entries();
  absent_ = source.absent();
  stored_.resize(1 + (columns ? columns->columns.size() : source.features()));
  for (uint32_t slot = 1; slot < stored_.size(); ++slot) {
    BinnedFeature& feature = stored_[slot];
    feature.index = columns ? columns->columns[slot - 1].feature : slot - 1;
    feature.entries = columns ? columns->columns[slot - 1].size : rows_;
    feature.start = columns ? columns->columns[slot - 1].start : 0;
    feature.levels = source.levels(feature.index);
  }
  index_features(source.features());
}

void BinnedMatrix::index_features(size_t width) {
  std::vector<uint32_t> slots(width);
  for (uint32_t slot = 1; slot < stored_.size(); ++slot) slots[stored_[slot].index] = slot;
  slots_ = std::make_shared<const std::vector<uint32_t>>(std::move(slots));
}

void BinnedMatrix::choose_storage() {
  for (size_t slot = 1; slot < stored_.size(); ++slot) {
    BinnedFeature& feature = stored_[slot];
    feature.listed = !is_faster_in_full(feature, rows_);
    if (!feature.listed && feature.codes() > 256 && feature.levels == 0) code_bytes_ = 2;
  }
}

void BinnedMatrix::encode(Team& team, const RawSource& source,
                          std::optional<SparseColumns>& columns) {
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
    size += (round_up(rows_, 64) | 64) * code_bytes_of(feature);
  }
  if (codes_.size() < size || size == 0) codes_ = Buffer<uint8_t>(size);
}

template <class T>
void BinnedMatrix::encode_tiles(Team& team, const FeatureSource& source) {
  std::vector<CutTable<T>> tables;
  tables.reserve(features());
  for (const BinnedFeature& feature : stored()) tables.emplace_back(feature.cuts);
  for_each_tile<T>(team, source, [&](const Tile<T>& tile) {
    for (size_t j = 0; j < tile.features.size(); ++j) {
      const BinnedFeature& bins = feature(tile.features[j]);
      const Span<const T> values(tile.values + j * tile.stride, tile.rows);
      with_codes(bins, [&](auto* codes) {
        find_codes(bins, tables[bins.index], values, codes + tile.first_row);
      });
    }
  });
}

void BinnedMatrix::encode_lists(Team& team, SparseColumns& columns) {
  listed_codes_ = Buffer<uint16_t>(columns.end());
  team.for_each_block(stored().size(), 16, [&](size_t first, size_t count, size_t /*thread*/) {
    for (size_t slot = first; slot < first + count; ++slot) {
      const BinnedFeature& feature = stored()[slot];
      const SparseColumn& column = columns.columns[slot];
      const CutTable<double> table(feature.cuts);
      const Span<const double> values = columns.values_of(column);
      if (feature.listed) {
        find_codes(feature, table, values, &listed_codes_[column.start]);
        continue;
      }
      with_codes(feature, [&](auto* full) {
        using Code = std::decay_t<decltype(*full)>;
        std::vector<Code> codes(column.size);
        find_codes(feature, table, values, codes.data());
        std::fill_n(full, rows_, static_cast<Code>(absent_code(feature)));
        for (size_t i = 0; i < column.size; ++i) full[columns.rows_of(column)[i]] = codes[i];
      });
    }
  });
  listed_rows_ = std::make_shared<const Buffer<uint32_t>>(std::move(columns.rows));
}

}  // namespace hornbeam
