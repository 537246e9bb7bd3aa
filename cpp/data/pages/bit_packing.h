// Stores codes in just the bits that they need.
//
// The codes are cut into as many equal runs as a code has bits. The i-th codes of all the runs
// then form one string of bits, whose pieces are the i-th items of the packed runs. Neighbouring
// codes never meet, so shifts and masks of whole vectors pack many at once.
#pragma once

#include <cstdint>

#include "base/isa.h"
#include "base/span.h"

namespace hornbeam {

// The number of codes is rounded up to a multiple of this, for which arrays must have room.
constexpr size_t kPackedGroup = 64;

struct BitPacking {
  // For `count` codes below `limit`, which take `code_bytes` each when unpacked.
  BitPacking(size_t count, size_t code_bytes, size_t limit)
      : words(divide_up(count, kPackedGroup)), width(8 * code_bytes) {
    while (bits < width && size_t{1} << bits < limit) ++bits;
  }

  size_t packed_bytes() const { return 8 * words * bits; }
  // Whether packing would leave the codes as they are.
  bool is_plain() const { return bits == width; }

  size_t words;  // Of 64 bits, in each run.
  size_t width;
  size_t bits = 1;
};

HORNBEAM_KERNEL(void pack(BitPacking packing, const uint8_t* codes, uint8_t* packed))
HORNBEAM_KERNEL(void unpack(BitPacking packing, const uint8_t* packed, uint8_t* codes))

}  // namespace hornbeam
