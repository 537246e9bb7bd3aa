#include "tree/hist/route_rows.h"

#include "tree/route.h"

namespace hornbeam {
namespace {

// `goes_right` is by code, for a categorical split.
size_t route_run(const BinnedMatrix& matrix, const Split& split,
                 const std::vector<uint8_t>& goes_right, RowPartition::Run run,
                 const RowPartition::Scratch& scratch) {
  const BinnedFeature& feature = matrix.feature(split.feature);
  const auto route_by = [&](const auto* codes, RouteRule rule) {
    const auto kernel = HORNBEAM_DISPATCH(route<std::decay_t<decltype(*codes)>>);
    return kernel(run.offsets, codes, rule, scratch.spare.data());
  };
  uint16_t* found = scratch.codes.data();
  if (!goes_right.empty()) {
    matrix.with_codes(feature, [&, sides = goes_right.data()](const auto* codes) {
      for (const size_t offset : run.offsets) found[offset] = sides[codes[run.first_row + offset]];
    });
    return route_by(found, {0, 0});
  }
  const size_t also_left = split.missing == Missing::kLeft ? feature.bins() : 0;
  const RouteRule rule{static_cast<uint16_t>(split.bin), static_cast<uint16_t>(also_left)};
  if (feature.listed) {
    matrix.look_up(feature, run.first_row, run.offsets, found);
    return route_by(found, rule);
  }
  return matrix.code_bytes() == 1
             ? route_by(matrix.column<uint8_t>(split.feature) + run.first_row, rule)
             : route_by(matrix.column<uint16_t>(split.feature) + run.first_row, rule);
}

}  // namespace

void route_rows(Team& team, Span<const Branch> branches, const BinnedMatrix& matrix,
                RowPartition& partition) {
  // A batch ends when its tables of categories grow large.
  constexpr size_t kTableBytes = size_t{16} << 20;
  for (size_t first = 0; first < branches.size();) {
    std::vector<std::vector<uint8_t>> tables;
    for (size_t bytes = 0; first + tables.size() < branches.size() && bytes < kTableBytes;) {
      const Split& split = branches[first + tables.size()].split;
      std::vector<uint8_t>& table = tables.emplace_back();
      if (split.categories.empty()) continue;
      table.resize(matrix.feature(split.feature).bins() + 1);
      for (const uint32_t code : split.categories) table[code] = 1;
      table.back() = split.missing == Missing::kLeft ? 0 : 1;
      bytes += table.size();
    }
    const Span<const Branch> batch = branches.slice(first, tables.size());
    partition.split(
        team, batch,
        [&](const Branch& branch, RowPartition::Run run, const RowPartition::Scratch& scratch) {
          return route_run(matrix, branch.split, tables[&branch - batch.data()], run, scratch);
        });
    first += batch.size();
  }
}

}  // namespace hornbeam
