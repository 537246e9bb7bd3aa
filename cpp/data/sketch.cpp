#include "data/sketch.h"

#include <cmath>
#include <optional>

#include "base/buffer.h"
#include "data/radix_sort.h"

namespace hornbeam {
namespace {

template <class T, bool kWeighted>
struct Item {
  SortKey<T> key;
};
template <class T>
struct Item<T, true> {
  SortKey<T> key;
  double weight;
};

// One thread's means of sketching a group of neighbouring features.
template <class T, bool kWeighted>
class Sketcher {
 public:
  Sketcher(size_t rows, size_t features, size_t size)
      : size_(size),
        stride_(rows + 16),
        values_(features * stride_),
        items_(rows),
        spare_(rows),
        run_starts_(rows + 1),
        ranks_(kWeighted ? rows + 1 : 0) {}

  void read(const FeatureSource& source, size_t first, size_t rows, Span<const uint32_t> features) {
    source.read(Tile<T>{first, rows, features, values_.data(), stride_});
    first_row_ = first;
    rows_ = rows;
  }

  // The summary of the j-th feature read.
  FeatureSketch summarise(size_t j, Span<const double> weights) {
    const T* values = &values_[j * stride_];
    Item<T, kWeighted>* items = items_.data();
    size_t present = 0;
    size_t count = 0;
    for (size_t i = 0; i < rows_; ++i) {
      bool counts = !std::isnan(values[i]);
      present += counts ? 1 : 0;
      items[count].key = sort_key(values[i]);
      if constexpr (kWeighted) {
        items[count].weight = weights[first_row_ + i];
        counts &= items[count].weight > 0;
      }
      count += counts ? 1 : 0;
    }
    return {summarise_sorted(radix_sort(items, spare_.data(), count), count), present < rows_};
  }

 private:
  Summary summarise_sorted(const Item<T, kWeighted>* items, size_t count) {
    if (count == 0) return {};
    uint32_t* starts = run_starts_.data();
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
    const auto entry = [&](size_t run) {
      const double before = kWeighted ? ranks_[starts[run]] : starts[run];
      const double through = kWeighted ? ranks_[starts[run + 1]] : starts[run + 1];
      return SummaryEntry{key_value<T>(items[starts[run]].key), before, through, through - before};
    };
    return Summary::from_exact(runs, entry, size_);
  }

  size_t size_;
  size_t stride_;
  size_t first_row_ = 0;
  size_t rows_ = 0;
  Buffer<T> values_;
  Buffer<Item<T, kWeighted>> items_;
  Buffer<Item<T, kWeighted>> spare_;
  Buffer<uint32_t> run_starts_;
  Buffer<double> ranks_;
};

template <class T, bool kWeighted>
void sketch_as(Team& team, const FeatureSource& source, Span<const double> weights, size_t size,
               const std::function<void(size_t, const FeatureSketch&)>& done) {
  const std::vector<uint32_t> features = all_features(source.features());
  // Groups of about a cache line of each row, in a number that the threads share evenly.
  const size_t groups = round_up(divide_up(features.size() * sizeof(T), 64), team.size());
  const size_t width = divide_up(features.size(), groups);
  const size_t block = std::min(kSketchBlock, source.rows());
  std::vector<std::optional<Sketcher<T, kWeighted>>> sketchers(team.size());

  team.for_each_block(features.size(), width, [&](size_t first, size_t count, size_t thread) {
    auto& sketcher = sketchers[thread];
    if (!sketcher) sketcher.emplace(block, width, size);
    std::vector<SummaryMerger> mergers(count, SummaryMerger(size));
    std::vector<bool> has_missing(count);
    for (size_t row = 0; row < source.rows(); row += block) {
      team.check_interrupt(thread);
      sketcher->read(source, row, std::min(block, source.rows() - row), {&features[first], count});
      for (size_t j = 0; j < count; ++j) {
        FeatureSketch sketch = sketcher->summarise(j, weights);
        if (sketch.has_missing) has_missing[j] = true;
        mergers[j].add(std::move(sketch.summary));
      }
    }
    for (size_t j = 0; j < count; ++j) done(first + j, {mergers[j].result(), has_missing[j]});
  });
}

}  // namespace

void SummaryMerger::add(Summary summary) {
  for (size_t carry = added_++; carry % 2 == 1; carry /= 2) {
    summary = Summary::merge(pending_.back(), summary).prune(size_);
    pending_.pop_back();
  }
  pending_.push_back(std::move(summary));
}

Summary SummaryMerger::result() const {
  Summary result;
  for (auto part = pending_.rbegin(); part != pending_.rend(); ++part) {
    result = Summary::merge(*part, result);
  }
  return result;
}

void sketch_features(Team& team, const FeatureSource& source, Span<const double> weights,
                     size_t size, const std::function<void(size_t, const FeatureSketch&)>& done) {
  if (source.features() == 0) return;
  const auto narrow = weights.empty() ? sketch_as<float, false> : sketch_as<float, true>;
  const auto wide = weights.empty() ? sketch_as<double, false> : sketch_as<double, true>;
  (source.fits_float32() ? narrow : wide)(team, source, weights, size, done);
}

}  // namespace hornbeam
