#include "tree/hist/cumulate.h"

#include <array>

#include "base/simd.h"

HORNBEAM_BEGIN_KERNELS
namespace {

// Moves the lanes up, and brings in those of a second vector, of zeros.
template <class V, size_t kLanesUp>
struct ShiftUp {
  static constexpr size_t source(size_t lane) {
    return lane < kLanesUp ? kLanesOf<V> + lane : lane - kLanesUp;
  }
};

// Repeats the last cell.
template <class V, size_t kCellLanes>
struct RepeatLast {
  static constexpr size_t source(size_t lane) {
    return kLanesOf<V> - kCellLanes + lane % kCellLanes;
  }
};

template <bool kAdd, class V>
void put(void* to, V sums) {
  store(to, kAdd ? load<V>(to) + sums : sums);
}

template <bool kAdd, class Cell, class Sum>
void move_running_sums(Cell* cells, size_t count, Sum* sums) {
  constexpr size_t kCells = kVectorBytes / sizeof(Cell);
  constexpr size_t kCellLanes = sizeof(Cell) / 8;
  using V = Vec<std::conditional_t<kCellLanes == 1, uint64_t, double>>;
  V total{};
#pragma GCC unroll 2
  for (size_t i = 0; i < count; i += kCells) {
    auto run = load<V>(cells + i);
    store(cells + i, V{});
    if constexpr (kCells > 1) run += shuffle<ShiftUp<V, kCellLanes>>(run, V{});
    if constexpr (kCells > 2) run += shuffle<ShiftUp<V, 2>>(run, V{});
    const V running = run + total;
    total += shuffle<RepeatLast<V, kCellLanes>>(run, run);
    if constexpr (sizeof(Cell) == sizeof(Sum)) {
      put<kAdd>(sums + i, running);
    } else {
      const auto halves = reinterpret_cast<Vec<int32_t>>(running);
      put<kAdd>(sums + i, to_doubles<0>(halves));
      put<kAdd>(sums + i + kCells / 2, to_doubles<1>(halves));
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

// Sums before the absent code run up from 0, and the others run down from the total.
template <bool kAdd, class Cell, class Sum>
void move_sparse_sums(Span<const PanelFeature> features, size_t flags, Cell* const first_cell,
                      Cell total, Span<Sum> all) {
  Cell* cells = first_cell;
  Sum* sums = all.data();
  const auto set = [&](size_t cut, Cell sum) {
    sums[cut] = (kAdd ? sums[cut] : Sum{}) + convert_cell<Sum>(sum);
  };
  if (features[0].absent_code == 0) {
    for (size_t i = 0; i < flags; ++i) set(i, total - cells[i]);
  } else {
    for (size_t i = 0; i < flags; ++i) set(i, cells[i]);
  }
  cells += flags;
  sums += flags;
  for (const PanelFeature& feature : features.slice(flags, features.size() - flags)) {
    const size_t stored = feature.codes - 1;
    Cell sum{};
    for (size_t cut = 0; cut < feature.absent_code; ++cut) set(cut, cells[cut] = sum += cells[cut]);
    sum = total;
    for (size_t cut = stored; cut-- > feature.absent_code;)
      set(cut, cells[cut] = sum -= cells[cut]);
    const Cell missing = total - cells[stored - 1];
    for (size_t cut = stored; cut < feature.cuts(); ++cut) {
      set(cut, cells[feature.cuts() - 1 - cut] + missing);
    }
    cells += stored;
    sums += feature.cuts();
  }
  for (size_t cut = 0; sums + cut != all.end(); ++cut) set(cut, total);
  std::fill(first_cell, cells, Cell{});
}

}  // namespace

template <class Cell, class Sum>
void cumulate_sparse(Span<const PanelFeature> features, size_t flags, Cell* cells, Cell total,
                     Span<Sum> sums, bool add) {
  const auto move = add ? move_sparse_sums<true, Cell, Sum> : move_sparse_sums<false, Cell, Sum>;
  move(features, flags, cells + SparseRowLists::kPerWord, total, sums);
}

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
template void cumulate_sparse(Span<const PanelFeature>, size_t, PackedCell*, PackedCell,
                              Span<PackedCell>, bool);
template void cumulate_sparse(Span<const PanelFeature>, size_t, PackedCell*, PackedCell,
                              Span<WideCell>, bool);
template void cumulate_sparse(Span<const PanelFeature>, size_t, WideCell*, WideCell, Span<WideCell>,
                              bool);
template void subtract(const PackedCell*, Span<const PackedCell>, PackedCell*);
template void subtract(const WideCell*, Span<const PackedCell>, PackedCell*);
template void subtract(const WideCell*, Span<const WideCell>, WideCell*);

HORNBEAM_END_KERNELS
