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
  // Orders `longest` keys at each end. A key is a weight, and below it a place in `present`.
  void sort_ends(Span<int64_t> keys, size_t longest) const {
    for (size_t i = 0; i < keys.size(); ++i) {
      const WideCell sums = node_.present[i].sums.to_cell();
      const auto weight = static_cast<float>(leaf_weight({sums[0], sums[1]}, rules_.penalty));
      keys[i] = key_of(weight, i);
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
    const double merit = merit_in<Real>(left, right, rules_.penalty, 0);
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
