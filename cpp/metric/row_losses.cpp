#include "metric/row_losses.h"

#include "base/simd_math.h"

HORNBEAM_BEGIN_KERNELS
namespace {

using Doubles = Vec<double>;

// losses[i] = loss(label, score), a vector at a time.
template <class Loss>
void apply(Span<const double> labels, const double* scores, double* losses, const Loss& loss) {
  for_each_vector<kLanes<double>>(labels.size(), [&](size_t i, size_t count) {
    store(losses + i, loss(load<Doubles>(&labels[i], count), load<Doubles>(scores + i, count)),
          count);
  });
}

Doubles positive(Doubles score) { return max(score, splat<Doubles>(1e-300)); }

Doubles surprise(Doubles probability) { return -log(max(probability, splat<Doubles>(1e-16))); }

}  // namespace

void squared_errors(ScoredRows rows, double* losses) {
  apply(rows.labels, rows.scores.data, losses,
        [&](Doubles y, Doubles p) { return (y - p) * (y - p); });
}

void absolute_errors(ScoredRows rows, double* losses) {
  apply(rows.labels, rows.scores.data, losses, [&](Doubles y, Doubles p) { return abs(y - p); });
}

void squared_log_errors(ScoredRows rows, double* losses) {
  apply(rows.labels, rows.scores.data, losses, [&](Doubles y, Doubles p) {
    const Doubles gap = log1p(max(p, splat<Doubles>(1e-6 - 1))) - log1p(y);
    return gap * gap;
  });
}

void relative_errors(ScoredRows rows, double* losses) {
  apply(rows.labels, rows.scores.data, losses,
        [&](Doubles y, Doubles p) { return abs((y - p) / y); });
}

void pseudo_huber_losses(ScoredRows rows, double* losses) {
  apply(rows.labels, rows.scores.data, losses, [&](Doubles y, Doubles p) {
    const Doubles ratio = (y - p) / rows.argument;
    return (y - p) * (y - p) / (sqrt(1 + ratio * ratio) + 1);
  });
}

void pinball_losses(ScoredRows rows, double* losses) {
  apply(rows.labels, rows.scores.data, losses, [&](Doubles y, Doubles p) {
    return max(rows.argument * (y - p), (rows.argument - 1) * (y - p));
  });
}

void expectile_losses(ScoredRows rows, double* losses) {
  apply(rows.labels, rows.scores.data, losses, [&](Doubles y, Doubles p) {
    return (y - p) * (p >= y ? (1 - rows.argument) * (y - p) : rows.argument * (y - p));
  });
}

void poisson_losses(ScoredRows rows, double* losses) {
  apply(rows.labels, rows.scores.data, losses,
        [&](Doubles y, Doubles p) { return positive(p) - y * log(positive(p)); });
}

void gamma_losses(ScoredRows rows, double* losses) {
  apply(rows.labels, rows.scores.data, losses,
        [&](Doubles y, Doubles p) { return y / positive(p) + log(positive(p)); });
}

void gamma_deviances(ScoredRows rows, double* losses) {
  apply(rows.labels, rows.scores.data, losses, [&](Doubles y, Doubles p) {
    const Doubles ratio = positive(y / positive(p));
    return 2 * (ratio - log(ratio) - 1);
  });
}

void tweedie_losses(ScoredRows rows, double* losses) {
  apply(rows.labels, rows.scores.data, losses, [&](Doubles y, Doubles p) {
    const double v = rows.argument;
    const Doubles logarithm = log(positive(p));
    if (v == 1) return p - y * logarithm;
    return exp((1 - v) * logarithm) * (p / (2 - v) - y / (1 - v));
  });
}

void log_losses(ScoredRows rows, double* losses) {
  apply(rows.labels, rows.scores.data, losses, [&](Doubles y, Doubles p) {
    const bool all_0_or_1 = lane_bits(y * (1 - y) != 0) == 0;
    if (all_0_or_1) return surprise(y == 1 ? p : 1 - p);
    return y * surprise(p) + (1 - y) * surprise(1 - p);
  });
}

void binary_errors(ScoredRows rows, double* losses) {
  apply(rows.labels, rows.scores.data, losses,
        [&](Doubles y, Doubles p) { return p > rows.argument ? 1 - y : y; });
}

void class_log_losses(ScoredRows rows, double* losses) {
  for (size_t i = 0; i < rows.labels.size(); ++i) {
    losses[i] = rows.scores[static_cast<size_t>(rows.labels[i])][i];
  }
  apply(rows.labels, losses, losses, [&](Doubles /*y*/, Doubles p) { return surprise(p); });
}

// The first of the highest scores is the prediction.
void class_errors(ScoredRows rows, double* losses) {
  for_each_vector<kLanes<double>>(rows.labels.size(), [&](size_t i, size_t count) {
    auto highest = load<Doubles>(&rows.scores[0][i], count);
    Doubles predicted{};
    for (size_t k = 1; k < rows.scores.outputs; ++k) {
      const auto score = load<Doubles>(&rows.scores[k][i], count);
      predicted = score > highest ? splat<Doubles>(static_cast<double>(k)) : predicted;
      highest = max(highest, score);
    }
    const auto right = predicted == load<Doubles>(&rows.labels[i], count);
    store(losses + i, right ? Doubles{} : splat<Doubles>(1.0), count);
  });
}

HORNBEAM_END_KERNELS
