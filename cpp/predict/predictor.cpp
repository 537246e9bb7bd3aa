#include "predict/predictor.h"

#include "base/error.h"
#include "predict/walk.h"

namespace hornbeam {

void Predictor::add_to(Team& team, const FeatureSource& source, Planes<double> margins) const {
  flat_.check(source);
  if (margins.outputs != flat_.outputs || margins.rows != source.rows()) {
    fail("The margins do not have the shape of the data and the model.");
  }
  walk_to_margins(team, flat_, source, margins);
}

void Predictor::find_leaves(Team& team, const FeatureSource& source, Span<float> leaves) const {
  flat_.check(source);
  if (leaves.size() != source.rows() * flat_.trees.size()) {
    fail("The leaves do not have the shape of the data and the model.");
  }
  walk_to_leaves(team, flat_, source, leaves.data());
}

size_t Predictor::work(const FeatureSource& source) const { return source.rows() * flat_.levels; }

}  // namespace hornbeam
