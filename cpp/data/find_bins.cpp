#include "data/find_bins.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/simd.h"

HORNBEAM_BEGIN_KERNELS
namespace {

constexpr size_t kBatch = 256;
template <class T>
using Count = LaneOf<decltype(Vec<T>{} < Vec<T>{})>;

// For each value, how many of the `count` cuts, taken `step` apart, it is not below.
template <class T>
void count_cuts(const T* cuts, size_t count, size_t step, Span<const T> values, Count<T>* counts) {
  for (size_t i = 0; i < values.size(); i += 2 * kLanes<T>) {
    const auto first = load<Vec<T>>(&values[i]);
    const auto second = load<Vec<T>>(&values[i + kLanes<T>]);
    Vec<Count<T>> first_count{};
    Vec<Count<T>> second_count{};
    for (size_t k = 0; k < count; ++k) {
      first_count -= first >= cuts[k * step];
      second_count -= second >= cuts[k * step];
    }
    store(counts + i, first_count);
    store(counts + i + kLanes<T>, second_count);
  }
}

// How many of a group's cuts the value is not below. It is below the last.
template <class T>
unsigned search_group(const T* group, T value) {
  unsigned passed = 0;
  for (size_t k = 0; k < CutTable<T>::kGroup; k += kLanes<T>) {
    passed |= lane_bits(value >= load<Vec<T>>(group + k)) << k;
  }
  return __builtin_ctz(~passed);
}

}  // namespace

// A two-level search without branches: many values against each group's last cut, then each value
// against all the cuts of its group.
template <class T, class Code>
void find_bins(const CutTable<T>& table, Span<const T> values, Code* codes) {
  constexpr size_t kGroup = CutTable<T>::kGroup;
  const T* cuts = table.cuts.data();
  std::array<Count<T>, kBatch> counts;
  for (size_t first = 0; first < values.size(); first += kBatch) {
    const size_t count = std::min(kBatch, values.size() - first);
    const Span<const T> batch = values.slice(first, count);
    Code* out = codes + first;
    if (table.count <= kGroup) {
      count_cuts(cuts, table.count, 1, batch, counts.data());
      for (size_t i = 0; i < count; ++i) out[i] = static_cast<Code>(counts[i]);
    } else if (table.count <= 512 * kGroup) {
      count_cuts(cuts + kGroup - 1, table.count / kGroup, kGroup, batch, counts.data());
#pragma GCC unroll 4
      for (size_t i = 0; i < count; ++i) {
        const size_t start = counts[i] * kGroup;
        out[i] = static_cast<Code>(start + search_group(cuts + start, batch[i]));
      }
    } else {
      for (size_t i = 0; i < count; ++i) {
        out[i] = static_cast<Code>(std::upper_bound(cuts, cuts + table.count, batch[i]) - cuts);
      }
    }
    const auto missing = static_cast<Code>(table.count + 1);
    for (size_t i = 0; i < count; ++i) out[i] = std::isnan(batch[i]) ? missing : out[i];
  }
}

template void find_bins(const CutTable<float>&, Span<const float>, uint8_t*);
template void find_bins(const CutTable<float>&, Span<const float>, uint16_t*);
template void find_bins(const CutTable<double>&, Span<const double>, uint8_t*);
template void find_bins(const CutTable<double>&, Span<const double>, uint16_t*);

HORNBEAM_END_KERNELS
