// The weighted quantile summary of Chen and Guestrin (2016, appendix A).
//
// A summary keeps some of a feature's values, its least and greatest among them, with bounds on
// their ranks. Its error is the most weight that it cannot place: for every x, the weight of the
// values below x is known to within error() * total_weight().
//
//   exact summary   error 0
//   merge(a, b)     error <= max(a.error(), b.error())
//   a.prune(k)      error <= a.error() + 1 / k, with at most 2k + 2 entries
#pragma once

#include <algorithm>
#include <vector>

#include "base/span.h"

namespace hornbeam {

struct SummaryEntry {
  double value;
  double min_rank;  // At most the weight of the values below this one.
  double max_rank;  // At least the weight of the values up to and including it.
  double weight;    // At most the weight of the values equal to it.

  double min_rank_after() const { return min_rank + weight; }
  double max_rank_before() const { return max_rank - weight; }
};

class Summary {
 public:
  Summary() = default;
  // An exact summary.
  explicit Summary(std::vector<SummaryEntry> entries) : entries_(std::move(entries)) {}

  // The result of prune(size) on a summary with these entries, whose values ascend.
  static Summary pruned_from(const std::vector<SummaryEntry>& entries, size_t size);

  // The same for entries that are computed on demand, given their widest_gap.
  //
  // Each step goes as far as two limits allow. One is on weight, and gives the error bound. The
  // other is on entries skipped, and keeps a thin tail in detail however heavy the bulk is. Either
  // limit ends at most `size` steps.
  template <class Entries>
  static Summary pruned_from(size_t count, const Entries& entry, double widest_gap, size_t size) {
    Summary summary;
    if (count == 0) return summary;
    const double reach = widest_gap + entry(count - 1).max_rank / static_cast<double>(size);
    const size_t stride = divide_up(count, size);
    summary.entries_.reserve(std::min(count, size + 2));
    summary.entries_.push_back(entry(0));
    for (size_t last = 0; last + 1 < count;) {
      const double limit = summary.entries_.back().min_rank_after() + reach;
      size_t next = std::min(last + stride, count - 1);
      while (next > last + 1 && entry(next).max_rank_before() > limit) --next;
      summary.entries_.push_back(entry(next));
      last = next;
    }
    return summary;
  }

  static Summary merge(const Summary& a, const Summary& b);

  // Keeps every entry if there are at most `size`.
  Summary prune(size_t size) const { return pruned_from(entries_, size); }

  const std::vector<SummaryEntry>& entries() const { return entries_; }
  double total_weight() const { return entries_.empty() ? 0 : entries_.back().max_rank; }
  double error() const { return entries_.empty() ? 0 : widest_gap(entries_) / total_weight(); }

 private:
  // The most weight that may lie between two neighbouring entries.
  static double widest_gap(const std::vector<SummaryEntry>& entries);

  std::vector<SummaryEntry> entries_;
};

}  // namespace hornbeam
