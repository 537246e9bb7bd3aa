// A hash of all in the trees that predictions depend on, but their weights.
// docs/model-format.md defines it.
#pragma once

#include <cstring>

#include "model/forest.h"

namespace hornbeam {

class TreeHash {
 public:
  uint64_t value() const { return state_; }

  void add(const Tree& tree) {
    add_word(tree.output);
    for (const Node& node : tree.nodes) {
      // A mask, since a branch on leaves would often be mispredicted.
      const uint64_t if_split = node.is_leaf() ? 0 : ~uint64_t{0};
      add_word(pair(node.left, node.right));
      add_word(pair(node.feature, 2 * node.categories + node.default_left) & if_split);
      add_real(node.categories > 0 ? 0 : node.value);
    }
    const std::vector<uint32_t>& codes = tree.categories;
    for (size_t i = 0; i < codes.size(); i += 2) {
      add_word(pair(codes[i], i + 1 < codes.size() ? codes[i + 1] : 0));
    }
    for (const double value : tree.vectors) add_real(value);
  }

 private:
  static constexpr uint64_t kMultiplier = 0x9E3779B97F4A7C15;

  static uint64_t pair(uint32_t high, uint32_t low) { return (uint64_t{high} << 32) | low; }
  // Each step can be undone, so a change to one word always changes the hash.
  void add_word(uint64_t word) {
    state_ = (((state_ << 23) | (state_ >> 41)) ^ word) * kMultiplier;
  }
  void add_real(double number) {
    number += 0.0;  // Gives both zeros one sign.
    uint64_t word = 0;
    std::memcpy(&word, &number, sizeof(word));
    add_word(word);
  }

  uint64_t state_ = 0;
};

}  // namespace hornbeam
