#include "data/sketch.h"

#include <optional>

namespace hornbeam {
namespace {

template <class T, bool kWeighted>
struct Workspace {
  Buffer<T> values;
  BlockSummariser<T, kWeighted> summariser;
};

template <class T, bool kWeighted>
void sketch_as(Team& team, const FeatureSource& source, Span<const double> weights, size_t size,
               const std::function<void(size_t, const FeatureSketch&)>& done) {
  const std::vector<uint32_t> features = all_features(source.features());
  // Groups of about a cache line of each row, in a number that the threads share evenly.
  const size_t groups = round_up(divide_up(features.size() * sizeof(T), 64), team.size());
  const size_t width = divide_up(features.size(), groups);
  const size_t block = std::min(kSketchBlock, source.rows());
  const size_t stride = block + 16;
  std::vector<std::optional<Workspace<T, kWeighted>>> workspaces(team.size());

  team.for_each_block(features.size(), width, [&](size_t first, size_t count, size_t thread) {
    auto& space = workspaces[thread];
    if (!space) space = {Buffer<T>(width * stride), {block, size}};
    std::vector<SummaryMerger> mergers(count, SummaryMerger(size));
    std::vector<bool> has_missing(count);
    for (size_t row = 0; row < source.rows(); row += block) {
      team.check_interrupt(thread);
      const size_t rows = std::min(block, source.rows() - row);
      source.read(Tile<T>{row, rows, {&features[first], count}, space->values.data(), stride});
      for (size_t j = 0; j < count; ++j) {
        FeatureSketch sketch = space->summariser.summarise({&space->values[j * stride], rows},
                                                           kWeighted ? &weights[row] : nullptr);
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
