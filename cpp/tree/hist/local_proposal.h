// The approximate method's local proposal: the cuts of a feature that one node tries.
//
// A cut is proposed before each bin that holds a quantile of the node's hessians, and after the
// last bin. A heavy bin of zeros has a cut on each side, and leaves the quantiles to other values.
#pragma once

#include "base/simd.h"
#include "tree/cell.h"
#include "tree/hist/row_panels.h"

HORNBEAM_BEGIN_KERNELS

template <class Real>
class LocalProposal {
 public:
  // through(bin) is the hessian of the node's rows in the bins up to that one.
  template <class Through>
  LocalProposal(const PanelFeature& feature, size_t buckets, const Through& through) {
    const size_t zero = feature.zero_code;
    const double present = through(feature.bins - 1);
    const double zeros = through(zero) - (zero > 0 ? through(zero - 1) : 0);
    // Slightly short, so that the greatest value is no quantile.
    const double quantiles = static_cast<double>(buckets) * (1 - 0x1p-16);
    const bool heavy = zeros * quantiles > 2 * present;
    scale_ = static_cast<Real>(quantiles / std::max(present - (heavy ? zeros : 0), 1.0));
    present_ = static_cast<Real>(present);
    after_zeros_ = static_cast<Real>(heavy ? through(zero) : present);
  }

  // Whether the cut after a bin is proposed, given the hessians through it and through the next.
  // It works on numbers and on vectors of them.
  template <class V>
  auto includes(V hessian, V next) const {
    constexpr Real kRounder = sizeof(Real) == 4 ? 0x1p23 : 0x1p52;
    const auto bucket_of = [&](V sum) { return (sum * scale_ + Real{0.5}) + kRounder; };
    return (bucket_of(hessian) != bucket_of(next)) | (hessian == after_zeros_) |
           (hessian == present_);
  }

 private:
  Real scale_;
  Real present_;
  Real after_zeros_;
};

HORNBEAM_END_KERNELS
