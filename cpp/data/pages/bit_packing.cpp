#include "data/pages/bit_packing.h"

#include <algorithm>

#include "base/simd.h"

HORNBEAM_BEGIN_KERNELS
namespace {

using Words = Vec<uint64_t>;

// Offsets are in bytes. A run's low bits are in one packed run, from `shift` up. Any others start
// the next.
struct Run {
  Run(BitPacking packing, size_t index) {
    const auto [words, width, bits] = packing;
    const uint64_t ones = UINT64_MAX / ((uint64_t{1} << width) - 1);
    const size_t first_bit = index * bits;
    codes = 8 * words * index;
    low = 8 * words * (first_bit / width);
    high = 8 * words * ((first_bit + bits - 1) / width);
    shift = first_bit % width;
    rest = width - shift;
    low_mask = ones * ((uint64_t{1} << std::min(bits, rest)) - 1);
    high_mask = ones * ((uint64_t{1} << bits) - 1) & ~low_mask;
  }

  size_t codes;
  size_t low;
  size_t high;
  size_t shift;
  size_t rest;
  uint64_t low_mask;
  uint64_t high_mask;
};

}  // namespace

void pack(BitPacking packing, const uint8_t* codes, uint8_t* packed) {
  std::fill_n(packed, packing.packed_bytes(), 0);
  for (size_t index = 0; index < packing.width; ++index) {
    const Run run(packing, index);
    for_each_vector<kLanes<uint64_t>>(packing.words, [=](size_t i, size_t count) {
      const auto words = load<Words>(codes + run.codes + 8 * i, count);
      uint8_t* low = packed + run.low + 8 * i;
      uint8_t* high = packed + run.high + 8 * i;
      store(low, load<Words>(low, count) | (words & run.low_mask) << run.shift, count);
      store(high, load<Words>(high, count) | (words & run.high_mask) >> run.rest, count);
    });
  }
}

void unpack(BitPacking packing, const uint8_t* packed, uint8_t* codes) {
  for (size_t index = 0; index < packing.width; ++index) {
    const Run run(packing, index);
    for_each_vector<kLanes<uint64_t>>(packing.words, [=](size_t i, size_t count) {
      const auto low = load<Words>(packed + run.low + 8 * i, count);
      const auto high = load<Words>(packed + run.high + 8 * i, count);
      store(codes + run.codes + 8 * i,
            (low >> run.shift & run.low_mask) | (high << run.rest & run.high_mask), count);
    });
  }
}

HORNBEAM_END_KERNELS
