#include "data/summary.h"

namespace hornbeam {
namespace {

// What a summary knows of `value`, given that `next` is its first entry not below it.
SummaryEntry bounds_at(const std::vector<SummaryEntry>& entries, size_t next, double value) {
  if (next == entries.size()) {
    return {value, entries.back().min_rank_after(), entries.back().max_rank, 0};
  }
  if (entries[next].value == value) return entries[next];
  if (next == 0) return {value, 0, 0, 0};
  return {value, entries[next - 1].min_rank_after(), entries[next].max_rank_before(), 0};
}

}  // namespace

Summary Summary::merge(const Summary& a, const Summary& b) {
  if (a.entries_.empty()) return b;
  if (b.entries_.empty()) return a;
  const std::vector<SummaryEntry>& left = a.entries_;
  const std::vector<SummaryEntry>& right = b.entries_;
  Summary merged;
  merged.entries_.reserve(left.size() + right.size());
  for (size_t i = 0, j = 0; i < left.size() || j < right.size();) {
    const bool from_left = j == right.size() || (i < left.size() && left[i].value < right[j].value);
    const double value = from_left ? left[i].value : right[j].value;
    const SummaryEntry x = bounds_at(left, i, value);
    const SummaryEntry y = bounds_at(right, j, value);
    merged.entries_.push_back(
        {value, x.min_rank + y.min_rank, x.max_rank + y.max_rank, x.weight + y.weight});
    i += i < left.size() && left[i].value == value ? 1 : 0;
    j += from_left ? 0 : 1;
  }
  return merged;
}

Summary Summary::pruned_from(const std::vector<SummaryEntry>& entries, size_t size) {
  const auto entry = [&](size_t i) { return entries[i]; };
  return pruned_from(entries.size(), entry, widest_gap(entries), size);
}

double Summary::widest_gap(const std::vector<SummaryEntry>& entries) {
  double widest = 0;
  for (size_t i = 1; i < entries.size(); ++i) {
    widest = std::max(widest, entries[i].max_rank_before() - entries[i - 1].min_rank_after());
  }
  return widest;
}

}  // namespace hornbeam
