// The cuts of a feature that one node tries under max_cuts.
//
// They are evenly spaced from a random start. Over many trees the steps then fall in different
// places and add up to a smooth curve, as in extremely randomised trees (Geurts et al., 2006).
#pragma once

#include <algorithm>

#include "base/random.h"
#include "tree/penalty.h"

namespace hornbeam {

class CutSample {
 public:
  // Whether a feature has more cuts than may be tried.
  static bool applies(size_t max_cuts, size_t bins) { return max_cuts > 0 && bins > max_cuts + 1; }

  CutSample(const Restraint& restraint, uint32_t feature, uint32_t bins)
      : step_((uint64_t{bins - 1} << kPoint) / restraint.max_cuts),
        start_((Random(restraint.cut_key).bits(feature) >> 48) * step_ >> 16),
        count_(restraint.max_cuts),
        last_bin_(bins - 1) {}

  // The last bin that the i-th cut sends left. The one after the drawn cuts splits off the missing
  // values, and is always tried.
  uint32_t operator[](size_t i) const {
    return i < count_ ? static_cast<uint32_t>((start_ + i * step_) >> kPoint) : last_bin_;
  }

  bool includes(uint64_t bin) const {
    const uint64_t distance = std::max(bin << kPoint, start_) - start_;
    return (*this)[(distance + step_ - 1) / step_] == bin;
  }

 private:
  static constexpr int kPoint = 24;  // Places among the bins have this many bits of fraction.

  uint64_t step_;
  uint64_t start_;
  size_t count_;
  uint32_t last_bin_;
};

}  // namespace hornbeam
