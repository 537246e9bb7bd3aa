#include "metric/auc.h"

#include "base/buffer.h"
#include "data/queries.h"
#include "data/radix_sort.h"
#include "metric/ranking.h"

namespace hornbeam {
namespace {

struct ScoredRow {
  SortKey<double> key;
  size_t row;
};

struct Curve {
  double area = 0;  // Times the positives, so that the classes' areas add.
  double positives = 0;
  double negatives = 0;

  bool has_both() const { return positives > 0 && negatives > 0; }
};

// The integral of precision over the true positives that a run of tied rows adds.
double precision_integral(const Curve& before, const Curve& tied) {
  const double slope = 1 + tied.negatives / tied.positives;
  const double taken = before.positives + before.negatives;
  if (taken == 0) return tied.positives / slope;
  return (tied.positives +
          (before.positives - taken / slope) * std::log1p(slope * tied.positives / taken)) /
         slope;
}

// `items` has the rows, and as much room again. `positive(label)` is the share of a row that counts
// as positive.
template <class Positive>
Curve trace_curve(const Targets& targets, const double* scores, Span<ScoredRow> items,
                  bool by_precision, const Positive& positive) {
  const size_t rows = items.size();
  for (ScoredRow& item : items) item.key = sort_key(-scores[item.row]);
  const ScoredRow* sorted = radix_sort(items.data(), items.end(), rows);

  Curve curve;
  Curve tied;
  for (size_t i = 0; i < rows; ++i) {
    const double share = positive(targets.labels[sorted[i].row]);
    tied.positives += targets.weight(sorted[i].row) * share;
    tied.negatives += targets.weight(sorted[i].row) * (1 - share);
    if (i + 1 < rows && sorted[i + 1].key == sorted[i].key) continue;
    if (!by_precision) {
      curve.area += tied.negatives * (curve.positives + tied.positives / 2);
    } else if (tied.positives > 0) {
      curve.area += precision_integral(curve, tied);
    }
    curve.positives += tied.positives;
    curve.negatives += tied.negatives;
    tied = {};
  }
  if (!by_precision) curve.area /= curve.negatives;
  return curve;
}

Metric aucpr_of_queries(const Targets& targets) {
  return [targets, queries = Queries(targets)](Team& /*team*/, Planes<const double> scores) {
    double sum = 0;
    double weight = 0;
    std::vector<ScoredRow> items;
    for (size_t query = 0; query < queries.size(); ++query) {
      const Span<const uint32_t> rows = queries.rows(query);
      items.resize(2 * rows.size());
      for (size_t i = 0; i < rows.size(); ++i) items[i].row = rows[i];
      const Curve curve = trace_curve(targets, scores.data, {items.data(), rows.size()}, true,
                                      [](double y) { return y; });
      if (!curve.has_both()) continue;
      sum += targets.weight(rows[0]) * curve.area / curve.positives;
      weight += targets.weight(rows[0]);
    }
    return sum / weight;
  };
}

}  // namespace

Metric make_auc(const MetricSetup& setup) {
  const bool by_precision = setup.name == "aucpr";
  if (!setup.targets.queries.empty() && setup.outputs == 1) {
    return by_precision ? aucpr_of_queries(setup.targets)
                        : HORNBEAM_DISPATCH(make_ranking_metric)(setup);
  }
  return [=, targets = setup.targets, has_classes = setup.params.num_class > 1](
             Team& team, Planes<const double> scores) {
    std::vector<Curve> curves(scores.outputs);
    team.for_each(scores.outputs, [&](size_t k, size_t /*thread*/) {
      const Buffer<ScoredRow> items(2 * scores.rows);
      for (size_t i = 0; i < scores.rows; ++i) items[i].row = i;
      curves[k] = trace_curve(
          targets.column(k), scores[k].data(), {items.data(), scores.rows}, by_precision,
          [&](double label) {
            return has_classes ? static_cast<double>(label == static_cast<double>(k)) : label;
          });
    });
    double sum = 0;
    double weight = 0;
    for (const Curve& curve : curves) {
      if (!curve.has_both()) continue;
      sum += has_classes ? curve.area : curve.area / curve.positives;
      weight += has_classes ? curve.positives : 1;
    }
    return weight > 0 ? sum / weight : kNaN;
  };
}

}  // namespace hornbeam
