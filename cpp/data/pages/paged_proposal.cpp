#include "data/pages/paged_proposal.h"

#include <numeric>

namespace hornbeam {

PagedProposal::PagedProposal(const PagedMatrix& fine, size_t max_bin, const Communicator& peers)
    : peers_(peers),
      reader_(fine),
      of_page_(reader_.page(), max_bin),
      coarse_(of_page_.matrix().blank(0), fine.store().cache()) {
  coarse_.restart(of_page_.matrix(), fine.page_rows());
}

void PagedProposal::propose(Team& team, Span<const uint32_t> weights) {
  const Span<const BinnedFeature> features = reader_.page().stored();
  std::vector<Proposal::Scratch> tables(features.size());
  const auto for_each_feature = [&](const auto& visit) {
    const size_t step = divide_up(features.size() + 1, 64 * team.size());
    team.for_each_block(features.size(), step, [&](size_t first, size_t count, size_t /*thread*/) {
      for (size_t slot = first; slot < first + count; ++slot) visit(slot);
    });
  };

  reader_.for_each(team, nullptr, [&](size_t /*index*/, size_t first, const BinnedMatrix& page) {
    const Span<const uint32_t> own = weights.slice(first, page.rows());
    const uint64_t total = std::accumulate(own.begin(), own.end(), uint64_t{0});
    for_each_feature([&](size_t slot) {
      if (of_page_.has_too_many_bins(features[slot])) {
        of_page_.weigh(features[slot], own, total, tables[slot].weights);
      }
    });
  });
  if (!peers_.is_alone()) combine(tables);
  for_each_feature([&](size_t slot) {
    if (of_page_.has_too_many_bins(features[slot])) of_page_.merge_bins(slot, tables[slot]);
  });

  coarse_.restart(of_page_.matrix(), coarse_.page_rows());
  reader_.for_each(
      team, nullptr, [&](size_t /*index*/, size_t /*first*/, const BinnedMatrix& /*page*/) {
        of_page_.follow_fine();
        for_each_feature([&](size_t slot) { of_page_.recode(slot, tables[slot].codes); });
        coarse_.add(team, of_page_.matrix());
      });
}

// Adds the other workers' weights of each fine bin to ours.
void PagedProposal::combine(Span<Proposal::Scratch> tables) const {
  std::vector<int64_t> sums;
  for (size_t slot = 0; slot < tables.size(); ++slot) {
    const BinnedFeature& feature = reader_.page().stored()[slot];
    if (of_page_.has_too_many_bins(feature)) tables[slot].weights.resize(feature.bins() + 1);
    sums.insert(sums.end(), tables[slot].weights.begin(), tables[slot].weights.end());
  }
  peers_.sum(sums);
  const int64_t* next = sums.data();
  for (Proposal::Scratch& table : tables) {
    for (uint64_t& weight : table.weights) weight = *next++;
  }
}

}  // namespace hornbeam
