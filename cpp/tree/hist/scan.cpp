#include "tree/hist/scan.h"

#include <array>
#include <optional>

#include "tree/hist/category_search.h"
#include "tree/hist/cut_sample.h"
#include "tree/hist/local_proposal.h"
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
  // `total` is the place of the node's total.
  Scanner(const ScanRules& rules, Planes<const Sum> sums, size_t total)
      : rules_(rules),
        penalty_(rules.penalty.as<Real>()),
        total_(sums[0][total]),
        totals_(spread(total_)),
        counts_(sums.outputs > 1 ? sums.stride : 0),
        rows_(rows_through(&sums[0][total])) {}

  BestCut scan(Span<const PanelFeature> features, const Sum* sums) const {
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
      if (!allows(feature) || feature.categorical || is_sampled(feature)) continue;
      const Sum* cells = cells_of(feature);
      const Reals missing_right = best_merits<false>(cells, feature);
      if (feature.codes == feature.bins) {
        consider(feature, missing_right, Missing::kNoneInData);
        continue;
      }
      const Sum missing = total_ - cells[feature.bins - 1];
      if (is_zero(missing)) {
        consider(feature, missing_right, Missing::kNoneInNode);
        continue;
      }
      consider(feature, missing_right, Missing::kRight);
      consider(feature, best_merits<true>(cells, feature), Missing::kLeft);
    }
    if (winner != nullptr) locate(cells_of(*winner), *winner, best);
    for (const PanelFeature& feature : features) {
      if (feature.categorical) {
        if (allows(feature)) scan_categories(feature, cells_of(feature), best);
      } else if (is_sampled(feature) && allows(feature)) {
        scan_sample(feature, cells_of(feature), best);
      }
    }
    return best;
  }

  // Every cell is a cut, so the features matter only to a cut that may be the best.
  BestCut scan_sparse(Span<const PanelFeature> features, Span<const Sum> sums) const {
    BestCut best;
    size_t best_cell = 0;
    Real bar = std::numeric_limits<Real>::min();
    const size_t base = features[0].first_cell;
    for (size_t first = 0; first < sums.size(); first += kCuts) {
      const Reals found = merits<false>(&sums[first], Side{spread(Sum{}), 0, 0});
      for (unsigned hits = lane_bits(found >= bar); hits != 0; hits &= hits - 1) {
        const size_t lane = __builtin_ctz(hits);
        const size_t cell = first + Unzip<Wholes, 0>::source(lane) / 2;
        const PanelFeature& feature = std::partition_point(
            features.begin(), features.end(),
            [&](const PanelFeature& other) { return other.first_cell - base <= cell; })[-1];
        const bool earlier_tie =
            found[lane] == best.merit && feature.index == best.feature && cell < best_cell;
        if (!earlier_tie && !outranks(found[lane], feature.index, best.merit, best.feature))
          continue;
        const size_t start = feature.first_cell - base;
        const std::optional<BestCut> cut = sparse_cut(feature, &sums[start], cell - start);
        if (!cut) continue;
        best = *cut;
        best.merit = bar = found[lane];
        best_cell = cell;
      }
    }
    return best;
  }

 private:
  // What a feature's cuts have in common.
  struct Side {
    Sums<Wholes> extra;  // Missing values that go left.
    int64_t extra_rows;
    int direction;
  };

  int64_t rows_through(const Sum* cell) const {
    return counts_ > 0 ? WholeSums::of(cell[counts_]).hessian : 0;
  }
  WholeSums sums_through(const Sum* cell) const {
    return WholeSums::of(*cell) + WholeSums{0, 0, rows_through(cell)};
  }

  Side side_of(const Sum* cells, const PanelFeature& feature, bool missing_left) const {
    const Sum* present = &cells[feature.bins - 1];
    return {spread(missing_left ? total_ - *present : Sum{}),
            missing_left ? rows_ - rows_through(present) : 0, penalty_.direction(feature.index)};
  }

  bool allows(const PanelFeature& feature) const {
    return rules_.allowed == nullptr || rules_.allowed[feature.index] != 0;
  }

  static bool is_zero(Sum sum) { return WholeSums::of(sum).is_zero(); }

  bool is_sampled(const PanelFeature& feature) const {
    return CutSample::applies(rules_.penalty.restraint.max_cuts, feature.bins);
  }

  void scan_sample(const PanelFeature& feature, const Sum* cells, BestCut& best) const {
    const CutSample sample(rules_.penalty.restraint, feature.index, feature.bins);
    const size_t count = rules_.penalty.restraint.max_cuts;
    const int direction = penalty_.direction(feature.index);
    const WholeSums total = WholeSums::of(total_) + WholeSums{0, 0, rows_};
    const WholeSums missing = total - sums_through(cells + feature.bins - 1);
    const auto consider = [&](uint32_t bin, WholeSums extra, Missing side) {
      const WholeSums left = sums_through(cells + bin) + extra;
      const WholeSums right = total - left;
      const double merit = merit_of<kPlain>(left, right, penalty_, direction);
      if (!outranks(merit, feature.index, best.merit, best.feature)) return;
      best = {merit, feature.index, bin, side, left.to_cell(), right.to_cell()};
    };
    if (missing.is_zero()) {
      const auto side = feature.codes > feature.bins ? Missing::kNoneInNode : Missing::kNoneInData;
      for (size_t i = 0; i < count; ++i) consider(sample[i], {}, side);
      return;
    }
    for (size_t i = 0; i <= count; ++i) consider(sample[i], {}, Missing::kRight);
    for (size_t i = count; i-- > 0;) consider(sample[i], missing, Missing::kLeft);
  }

  void scan_categories(const PanelFeature& feature, const Sum* cells, BestCut& best) const {
    // Not an array of CategorySums, which would first be cleared.
    alignas(CategorySums) std::array<std::byte, 256 * sizeof(CategorySums)> room;
    auto* present = reinterpret_cast<CategorySums*>(room.data());
    size_t count = 0;
    WholeSums before;
    for (uint32_t code = 0; code < feature.bins; ++code) {
      const WholeSums sums = sums_through(cells + code) - before;
      before = before + sums;
      new (present + count) CategorySums{code, sums};
      count += (sums.hessian | sums.gradient) != 0 ? 1 : 0;
    }
    search_categories<Real>({feature.index,
                             feature.bins,
                             feature.codes > feature.bins,
                             {present, count},
                             WholeSums::of(total_) + WholeSums{0, 0, rows_}},
                            rules_, best);
  }

  // One of a sparse feature's cuts, without its merit, if it may be tried.
  std::optional<BestCut> sparse_cut(const PanelFeature& feature, const Sum* cells,
                                    size_t cut) const {
    if (!allows(feature)) return std::nullopt;
    if (const int direction = penalty_.direction(feature.index); direction != 0) {
      const WholeSums left = sums_through(cells + cut);
      const WholeSums right = WholeSums::of(total_) + WholeSums{0, 0, rows_} - left;
      if (merit_in<Real>(left, right, rules_.penalty, direction) == 0) return std::nullopt;
    }
    const auto through = [&](size_t bin) { return bin + 1 < feature.codes ? cells[bin] : total_; };
    const auto hessian = [&](size_t bin) { return convert_cell<WideCell>(through(bin))[0]; };
    const bool missing_left = cut + 1 >= feature.codes;
    const size_t bin = missing_left ? feature.cuts() - 1 - cut : cut;
    if (is_sampled(feature) &&
        !CutSample(rules_.penalty.restraint, feature.index, feature.bins).includes(bin)) {
      return std::nullopt;
    }
    if (feature.bins > rules_.local_bins &&
        !LocalProposal<Real>(feature, rules_.local_bins, hessian)
             .includes(static_cast<Real>(hessian(bin)), static_cast<Real>(hessian(bin + 1)))) {
      return std::nullopt;
    }
    Missing missing = missing_left ? Missing::kLeft : Missing::kRight;
    if (is_zero(total_ - through(feature.bins - 1))) missing = Missing::kNoneInNode;
    if (feature.codes == feature.bins) missing = Missing::kNoneInData;
    const auto left = convert_cell<WideCell>(cells[cut]);
    return BestCut{0,       feature.index, static_cast<uint32_t>(bin),
                   missing, left,          convert_cell<WideCell>(total_) - left};
  }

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
  Reals merits(const Sum* cells, const Side& side) const {
    Wholes hessian = halves<0>(cells);
    Wholes gradient = halves<1>(cells);
    if constexpr (kExtra) {
      hessian += side.extra.hessian;
      gradient += side.extra.gradient;
    }
    const Reals found = split_merit<kPlain, Reals>(
        {to_reals(hessian), to_reals(gradient)},
        {to_reals(totals_.hessian - hessian), to_reals(totals_.gradient - gradient)}, penalty_,
        side.direction);
    if (counts_ == 0) return found;
    const Reals left = to_reals(halves<0>(cells + counts_)) + static_cast<Real>(side.extra_rows);
    return min(left, static_cast<Real>(rows_) - left) >= static_cast<Real>(penalty_.min_rows)
               ? found
               : Reals{};
  }

  template <bool kExtra>
  Reals best_merits(const Sum* cells, const PanelFeature& feature) const {
    const Side side = side_of(cells, feature, kExtra);
    if (feature.bins > rules_.local_bins) return best_proposed_merits<kExtra>(cells, feature, side);
    Reals best{};
    for (size_t bin = 0; bin < feature.bins; bin += kCuts) {
      best = max(merits<kExtra>(cells + bin, side), best);
    }
    return best;
  }

  template <bool kExtra>
  Reals best_proposed_merits(const Sum* cells, const PanelFeature& feature,
                             const Side& side) const {
    const LocalProposal<Real> proposal = proposal_for(cells, feature);
    Reals best{};
    for (size_t bin = 0; bin < feature.bins; bin += kCuts) {
      best = max(proposed_merits<kExtra>(cells + bin, proposal, side), best);
    }
    return best;
  }

  LocalProposal<Real> proposal_for(const Sum* cells, const PanelFeature& feature) const {
    return {feature, rules_.local_bins,
            [&](size_t bin) { return convert_cell<WideCell>(cells[bin])[0]; }};
  }

  template <bool kExtra>
  Reals proposed_merits(const Sum* cells, const LocalProposal<Real>& proposal,
                        const Side& side) const {
    const auto proposed =
        proposal.includes(to_reals(halves<0>(cells)), to_reals(halves<0>(cells + 1)));
    return proposed ? merits<kExtra>(cells, side) : Reals{};
  }

  void locate(const Sum* cells, const PanelFeature& feature, BestCut& best) const {
    const size_t bins = feature.bins;
    std::optional<LocalProposal<Real>> proposal;
    if (bins > rules_.local_bins) proposal = proposal_for(cells, feature);
    const bool highest = best.missing == Missing::kLeft;
    const Sum extra = highest ? total_ - cells[bins - 1] : Sum{};
    const Side side = side_of(cells, feature, highest);
    best.bin = highest ? 0 : UINT32_MAX;
    for (uint32_t first = 0; first < bins && (highest || first < best.bin); first += kCuts) {
      const Reals found = proposal ? proposed_merits<true>(cells + first, *proposal, side)
                                   : merits<true>(cells + first, side);
      for (unsigned hits = lane_bits(found == static_cast<Real>(best.merit)); hits != 0;
           hits &= hits - 1) {
        const uint32_t bin = first + Unzip<Wholes, 0>::source(__builtin_ctz(hits)) / 2;
        best.bin = highest ? max(best.bin, bin) : min(best.bin, bin);
      }
    }
    best.left = convert_cell<WideCell>(cells[best.bin] + extra);
    best.right = convert_cell<WideCell>(total_) - best.left;
  }

  const ScanRules& rules_;
  Penalty<Real> penalty_;
  Sum total_;
  Sums<Wholes> totals_;
  size_t counts_;  // From a cell to its count of rows, or 0 if there is none.
  int64_t rows_;
};

}  // namespace

template <class Sum>
BestCut scan(Span<const PanelFeature> features, Planes<const Sum> sums, const ScanRules& rules) {
  const size_t total = features[0].codes - 1;
  return rules.penalty.is_plain()
             ? Scanner<Sum, true>(rules, sums, total).scan(features, sums.data)
             : Scanner<Sum, false>(rules, sums, total).scan(features, sums.data);
}

template <class Sum>
BestCut scan_sparse(Span<const PanelFeature> features, Planes<const Sum> sums,
                    const ScanRules& rules) {
  const size_t total = sums.rows - 1;
  return rules.penalty.is_plain()
             ? Scanner<Sum, true>(rules, sums, total).scan_sparse(features, sums[0])
             : Scanner<Sum, false>(rules, sums, total).scan_sparse(features, sums[0]);
}

template BestCut scan(Span<const PanelFeature>, Planes<const PackedCell>, const ScanRules&);
template BestCut scan(Span<const PanelFeature>, Planes<const WideCell>, const ScanRules&);
template BestCut scan_sparse(Span<const PanelFeature>, Planes<const PackedCell>, const ScanRules&);
template BestCut scan_sparse(Span<const PanelFeature>, Planes<const WideCell>, const ScanRules&);

HORNBEAM_END_KERNELS
