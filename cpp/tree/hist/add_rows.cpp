#include "tree/hist/add_rows.h"

#include <algorithm>
#include <array>
#include <utility>

#include "tree/hist/row_panels.h"

HORNBEAM_BEGIN_KERNELS
namespace {

// A tile is as many columns as have their cells fit in L1.
constexpr size_t kTileColumns = 16;
// A chunk of rows stays in L2 while each tile passes over it.
constexpr size_t kChunkRows = 512;

template <class Cell, class Code, size_t kColumns, bool kPrefetch>
void add_tile(const RowBatch& batch, const Quantiser<Cell>& quantiser, Cell* cells) {
  constexpr size_t kPerWord = 4 / sizeof(Code);
  constexpr size_t kBits = 8 * sizeof(Code);
  // Copies that the stores below cannot alias.
  const auto [rows, gradients, codes, row_bytes, code_bytes, columns, column_stride] = batch;
  const Quantiser<Cell> quantise = quantiser;
  const size_t stride = sizeof(Code) == 1 ? RowPanels::kByteStride : column_stride;

  for (const uint32_t* row = rows.begin(); row != rows.end(); ++row) {
    if constexpr (kPrefetch) {
      const size_t later = row[kPrefetchRows];
      __builtin_prefetch(codes + later * row_bytes);
      __builtin_prefetch(gradients + later);
    }
    const uint8_t* row_codes = codes + *row * row_bytes;
    const Cell cell = quantise(gradients[*row]);
    // Shifting codes out of one load leaves the load ports to the cells. A 64-bit index folds the
    // column's offset into the address.
    size_t word = 0;
#pragma GCC unroll 16
    for (size_t j = 0; j < kColumns; ++j) {
      if (j % kPerWord == 0) {
        uint32_t loaded = 0;
        std::memcpy(&loaded, row_codes + j * sizeof(Code), sizeof loaded);
        word = loaded;
      }
      (cells + j * stride)[static_cast<Code>(word >> (j % kPerWord * kBits))] += cell;
    }
  }
}

template <class Cell, class Code, bool kPrefetch, size_t... kLess>
constexpr auto tile_kernels(std::index_sequence<kLess...> /*columns less one*/) {
  return std::array{&add_tile<Cell, Code, kLess + 1, kPrefetch>...};
}

template <class Cell, class Code>
void add_tiles(const RowBatch& batch, const FixedPoint& fixed, Cell* cells) {
  constexpr size_t kWidest = kTileColumns * sizeof(PackedCell) / sizeof(Cell) / sizeof(Code);
  // The first tile fetches the rows for the rest.
  static constexpr auto kFirst = tile_kernels<Cell, Code, true>(std::make_index_sequence<kWidest>());
  static constexpr auto kRest = tile_kernels<Cell, Code, false>(std::make_index_sequence<kWidest>());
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
      const auto kernel = (column == 0 ? kFirst : kRest)[std::min(width, batch.columns - column) - 1];
      kernel(tile, quantiser, cells + column * batch.column_stride);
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

template void add_rows(const RowBatch&, const FixedPoint&, PackedCell*);
template void add_rows(const RowBatch&, const FixedPoint&, WideCell*);

HORNBEAM_END_KERNELS
