// Memory for nodes' histograms, reused from node to node and from tree to tree.
#pragma once

#include <array>
#include <vector>

#include "base/buffer.h"
#include "tree/cell.h"

namespace hornbeam {

// Null, or the cumulative cells of every feature for one node.
struct Histogram {
  void* cells = nullptr;
  bool packed = false;

  explicit operator bool() const { return cells != nullptr; }
};

class HistogramPool {
 public:
  // Beside the histograms in use, it holds little more than `spare_bytes`.
  explicit HistogramPool(size_t spare_bytes)
      : slab_bytes_(std::min(spare_bytes, size_t{16} << 20)) {}

  // Takes back every histogram. The next have `cells` cells.
  void reset(size_t cells);

  // Its cells are not initialised.
  Histogram take(bool packed);
  // Leaves the handle null. A null one is ignored.
  void give_back(Histogram& histogram);

  size_t bytes_in_use() const { return bytes_in_use_; }

 private:
  static size_t bytes_of(size_t cells, bool packed) {
    return cells * (packed ? sizeof(PackedCell) : sizeof(WideCell));
  }

  size_t slab_bytes_;
  size_t cells_ = 0;
  size_t bytes_in_use_ = 0;
  // Histograms are carved in turn from slabs, which are large enough for huge pages.
  std::vector<Buffer<uint8_t>> slabs_;
  size_t slab_ = 0;
  size_t slab_used_ = 0;
  std::array<std::vector<void*>, 2> free_;  // Wide, then packed.
};

}  // namespace hornbeam
