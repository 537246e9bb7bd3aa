#include "data/proposal.h"

#include <numeric>

namespace hornbeam {

Proposal::Proposal(const BinnedMatrix& fine, size_t max_bin)
    : fine_(fine), max_bin_(max_bin), coarse_(fine.blank(0)) {
  coarse_.code_bytes_ = 1;
  for (const BinnedFeature& feature : fine.stored()) {
    const bool needs_no_more = feature.levels > 0 || (feature.bins() > max_bin && max_bin <= 256);
    if (!feature.listed && feature.codes() > 256 && !needs_no_more) coarse_.code_bytes_ = 2;
  }
  follow_fine();
}

void Proposal::follow_fine() {
  coarse_.rows_ = fine_.rows_;
  coarse_.entries_ = fine_.entries_;
  coarse_.listed_rows_ = fine_.listed_rows_;
  if (coarse_.listed_codes_.size() < fine_.listed_codes_.size()) {
    coarse_.listed_codes_ = Buffer<uint16_t>(fine_.listed_codes_.size());
  }
  for (size_t slot = 0; slot < fine_.stored_.size(); ++slot) {
    coarse_.stored_[slot].start = fine_.stored_[slot].start;
    coarse_.stored_[slot].entries = fine_.stored_[slot].entries;
  }
  coarse_.allocate_full_columns();
}

void Proposal::propose(Team& team, Span<const uint32_t> weights) {
  const uint64_t total = std::accumulate(weights.begin(), weights.end(), uint64_t{0});
  const Span<const BinnedFeature> features = fine_.stored();
  const bool is_first = coarse_.version_++ == 0;
  std::vector<Scratch> scratch(team.size());
  const size_t step = divide_up(features.size() + 1, 64 * team.size());
  team.for_each_block(features.size(), step, [&](size_t first, size_t count, size_t thread) {
    for (size_t slot = first; slot < first + count; ++slot) {
      const BinnedFeature& fine = features[slot];
      if (has_too_many_bins(fine)) {
        scratch[thread].weights.clear();
        weigh(fine, weights, total, scratch[thread].weights);
        merge_bins(slot, scratch[thread]);
        recode(slot, scratch[thread].codes);
      } else if (is_first) {
        recode(slot, {});
      }
    }
  });
}

void Proposal::weigh(const BinnedFeature& fine, Span<const uint32_t> weights, uint64_t total,
                     std::vector<uint64_t>& sums) const {
  sums.resize(fine.bins() + 1);
  uint64_t* cells = sums.data();
  if (fine.listed) {
    const BinnedMatrix::List list = fine_.list(fine, 0, fine_.rows());
    for (size_t i = 0; i < list.rows.size(); ++i) {
      cells[list.codes[i]] += weights[list.rows[i]];
      total -= weights[list.rows[i]];
    }
    cells[fine_.absent_code(fine)] += total;
    return;
  }
  fine_.with_code_type([&](auto code) {
    const auto* codes = fine_.full_codes<decltype(code)>(fine);
#pragma GCC unroll 4
    for (const uint32_t weight : weights) cells[*codes++] += weight;
  });
}

// The fine bins' codes are the values of an exact summary, which is divided as any other is. Each
// counts as 1 more than its weight, so that none drops out.
void Proposal::merge_bins(size_t slot, Scratch& scratch) {
  const BinnedFeature& fine = fine_.stored()[slot];
  BinnedFeature& coarse = coarse_.stored_[slot + 1];
  std::vector<SummaryEntry> entries(fine.bins());
  double rank = 0;
  for (size_t bin = 0; bin < entries.size(); ++bin) {
    const auto weight = static_cast<double>(static_cast<int64_t>(scratch.weights[bin] + 1));
    entries[bin] = {static_cast<double>(bin), rank, rank + weight, weight};
    rank += weight;
  }
  const std::vector<double> starts =
      choose_bin_starts({Summary(std::move(entries)), fine.has_missing}, max_bin_);

  coarse.cuts.clear();
  scratch.codes.resize(fine.bins() + 1);
  size_t begin = 0;
  for (size_t bin = 0; bin < starts.size(); ++bin) {
    const size_t end = bin + 1 < starts.size() ? static_cast<size_t>(starts[bin + 1]) : fine.bins();
    std::fill(&scratch.codes[begin], &scratch.codes[end], bin);
    if (bin > 0) coarse.cuts.push_back(fine.cuts[begin - 1]);
    begin = end;
  }
  scratch.codes.back() = static_cast<uint16_t>(coarse.bins());
}

void Proposal::recode(size_t slot, const std::vector<uint16_t>& table) const {
  const BinnedFeature& fine = fine_.stored()[slot];
  const BinnedFeature& coarse = coarse_.stored()[slot];
  if (table.empty()) return recode(fine, coarse, [](size_t code) { return code; });
  recode(fine, coarse, [codes = table.data()](size_t code) { return codes[code]; });
}

template <class Table>
void Proposal::recode(const BinnedFeature& fine, const BinnedFeature& coarse, Table table) const {
  const auto look_up = [table](const auto* from, size_t count, auto* to) {
#pragma GCC unroll 4
    for (size_t i = 0; i < count; ++i) to[i] = table(from[i]);
  };
  if (fine.listed) {
    look_up(&fine_.listed_codes_[fine.start], fine.entries, &coarse_.listed_codes_[fine.start]);
    return;
  }
  fine_.with_codes(fine, [&](const auto* from) {
    coarse_.with_codes(coarse, [&](auto* to) { look_up(from, fine_.rows(), to); });
  });
}

}  // namespace hornbeam
