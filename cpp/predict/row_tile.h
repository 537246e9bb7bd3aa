// One thread's rows, in the blocks that a FlatForest's steps read.
#pragma once

#include <cmath>
#include <optional>

#include "predict/column_reader.h"
#include "predict/flat_forest.h"

namespace hornbeam {

template <class Step>
class RowTile {
 public:
  using T = typename Step::Value;
  using Cell = typename Step::Cell;

  // It has room for so many rows.
  RowTile(const FlatForest& forest, const FeatureSource& source, size_t rows)
      : forest_(forest),
        source_(source),
        block_size_(forest.block_size()),
        absent_(static_cast<T>(source.absent().value_or(0))),
        values_(divide_up(rows, kBlockRows) * block_size_) {
    if (!source.absent()) {
      reader_.emplace(source, rows);
      return;
    }
    for (size_t slot = 0; slot < values_.size() / (2 * kBlockRows); ++slot) {
      for (size_t row = 0; row < kBlockRows; ++row) {
        set_cell<Step>(values_.data(), slot, row, absent_);
      }
    }
  }

  void load(size_t first_row, size_t rows) {
    if (reader_) {
      const auto visit = [&](size_t slot, const T* column) { set_column(slot, column, rows); };
      return reader_->for_each_column(first_row, rows, forest_.used_features, visit);
    }
    // Only the cells that the last rows set need clearing.
    for (const Entry& entry : entries_) set(entry, absent_);
    entries_.clear();
    source_.list_entries(first_row, rows, forest_.slots(), entries_);
    for (const Entry& entry : entries_) set(entry, rounded_to<T>(entry.value));
  }

  // A step finds the row's value at its `place` from here.
  const Cell* row(size_t row) const {
    return &values_[row / kBlockRows * block_size_ + row % kBlockRows];
  }

 private:
  void set(const Entry& entry, T value) {
    set_cell<Step>(&values_[entry.row / kBlockRows * block_size_], entry.slot,
                   entry.row % kBlockRows, value);
  }

  void set_column(size_t slot, const T* __restrict column, size_t rows) {
    for (size_t row = 0; row < rows; row += kBlockRows) {
      Cell* __restrict block = &values_[row / kBlockRows * block_size_];
      for (size_t k = 0; k < kBlockRows; ++k) set_cell<Step>(block, slot, k, column[row + k]);
    }
  }

  const FlatForest& forest_;
  const FeatureSource& source_;
  size_t block_size_;
  T absent_;
  std::vector<Cell> values_;
  std::optional<ColumnReader<T>> reader_;
  std::vector<Entry> entries_;
};

// Calls visit(tile, first_row, rows, thread) for tiles that cover a source, in parallel.
template <class Step, class Visitor>
void for_each_row_tile(Team& team, const FlatForest& forest, const FeatureSource& source,
                       size_t tile_rows, const Visitor& visit) {
  std::vector<std::optional<RowTile<Step>>> tiles(team.size());
  team.for_each_block(source.rows(), tile_rows, [&](size_t first, size_t rows, size_t thread) {
    std::optional<RowTile<Step>>& tile = tiles[thread];
    if (!tile) tile.emplace(forest, source, tile_rows);
    tile->load(first, rows);
    visit(*tile, first, rows, thread);
  });
}

}  // namespace hornbeam
