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
        block_size_(block_size<Step>(forest.used_features.size())),
        absent_(static_cast<T>(source.absent().value_or(0))),
        cells_(divide_up(rows, Step::kBlockRows) * block_size_) {
    if (!source.absent()) {
      reader_.emplace(source, rows);
      return;
    }
    for (size_t row = 0; row < rows; ++row) {
      for (size_t slot = 0; slot < forest.used_features.size(); ++slot) set(row, slot, absent_);
    }
  }

  void load(size_t first_row, size_t rows) {
    if (reader_) {
      const auto set_column = [&](size_t slot, const T* column) {
        for (size_t row = 0; row < rows; ++row) set(row, slot, column[row]);
      };
      return reader_->for_each_column(first_row, rows, forest_.used_features, set_column);
    }
    // Only the cells that the last rows set need clearing.
    for (const Entry& entry : entries_) set(entry.row, entry.slot, absent_);
    entries_.clear();
    source_.list_entries(first_row, rows, forest_.slots(), entries_);
    for (const Entry& entry : entries_) set(entry.row, entry.slot, rounded_to<T>(entry.value));
  }

  // A step finds the row's value at its place from here.
  const Cell* row(size_t row) const { return &cells_[start_of(row)]; }

 private:
  size_t start_of(size_t row) const {
    return row / Step::kBlockRows * block_size_ + row % Step::kBlockRows;
  }
  void set(size_t row, size_t slot, T value) {
    set_cells<Step>(&cells_[start_of(row)], slot, value);
  }

  const FlatForest& forest_;
  const FeatureSource& source_;
  size_t block_size_;
  T absent_;
  std::vector<Cell> cells_;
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
