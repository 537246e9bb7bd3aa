#include "data/block_summariser.h"

#include <cmath>

namespace hornbeam {
namespace {

constexpr size_t kLeastRowsToDeal = 16384;

// Buckets lie either side of the median, and widen as float32 numbers do: 1024 span about half
// the interquartile range, the next 1024 twice that, and so on. The outermost take the rest.
constexpr int kBucketBits = 10;
constexpr int kOctaves = 5;
constexpr int32_t kBucketsASide = kOctaves << kBucketBits;
constexpr int32_t kBuckets = 2 * kBucketsASide;

// Only the speed depends on how well a sample places the buckets.
template <class T>
void assign_buckets(Span<const T> values, int32_t* buckets) {
  std::vector<double> sample;
  for (size_t i = 0; i < values.size(); i += values.size() / 256 | 1) sample.push_back(values[i]);
  std::sort(sample.begin(), sample.end());
  double spread = sample[sample.size() * 3 / 4] / 2 - sample[sample.size() / 4] / 2;
  if (spread == 0) spread = sample.back() / 16 - sample.front() / 16;
  const auto median = static_cast<T>(sample[sample.size() / 2]);
  // With a power of two, the same values fall in the same buckets whatever their type.
  const auto scale = static_cast<T>(power_of_two_below(
      std::clamp<double>(spread > 0 ? 1.4 / spread : 1, std::numeric_limits<T>::min(),
                         std::numeric_limits<T>::max())));

  for (size_t i = 0; i < values.size(); ++i) {
    const auto offset = static_cast<float>((values[i] - median) * scale);
    const int32_t above_one = bit_cast<int32_t>(std::abs(offset) + 1) - bit_cast<int32_t>(1.0F);
    const int32_t distance = std::min(above_one >> (23 - kBucketBits), kBucketsASide - 1);
    buckets[i] = offset < 0 ? kBucketsASide - 1 - distance : kBucketsASide + distance;
  }
}

}  // namespace

template <class T, bool kWeighted>
BlockSummariser<T, kWeighted>::BlockSummariser(size_t most_rows, size_t size)
    : size_(size),
      items_(most_rows),
      spare_(most_rows),
      run_starts_(most_rows + 1),
      ranks_(kWeighted ? most_rows + 1 : 0),
      bucket_of_(most_rows) {}

template <class T, bool kWeighted>
Summary BlockSummariser<T, kWeighted>::summarise(Span<const T> values, const double* weights) {
  return values.size() < kLeastRowsToDeal ? summarise_by_sorting(values, weights)
                                          : summarise_by_buckets(values, weights);
}

template <class T, bool kWeighted>
Summary BlockSummariser<T, kWeighted>::summarise_by_sorting(Span<const T> values,
                                                            const double* weights) {
  const size_t runs = sort(values, weights, [](size_t /*i*/) { return true; });
  const auto entry = [this](size_t run) { return sorted_entry(run); };
  return Summary::pruned_from(runs, entry, 0, size_);
}

template <class T, bool kWeighted>
Summary BlockSummariser<T, kWeighted>::summarise_by_buckets(Span<const T> values,
                                                            const double* weights) {
  deal(values, weights);
  size_t runs = 0;
  if (mark_buckets_to_sort()) {
    const uint8_t* to_sort = to_sort_.data();
    const int32_t* bucket_of = bucket_of_.data();
    runs = sort(values, weights, [=](size_t i) { return to_sort[bucket_of[i]] != 0; });
  }

  entries_.clear();
  double rank = 0;
  const auto add = [&](double value, double weight, double own_weight) {
    entries_.push_back({value + 0.0, rank, rank + weight, own_weight});
    rank += weight;
  };
  for (size_t b = 0, run = 0; b < kBuckets; ++b) {
    const Bucket& bucket = buckets_[b];
    if (bucket.weight == 0) continue;
    if (to_sort_[b] == 0) {
      add(bucket.least, bucket.weight, bucket.least == bucket.greatest ? bucket.weight : 0);
      continue;
    }
    for (; run < runs; ++run) {
      const SummaryEntry entry = sorted_entry(run);
      if (entry.value > bucket.greatest) break;
      add(entry.value, entry.weight, entry.weight);
    }
  }
  return Summary::pruned_from(entries_, size_);
}

template <class T, bool kWeighted>
void BlockSummariser<T, kWeighted>::deal(Span<const T> values, const double* weights) {
  constexpr T kFar = std::numeric_limits<T>::infinity();
  buckets_.assign(kBuckets, {kFar, -kFar, 0});
  Bucket* buckets = buckets_.data();
  const int32_t* bucket_of = bucket_of_.data();
  assign_buckets(values, bucket_of_.data());
  for (size_t i = 0; i < values.size(); ++i) {
    const T value = values[i];
    const double weight = kWeighted ? weights[i] : 1;
    if (weight == 0) continue;
    Bucket& bucket = buckets[bucket_of[i]];
    bucket = {bucket.least < value ? bucket.least : value,
              bucket.greatest > value ? bucket.greatest : value, bucket.weight + weight};
  }
}

// A mixed bucket is sorted if it is heavy beside the other mixed ones, if it holds the greatest
// value, or if there may be few enough distinct values to keep them all. Returns whether any is.
template <class T, bool kWeighted>
bool BlockSummariser<T, kWeighted>::mark_buckets_to_sort() {
  const auto is_mixed = [this](size_t b) { return buckets_[b].least < buckets_[b].greatest; };
  size_t filled = 0;
  size_t last = 0;
  double mixed_weight = 0;
  for (size_t b = 0; b < kBuckets; ++b) {
    filled += buckets_[b].weight > 0 ? 1 : 0;
    last = buckets_[b].weight > 0 ? b : last;
    mixed_weight += buckets_[b].weight * static_cast<double>(is_mixed(b));
  }
  const double light = filled > size_ ? mixed_weight / static_cast<double>(size_) : 0;
  to_sort_.assign(kBuckets, 0);
  bool any = false;
  for (size_t b = 0; b <= last; ++b) {
    const bool marked = (buckets_[b].weight > light || b == last) && is_mixed(b);
    to_sort_[b] = marked ? 1 : 0;
    any |= marked;
  }
  return any;
}

template <class T, bool kWeighted>
template <class Wanted>
size_t BlockSummariser<T, kWeighted>::sort(Span<const T> values, const double* weights,
                                           const Wanted& wanted) {
  uint32_t* starts = run_starts_.data();
  size_t count = 0;
  for (uint32_t i = 0; i < values.size(); ++i) {
    starts[count] = i;
    count += wanted(i) && (!kWeighted || weights[i] > 0) ? 1 : 0;
  }
  if (count == 0) return 0;
  SortItem<T, kWeighted>* items = items_.data();
  for (size_t i = 0; i < count; ++i) {
    items[i].key = sort_key(values[starts[i]]);
    if constexpr (kWeighted) items[i].weight = weights[starts[i]];
  }
  sorted_ = items = radix_sort(items, spare_.data(), count);

  starts[0] = 0;
  size_t runs = 1;
  for (size_t i = 1; i < count; ++i) {
    starts[runs] = static_cast<uint32_t>(i);
    runs += items[i].key != items[i - 1].key ? 1 : 0;
  }
  starts[runs] = static_cast<uint32_t>(count);
  if constexpr (kWeighted) {
    double total = ranks_[0] = 0;
    for (size_t i = 0; i < count; ++i) ranks_[i + 1] = total += items[i].weight;
  }
  return runs;
}

template <class T, bool kWeighted>
SummaryEntry BlockSummariser<T, kWeighted>::sorted_entry(size_t run) const {
  const uint32_t first = run_starts_[run];
  const uint32_t end = run_starts_[run + 1];
  const double before = kWeighted ? ranks_[first] : first;
  const double through = kWeighted ? ranks_[end] : end;
  return {key_value<T>(sorted_[first].key), before, through, through - before};
}

template class BlockSummariser<float, false>;
template class BlockSummariser<float, true>;
template class BlockSummariser<double, false>;
template class BlockSummariser<double, true>;

}  // namespace hornbeam
