// Numbered sets of category codes, laid out for testing values against them.
#pragma once

#include <algorithm>
#include <vector>

#include "base/span.h"

namespace hornbeam {

class CategorySets {
 public:
  // Adds the next set. The codes ascend, and there may be none.
  void add(Span<const uint32_t> codes) {
    const uint32_t limit = codes.empty() ? 0 : codes[codes.size() - 1] + 1;
    const auto start = static_cast<uint32_t>(codes.empty() ? 0 : words_.size());
    const bool listed = limit > kBitsPerCode * (codes.size() + 1);
    sets_.push_back(
        {static_cast<float>(limit), start, static_cast<uint32_t>(listed ? codes.size() : 0)});
    if (listed) {
      words_.insert(words_.end(), codes.begin(), codes.end());
    } else if (!codes.empty()) {
      words_.resize(start + limit / 32 + 1);
      for (const uint32_t code : codes) words_[start + code / 32] |= uint32_t{1} << code % 32;
    }
  }

  // Whether there is such a set, and it has any codes.
  bool has(size_t index) const { return index < sets_.size() && sets_[index].limit > 0; }

  std::vector<uint32_t> codes(size_t index) const {
    const Set& set = sets_[index];
    const uint32_t* words = &words_[set.start];
    std::vector<uint32_t> codes(words, words + set.listed);
    for (uint32_t i = 0; set.listed == 0 && i <= static_cast<uint32_t>(set.limit) / 32; ++i) {
      for (uint32_t word = words[i]; word != 0; word &= word - 1) {
        codes.push_back(32 * i + __builtin_ctz(word));
      }
    }
    return codes;
  }

  // False for NaN and infinity.
  template <class T>
  bool contains(size_t index, T value) const {
    const Set& set = sets_[index];
    const T limit = set.limit;
    const T capped = value < limit ? value : limit;
    const auto code = static_cast<uint32_t>(static_cast<int32_t>(capped > 0 ? capped : 0));
    const uint32_t* words = &words_[set.start];
    if (set.listed == 0) return (words[code / 32] >> code % 32 & 1) != 0;
    for (size_t count = set.listed; count > 1; count -= count / 2) {
      words += words[count / 2] <= code ? count / 2 : 0;
    }
    return *words == code;
  }

 private:
  // A set is a bit for each code up to and including `limit`, unless that would be this wasteful.
  static constexpr size_t kBitsPerCode = 256;
  struct Set {
    float limit;  // One more than its greatest code.
    uint32_t start;
    uint32_t listed;  // The number of its codes, if they are listed and not bits.
  };

  std::vector<Set> sets_;
  std::vector<uint32_t> words_{0};  // The first serves every empty set.
};

}  // namespace hornbeam
