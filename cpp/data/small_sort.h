// Sorting for the many short lists of categories and of queries' rows.
#pragma once

#include <array>
#include <vector>

#include "base/simd.h"
#include "data/radix_sort.h"

HORNBEAM_BEGIN_KERNELS

// Orders by value and then by place, which is its low half.
inline int64_t key_of(float value, size_t place) {
  return static_cast<int64_t>((uint64_t{sort_key(value)} << 32 | place) ^ uint64_t{1} << 63);
}

constexpr size_t kFew = 256;

// Keys are distinct. For a few, counting the smaller ones has no branch to mispredict.
inline void sort_keys(Span<int64_t> keys) {
  if (keys.size() > kFew) return std::sort(keys.begin(), keys.end());
  using Keys = Vec<int64_t>;
  constexpr size_t kStep = 2 * kLanes<int64_t>;
  std::array<int64_t, kFew> unsorted;
  const size_t padded = round_up(keys.size(), kStep);
  std::fill(std::copy(keys.begin(), keys.end(), unsorted.begin()), unsorted.begin() + padded, 0);
  for (size_t first = 0; first < keys.size(); first += kStep) {
    const auto low = load<Keys>(&unsorted[first]);
    const auto high = load<Keys>(&unsorted[first + kStep / 2]);
    std::array<Keys, 2> ranks{};
    for (size_t j = 0; j < keys.size(); ++j) {
      ranks[0] -= low > unsorted[j];
      ranks[1] -= high > unsorted[j];
    }
    std::array<int64_t, kStep> places;
    store(places.data(), ranks[0]);
    store(places.data() + kStep / 2, ranks[1]);
    for (size_t k = 0; k < std::min(kStep, keys.size() - first); ++k) {
      keys[places[k]] = unsorted[first + k];
    }
  }
}

// Fills `ranked` with the rows by falling score. Tied rows keep their order.
inline void rank_rows(Span<const uint32_t> rows, const double* scores,
                      std::vector<int64_t>& ranked) {
  ranked.resize(rows.size());
  for (size_t i = 0; i < rows.size(); ++i)
    ranked[i] = key_of(static_cast<float>(-scores[rows[i]]), rows[i]);
  sort_keys(ranked);
  for (int64_t& key : ranked) key &= 0xffffffff;
  const auto higher = [scores](int64_t a, int64_t b) { return scores[a] > scores[b]; };
  if (!std::is_sorted(ranked.begin(), ranked.end(), higher)) {
    std::stable_sort(ranked.begin(), ranked.end(), higher);
  }
}

HORNBEAM_END_KERNELS
