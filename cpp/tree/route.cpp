#include "tree/route.h"

#include <array>

#include "base/simd.h"

HORNBEAM_BEGIN_KERNELS
namespace {

#ifdef HORNBEAM_HAS_BYTE_SHUFFLE
// For each set of 8 two-byte lanes, the byte order that moves them to the front.
constexpr auto kCompress = [] {
  std::array<std::array<uint8_t, 16>, 256> orders{};
  for (size_t set = 0; set < 256; ++set) {
    size_t count = 0;
    for (size_t byte = 0; byte < 16; ++byte) {
      if ((set >> byte / 2 & 1) != 0) orders[set][count++] = static_cast<uint8_t>(byte);
    }
  }
  return orders;
}();

using Eight = Vec<uint16_t, 8>;

// The codes of eight rows, which are consecutive if kConsecutive.
template <bool kConsecutive, class Code>
Eight gather(const Code* codes, const uint16_t* rows) {
  if constexpr (kConsecutive) {
    return __builtin_convertvector(load<Vec<Code, 8>>(codes + rows[0]), Eight);
  } else {
    // Inserting straight from memory is what compilers do only for lanes of the loaded type.
    constexpr size_t kStep = 2 / sizeof(Code);
    Vec<Code, 8 * kStep> lanes{};
#pragma GCC unroll 8
    for (size_t k = 0; k < 8; ++k) lanes[k * kStep] = codes[rows[k]];
    return reinterpret_cast<Eight>(lanes);
  }
}
#endif

}  // namespace

template <class Code>
size_t route(Span<uint16_t> rows, const Code* codes, RouteRule rule, uint16_t* spare) {
  const uint16_t* from = rows.begin();
  uint16_t* left = rows.begin();
  uint16_t* right = spare;
#ifdef HORNBEAM_HAS_BYTE_SHUFFLE
  const auto route_eight = [&](Eight code) {
    using Order = Vec<uint8_t, 16>;
    const auto eight = load<Eight>(from);
    const unsigned lefts = lane_bits((code <= rule.bin) | (code == rule.also_left));
    store(left, shuffle_bytes(eight, load<Order>(kCompress[lefts].data())));
    store(right, shuffle_bytes(eight, load<Order>(kCompress[lefts ^ 255].data())));
    const size_t count = __builtin_popcount(lefts);
    left += count;
    right += 8 - count;
  };
  const uint16_t* end = from + rows.size() / 8 * 8;
  if (from != end && end[-1] - from[0] == end - 1 - from) {
    for (; from != end; from += 8) route_eight(gather<true>(codes, from));
  }
  for (; from != end; from += 8) route_eight(gather<false>(codes, from));
#endif
  for (; from != rows.end(); ++from) {
    const uint16_t row = *from;
    const size_t goes_left =
        (codes[row] <= rule.bin ? 1 : 0) | (codes[row] == rule.also_left ? 1 : 0);
    *left = row;
    *right = row;
    left += goes_left;
    right += 1 - goes_left;
  }
  std::memcpy(left, spare, (right - spare) * sizeof *spare);
  return left - rows.begin();
}

template size_t route(Span<uint16_t>, const uint8_t*, RouteRule, uint16_t*);
template size_t route(Span<uint16_t>, const uint16_t*, RouteRule, uint16_t*);

HORNBEAM_END_KERNELS
