#include "data/pages/paged_proposal.h"

#include <numeric>

namespace hornbeam {

PagedProposal::PagedProposal(const PagedMatrix& fine, size_t max_bin)
    : reader_(fine),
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

}  // namespace hornbeam
