#include "data/binned_matrix.h"

#include "base/error.h"
#include "base/numbers.h"
#include "data/find_bins.h"

namespace hornbeam {

double FeatureBins::threshold_after(size_t bin) const {
  return bin < cuts.size() ? cuts[bin] : kInfinity;
}

BinnedMatrix::BinnedMatrix(Team& team, const FeatureSource& source, Span<const double> weights,
                           size_t max_bin)
    : rows_(source.rows()), features_(source.features()) {
  if (!weights.empty() && weights.size() != rows_) {
    fail("There are ", weights.size(), " weights for ", rows_, " rows.");
  }
  sketch_features(team, source, weights, summary_size(max_bin),
                  [&](size_t feature, const FeatureSketch& sketch) {
                    features_[feature] = {choose_cuts(sketch, max_bin), sketch.has_missing};
                  });
  encode(team, source);
}

BinnedMatrix::BinnedMatrix(Team& team, const FeatureSource& source, const BinnedMatrix& reference)
    : rows_(source.rows()), features_(reference.features_) {
  if (source.features() != features_.size()) {
    fail("The data has ", source.features(), " columns, but its reference has ", features_.size(),
         ".");
  }
  const std::vector<bool> missing = find_missing(team, source);
  for (size_t j = 0; j < features_.size(); ++j) features_[j].has_missing = missing[j];
  encode(team, source);
}

void BinnedMatrix::encode(Team& team, const FeatureSource& source) {
  for (const FeatureBins& feature : features_) {
    if (feature.codes() > 256) code_bytes_ = 2;
    std::vector<double>& least = least_values_.emplace_back(feature.bins() + 1, kNaN);
    least[0] = std::numeric_limits<double>::lowest();
    std::copy(feature.cuts.begin(), feature.cuts.end(), least.begin() + 1);
  }
  // An odd number of cache lines, so that the columns of a row do not compete for one cache set.
  stride_ = round_up(rows_, 64) | 64;
  codes_ = Buffer<uint8_t>(features_.size() * stride_ * code_bytes_);
  if (source.fits_float32()) {
    encode_as<float>(team, source);
  } else {
    encode_as<double>(team, source);
  }
}

template <class T>
void BinnedMatrix::encode_as(Team& team, const FeatureSource& source) {
  std::vector<CutTable<T>> tables;
  tables.reserve(features_.size());
  for (const FeatureBins& feature : features_) tables.emplace_back(feature.cuts);
  with_code_type([&](auto code) {
    using Code = decltype(code);
    auto* codes = reinterpret_cast<Code*>(codes_.data());
    for_each_tile<T>(team, source, [&](const Tile<T>& tile) {
      for (size_t j = 0; j < tile.features.size(); ++j) {
        const size_t feature = tile.features[j];
        Code* out = codes + feature * stride_ + tile.first_row;
        const auto kernel = HORNBEAM_DISPATCH(find_bins<T, Code>);
        kernel(tables[feature], {tile.values + j * tile.stride, tile.rows}, out);
        // Codes index histograms, so they must be in range even if the caller's array changed.
        const auto last = static_cast<Code>(features_[feature].codes() - 1);
        for (size_t i = 0, rows = tile.rows; i < rows; ++i) out[i] = std::min(out[i], last);
      }
    });
  });
}

void BinnedMatrix::read(const Tile<float>& /*tile*/) const {
  throw std::logic_error("Cuts do not fit float32.");
}

void BinnedMatrix::read(const Tile<double>& tile) const {
  with_code_type([&](auto code) {
    for (size_t j = 0; j < tile.features.size(); ++j) {
      const std::vector<double>& least = least_values_[tile.features[j]];
      const auto* codes = column<decltype(code)>(tile.features[j]) + tile.first_row;
      for (size_t i = 0; i < tile.rows; ++i) tile.values[j * tile.stride + i] = least[codes[i]];
    }
  });
}

bool BinnedMatrix::separates(size_t feature, double threshold) const {
  const Cuts& cuts = features_[feature].cuts;
  return std::isinf(threshold) || std::binary_search(cuts.begin(), cuts.end(), threshold);
}

}  // namespace hornbeam
