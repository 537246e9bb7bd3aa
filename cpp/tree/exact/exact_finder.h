// Finds splits among all the values in a node: the exact greedy algorithm.
#pragma once

#include "data/feature_source.h"
#include "tree/exact/column_scanner.h"
#include "tree/finder.h"

namespace hornbeam {

class ExactFinder final : public Finder {
 public:
  // Sorts the source's columns. The source must outlive the finder.
  ExactFinder(Team& team, const RawSource& source);

  std::vector<std::optional<Split>> find_splits(Team& team,
                                                Span<const SplitRequest> requests) override;
  bool scans_every_row() const override { return true; }
  void apply_splits(Team& team, Span<const Branch> branches) override;

 private:
  // For every row, whether the split would send it right.
  std::vector<bool> sides_from_column(const Split& split) const;
  void sides_from_source(const Split& split, RowPartition::Run run, uint16_t* sides) const;

  const RawSource& source_;
  ColumnScanner scanner_;
};

}  // namespace hornbeam
