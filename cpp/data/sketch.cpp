#include "data/sketch.h"

#include <numeric>
#include <optional>

namespace hornbeam {
namespace {

double weight_scale(double largest, size_t rows) {
  return power_of_two_below(0x1p51 / (largest * static_cast<double>(rows)));
}

// Multiples of a power of two, small enough to sum exactly. None that is positive becomes 0.
std::vector<double> round_weights(Span<const double> weights, double scale) {
  std::vector<double> rounded(weights.begin(), weights.end());
  for (double& weight : rounded) weight = std::ceil(weight * scale) / scale;
  return rounded;
}

std::vector<double> round_weights(Span<const double> weights) {
  if (weights.empty()) return {};
  const double largest = *std::max_element(weights.begin(), weights.end());
  return round_weights(weights, weight_scale(largest, weights.size()));
}

double total_weight(const std::vector<double>& weights, size_t rows) {
  return weights.empty() ? static_cast<double>(rows)
                         : std::accumulate(weights.begin(), weights.end(), 0.0);
}

// Lends each feature's or column's tally, and takes it back with the rows added.
struct Tallies {
  std::function<Tally(size_t)> lend;
  std::function<void(size_t, Tally&)> take_back;
};

template <class T, bool kWeighted>
struct Workspace {
  Workspace(size_t cells, size_t block, size_t size)
      : values(cells), weights(kWeighted ? block : 0), summariser(block, size) {}

  // Overwrites the block. Its weights may be this workspace's own.
  void add(Span<T> block, const double* block_weights, Tally& tally) {
    int zeros = 0;
    int missing = 0;
    for (const T value : block) {
      zeros += value == 0 ? 1 : 0;
      missing += std::isnan(value) ? 1 : 0;
    }
    tally.has_missing |= missing > 0;
    if (zeros + missing > 0) {
      size_t kept = 0;
      double zero_weight = kWeighted ? 0 : zeros;
      for (size_t i = 0; i < block.size(); ++i) {
        const T value = block[kept] = block[i];
        if constexpr (kWeighted) {
          weights[kept] = block_weights[i];
          zero_weight += block_weights[i] * static_cast<double>(value == 0);
        }
        kept += std::abs(value) > 0 ? 1 : 0;
      }
      tally.zero_weight += zero_weight;
      block = block.slice(0, kept);
      block_weights = weights.data();
    }
    tally.merger.add(summariser.summarise(block, block_weights));
  }

