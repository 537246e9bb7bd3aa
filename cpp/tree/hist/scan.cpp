#include "tree/hist/scan.h"

#include <array>

#include "tree/split_score.h"

HORNBEAM_BEGIN_KERNELS
namespace {

// Ranks a vector of cuts at a time, without branches. Only the winning feature is searched for
// the place of its best merit.
template <class Sum, bool kPlain>
class Scanner {
  static constexpr bool kPacked = std::is_same_v<Sum, PackedCell>;
  using Real = std::conditional_t<kPacked, float, double>;
  using Reals = Vec<Real>;
  // Unsigned, because the cells past the last bin may overflow. They are never valid cuts.
  using Wholes = Vec<std::conditional_t<kPacked, uint32_t, double>>;
  static constexpr size_t kCuts = kLanes<Real>;

 public:
  Scanner(const Penalty<double>& penalty, Sum total, size_t local_bins)
      : penalty_(penalty.as<Real>()), total_(total), totals_(spread(total)), local_bins_(local_bins) {}

  BestCut scan(Span<const PanelFeature> features, const Sum* sums, const uint8_t* allowed) const {
    BestCut best;
    const PanelFeature* winner = nullptr;
    const auto cells_of = [&](const PanelFeature& feature) {
      return sums + (feature.first_cell - features[0].first_cell);
    };
    const auto consider = [&](const PanelFeature& feature, Reals merits, Missing missing) {
      if (lane_bits(merits >= static_cast<Real>(best.merit)) == 0) return;
      const double merit = largest_lane(merits);
      if (!outranks(merit, feature.index, best.merit, best.feature)) return;
      best = {merit, feature.index, 0, missing};
      winner = &feature;
    };
    for (const PanelFeature& feature : features) {
      if (allowed != nullptr && allowed[feature.index] == 0) continue;
      const Sum* cells = cells_of(feature);
      const Reals missing_right = best_merits<false>(cells, feature, spread(Sum{}));
      if (feature.codes == feature.bins) {
        consider(feature, missing_right, Missing::kNoneInData);
        continue;
      }
      const Sum missing = total_ - cells[feature.bins - 1];
      const WideCell sums_missing = convert_cell<WideCell>(missing);
      if (sums_missing[0] == 0 && sums_missing[1] == 0) {
        consider(feature, missing_right, Missing::kNoneInNode);
        continue;
      }
      consider(feature, missing_right, Missing::kRight);
      consider(feature, best_merits<true>(cells, feature, spread(missing)), Missing::kLeft);
    }
    if (winner != nullptr) locate(cells_of(*winner), winner->bins, best);
    return best;
  }

 private:
  static Sums<Wholes> spread(Sum cell) {
    const auto halves = bit_cast<std::array<LaneOf<Wholes>, 2>>(cell);
    return {splat<Wholes>(halves[0]), splat<Wholes>(halves[1])};
  }

  static Reals to_reals(Wholes wholes) {
    if constexpr (kPacked) {
      return __builtin_convertvector(reinterpret_cast<Vec<int32_t>>(wholes), Reals);
    } else {
      return wholes;
    }
  }

  // The hessians (0) or gradients (1) of kCuts cells, in Unzip's order.
  template <size_t kHalf>
  static Wholes halves(const Sum* cells) {
    return shuffle<Unzip<Wholes, kHalf>>(load<Wholes>(cells), load<Wholes>(cells + kCuts / 2));
  }

  // The merits of kCuts cuts, with `extra` rows on the left if kExtra.
  template <bool kExtra>
  Reals merits(const Sum* cells, Sums<Wholes> extra) const {
    Wholes hessian = halves<0>(cells);
    Wholes gradient = halves<1>(cells);
    if constexpr (kExtra) {
      hessian += extra.hessian;
      gradient += extra.gradient;
    }
    return split_merit<kPlain, Reals>(
        {to_reals(hessian), to_reals(gradient)},
        {to_reals(totals_.hessian - hessian), to_reals(totals_.gradient - gradient)}, penalty_);
  }

