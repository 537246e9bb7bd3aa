// The innermost loop of the exact method: one pass down each sorted column, for all nodes at once.
//
// Only stored entries are visited (Chen and Guestrin, 2016, algorithm 3). Each node has a running
// sum, which is one side of a split; the other side, absent rows included, is its total less that.
#pragma once

#include <array>

#include "base/isa.h"
#include "data/column_blocks.h"
#include "tree/cell.h"
#include "tree/split.h"

namespace hornbeam {

// All that a sweep reads of a row, which is its one read from a random place. The nodes being
// scanned have lanes 1, 2 and so on. The other rows' records are all 0.
struct RowRecord {
  uint64_t hessian_and_lane;  // The lane is in the low bits.
  int64_t gradient;
};

struct ColumnCut {
  double merit = 0;  // 0 means that there is none.
  uint32_t feature = 0;
  Missing missing = Missing::kNoneInData;
  double low = 0;   // The node's greatest value that goes left,
  double high = 0;  // and its least that goes right, or NaN if only missing values do.
  WholeSums left;
};

struct SweptNode {
  WholeSums total;
  Penalty<double> penalty{};         // For whole numbers.
  const uint8_t* allowed = nullptr;  // By feature index. Null allows all.
  bool in_float32 = false;           // Whether to rank cuts as a scan of packed cells does.
  double rival = 0;                  // A merit that other features have reached.
};

struct SweepJob {
  const ColumnBlocks& blocks;
  const RowRecord* records;
  int lane_bits;
  Span<const SweptNode> nodes;  // By lane.
  double lambda;
  bool counts_rows;
  // Ties go to the lowest feature, then to missing values on the right and the lowest cut, then to
  // missing values on the left and the highest. With this, also to the highest where none is
  // missing.
  bool ties_go_high;
  size_t prefetch_entries;
};

// A node's running sums, one for a column's rising values and one for its falling ones.
struct Lane {
  static constexpr uint32_t kNone = UINT32_MAX;

  std::array<WholeSums, 2> sums;
  std::array<uint32_t, 2> last{kNone, kNone};  // The place in the column of the last entry added.
  double span = 0;                             // H + 2 lambda.
  double gradient = 0;                         // G.
  double bar = 0;                              // A cut whose plain merit is not above it loses.
};

// One thread's progress through the columns. Each vector is by lane, and empty at the start.
struct SweepState {
  using Wholes [[gnu::vector_size(16)]] = uint64_t;

  std::vector<Lane> lanes;
  std::vector<ColumnCut> best;
  std::vector<WholeSums> missing;
  std::vector<std::pair<WholeSums, uint32_t>> before_run;
  std::vector<Wholes> ways;
};

HORNBEAM_KERNEL(void sweep_columns(const SweepJob& job, Span<const SortedColumn> columns,
                                   SweepState& state))

}  // namespace hornbeam
