#include "tree/hist/histogram_pool.h"

#include <algorithm>

namespace hornbeam {

void HistogramPool::reset(size_t cells) {
  if (!slabs_.empty() && slabs_.front().size() < bytes_of(cells, false)) slabs_.clear();
  cells_ = cells;
  bytes_in_use_ = slab_ = slab_used_ = 0;
  for (std::vector<void*>& list : free_) list.clear();
}

Histogram HistogramPool::take(bool packed) {
  const size_t bytes = bytes_of(cells_, packed);
  bytes_in_use_ += bytes;
  std::vector<void*>& list = free_[packed ? 1 : 0];
  if (!list.empty()) {
    void* cells = list.back();
    list.pop_back();
    return {cells, packed};
  }
  while (slab_ < slabs_.size() && slab_used_ + bytes > slabs_[slab_].size()) {
    ++slab_;
    slab_used_ = 0;
  }
  if (slab_ == slabs_.size()) {
    const size_t wide = bytes_of(cells_, false);
    slabs_.emplace_back(std::max(2 * wide, std::min(64 * wide, slab_bytes_)));
  }
  slab_used_ += bytes;
  return {&slabs_[slab_][slab_used_ - bytes], packed};
}

void HistogramPool::give_back(Histogram& histogram) {
  if (!histogram) return;
  bytes_in_use_ -= bytes_of(cells_, histogram.packed);
  free_[histogram.packed ? 1 : 0].push_back(histogram.cells);
  histogram = {};
}

}  // namespace hornbeam
