// Stores codes in just the bits that they need.
//
// The codes are cut into as many equal runs as a code has bits. The i-th codes of all the runs
// then form one string of bits, whose pieces are the i-th items of the packed runs. Neighbouring
// codes never meet, so shifts and masks of whole words pack many at once.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "base/span.h"

namespace hornbeam {

// The number of codes is rounded up to a multiple of this, for which arrays must have room.
constexpr size_t kPackedGroup = 64;

class BitPacking {
 public:
  // For `count` codes below `limit`, which take `code_bytes` each when unpacked.
  BitPacking(size_t count, size_t code_bytes, size_t limit)
      : words_(divide_up(count, kPackedGroup)), width_(8 * code_bytes) {
    while (bits_ < width_ && size_t{1} << bits_ < limit) ++bits_;
  }

  size_t packed_bytes() const { return 8 * words_ * bits_; }
  // Whether packing would leave the codes as they are.
  bool is_plain() const { return bits_ == width_; }

  void pack(const void* codes, uint8_t* packed) const {
    std::fill_n(packed, packed_bytes(), 0);
    for_each_run([&](size_t run, Place place) {
      for (size_t i = 0; i < words_; ++i) {
        const uint64_t word = get(codes, run + i);
        set(packed, place.low + i,
            get(packed, place.low + i) | (word & place.low_mask) << place.shift);
        set(packed, place.high + i,
            get(packed, place.high + i) | (word & place.high_mask) >> place.rest);
      }
    });
  }

  void unpack(const uint8_t* packed, void* codes) const {
    for_each_run([=, words = words_](size_t run, Place place) {
      for (size_t i = 0; i < words; ++i) {
        set(codes, run + i,
            (get(packed, place.low + i) >> place.shift & place.low_mask) |
                (get(packed, place.high + i) << place.rest & place.high_mask));
      }
    });
  }

 private:
  // A run's low bits are in one packed run, from `shift` up. Any others start the next.
  struct Place {
    size_t low;
    size_t high;
    size_t shift;
    size_t rest;
    uint64_t low_mask;
    uint64_t high_mask;
  };

  template <class Visitor>
  void for_each_run(const Visitor& visit) const {
    const uint64_t ones = UINT64_MAX / ((uint64_t{1} << width_) - 1);
    const auto mask = [ones](size_t bits) { return ones * ((uint64_t{1} << bits) - 1); };
    for (size_t run = 0; run < width_; ++run) {
      const size_t first_bit = run * bits_;
      const size_t rest = width_ - first_bit % width_;
      const uint64_t low_mask = mask(std::min(bits_, rest));
      visit(run * words_,
            Place{first_bit / width_ * words_, (first_bit + bits_ - 1) / width_ * words_,
                  first_bit % width_, rest, low_mask, mask(bits_) & ~low_mask});
    }
  }

  static uint64_t get(const void* words, size_t i) {
    uint64_t word;
    std::memcpy(&word, static_cast<const uint8_t*>(words) + 8 * i, 8);
    return word;
  }
  static void set(void* words, size_t i, uint64_t word) {
    std::memcpy(static_cast<uint8_t*>(words) + 8 * i, &word, 8);
  }

  size_t words_;  // In each run.
  size_t width_;
  size_t bits_ = 1;
};

}  // namespace hornbeam
