// Column blocks (Chen and Guestrin, 2016, section 4.1): each feature's entries with their rows,
// sorted once and scanned for every tree.
#pragma once

#include "base/team.h"
#include "data/sparse_columns.h"

namespace hornbeam {

// A column holds `rising` values in ascending order, `falling` ones in descending order, and then
// `missing` NaNs. If its absent rows are zeros, the rising values are the negative ones and the
// falling the positive, so each run leads towards the zeros. Otherwise all are rising.
struct SortedColumn {
  uint32_t feature;
  uint32_t rising;
  uint32_t falling;
  uint32_t missing;
  uint32_t longest_run;  // Of equal values.
  size_t start;
  double spread;  // From the least value to the greatest.
  bool absent_is_missing;
  bool has_missing;
  bool is_continuous;  // It has many values, and float32 keeps most of them apart.

  size_t size() const { return size_t{rising} + falling + missing; }
  // Whether a split may pass between two different values.
  bool separates(double low, double high) const;
};

class ColumnBlocks {
 public:
  ColumnBlocks(Team& team, SparseColumns columns, bool fits_float32);

  // Those that have an entry, by ascending feature.
  const std::vector<SortedColumn>& columns() const { return columns_; }
  // The feature must have an entry.
  const SortedColumn& column_of(size_t feature) const;
  // Threads share the columns in groups. Group g has those from groups()[g] up to groups()[g + 1].
  const std::vector<size_t>& groups() const { return groups_; }
  size_t table_rows() const { return entries_.table_rows; }
  const uint32_t* rows(const SortedColumn& column) const { return &entries_.rows[column.start]; }
  const double* values(const SortedColumn& column) const { return &entries_.values[column.start]; }

 private:
  template <class T>
  void sort(Team& team);

  SparseColumns entries_;
  std::vector<SortedColumn> columns_;
  std::vector<size_t> groups_;
};

}  // namespace hornbeam