  template <bool kExtra>
  Reals best_merits(const Sum* cells, const PanelFeature& feature, Sums<Wholes> extra) const {
    if (feature.bins > local_bins_) return best_proposed_merits<kExtra>(cells, feature, extra);
    Reals best{};
    for (size_t bin = 0; bin < feature.bins; bin += kCuts) {
      best = max(merits<kExtra>(cells + bin, extra), best);
    }
    return best;
  }

  // A cut is proposed before each bin that holds a quantile, and after the last bin. A heavy bin of
  // zeros has a cut on each side, and leaves the quantiles to the other values.
  template <bool kExtra>
  Reals best_proposed_merits(const Sum* cells, const PanelFeature& feature,
                             Sums<Wholes> extra) const {
    const auto through = [&](size_t bin) { return convert_cell<WideCell>(cells[bin])[0]; };
    const size_t zero = feature.zero_code;
    const double present = through(feature.bins - 1);
    const double zeros = through(zero) - (zero > 0 ? through(zero - 1) : 0);
    const auto quantiles = static_cast<double>(local_bins_);
    const bool heavy = zeros * quantiles > 2 * present;
    // Slightly short, so that the greatest value is no quantile.
    const auto scale =
        static_cast<Real>(quantiles * (1 - 0x1p-16) / std::max(present - (heavy ? zeros : 0), 1.0));
    const auto after_zeros = static_cast<Real>(heavy ? through(zero) : present);
    const auto quantile_of = [&](Reals hessian) {
      return (hessian * scale + Real{0.5}) + (kPacked ? Real{0x1p23} : Real{0x1p52});
    };
    Reals best{};
    for (size_t bin = 0; bin < feature.bins; bin += kCuts) {
      const Reals hessian = to_reals(halves<0>(cells + bin));
      const Reals next = to_reals(halves<0>(cells + bin + 1));
      const auto proposed = (quantile_of(hessian) != quantile_of(next)) | (hessian == after_zeros) |
                            (hessian == static_cast<Real>(present));
      best = max(proposed ? merits<kExtra>(cells + bin, extra) : Reals{}, best);
    }
    return best;
  }

  void locate(const Sum* cells, size_t bins, BestCut& best) const {
    const bool highest = best.missing == Missing::kLeft;
    const Sum extra = highest ? total_ - cells[bins - 1] : Sum{};
    const Sums<Wholes> extras = spread(extra);
    best.bin = highest ? 0 : UINT32_MAX;
    for (uint32_t first = 0; first < bins && (highest || first < best.bin); first += kCuts) {
      const Reals found = merits<true>(cells + first, extras);
      for (unsigned hits = lane_bits(found == static_cast<Real>(best.merit)); hits != 0;
           hits &= hits - 1) {
        const uint32_t bin = first + Unzip<Wholes, 0>::source(__builtin_ctz(hits)) / 2;
        best.bin = highest ? max(best.bin, bin) : min(best.bin, bin);
      }
    }
    best.left = convert_cell<WideCell>(cells[best.bin] + extra);
    best.right = convert_cell<WideCell>(total_) - best.left;
  }

  Penalty<Real> penalty_;
  Sum total_;
  Sums<Wholes> totals_;
  size_t local_bins_;
};

}  // namespace

template <class Sum>
BestCut scan(Span<const PanelFeature> features, const Sum* sums, const uint8_t* allowed,
             const Penalty<double>& penalty, size_t local_bins) {
  const Sum total = sums[features[0].codes - 1];
  return penalty.is_plain() ? Scanner<Sum, true>(penalty, total, local_bins).scan(features, sums, allowed)
                            : Scanner<Sum, false>(penalty, total, local_bins).scan(features, sums, allowed);
}

template BestCut scan(Span<const PanelFeature>, const PackedCell*, const uint8_t*,
                      const Penalty<double>&, size_t);
template BestCut scan(Span<const PanelFeature>, const WideCell*, const uint8_t*,
                      const Penalty<double>&, size_t);

HORNBEAM_END_KERNELS
