// A histogram cell: the whole-number sums of hessians and of gradients over the rows in one bin.
#pragma once

#include <cstring>

#include "tree/fixed_point.h"

namespace hornbeam {

// Two 32-bit sums, the hessian in the low half. One scalar addition updates both.
using PackedCell = uint64_t;
// Two whole numbers below 2^53, the hessian first. One vector addition updates both.
using WideCell [[gnu::vector_size(16)]] = double;

// A feature's cells are padded to a multiple of this, the most that a scan takes at once.
constexpr size_t kCellGroup = 8;

template <class To, class From>
To convert_cell(From cell) {
  using Halves [[gnu::vector_size(8)]] = int32_t;
  if constexpr (sizeof(To) == sizeof(From)) {
    return cell;
  } else if constexpr (sizeof(To) > sizeof(From)) {
    return __builtin_convertvector(bit_cast<Halves>(cell), WideCell);
  } else {
    return bit_cast<PackedCell>(__builtin_convertvector(cell, Halves));
  }
}

// A cell's two sums, as integers.
struct WholeSums {
  int64_t hessian = 0;
  int64_t gradient = 0;
  int64_t rows = 0;  // Counted only for min_child_samples.

  template <class Cell>
  static WholeSums of(Cell cell) {
    const auto wide = convert_cell<WideCell>(cell);
    return {static_cast<int64_t>(wide[0]), static_cast<int64_t>(wide[1])};
  }
  WideCell to_cell() const {
    return WideCell{static_cast<double>(hessian), static_cast<double>(gradient)};
  }

  WholeSums operator+(WholeSums other) const {
    return {hessian + other.hessian, gradient + other.gradient, rows + other.rows};
  }
  WholeSums operator-(WholeSums other) const {
    return {hessian - other.hessian, gradient - other.gradient, rows - other.rows};
  }
  bool is_zero() const { return hessian == 0 && gradient == 0; }
};

// Rounds a row's derivatives to a cell. Adding 1.5 * 2^p to a number with p bits of fraction
// rounds it to a whole number, which its low bits then hold.
template <class Cell>
class Quantiser;

template <>
class Quantiser<PackedCell> {
 public:
  explicit Quantiser(const FixedPoint& fixed)
      : scale_{static_cast<float>(fixed.scale.hessian), static_cast<float>(fixed.scale.gradient)} {}

  PackedCell operator()(const Gradient& row) const {
    using Words [[gnu::vector_size(16)]] = uint64_t;
    const auto pair = reinterpret_cast<Floats>(Words{bit_cast<uint64_t>(row), 0});
    return reinterpret_cast<Words>(pair * scale_ + 0x1.8p23F)[0] - 0x4b4000004b400000;
  }

 private:
  using Floats [[gnu::vector_size(16)]] = float;
  Floats scale_;
};

template <>
class Quantiser<WideCell> {
 public:
  static constexpr double kRounder = 0x1.8p52;

  explicit Quantiser(const FixedPoint& fixed) : scale_{fixed.scale.hessian, fixed.scale.gradient} {}

  // The cell plus kRounder.
  WideCell shifted(const Gradient& row) const {
    return WideCell{row.hessian, row.gradient} * scale_ + kRounder;
  }
  WideCell operator()(const Gradient& row) const { return shifted(row) - kRounder; }

 private:
  WideCell scale_;
};

}  // namespace hornbeam
