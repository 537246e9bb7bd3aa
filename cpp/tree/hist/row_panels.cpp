#include "tree/hist/row_panels.h"

#include <array>

#include "base/simd.h"
#include "tree/cell.h"

namespace hornbeam {
namespace {

constexpr size_t kLineBytes = 64;
template <class Code>
constexpr size_t kPanelColumns = kLineBytes / sizeof(Code);
constexpr size_t kStripRows = 512;

// Transposes a square of 16 bytes a side. Zipping its two halves rotates the bits of each item's
// (row, column) address by one place, so repeating it swaps rows for columns.
template <class Code>
void transpose_square(const Code* from, size_t from_stride, Code* to, size_t to_stride) {
  using V = baseline::Vec<Code>;
  constexpr size_t kSide = baseline::kLanes<Code>;
  std::array<V, kSide> square;
  for (size_t i = 0; i < kSide; ++i) square[i] = baseline::load<V>(from + i * from_stride);
#pragma GCC unroll 4
  for (size_t step = 1; step < kSide; step *= 2) {
    const std::array<V, kSide> old = square;
    for (size_t i = 0; i < kSide / 2; ++i) {
      square[2 * i] = baseline::shuffle<baseline::Zip<V, 0>>(old[i], old[i + kSide / 2]);
      square[2 * i + 1] = baseline::shuffle<baseline::Zip<V, 1>>(old[i], old[i + kSide / 2]);
    }
  }
  for (size_t i = 0; i < kSide; ++i) baseline::store(to + i * to_stride, square[i]);
}

// `strip` has kStripRows codes for each column; `out` takes rows of `width` codes.
template <class Code>
void transpose_strip(const Code* strip, size_t rows, size_t width, Code* out) {
  constexpr size_t kSide = baseline::kLanes<Code>;
  size_t row = 0;
  for (; width >= kSide && row + kSide <= rows; row += kSide) {
    for (size_t j = 0; j < width; j += kSide) {
      transpose_square(strip + j * kStripRows + row, kStripRows, out + row * width + j, width);
    }
  }
  for (size_t j = 0; j < width; ++j) {
    for (size_t i = row; i < rows; ++i) out[i * width + j] = strip[j * kStripRows + i];
  }
}

}  // namespace

PanelFeature panel_feature(const BinnedMatrix& matrix, const BinnedFeature& feature) {
  return {feature.index,
          static_cast<uint32_t>(feature.bins()),
          static_cast<uint32_t>(feature.codes()),
          0,
          static_cast<uint32_t>(feature.code_of(0)),
          static_cast<uint32_t>(matrix.absent_code(feature)),
          feature.levels > 0};
}

void RowPanels::fill_full_features(Team& team, const BinnedMatrix& matrix) {
  matrix.with_code_type([&](auto code) { this->fill<decltype(code)>(team, matrix); });
}

void RowPanels::set_full_features(const BinnedMatrix& matrix, const FeatureMask& mask) {
  code_bytes_ = matrix.code_bytes();
  features_.resize(listed_features_);
  for (const BinnedFeature& feature : matrix.stored()) {
    if (feature.listed || feature.has_many_levels() || feature.codes() == 1 ||
        (mask && (*mask)[feature.index] == 0))
      continue;
    features_.push_back(panel_feature(matrix, feature));
  }
  std::stable_sort(features_.data() + listed_features_, features_.data() + features_.size(),
                   [](const PanelFeature& a, const PanelFeature& b) { return a.codes < b.codes; });
  columns_.resize(listed_features_);
  cells_ = listed_cells_;
  column_stride_ = kByteStride;
  for (size_t i = listed_features_; i < features_.size(); ++i) {
    PanelFeature& feature = features_[i];
    if (i == listed_features_ || columns_.back().codes * feature.codes > 256) {
      columns_.push_back({i, i, 1});
    }
    ++columns_.back().end_feature;
    columns_.back().codes *= feature.codes;
    feature.first_cell = cells_;
    cells_ += round_up(feature.codes, kCellGroup);
    column_stride_ = std::max(column_stride_, round_up(feature.codes, kCellGroup) + kCellGroup);
  }
  panels_.resize(lists_.size());
  const size_t widest = kLineBytes / code_bytes_;
  for (size_t first = listed_features_; first < columns_.size(); first += widest) {
    Panel panel{first, std::min(widest, columns_.size() - first), code_bytes_, nullptr};
    while (panel.row_bytes < panel.columns * code_bytes_) panel.row_bytes *= 2;
    panels_.push_back(panel);
  }
}

template <class Code>
void RowPanels::fill(Team& team, const BinnedMatrix& matrix) {
  const size_t rows = matrix.rows();
  size_t bytes = 0;
  for (const Panel& panel : panels_) bytes += rows * panel.row_bytes;
  if (codes_.size() < bytes) codes_ = Buffer<uint8_t>(bytes);
  const auto start_of = [&](size_t panel) { return codes_.data() + panel * rows * kLineBytes; };
  const Span<Panel> full(panels_.data() + lists_.size(), panels_.size() - lists_.size());
  for (size_t p = 0; p < full.size(); ++p) full[p].codes = start_of(p);

  const size_t strips = divide_up(rows, kStripRows);
  team.for_each(full.size() * strips, [&](size_t task, size_t /*thread*/) {
    const Panel& panel = full[task / strips];
    const size_t first = task % strips * kStripRows;
    const size_t count = std::min(kStripRows, rows - first);
    const size_t width = panel.row_bytes / sizeof(Code);
    std::array<Code, kPanelColumns<Code> * kStripRows> strip;
    std::fill(strip.data() + panel.columns * kStripRows, strip.data() + width * kStripRows, 0);
    for (size_t j = 0; j < panel.columns; ++j) {
      const PanelColumn& column = columns_[panel.first_column + j];
      Code* number = &strip[j * kStripRows];
      std::copy_n(matrix.column<Code>(features_[column.first_feature].index) + first, count,
                  number);
      for (size_t f = column.first_feature + 1; f < column.end_feature; ++f) {
        const Code* digit = matrix.column<Code>(features_[f].index) + first;
        const auto radix = static_cast<Code>(features_[f].codes);
        for (size_t i = 0; i < count; ++i) number[i] = number[i] * radix + digit[i];
      }
    }
    auto* out = reinterpret_cast<Code*>(start_of(task / strips));
    transpose_strip(strip.data(), count, width, out + first * width);
  });
}

}  // namespace hornbeam
