#include "tree/hist/cumulate.h"

#include <array>

#include "base/simd.h"

HORNBEAM_BEGIN_KERNELS
namespace {

template <bool kAdd, class Cell, class Sum>
void move_running_sums(Cell* cells, size_t count, Sum* sums) {
  Cell total{};
  for (size_t first = 0; first < count; first += kCellGroup) {
#pragma GCC unroll 8
    for (size_t i = first; i < first + kCellGroup; ++i) {
      total += cells[i];
      sums[i] = kAdd ? sums[i] + convert_cell<Sum>(total) : convert_cell<Sum>(total);
    }
    for (size_t i = 0; i < kCellGroup * sizeof(Cell); i += kVectorBytes) {
      store(reinterpret_cast<uint8_t*>(cells + first) + i, Vec<uint8_t>{});
    }
  }
}

// Sums the cells over all digits but the most significant into `own`, and over that digit into
// the first `rest` cells.
template <class Cell>
void peel_digit(Cell* cells, size_t radix, size_t rest, Cell* own) {
  std::fill_n(own, round_up(radix, kCellGroup), Cell{});
  for (size_t i = 0; i < rest; ++i) own[0] += cells[i];
  for (size_t digit = 1; digit < radix; ++digit) {
    Cell* part = cells + digit * rest;
    Cell total{};
    for (size_t i = 0; i < rest; ++i) {
      const Cell cell = std::exchange(part[i], Cell{});
      total += cell;
      cells[i] += cell;
    }
    own[digit] = total;
  }
}

}  // namespace

template <class Cell, class Sum>
void cumulate(Span<const PanelFeature> features, Cell* cells, Sum* sums, bool add) {
  size_t rest = 1;
  for (const PanelFeature& feature : features) rest *= feature.codes;
  for (const PanelFeature& feature : features) {
    std::array<Cell, 128> own;
    Cell* from = cells;
    if (rest > feature.codes) {
      rest /= feature.codes;
      peel_digit(cells, feature.codes, rest, from = own.data());
    }
    const size_t count = round_up(feature.codes, kCellGroup);
    if (add) {
      move_running_sums<true>(from, count, sums);
    } else {
      move_running_sums<false>(from, count, sums);
    }
    sums += count;
  }
}

template <class Parent, class Sum>
void subtract(const Parent* parent, Span<const Sum> child, Sum* sibling) {
  for (size_t i = 0; i < child.size(); ++i) {
    sibling[i] = convert_cell<Sum>(parent[i] - convert_cell<Parent>(child[i]));
  }
}

template void cumulate(Span<const PanelFeature>, PackedCell*, PackedCell*, bool);
template void cumulate(Span<const PanelFeature>, PackedCell*, WideCell*, bool);
template void cumulate(Span<const PanelFeature>, WideCell*, WideCell*, bool);
template void subtract(const PackedCell*, Span<const PackedCell>, PackedCell*);
template void subtract(const WideCell*, Span<const PackedCell>, PackedCell*);
template void subtract(const WideCell*, Span<const WideCell>, WideCell*);

HORNBEAM_END_KERNELS
