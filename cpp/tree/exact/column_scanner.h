// Finds the best cuts of a batch of nodes in column blocks, sharing the columns among threads.
#pragma once

#include "tree/exact/sweep.h"
#include "tree/row_partition.h"

namespace hornbeam {

// Sets how many entries ahead a sweep fetches a row's record, so that the gain can be measured.
// Returns the distance that it replaces.
size_t set_prefetch_distance(size_t entries);

class ColumnScanner {
 public:
  // See SweepJob for `ties_go_high`.
  ColumnScanner(ColumnBlocks blocks, bool ties_go_high);

  const ColumnBlocks& blocks() const { return blocks_; }

  struct Inputs {
    RowPartition& partition;
    const Gradient* gradients;
    FixedPoint fixed;
  };
  struct Found {
    ColumnCut cut;
    Split split;  // Without its threshold.
  };
  // One result for each request. `nodes` is empty, or has each request's in_float32 and rival.
  std::vector<Found> run(Team& team, const Inputs& inputs, Span<const SplitRequest> requests,
                         std::vector<SweptNode> nodes);

 private:
  template <class Cell>
  void write_records(Team& team, const Inputs& inputs, Span<const SplitRequest> requests,
                     std::vector<SweptNode>& nodes);

  ColumnBlocks blocks_;
  bool ties_go_high_;
  int lane_bits_;
  Buffer<RowRecord> records_;
  std::vector<SweepState> states_;
};

}  // namespace hornbeam
