#include "data/feature_source.h"

#include <atomic>
#include <cmath>
#include <numeric>

namespace hornbeam {
namespace {

template <class T>
std::vector<bool> find_missing_as(Team& team, const FeatureSource& source) {
  std::vector<std::atomic<bool>> missing(source.features());
  for_each_tile<T>(team, source, [&](const Tile<T>& tile) {
    for (size_t j = 0; j < tile.features.size(); ++j) {
      const T* column = tile.values + j * tile.stride;
      int count = 0;
      for (size_t i = 0; i < tile.rows; ++i) count += std::isnan(column[i]) ? 1 : 0;
      if (count > 0 && !missing[tile.features[j]]) missing[tile.features[j]] = true;
    }
  });
  return {missing.begin(), missing.end()};
}

}  // namespace

std::vector<uint32_t> all_features(size_t count) {
  std::vector<uint32_t> features(count);
  std::iota(features.begin(), features.end(), 0);
  return features;
}

template <class T>
void for_each_tile(Team& team, const FeatureSource& source,
                   const std::function<void(const Tile<T>&)>& visit) {
  constexpr size_t kRows = 1024;
  constexpr size_t kFeatures = 32;
  const size_t stride = round_up(std::min(kRows, source.rows()), 16) + 16;
  const std::vector<uint32_t> features = all_features(source.features());
  const size_t groups = divide_up(features.size(), kFeatures);
  std::vector<std::vector<T>> values(team.size());
  team.for_each(divide_up(source.rows(), kRows) * groups, [&](size_t task, size_t thread) {
    const size_t row = task / groups * kRows;
    const size_t feature = task % groups * kFeatures;
    values[thread].resize(std::min(kFeatures, features.size()) * stride);
    const Tile<T> tile{row,
                       std::min(kRows, source.rows() - row),
                       {&features[feature], std::min(kFeatures, features.size() - feature)},
                       values[thread].data(),
                       stride};
    source.read(tile);
    visit(tile);
  });
}

template void for_each_tile(Team&, const FeatureSource&,
                            const std::function<void(const Tile<float>&)>&);
template void for_each_tile(Team&, const FeatureSource&,
                            const std::function<void(const Tile<double>&)>&);

std::vector<bool> find_missing(Team& team, const FeatureSource& source) {
  return source.fits_float32() ? find_missing_as<float>(team, source)
                               : find_missing_as<double>(team, source);
}

}  // namespace hornbeam
