// Which rows are in which node.
//
// Rows never leave their block, within which each is a two-byte offset. A node's rows are a few
// runs of offsets in each block. Work on many nodes goes a block at a time, so whatever the
// offsets index stays in cache, and threads share nothing.
#pragma once

#include <vector>

#include "base/buffer.h"
#include "base/team.h"
#include "tree/split.h"

namespace hornbeam {

class RowPartition {
 public:
  struct Run {
    size_t first_row;  // Of the block.
    Span<uint16_t> offsets;
    bool sampled;  // Rows left out of the sample follow the splits, but add to no sum.
  };

  // One thread's working memory. Each array has room for a block's rows, and 8 more.
  struct Scratch {
    Buffer<uint16_t> spare;
    Buffer<uint16_t> codes;
  };

  // Partitions that are used in turn may share their scratch.
  explicit RowPartition(std::shared_ptr<std::vector<Scratch>> scratch)
      : scratch_(std::move(scratch)) {}

  // Puts every row in node 0. The sampler knows them as the rows from `first_row` on.
  void reset(Team& team, size_t first_row, size_t rows, const Sampler& sampler);
  // Calls route(branch, run, scratch) for each run of each branch's node, in parallel. It must move
  // the offsets that go left to the front, in order, and return their count.
  template <class Router>
  void split(Team& team, Span<const Branch> branches, const Router& route) {
    std::vector<size_t> parents(branches.size());
    for (size_t i = 0; i < branches.size(); ++i) parents[i] = branches[i].node;
    for_each_visit(team, parents, [&](Visit item, size_t thread) {
      Segment& segment = segments_[item.segment];
      segment.lefts = route(branches[item.node], run_of(segment), (*scratch_)[thread]);
    });
    add_children(branches);
  }

  size_t sampled_rows(size_t node) const { return nodes_[node].sampled_rows; }
  // Writes the indices of a node's sampled rows, from the `first`-th of them, to fill `out`.
  void list_sampled_rows(size_t node, size_t first, Span<uint32_t> out) const;

  // Calls visit(row) for each of a node's sampled rows, in order.
  template <class Visitor>
  void for_each_sampled_row(size_t node, const Visitor visit) const {
    for (size_t i = nodes_[node].first_segment; i < nodes_[node].end_segment; ++i) {
      const Run run = run_of(segments_[i]);
      if (!run.sampled) continue;
      for (const size_t offset : run.offsets) visit(run.first_row + offset);
    }
  }

  // Calls visit(i, run, thread) for each run of each nodes[i], in parallel.
  template <class Visitor>
  void for_each_run(Team& team, Span<const size_t> nodes, const Visitor& visit) {
    for_each_visit(team, nodes, [&](Visit item, size_t thread) {
      visit(size_t{item.node}, run_of(segments_[item.segment]), thread);
    });
  }

 private:
  // A run, as positions in offsets_.
  struct Segment {
    uint32_t begin;
    uint32_t count;
    bool sampled;
    uint32_t lefts = 0;  // Set when it is split.
  };
  struct Segments {
    size_t first_segment = 0;
    size_t end_segment = 0;
    size_t sampled_rows = 0;
  };
  struct Visit {
    uint32_t node;  // A position in the caller's list.
    uint32_t segment;
  };

  Run run_of(const Segment& segment) const {
    return {size_t{segment.begin} >> block_bits_ << block_bits_,
            {&offsets_[segment.begin], segment.count},
            segment.sampled};
  }
  void add_segment(Segments& node, Segment segment);
  void add_children(Span<const Branch> branches);
  // Fills visits_ and block_ends_, and returns the number of rows.
  size_t sort_by_block(Span<const size_t> nodes);

  template <class Visitor>
  void for_each_visit(Team& team, Span<const size_t> nodes, const Visitor& visit) {
    // Handing out a loop costs more than visiting this few rows.
    const size_t blocks = block_ends_.size();
    const size_t step = sort_by_block(nodes) < 1024 ? blocks : 1;
    team.for_each_block(blocks, step, [&](size_t first, size_t count, size_t thread) {
      const size_t end = block_ends_[first + count - 1];
      for (size_t i = first == 0 ? 0 : block_ends_[first - 1]; i < end; ++i) {
        visit(visits_[i], thread);
      }
    });
  }

  int block_bits_ = 0;
  Buffer<uint16_t> offsets_;
  std::shared_ptr<std::vector<Scratch>> scratch_;
  std::vector<Segment> segments_;
  std::vector<Segments> nodes_;
  std::vector<Visit> visits_;
  std::vector<size_t> block_ends_;  // In visits_.
};

}  // namespace hornbeam
