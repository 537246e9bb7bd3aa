#include "tree/hist/thin_features.h"

#include "tree/cell.h"
#include "tree/hist/cut_sample.h"
#include "tree/hist/row_panels.h"

namespace hornbeam {

// Costs are in nanoseconds, as measured. Both ways give the same bits, so only speed is at stake.
ListedFeatures divide_listed_features(const BinnedMatrix& matrix, const Params& params,
                                      size_t most_thin_bins) {
  const auto rows = static_cast<double>(matrix.rows());
  const double depth = params.max_depth > 0 ? static_cast<double>(params.max_depth) : kInfinity;
  double nodes = std::min(0.7 * std::exp2(depth), 1 + rows / 30);
  if (params.max_leaves > 0) nodes = std::min(nodes, 2 * static_cast<double>(params.max_leaves));
  // Sparse features split off few rows at a time, so their trees are deep.
  const double passes = std::min(depth, 4 + nodes / 8);
  const double histograms = nodes + 4 * rows / kPackedRows;

  ListedFeatures divided;
  double saving = 0;
  for (const BinnedFeature& feature : matrix.stored()) {
    if (!feature.listed || feature.codes() == 1) continue;
    const auto entries = static_cast<double>(feature.entries);
    const auto cuts = static_cast<double>(panel_feature(matrix, feature).cuts());
    const double in_histograms = 1.3 * histograms * cuts + 1.2 * entries;
    const double in_sweeps = passes * (20 + (feature.codes() == 2 ? 1.5 : 2.2) * entries);
    const bool thin = in_sweeps < in_histograms && feature.bins() <= most_thin_bins &&
                      !CutSample::applies(static_cast<size_t>(params.max_cuts), feature.bins());
    (thin ? divided.thin : divided.thick).push_back(feature.index);
    saving += thin ? in_histograms - in_sweeps : 0;
  }
  // Each pass also rewrites a record for each row.
  if (saving > 3 * passes * rows) return divided;
  divided.thick.insert(divided.thick.end(), divided.thin.begin(), divided.thin.end());
  divided.thin.clear();
  return divided;
}

SparseColumns code_columns(Team& team, const BinnedMatrix& matrix,
                           const std::vector<uint32_t>& features) {
  SparseColumns result(matrix.rows());
  for (const uint32_t index : features) {
    result.add(index, matrix.feature(index).entries, std::isnan(matrix.absent().value_or(0)));
  }
  result.allocate();
  team.for_each_block(features.size(), 256, [&](size_t first, size_t count, size_t /*thread*/) {
    for (size_t j = first; j < first + count; ++j) {
      const BinnedFeature& feature = matrix.feature(features[j]);
      const BinnedMatrix::List list = matrix.list(feature, 0, matrix.rows());
      const auto origin = static_cast<double>(code_origin(feature));
      const SparseColumn& column = result.columns[j];
      std::copy(list.rows.begin(), list.rows.end(), result.rows_of(column).begin());
      for (size_t i = 0; i < column.size; ++i) {
        result.values_of(column)[i] =
            list.codes[i] < feature.bins() ? list.codes[i] - origin : kNaN;
      }
    }
  });
  return result;
}

}  // namespace hornbeam
