#include "metric/auc.h"

#include "base/buffer.h"
#include "data/radix_sort.h"

namespace hornbeam {
namespace {

struct ScoredRow {
  SortKey<double> key;
  size_t row;
};

struct Curve {
  double area = 0;
  double positives = 0;
  double negatives = 0;
};

// `positive(label)` is the share of a row that counts as positive.
template <class Positive>
Curve trace_curve(const Targets& targets, Span<const double> scores, const Positive& positive) {
  const size_t rows = targets.rows();
  const Buffer<ScoredRow> items(2 * rows);
  for (size_t i = 0; i < rows; ++i) items[i] = {sort_key(scores[i]), i};
  const ScoredRow* sorted = radix_sort(items.data(), items.data() + rows, rows);

  Curve curve;
  Curve tied;
  for (size_t i = 0; i < rows; ++i) {
    const double share = positive(targets.labels[sorted[i].row]);
    tied.positives += targets.weight(sorted[i].row) * share;
    tied.negatives += targets.weight(sorted[i].row) * (1 - share);
    if (i + 1 < rows && sorted[i + 1].key == sorted[i].key) continue;
    curve.area += tied.positives * (curve.negatives + tied.negatives / 2);
    curve.positives += tied.positives;
    curve.negatives += tied.negatives;
    tied = {};
  }
  return curve;
}

}  // namespace

double auc(Team& team, const Targets& targets, Planes<const double> scores) {
  std::vector<Curve> curves(scores.outputs);
  team.for_each(scores.outputs, [&](size_t k, size_t /*thread*/) {
    curves[k] = trace_curve(targets, scores[k], [&](double label) {
      return scores.outputs == 1 ? label : static_cast<double>(label == static_cast<double>(k));
    });
  });
  double sum = 0;
  double positives = 0;
  for (const Curve& curve : curves) {
    if (curve.positives == 0 || curve.negatives == 0) continue;
    sum += curve.area / curve.negatives;
    positives += curve.positives;
  }
  return positives > 0 ? sum / positives : kNaN;
}

}  // namespace hornbeam
