#include "data/column_blocks.h"

#include "data/radix_sort.h"
#include "data/threshold.h"

namespace hornbeam {
namespace {

template <class T>
struct KeyedRow {
  SortKey<T> key;
  uint32_t row;
};

// The bounds of consecutive groups that each have about `share` entries.
template <class Size>
std::vector<size_t> group_columns(size_t columns, size_t share, const Size& size_of) {
  std::vector<size_t> bounds{0};
  for (size_t column = 0, entries = 0; column < columns; ++column) {
    entries += size_of(column) + 8;
    if (entries < share && column + 1 < columns) continue;
    bounds.push_back(column + 1);
    entries = 0;
  }
  return bounds;
}

bool is_continuous(Span<const double> sorted) {
  size_t distinct = 0;
  size_t kept_apart = 0;
  for (size_t i = 1; i < sorted.size(); ++i) {
    distinct += sorted[i] != sorted[i - 1] ? 1 : 0;
    kept_apart += static_cast<float>(sorted[i]) != static_cast<float>(sorted[i - 1]) ? 1 : 0;
  }
  return kept_apart >= 256 && 2 * kept_apart > distinct;
}

uint32_t longest_run(Span<const double> sorted) {
  uint32_t longest = sorted.empty() ? 0 : 1;
  for (size_t i = 1; i < sorted.size(); ++i) longest += sorted[i] == sorted[i - longest] ? 1 : 0;
  return longest;
}

// `items` has room for twice the column's entries.
template <class T>
SortedColumn sort_column(const SparseColumns& table, const SparseColumn& column,
                         KeyedRow<T>* items) {
  const Span<uint32_t> rows = table.rows_of(column);
  const Span<double> values = table.values_of(column);
  uint32_t present = 0;
  uint32_t missing = 0;
  for (size_t i = 0; i < column.size; ++i) {
    if (column.stands_for(values[i])) continue;
    if (std::isnan(values[i])) {
      rows[missing++] = rows[i];
    } else {
      items[present++] = {sort_key(static_cast<T>(values[i])), rows[i]};
    }
  }
  if (present > 0) std::copy_backward(rows.begin(), &rows[missing], &rows[present + missing]);
  std::fill_n(&values[present], missing, kNaN);
  const KeyedRow<T>* sorted = radix_sort(items, items + present, present);
  for (size_t i = 0; i < present; ++i) {
    rows[i] = sorted[i].row;
    values[i] = key_value<T>(sorted[i].key);
  }

  const bool has_absent = present + missing < table.table_rows;
  SortedColumn result{column.feature,
                      present,
                      0,
                      missing,
                      longest_run(values.slice(0, present)),
                      column.start,
                      0,
                      column.absent_is_missing,
                      missing > 0 || (column.absent_is_missing && has_absent),
                      is_continuous(values.slice(0, present))};
  if (present == 0) return result;
  const bool has_zeros = has_absent && !column.absent_is_missing;
  const double least = values[0];
  const double greatest = values[present - 1];
  result.spread = has_zeros ? std::max(greatest, 0.0) - std::min(least, 0.0) : greatest - least;
  if (column.absent_is_missing) return result;
  result.rising = std::lower_bound(values.begin(), &values[present], 0.0) - values.begin();
  result.falling = present - result.rising;
  std::reverse(&rows[result.rising], &rows[present]);
  std::reverse(&values[result.rising], &values[present]);
  return result;
}

}  // namespace

// Among many float64 measurements, some neighbours share a float32 by chance. A split between them
// would gain next to nothing, and would need a model that XGBoost cannot open.
bool SortedColumn::separates(double low, double high) const {
  const bool merged = static_cast<float>(low) == static_cast<float>(high);
  if (merged && is_continuous && (std::floor(low) != low || std::floor(high) != high)) return false;
  return high - low > 1e-9 * spread || !same_but_for_rounding(low, high, spread);
}

ColumnBlocks::ColumnBlocks(Team& team, SparseColumns columns, bool fits_float32)
    : entries_(std::move(columns)), columns_(entries_.columns.size()) {
  const size_t share = std::clamp<size_t>(entries_.end() / (16 * team.size()), 1, 65536);
  groups_ =
      group_columns(columns_.size(), share, [&](size_t i) { return entries_.columns[i].size; });
  if (fits_float32) {
    sort<float>(team);
  } else {
    sort<double>(team);
  }
  entries_.columns = {};
  const auto is_empty = [](const SortedColumn& column) { return column.size() == 0; };
  columns_.erase(std::remove_if(columns_.begin(), columns_.end(), is_empty), columns_.end());
  groups_ = group_columns(columns_.size(), share, [&](size_t i) { return columns_[i].size(); });
}

const SortedColumn& ColumnBlocks::column_of(size_t feature) const {
  return *std::partition_point(columns_.begin(), columns_.end(),
                               [&](const SortedColumn& other) { return other.feature < feature; });
}

template <class T>
void ColumnBlocks::sort(Team& team) {
  std::vector<Buffer<KeyedRow<T>>> items(team.size());
  team.for_each(groups_.size() - 1, [&](size_t group, size_t thread) {
    for (size_t i = groups_[group]; i < groups_[group + 1]; ++i) {
      const SparseColumn& column = entries_.columns[i];
      if (items[thread].size() < 2 * column.size) {
        items[thread] = Buffer<KeyedRow<T>>(2 * column.size);
      }
      columns_[i] = sort_column<T>(entries_, column, items[thread].data());
    }
  });
}

}  // namespace hornbeam
