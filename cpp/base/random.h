// Keyed random numbers. A draw depends on its keys alone, never on earlier draws, so neither the
// thread count nor a pause in training can change it.
#pragma once

#include <cstdint>

namespace hornbeam {

class Random {
 public:
  explicit Random(uint64_t seed) : state_(mix(seed)) {}

  uint64_t bits(uint64_t key) const { return mix(state_ + (key + 1) * 0x9e3779b97f4a7c15); }
  // An independent stream for each key.
  Random fork(uint64_t key) const { return Random(bits(key)); }
  // In [0, 1).
  double uniform(uint64_t key) const {
    return static_cast<double>(static_cast<int64_t>(bits(key) >> 11)) * 0x1p-53;
  }

 private:
  // The SplitMix64 finaliser (Steele, Lea and Flood, 2014).
  static uint64_t mix(uint64_t x) {
    x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
    x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
    return x ^ (x >> 31);
  }

  uint64_t state_;
};

}  // namespace hornbeam
