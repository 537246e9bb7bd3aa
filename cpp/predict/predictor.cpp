#include "predict/predictor.h"

#include "base/error.h"
#include "predict/sieve.h"
#include "predict/walk.h"

namespace hornbeam {

// The constants are measured nanoseconds. Near the break-even, either method will do.
Predictor::Plan Predictor::plan(size_t rows, bool once) const {
  const size_t splits = flat_.wide_steps.size() / 2;
  const size_t trees = flat_.trees.size();
  const size_t features = flat_.used_features.size();
  const size_t walking = rows * (flat_.levels * 11 / 20 + 2 * features);
  const size_t tests = std::min(splits, 256 * features);  // About how many are distinct.
  const size_t set_work = (splits * 3 / 4 + tests) * (rows > kSieveRows / 2 ? 2 : 1);
  const size_t per_tile = set_work + 15 * trees + 40 * features;
  const size_t sieving = divide_up(rows, kSieveRows) * per_tile + rows * (trees / 4 + features);
  const size_t compiling = once ? 80 * splits + 400 * features : 0;
  if (flat_.most_leaves > SieveForest::kMostLeaves || walking <= sieving + compiling) {
    return {false, walking};
  }
  return {true, sieving};
}

void Predictor::add_to(Team& team, const FeatureSource& source, Planes<double> margins,
                       Plan plan) const {
  flat_.check(source);
  if (margins.outputs != flat_.outputs || margins.rows != source.rows()) {
    fail("The margins do not have the shape of the data and the model.");
  }
  if (plan.sieves) {
    HORNBEAM_DISPATCH(sieve_to_margins)(team, flat_, sieve(), source, margins);
  } else {
    walk_to_margins(team, flat_, source, margins);
  }
}

void Predictor::find_leaves(Team& team, const FeatureSource& source, Span<float> leaves) const {
  flat_.check(source);
  if (leaves.size() != source.rows() * flat_.trees.size()) {
    fail("The leaves do not have the shape of the data and the model.");
  }
  walk_to_leaves(team, flat_, source, leaves.data());
}

const SieveForest& Predictor::sieve() const {
  std::call_once(sieve_once_, [this] { sieve_ = std::make_unique<SieveForest>(flat_); });
  return *sieve_;
}

}  // namespace hornbeam
