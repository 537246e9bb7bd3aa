#include "data/feature_source.h"

#include <atomic>
#include <cmath>
#include <numeric>
#include <stdexcept>

namespace hornbeam {
namespace {

template <class T>
std::vector<size_t> count_missing_as(Team& team, const FeatureSource& source) {
  std::vector<std::atomic<size_t>> missing(source.features());
  for_each_tile<T>(team, source, [&](const Tile<T>& tile) {
    for (size_t j = 0; j < tile.features.size(); ++j) {
      const T* column = tile.values + j * tile.stride;
      int count = 0;
      for (size_t i = 0; i < tile.rows; ++i) count += std::isnan(column[i]) ? 1 : 0;
      if (count > 0) missing[tile.features[j]] += count;
    }
  });
  return {missing.begin(), missing.end()};
}

}  // namespace

FeatureSlots::FeatureSlots(std::vector<uint32_t> wanted)
    : features(std::move(wanted)), slots(features.empty() ? 1 : features.back() + 2, kUnwanted) {
  for (uint32_t slot = 0; slot < features.size(); ++slot) slots[features[slot]] = slot;
}

void FeatureSource::list_entries(size_t /*first_row*/, size_t /*rows*/,
                                 const FeatureSlots& /*wanted*/,
                                 std::vector<Entry>& /*entries*/) const {
  throw std::logic_error("A dense source has no list of entries.");
}

SparseColumns RawSource::columns(Team& team) const {
  std::vector<std::atomic<size_t>> zeros(features());
  std::vector<std::atomic<size_t>> missing(features());
  for_each_tile<double>(team, *this, [&](const Tile<double>& tile) {
    for (size_t j = 0; j < tile.features.size(); ++j) {
      const double* first = tile.values + j * tile.stride;
      zeros[tile.features[j]] += std::count(first, first + tile.rows, 0.0);
      missing[tile.features[j]] +=
          std::count_if(first, first + tile.rows, [](double x) { return std::isnan(x); });
    }
  });
  SparseColumns result(rows());
  for (uint32_t j = 0; j < features(); ++j) {
    result.add(j, rows() - std::max<size_t>(zeros[j], missing[j]), missing[j] > zeros[j]);
  }
  result.allocate();

  constexpr size_t kRows = 1024;
  const std::vector<uint32_t> indices = all_features(features());
  const size_t width = std::min<size_t>(divide_up(features(), team.size()), 16);
  team.for_each_block(features(), width, [&](size_t first, size_t count, size_t thread) {
    std::vector<double> tile(count * kRows);
    std::vector<size_t> filled(count);
    for (size_t row = 0; row < rows(); row += kRows) {
      team.check_interrupt(thread);
      const size_t size = std::min(kRows, rows() - row);
      read(Tile<double>{row, size, {&indices[first], count}, tile.data(), kRows});
      for (size_t j = 0; j < count; ++j) {
        const SparseColumn& column = result.columns[first + j];
        size_t next = filled[j];
        for (size_t i = 0; i < size && next < column.size; ++i) {
          const double value = tile[j * kRows + i];
          result.rows_of(column)[next] = static_cast<uint32_t>(row + i);
          result.values_of(column)[next] = value;
          next += column.stands_for(value) ? 0 : 1;
        }
        filled[j] = next;
      }
    }
  });
  return result;
}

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

std::vector<size_t> count_missing(Team& team, const FeatureSource& source) {
  return source.fits_float32() ? count_missing_as<float>(team, source)
                               : count_missing_as<double>(team, source);
}

}  // namespace hornbeam