  Buffer<T> values;
  Buffer<double> weights;
  BlockSummariser<T, kWeighted> summariser;
};

template <class T, bool kWeighted>
void sketch_tiles(Team& team, const FeatureSource& source, const std::vector<uint32_t>& features,
                  const std::vector<double>& weights, size_t size, const Tallies& all) {
  // Groups of about a cache line of each row, in a number that the threads share evenly.
  const size_t groups = round_up(divide_up(features.size() * sizeof(T), 64), team.size());
  const size_t width = divide_up(features.size(), groups);
  const size_t block = std::min(kSketchBlock, source.rows());
  const size_t stride = block + 16;
  std::vector<std::optional<Workspace<T, kWeighted>>> workspaces(team.size());

  team.for_each_block(features.size(), width, [&](size_t first, size_t count, size_t thread) {
    auto& space = workspaces[thread];
    if (!space) space.emplace(width * stride, block, size);
    std::vector<Tally> tallies;
    tallies.reserve(count);
    for (size_t j = 0; j < count; ++j) tallies.push_back(all.lend(first + j));
    for (size_t row = 0; row < source.rows(); row += block) {
      team.check_interrupt(thread);
      const size_t rows = std::min(block, source.rows() - row);
      source.read(Tile<T>{row, rows, {&features[first], count}, space->values.data(), stride});
      for (size_t j = 0; j < count; ++j) {
        space->add({&space->values[j * stride], rows}, kWeighted ? &weights[row] : nullptr,
                   tallies[j]);
      }
    }
    for (size_t j = 0; j < count; ++j) all.take_back(first + j, tallies[j]);
  });
}

template <class T, bool kWeighted>
void sketch_lists(Team& team, const SparseColumns& columns, const std::vector<double>& weights,
                  size_t size, const Tallies& all) {
  const size_t table_rows = columns.table_rows;
  const size_t room = std::min(std::max(kSketchBlock, size), table_rows);
  std::vector<std::optional<Workspace<T, kWeighted>>> workspaces(team.size());

  team.for_each_block(columns.columns.size(), 16, [&](size_t first, size_t count, size_t thread) {
    auto& space = workspaces[thread];
    if (!space) space.emplace(room, room, size);
    for (size_t index = first; index < first + count; ++index) {
      const SparseColumn& column = columns.columns[index];
      const Span<const uint32_t> rows = columns.rows_of(column);
      Tally tally = all.lend(index);
      double stored = 0;
      // A summary of so few values is exact, whatever the blocks.
      const size_t block = column.size <= size ? table_rows : kSketchBlock;
      for (size_t row = 0, begin = 0; row < table_rows; row += block) {
        const size_t end = std::lower_bound(rows.begin(), rows.end(), row + block) - rows.begin();
        for (size_t i = begin; i < end; ++i) {
          space->values[i - begin] = static_cast<T>(columns.values[column.start + i]);
          if constexpr (kWeighted) stored += space->weights[i - begin] = weights[rows[i]];
        }
        space->add({space->values.data(), end - begin}, space->weights.data(), tally);
        begin = end;
      }
      tally.entries += column.size;
      tally.stored_weight += kWeighted ? stored : static_cast<double>(column.size);
      all.take_back(index, tally);
    }
  });
}

// Of the source's first `count` features.
void add_tiles(Team& team, const FeatureSource& source, size_t count,
               const std::vector<double>& weights, size_t size, const Tallies& tallies) {
  if (count == 0) return;
  const auto narrow = weights.empty() ? sketch_tiles<float, false> : sketch_tiles<float, true>;
  const auto wide = weights.empty() ? sketch_tiles<double, false> : sketch_tiles<double, true>;
  (source.fits_float32() ? narrow : wide)(team, source, all_features(count), weights, size,
                                          tallies);
}

void add_lists(Team& team, const SparseColumns& columns, bool fits_float32,
               const std::vector<double>& weights, size_t size, const Tallies& tallies) {
  const auto narrow = weights.empty() ? sketch_lists<float, false> : sketch_lists<float, true>;
  const auto wide = weights.empty() ? sketch_lists<double, false> : sketch_lists<double, true>;
  (fits_float32 ? narrow : wide)(team, columns, weights, size, tallies);
}

}  // namespace

void SummaryMerger::add(Summary summary) {
  for (size_t carry = added_++; carry % 2 == 1; carry /= 2) {
    summary = Summary::merge(pending_.back(), summary).prune(size_);
    pending_.pop_back();
  }
  pending_.push_back(std::move(summary));
}

size_t SummaryMerger::bytes() const {
  size_t bytes = pending_.capacity() * sizeof(Summary);
  for (const Summary& part : pending_) bytes += part.entries().capacity() * sizeof(SummaryEntry);
  return bytes;
}

Summary SummaryMerger::result() const {
  Summary result;
  for (auto part = pending_.rbegin(); part != pending_.rend(); ++part) {
    result = Summary::merge(*part, result);
  }
  return result;
}

void Tally::skip_to(size_t blocks) {
  while (merger.added() < blocks) merger.add({});
}

FeatureSketch Tally::finish(size_t rows, double weight, double absent) const {
  const double zeros = zero_weight + (absent == 0 ? weight - stored_weight : 0);
  FeatureSketch sketch{merger.result(), has_missing || (std::isnan(absent) && entries < rows)};
  if (zeros > 0) sketch.summary = Summary::merge(sketch.summary, Summary({{0, 0, zeros, zeros}}));
  return sketch;
}

BlockSketches::BlockSketches(size_t size, size_t rows, double largest_weight, size_t most_bytes)
    : size_(size),
      weight_scale_(largest_weight > 0 ? weight_scale(largest_weight, rows) : 1),
      most_bytes_(most_bytes) {}

void BlockSketches::add(Team& team, const RawSource& block, Span<const double> weights) {
  const std::vector<double> rounded = round_weights(weights, weight_scale_);
  absent_ = block.absent();
  SparseColumns columns = absent_ ? block.columns(team) : SparseColumns(0);
  while (!columns.columns.empty() && columns.columns.back().feature >= kept_)
    columns.columns.pop_back();
  std::vector<Tally*> own(absent_ ? columns.columns.size() : std::min(block.features(), kept_));
  for (uint32_t i = 0; i < own.size(); ++i) {
    own[i] = &tallies_.try_emplace(absent_ ? columns.columns[i].feature : i, size_).first->second;
  }
  const Tallies tallies{[&](size_t i) {
                          own[i]->skip_to(blocks_);
                          return std::move(*own[i]);
                        },
                        [&](size_t i, Tally& tally) { *own[i] = std::move(tally); }};
  if (absent_) {
    add_lists(team, columns, block.fits_float32(), rounded, size_, tallies);
  } else {
    add_tiles(team, block, own.size(), rounded, size_, tallies);
  }
  ++blocks_;
  rows_ += block.rows();
  weight_ += total_weight(rounded, block.rows());
  give_up_excess();
}

std::vector<double> BlockSketches::save() const {
  const auto number = [](auto whole) { return static_cast<double>(whole); };
  std::vector<double> saved{number(rows_), weight_, number(absent_.has_value()),
                            absent_.value_or(0)};
  for (const auto& [feature, tally] : tallies_) {
    const Summary summary = tally.merger.result();
    saved.insert(saved.end(),
                 {number(feature), tally.zero_weight, number(tally.has_missing),
                  number(tally.entries), tally.stored_weight, number(summary.entries().size())});
    for (const SummaryEntry& entry : summary.entries()) {
      saved.insert(saved.end(), {entry.value, entry.min_rank, entry.max_rank, entry.weight});
    }
  }
  return saved;
}

void BlockSketches::absorb(Span<const double> saved) {
  rows_ += static_cast<size_t>(saved[0]);
  weight_ += saved[1];
  if (saved[2] != 0) absent_ = saved[3];
  for (const double* next = &saved[4]; next != saved.end();) {
    Tally& tally = tallies_.try_emplace(static_cast<uint32_t>(*next++), size_).first->second;
    tally.zero_weight += *next++;
    tally.has_missing |= *next++ != 0;
    tally.entries += static_cast<size_t>(*next++);
    tally.stored_weight += *next++;
    std::vector<SummaryEntry> entries(static_cast<size_t>(*next++));
    for (SummaryEntry& entry : entries) entry = {*next++, *next++, *next++, *next++};
    tally.merger.add(Summary(std::move(entries)));
  }
}

void BlockSketches::give_up_excess() {
  size_t bytes = 0;
  for (auto next = tallies_.begin(); next != tallies_.end(); ++next) {
    bytes += 2 * sizeof(Tally) + next->second.merger.bytes();
    if (bytes <= most_bytes_ || next == tallies_.begin()) continue;
    kept_ = next->first;
    tallies_.erase(next, tallies_.end());
    return;
  }
}

std::vector<std::pair<uint32_t, size_t>> BlockSketches::seen() const {
  std::vector<std::pair<uint32_t, size_t>> features;
  features.reserve(tallies_.size());
  for (const auto& [feature, tally] : tallies_)
    features.emplace_back(feature, absent_ ? tally.entries : rows_);
  return features;
}

FeatureSketch BlockSketches::finish(uint32_t feature) {
  Tally tally = std::move(tallies_.at(feature));
  tally.skip_to(blocks_);
  return absent_ ? tally.finish(rows_, weight_, *absent_) : tally.finish(0, 0, 0);
}

void sketch_features(Team& team, const FeatureSource& source, Span<const double> weights,
                     size_t size, const SketchDone& done) {
  add_tiles(team, source, source.features(), round_weights(weights), size,
            {[&](size_t /*feature*/) { return Tally(size); },
             [&](size_t feature, Tally& tally) { done(feature, tally.finish(0, 0, 0)); }});
}

void sketch_columns(Team& team, const SparseColumns& columns, bool fits_float32,
                    Span<const double> weights, size_t size, const SketchDone& done) {
  const std::vector<double> rounded = round_weights(weights);
  const double weight = total_weight(rounded, columns.table_rows);
  const auto finish = [&](size_t index, Tally& tally) {
    const double absent = columns.columns[index].absent_is_missing ? kNaN : 0;
    done(index, tally.finish(columns.table_rows, weight, absent));
  };
  add_lists(team, columns, fits_float32, rounded, size,
            {[&](size_t /*index*/) { return Tally(size); }, finish});
}

}  // namespace hornbeam
