#include "tree/hist/add_rows.h"

#include <algorithm>
#include <array>
#include <utility>

// A core retires one store a cycle, so one update a cycle is the limit. Everything here serves to
// keep that store from waiting.
HORNBEAM_BEGIN_KERNELS
namespace {

// A tile is as many columns as have their cells fit in L1. Its codes fit in two words.
template <class Cell, class Code>
constexpr size_t kTileColumns = 16 * sizeof(PackedCell) / sizeof(Cell) / sizeof(Code);
// A chunk of rows stays in L2 while each tile passes over it.
constexpr size_t kChunkRows = 1024;
// The first tile fetches rows from memory. The others need look only this far ahead.
constexpr size_t kPrefetchRowsFromL2 = 6;

template <class Cell>
struct LoadedRow {
  uint64_t first_codes;
  uint64_t last_codes;
  Cell cell;
};

template <class Cell>
LoadedRow<Cell> load_row(const RowBatch& batch, const Quantiser<Cell>& quantise, size_t row) {
  LoadedRow<Cell> loaded{0, 0, quantise(batch.gradients[row])};
  std::memcpy(&loaded.first_codes, batch.codes + row * batch.row_bytes, 8);
  std::memcpy(&loaded.last_codes, batch.codes + row * batch.row_bytes + 8, 8);
  return loaded;
}

// The batch and the quantiser are copies, which the stores cannot alias.
template <class Cell, class Code, size_t kColumns>
void add_tile(const RowBatch batch, const Quantiser<Cell> quantise, size_t ahead, Cell* cells) {
  const size_t stride = sizeof(Code) == 1 ? RowPanels::kByteStride : batch.column_stride;
  // Each row is loaded a turn early.
  LoadedRow<Cell> next = load_row(batch, quantise, batch.rows[0]);
  for (const uint32_t* index = batch.rows.begin(); index != batch.rows.end(); ++index) {
    const size_t later = index[ahead];
    __builtin_prefetch(batch.codes + later * batch.row_bytes);
    __builtin_prefetch(batch.gradients + later);
    const LoadedRow<Cell> row = std::exchange(next, load_row(batch, quantise, index[1]));
    size_t word = 0;
#pragma GCC unroll 16
    for (size_t j = 0; j < kColumns; ++j) {
      const size_t bit = j * 8 * sizeof(Code);
      if (bit % 64 == 0) {
        word = bit == 0 ? row.first_codes : row.last_codes;
      } else if (bit % 16 == 0) {
        // One shift serves two codes, unless the compiler folds the shifts together.
        word >>= 16;
        asm("" : "+r"(word));
      }
      (cells + j * stride)[static_cast<Code>(word >> bit % 16)] += row.cell;
    }
  }
}

template <class Cell, class Code, size_t... kLess>
constexpr auto tile_kernels(std::index_sequence<kLess...> /*columns less one*/) {
  return std::array{&add_tile<Cell, Code, kLess + 1>...};
}

template <class Cell, class Code>
void add_tiles(const RowBatch& batch, const FixedPoint& fixed, Cell* cells) {
  constexpr size_t kWidest = kTileColumns<Cell, Code>;
  static constexpr auto kKernels = tile_kernels<Cell, Code>(std::make_index_sequence<kWidest>());
  const Quantiser<Cell> quantiser(fixed);
  const size_t width = divide_up(batch.columns, divide_up(batch.columns, kWidest));

  for (size_t i = 0; i < std::min(kPrefetchRows, batch.rows.size()); ++i) {
    __builtin_prefetch(batch.codes + batch.rows[i] * batch.row_bytes);
    __builtin_prefetch(batch.gradients + batch.rows[i]);
  }
  RowBatch tile = batch;
  for (size_t first = 0; first < batch.rows.size(); first += kChunkRows) {
    tile.rows = batch.rows.slice(first, std::min(kChunkRows, batch.rows.size() - first));
    for (size_t column = 0; column < batch.columns; column += width) {
      tile.codes = batch.codes + column * sizeof(Code);
      const auto kernel = kKernels[std::min(width, batch.columns - column) - 1];
      kernel(tile, quantiser, column == 0 ? kPrefetchRows : kPrefetchRowsFromL2,
             cells + column * batch.column_stride);
    }
  }
}

}  // namespace

template <class Cell>
void add_rows(const RowBatch& batch, const FixedPoint& fixed, Cell* cells) {
  if (batch.code_bytes == 1) {
    add_tiles<Cell, uint8_t>(batch, fixed, cells);
  } else {
    add_tiles<Cell, uint16_t>(batch, fixed, cells);
  }
}

template <class Cell>
Cell add_sparse_rows(Span<const uint32_t> rows, const Gradient* gradients,
                     const SparseRowLists& lists, const FixedPoint& fixed, Cell* cells) {
  const Quantiser<Cell> quantise(fixed);
  const uint32_t* starts = lists.starts.data();
  const uint64_t* words = lists.words.data();
  Cell total{};
  for (const uint32_t* index = rows.begin(); index != rows.end(); ++index) {
    // A row's start must arrive before its words can be asked for.
    __builtin_prefetch(starts + index[kPrefetchRows]);
    __builtin_prefetch(gradients + index[kPrefetchRows]);
    const uint64_t* later = words + starts[index[kPrefetchRows / 2]];
    __builtin_prefetch(later);
    __builtin_prefetch(later + 8);
    const size_t row = *index;
    const Cell cell = quantise(gradients[row]);
    total += cell;
    const uint64_t* end = words + starts[row + 1];
    for (const uint64_t* next = words + starts[row]; next != end; ++next) {
      uint64_t word;
      std::memcpy(&word, next, sizeof word);
#pragma GCC unroll 4
      for (int bit = 0; bit < 64; bit += 16) cells[static_cast<uint16_t>(word >> bit)] += cell;
    }
  }
  std::fill_n(cells, SparseRowLists::kPerWord, Cell{});
  return total;
}

template PackedCell add_sparse_rows(Span<const uint32_t>, const Gradient*, const SparseRowLists&,
                                    const FixedPoint&, PackedCell*);
template WideCell add_sparse_rows(Span<const uint32_t>, const Gradient*, const SparseRowLists&,
                                  const FixedPoint&, WideCell*);
template void add_rows(const RowBatch&, const FixedPoint&, PackedCell*);
template void add_rows(const RowBatch&, const FixedPoint&, WideCell*);

HORNBEAM_END_KERNELS
