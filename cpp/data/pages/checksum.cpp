#include "data/pages/checksum.h"

#include <array>

#include "base/random.h"
#include "base/simd.h"

HORNBEAM_BEGIN_KERNELS

// Fletcher's two running sums, in eight lanes. The shift lets high bits reach low ones, without
// which two flips of a top bit would cancel.
uint64_t checksum(Span<const uint8_t> bytes) {
  using Words = Vec<uint64_t>;
  constexpr size_t kLine = 64;
  constexpr size_t kVectors = kLine / kVectorBytes;
  std::array<Words, kVectors> sums{};
  std::array<Words, kVectors> sums_of_sums{};
  const auto add_line = [&](const uint8_t* line) {
    for (size_t k = 0; k < kVectors; ++k) {
      sums[k] += load<Words>(line + k * kVectorBytes);
      sums_of_sums[k] += sums[k] ^ sums[k] >> 29;
    }
  };
  const size_t whole = bytes.size() / kLine * kLine;
  for (size_t i = 0; i < whole; i += kLine) add_line(&bytes[i]);
  std::array<uint8_t, kLine> last{};
  std::copy(bytes.begin() + whole, bytes.end(), last.begin());
  add_line(last.data());

  uint64_t result = bytes.size();
  for (const auto& part : {sums, sums_of_sums}) {
    for (size_t i = 0; i < kLine / 8; ++i) {
      result = Random(result).bits(part[i / kLanes<uint64_t>][i % kLanes<uint64_t>]);
    }
  }
  return result;
}

HORNBEAM_END_KERNELS
