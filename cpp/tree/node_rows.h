// Which rows are in which node, over all the pages. Data in memory is one page.
#pragma once

#include "tree/row_partition.h"

namespace hornbeam {

class NodeRows {
 public:
  explicit NodeRows(const std::vector<size_t>& page_rows) {
    const auto scratch = std::make_shared<std::vector<RowPartition::Scratch>>();
    for (const size_t rows : page_rows) {
      pages_.emplace_back(scratch);
      starts_.push_back(starts_.back() + rows);
    }
    // A worker may have no pages, but a scan is still handed the first. It reads no rows.
    if (pages_.empty()) pages_.emplace_back(scratch);
  }

  // Puts every row in node 0.
  void reset(Team& team, const Sampler& sampler) {
    for (size_t p = 0; p < count(); ++p) {
      pages_[p].reset(team, starts_[p], starts_[p + 1] - starts_[p], sampler);
    }
  }

  // It numbers its rows from 0.
  RowPartition& page(size_t index) { return pages_[index]; }
  const RowPartition& page(size_t index) const { return pages_[index]; }

  // The rest are RowPartition's, with rows numbered among all the pages.
  size_t sampled_rows(size_t node) const {
    size_t rows = 0;
    for (size_t p = 0; p < count(); ++p) rows += pages_[p].sampled_rows(node);
    return rows;
  }

  template <class Visitor>
  void for_each_sampled_row(size_t node, const Visitor& visit) const {
    for (size_t p = 0; p < count(); ++p) {
      pages_[p].for_each_sampled_row(node,
                                     [&, first = starts_[p]](size_t row) { visit(first + row); });
    }
  }

  template <class Visitor>
  void for_each_run(Team& team, Span<const size_t> nodes, const Visitor& visit) {
    for (size_t p = 0; p < count(); ++p) {
      pages_[p].for_each_run(team, nodes, [&](size_t i, RowPartition::Run run, size_t thread) {
        visit(i, RowPartition::Run{starts_[p] + run.first_row, run.offsets, run.sampled}, thread);
      });
    }
  }

 private:
  size_t count() const { return starts_.size() - 1; }

  std::vector<RowPartition> pages_;
  std::vector<size_t> starts_{0};
};

}  // namespace hornbeam
