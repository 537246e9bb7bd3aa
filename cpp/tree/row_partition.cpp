#include "tree/row_partition.h"

#include <numeric>
#include <utility>

namespace hornbeam {
namespace {

constexpr int kLeastBlockBits = 9;
constexpr int kMostBlockBits = 15;

// Lists a block's sampled rows, then the others. Returns the number sampled.
size_t draw_rows(const Sampler& sampler, size_t first_row, Span<uint16_t> offsets,
                 uint16_t* spare) {
  if (sampler.takes_every_row()) {
    std::iota(offsets.begin(), offsets.end(), uint16_t{0});
    return offsets.size();
  }
  size_t taken = 0;
  for (size_t i = 0; i < offsets.size(); ++i) {
    offsets[taken] = spare[i - taken] = static_cast<uint16_t>(i);
    taken += sampler.takes_row(first_row + i) ? 1 : 0;
  }
  std::copy_n(spare, offsets.size() - taken, offsets.begin() + taken);
  return taken;
}

}  // namespace

void RowPartition::reset(Team& team, size_t first_row, size_t rows, const Sampler& sampler) {
  block_bits_ = kMostBlockBits;
  while (block_bits_ > kLeastBlockBits && rows >> block_bits_ < 4 * (team.size() - 1))
    --block_bits_;
  const size_t block = size_t{1} << block_bits_;
  if (offsets_.size() != rows) offsets_ = Buffer<uint16_t>(rows);
  constexpr size_t kRoom = (size_t{1} << kMostBlockBits) + 8;
  while (scratch_->size() < team.size()) {
    scratch_->push_back({Buffer<uint16_t>(kRoom), Buffer<uint16_t>(kRoom)});
  }
  block_ends_.resize(divide_up(rows, block));

  std::vector<size_t> taken(block_ends_.size());
  team.for_each_block(rows, block, [&](size_t first, size_t count, size_t thread) {
    taken[first / block] = draw_rows(sampler, first_row + first, {&offsets_[first], count},
                                     (*scratch_)[thread].spare.data());
  });
  segments_.clear();
  nodes_.assign(1, {});
  for (size_t first = 0; first < rows; first += block) {
    const auto begin = static_cast<uint32_t>(first);
    const auto count = static_cast<uint32_t>(std::min(block, rows - first));
    const auto sampled = static_cast<uint32_t>(taken[first / block]);
    add_segment(nodes_[0], {begin, sampled, true});
    add_segment(nodes_[0], {begin + sampled, count - sampled, false});
  }
}

void RowPartition::add_children(Span<const Branch> branches) {
  for (const Branch& branch : branches) {
    const Segments parent = nodes_[branch.node];
    nodes_.resize(std::max(nodes_.size(), branch.left + 2));
    for (const bool left : {true, false}) {
      Segments& child = nodes_[branch.left + (left ? 0 : 1)];
      child = {segments_.size(), segments_.size(), 0};
      for (size_t i = parent.first_segment; i < parent.end_segment; ++i) {
        const auto [begin, count, sampled, lefts] = segments_[i];
        add_segment(child, left ? Segment{begin, lefts, sampled}
                                : Segment{begin + lefts, count - lefts, sampled});
      }
    }
  }
}

void RowPartition::list_sampled_rows(size_t node, size_t first, Span<uint32_t> out) const {
  uint32_t* next = out.begin();
  for (size_t i = nodes_[node].first_segment; next != out.end(); ++i) {
    if (!segments_[i].sampled) continue;
    const Run run = run_of(segments_[i]);
    const size_t skipped = std::min(first, run.offsets.size());
    const size_t count = std::min<size_t>(run.offsets.size() - skipped, out.end() - next);
    const auto first_row = static_cast<uint32_t>(run.first_row);
    for (size_t k = 0; k < count; ++k) next[k] = first_row + run.offsets[skipped + k];
    next += count;
    first -= skipped;
  }
}

void RowPartition::add_segment(Segments& node, Segment segment) {
  if (segment.count == 0) return;
  segments_.push_back(segment);
  node.end_segment = segments_.size();
  if (segment.sampled) node.sampled_rows += segment.count;
}

size_t RowPartition::sort_by_block(Span<const size_t> nodes) {
  const auto each_segment = [&](const auto& visit) {
    for (uint32_t i = 0; i < nodes.size(); ++i) {
      const Segments& node = nodes_[nodes[i]];
      for (size_t s = node.first_segment; s < node.end_segment; ++s) {
        visit(Visit{i, static_cast<uint32_t>(s)}, block_ends_[segments_[s].begin >> block_bits_]);
      }
    }
  };
  size_t rows = 0;
  std::fill(block_ends_.begin(), block_ends_.end(), 0);
  each_segment([&](Visit item, size_t& count) {
    ++count;
    rows += segments_[item.segment].count;
  });
  size_t total = 0;
  for (size_t& place : block_ends_) total += std::exchange(place, total);
  visits_.resize(total);
  each_segment([&](Visit item, size_t& place) { visits_[place++] = item; });
  return rows;
}

}  // namespace hornbeam
