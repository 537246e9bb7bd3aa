#include "tree/hist/category_search.h"

#include <array>

#include "data/small_sort.h"
#include "tree/split_score.h"

HORNBEAM_BEGIN_KERNELS
namespace {

template <class Real>
class CategorySearch {
 public:
  CategorySearch(const NodeCategories& node, const ScanRules& rules, BestCut& best)
      : node_(node), rules_(rules), best_(best), missing_(node.total) {
    for (const CategorySums& category : node.present) missing_ = missing_ - category.sums;
  }

  void try_each_alone() {
    for (const CategorySums& category : node_.present) {
      if (take(category.sums, Missing::kLeft)) best_.categories = {category.code};
      if (!missing_.is_zero() && take(category.sums + missing_, Missing::kRight)) {
        best_.categories = {category.code};
      }
    }
  }

  // `keys` has room for each present category.
  void try_runs(Span<int64_t> keys) {
    const size_t count = keys.size();
    const size_t longest = std::min(count, rules_.max_cat_threshold - 1);
    if (rules_.penalty.restraint.cat_chance > 0 && count > 2) credit_ = share_beyond_chance();
    sort_ends(keys, longest);
    const auto category = [&](bool high, size_t i) -> const CategorySums& {
      return node_.present[keys[high ? count - 1 - i : i] & 0xffffffff];
    };
    // Without missing values, a run from one end is the rest of a run from the other.
    const bool mirrored = missing_.is_zero() && longest + 1 >= count;
    bool high = false;
    size_t length = 0;
    for (int end = 0; end < (mirrored ? 1 : 2); ++end) {
      WholeSums run;
      for (size_t i = 0; i < longest; ++i) {
        run = run + category(end == 1, i).sums;
        if (!take(run, Missing::kLeft)) continue;
        high = end == 1;
        length = i + 1;
      }
    }
    if (length == 0) return;
    // Categories that the node lacks go left, so that should be the heavier side.
    if (missing_.is_zero() && best_.right[0] > best_.left[0] && count - length <= longest) {
      std::swap(best_.left, best_.right);
      high = !high;
      length = count - length;
    }
    best_.categories.resize(length);
    for (size_t i = 0; i < length; ++i) best_.categories[i] = category(high, i).code;
  }

 private:
  // How far a category's gradient is from what the node's mean would give it.
  double excess(WideCell sums) const {
    const WideCell total = node_.total.to_cell();
    return sums[1] - sums[0] * (total[1] / std::max(total[0], 1.0));
  }

  // The more categories there are, the better their best set looks, even if they mean nothing. By
  // chance alone a category's excess^2 averages its hessian times the variance. Any split has two
  // categories' worth of that, so only the rest counts against these.
  double share_beyond_chance() const {
    const Restraint& restraint = rules_.penalty.restraint;
    double spread = 0;
    double freedom = 0;
    for (const CategorySums& category : node_.present) {
      const WideCell sums = category.sums.to_cell();
      const double per_hessian = 1 / std::max(sums[0] + restraint.cat_prior, 1.0);
      spread += excess(sums) * excess(sums) * per_hessian;
      freedom += sums[0] * per_hessian;
    }
    const auto count = static_cast<double>(node_.present.size());
    const double chance = restraint.cat_chance * freedom * (count - 2) / count;
    // Never 0, so that a node can still be split if no other feature offers anything. Tiny,
    // because the best set of a column of ids has a large merit.
    return std::max(spread > chance ? 1 - chance / spread : 0, 1e-4);
  }

  float weight_to_sort_by(WideCell sums) const {
    const double prior = rules_.penalty.restraint.cat_prior;
    return static_cast<float>(prior > 0 ? -excess(sums) / (sums[0] + prior)
                                        : leaf_weight({sums[0], sums[1]}, rules_.penalty));
  }

  // Orders `longest` keys at each end. A key is a weight, and below it a place in `present`.
  void sort_ends(Span<int64_t> keys, size_t longest) const {
    for (size_t i = 0; i < keys.size(); ++i) {
      keys[i] = key_of(weight_to_sort_by(node_.present[i].sums.to_cell()), i);
    }
    if (keys.size() <= std::max(kFew, 2 * longest)) return sort_keys(keys);
    std::nth_element(keys.begin(), keys.begin() + longest, keys.end());
    std::nth_element(keys.begin() + longest, keys.end() - longest, keys.end());
    sort_keys(keys.slice(0, longest));
    sort_keys(keys.slice(keys.size() - longest, longest));
  }

  // Makes the split with these sums on the right the best, if it is, apart from its categories.
  bool take(WholeSums right, Missing missing) {
    const WholeSums left = node_.total - right;
    const double merit = credit_ * merit_in<Real>(left, right, rules_.penalty, 0);
    if (!outranks(merit, node_.feature, best_.merit, best_.feature)) return false;
    best_.merit = merit;
    best_.feature = node_.feature;
    best_.missing = missing;
    if (missing_.is_zero()) {
      best_.missing = node_.has_missing ? Missing::kNoneInNode : Missing::kNoneInData;
    }
    best_.left = left.to_cell();
    best_.right = right.to_cell();
    return true;
  }

  const NodeCategories& node_;
  const ScanRules& rules_;
  BestCut& best_;
  WholeSums missing_;
  double credit_ = 1;  // Multiplies the merits.
};

}  // namespace

template <class Real>
void search_categories(const NodeCategories& node, const ScanRules& rules, BestCut& best) {
  CategorySearch<Real> search(node, rules, best);
  const size_t count = node.present.size();
  if (node.levels < rules.max_cat_to_onehot) {
    search.try_each_alone();
  } else if (count <= kFew) {
    std::array<int64_t, kFew> keys;
    search.try_runs({keys.data(), count});
  } else {
    std::vector<int64_t> keys(count);
    search.try_runs(keys);
  }
}

template void search_categories<float>(const NodeCategories&, const ScanRules&, BestCut&);
template void search_categories<double>(const NodeCategories&, const ScanRules&, BestCut&);

HORNBEAM_END_KERNELS
