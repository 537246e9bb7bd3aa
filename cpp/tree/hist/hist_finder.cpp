#include "tree/hist/hist_finder.h"

#include <utility>

namespace hornbeam {
namespace {

// Below this many rows, building both children costs less than keeping the parent's histogram.
constexpr size_t kRowsWorthKeeping = 128;

// Whole-number sums of hessians and gradients, and of weights.
struct WholeTotals {
  using Pair [[gnu::vector_size(16)]] = uint64_t;
  Pair sums{};
  double weight = 0;
};

}  // namespace

HistFinder::HistFinder(const BinnedMatrix& matrix, const Params& params, size_t kept_bytes)
    : matrix_(matrix),
      penalty_(penalty_of(params)),
      kept_bytes_(kept_bytes),
      // Panels of just a tree's features repay their making when they are this much narrower.
      panels_by_tree_(params.colsample_bytree <= 0.85) {}

void HistFinder::start_tree(Team& team, const Gradients& gradients, const Sampler& sampler) {
  if (panels_by_tree_ || !has_panels_) {
    panels_.build(team, matrix_, panels_by_tree_ ? sampler.tree_features() : nullptr);
    has_panels_ = true;
  }
  gradients_ = gradients;
  fixed_ = choose_fixed_point(gradients, penalty_);
  partition_.reset(team, matrix_.rows(), sampler);
  pool_.reset(panels_.cells());
  nodes_.assign(1, {});
  last_split_.clear();
}

std::vector<std::optional<Split>> HistFinder::find_splits(Team& team,
                                                          Span<const SplitRequest> requests) {
  std::vector<std::optional<Split>> splits(requests.size());
  if (panels_.features().empty()) return splits;

  std::vector<Family> families;
  families.reserve(requests.size());
  for (size_t i = 0; i < requests.size(); ++i) {
    const size_t node = requests[i].node;
    if (node == 0 || !nodes_[nodes_[node].parent].histogram) {
      families.push_back(family_of_one(requests[i]));
      continue;
    }
    const bool both = i + 1 < requests.size() && requests[i + 1].node == nodes_[node].sibling;
    families.push_back(family_of_two(requests[i], both ? &requests[i + 1] : nullptr));
    if (both) ++i;
  }
  const TreeInputs inputs{panels_, partition_, gradients_.rows.data(), fixed_,
                          fixed_.convert(penalty_)};
  builder_.run(team, inputs, pool_, families);

  for (const Family& family : families) {
    for (const Family::Member* member : {&family.built, &family.sibling}) {
      if (member->request == nullptr) continue;
      nodes_[member->request->node].histogram = member->histogram;
      splits[member->request - requests.data()] = split_of(member->best);
    }
  }
  for (const size_t parent : std::exchange(last_split_, {})) close(parent);
  return splits;
}

bool HistFinder::fits_packed(size_t node) const {
  return fixed_.narrow && partition_.sampled_rows(node) <= kPackedRows;
}

bool HistFinder::is_worth_keeping(const SplitRequest* request) const {
  return request != nullptr && request->children_may_split &&
         partition_.sampled_rows(request->node) >= kRowsWorthKeeping;
}

Family HistFinder::family_of_one(const SplitRequest& request) {
  Family family;
  family.node = request.node;
  family.packed = fits_packed(request.node);
  family.built.request = &request;
  if (is_worth_keeping(&request) && pool_.bytes_in_use() < kept_bytes_) {
    family.built.histogram = pool_.take(family.packed);
  }
  return family;
}

// The child with fewer rows is built. The other takes over the parent's memory where it can.
Family HistFinder::family_of_two(const SplitRequest& first, const SplitRequest* second) {
  const NodeState& state = nodes_[first.node];
  const bool first_is_smaller =
      partition_.sampled_rows(first.node) <= partition_.sampled_rows(state.sibling);
  Family family;
  family.node = first_is_smaller ? first.node : state.sibling;
  family.packed = fits_packed(first.node) && fits_packed(state.sibling);
  family.parent = nodes_[state.parent].histogram;
  family.built.request = first_is_smaller ? &first : second;
  family.sibling.request = first_is_smaller ? second : &first;

  if (is_worth_keeping(family.sibling.request) && family.parent.packed == family.packed) {
    family.sibling.histogram = std::exchange(nodes_[state.parent].histogram, {});
  }
  for (Family::Member* member : {&family.sibling, &family.built}) {
    if (!member->histogram && is_worth_keeping(member->request) &&
        pool_.bytes_in_use() < kept_bytes_) {
      member->histogram = pool_.take(family.packed);
    }
  }
  return family;
}

std::optional<Split> HistFinder::split_of(const BestCut& cut) const {
  if (cut.merit <= 0) return std::nullopt;
  return Split{cut.feature,
               cut.bin,
               matrix_.feature(cut.feature).threshold_after(cut.bin),
               cut.missing,
               fixed_.to_sum(cut.left[0], cut.left[1]),
               fixed_.to_sum(cut.right[0], cut.right[1])};
}

void HistFinder::apply_splits(Team& team, Span<const Branch> branches) {
  partition_.split(team, matrix_, branches);
  for (const Branch& branch : branches) {
    nodes_.resize(std::max(nodes_.size(), branch.left + 2));
    nodes_[branch.left] = {branch.node, branch.left + 1, {}};
    nodes_[branch.left + 1] = {branch.node, branch.left, {}};
    last_split_.push_back(branch.node);
  }
}

void HistFinder::close(size_t node) { pool_.give_back(nodes_[node].histogram); }

std::vector<NodeTotals> HistFinder::sum_leaves(Team& team, Span<const size_t> leaves) {
  using Pair = WholeTotals::Pair;
  constexpr double kRounder = Quantiser<WideCell>::kRounder;
  const FixedPoint wide = wide_fixed_point(gradients_);
  const Quantiser<WideCell> quantiser(wide);
  const Span<const double> weights = gradients_.weights;
  const double weight_scale = power_of_two_below(
      0x1p50 / (gradients_.largest_weight * static_cast<double>(gradients_.rows.size())));

  std::vector<WholeTotals> parts(team.size() * leaves.size());
  partition_.for_each_run(team, leaves, [&](size_t i, RowPartition::Run run, size_t thread) {
    if (!run.sampled) return;
    // A shifted cell's bits are its whole number plus a constant, and integers add faster.
    const Gradient* rows = &gradients_.rows[run.first_row];
    Pair sums{};
#pragma GCC unroll 4
    for (const size_t row : run.offsets)
      sums += reinterpret_cast<Pair>(quantiser.shifted(rows[row]));
    WholeTotals& part = parts[thread * leaves.size() + i];
    part.sums += sums - run.offsets.size() * bit_cast<uint64_t>(kRounder);
    if (weights.empty()) return;
    double weight = 0;
    for (const size_t row : run.offsets) {
      weight += (weights[run.first_row + row] * weight_scale + kRounder) - kRounder;
    }
    part.weight += weight;
  });

  std::vector<NodeTotals> totals(leaves.size());
  for (size_t i = 0; i < leaves.size(); ++i) {
    WholeTotals total;
    for (size_t part = i; part < parts.size(); part += leaves.size()) {
      total.sums += parts[part].sums;
      total.weight += parts[part].weight;
    }
    const auto whole = [](uint64_t bits) { return static_cast<double>(bit_cast<int64_t>(bits)); };
    const auto rows = static_cast<double>(partition_.sampled_rows(leaves[i]));
    totals[i] = {wide.to_sum(whole(total.sums[0]), whole(total.sums[1])),
                 weights.empty() ? rows : total.weight / weight_scale};
  }
  return totals;
}

void HistFinder::add_to_margins(Team& team, Span<const size_t> leaves, Span<const double> values,
                                Span<double> margins) {
  partition_.for_each_run(team, leaves, [&](size_t i, RowPartition::Run run, size_t /*thread*/) {
    double* block = &margins[run.first_row];
    const double value = values[i];
#pragma GCC unroll 4
    for (const size_t row : run.offsets) block[row] += value;
  });
}

}  // namespace hornbeam
