// A stable sort of floating-point values, by the bits of keys that order as the values do.
#pragma once

#include <algorithm>
#include <array>
#include <type_traits>

#include "base/numbers.h"
#include "base/span.h"

namespace hornbeam {

template <class T>
using SortKey = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;

// Both zeros get one key.
template <class T>
SortKey<T> sort_key(T value) {
  constexpr int kSign = 8 * sizeof(T) - 1;
  const auto bits = bit_cast<SortKey<T>>(value + T{0});
  const SortKey<T> top = SortKey<T>{1} << kSign;
  // Negating, not inverting, keeps the trailing zeros of whole numbers, whose passes are skipped.
  const SortKey<T> negative = 0 - (bits >> kSign);
  return (((bits & ~top) ^ negative) - negative) ^ top;
}

template <class T>
T key_value(SortKey<T> key) {
  const SortKey<T> top = SortKey<T>{1} << (8 * sizeof(T) - 1);
  return bit_cast<T>(key >= top ? key - top : (top - key) | top);
}

// Sorts items by their member `key`. `spare` has room for as many items. Returns whichever of the
// two arrays holds the result.
template <class Item>
Item* radix_sort(Item* items, Item* spare, size_t count) {
  using Key = decltype(Item::key);
  constexpr int kDigitBits = 11;
  constexpr int kPasses = 3;
  constexpr Key kDigit = (1 << kDigitBits) - 1;
  if (count < 256) {
    std::stable_sort(items, items + count, [](Item a, Item b) { return a.key < b.key; });
    return items;
  }
  Key varying = 0;
  for (size_t i = 0; i < count; ++i) varying |= items[i].key ^ items[0].key;
  if (varying == 0) return items;

  // The passes cover the highest varying bits, which for a float32 is all of them.
  const int low = std::max(64 - __builtin_clzll(varying) - kPasses * kDigitBits, 0);
  std::array<std::array<uint32_t, kDigit + 1>, kPasses> places{};
  for (size_t i = 0; i < count; ++i) {
    const Key key = items[i].key >> low;
    for (int pass = 0; pass < kPasses; ++pass) ++places[pass][key >> pass * kDigitBits & kDigit];
  }
  for (int pass = 0; pass < kPasses; ++pass) {
    const int shift = low + pass * kDigitBits;
    if ((varying >> shift & kDigit) == 0) continue;
    uint32_t total = 0;
    for (uint32_t& place : places[pass]) total += std::exchange(place, total);
#pragma GCC unroll 4
    for (size_t i = 0; i < count; ++i) {
      const Item item = items[i];
      spare[places[pass][item.key >> shift & kDigit]++] = item;
    }
    std::swap(items, spare);
  }
  if ((varying & ((Key{1} << low) - 1)) == 0) return items;

  // Runs that agree in those bits are few, and are sorted on the rest.
  for (size_t first = 0, end = 1; first < count; first = end++) {
    while (end < count && items[end].key >> low == items[first].key >> low) ++end;
    if (end - first == 1) continue;
    const Item* sorted = radix_sort(items + first, spare + first, end - first);
    if (sorted != items + first) std::copy_n(sorted, end - first, items + first);
  }
  return items;
}

}  // namespace hornbeam
