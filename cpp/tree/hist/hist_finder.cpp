#include "tree/hist/hist_finder.h"

#include <utility>

#include "tree/hist/thin_features.h"
#include "tree/route.h"

namespace hornbeam {
namespace {

// Below this many rows, building both children costs less than keeping the parent's histogram.
constexpr size_t kRowsWorthKeeping = 128;

}  // namespace

HistFinder::HistFinder(const BinnedMatrix& matrix, const Params& params, size_t kept_bytes,
                       size_t local_bins)
    : matrix_(matrix),
      params_(params),
      penalty_(penalty_of(params)),
      kept_bytes_(kept_bytes),
      local_bins_(local_bins),
      many_levels_(matrix) {}

void HistFinder::start_tree(Team& team, Span<const Gradients> outputs, const Sampler& sampler) {
  outputs_ = outputs.size();
  const bool is_new = std::exchange(loaded_version_, matrix_.version()) != matrix_.version();
  if (is_new) load_listed_features(team);
  // Panels of just a tree's features repay their making when they are this much narrower.
  const bool by_tree = params_.colsample_bytree <= 0.85;
  if (is_new || by_tree) {
    panels_.set_full_features(team, matrix_, by_tree ? sampler.tree_features() : nullptr);
  }
  Finder::start_tree(team, outputs, sampler);
  set_channels(team, outputs);
  pool_.reset(panels_.cells() * channels_.size());
  nodes_.assign(1, {});
  last_split_.clear();
}

// Every channel has cells of one width.
void HistFinder::set_channels(Team& team, Span<const Gradients> outputs) {
  channels_.clear();
  bool narrow = true;
  for (const Gradients& output : outputs) {
    channels_.push_back({output.rows.data(), choose_fixed_point(output, penalty_)});
    narrow = narrow && channels_.back().fixed.narrow;
  }
  for (size_t k = 0; k < outputs.size() && !narrow; ++k)
    channels_[k].fixed = wide_fixed_point(outputs[k]);
  if (penalty_.min_rows == 0) return;

  counted_.resize(matrix_.rows());
  const auto count_as = [&](auto cell) {
    team.for_each_block(counted_.size(), 8192, [&](size_t first, size_t count, size_t /*thread*/) {
      std::fill_n(&counted_[first], count, Gradient{0, 0});
      for (const Channel& channel : channels_) {
        const Quantiser<decltype(cell)> quantise(channel.fixed);
        for (size_t i = first; i < first + count; ++i) {
          if (!WholeSums::of(quantise(channel.gradients[i])).is_zero()) counted_[i].hessian = 1;
        }
      }
    });
  };
  narrow ? count_as(PackedCell{}) : count_as(WideCell{});
  channels_.push_back({counted_.data(), {{1, 1}, {1, 1}, narrow}});
}

void HistFinder::load_listed_features(Team& team) {
  const ListedFeatures listed =
      divide_listed_features(matrix_, params_, outputs_ > 1 ? 0 : local_bins_);
  panels_.set_listed_features(team, matrix_, listed.thick);
  thin_features_.reset();
  if (listed.thin.empty()) return;
  thin_features_ = std::make_unique<ColumnScanner>(
      ColumnBlocks(team, code_columns(team, matrix_, listed.thin), true), false);
}

std::vector<std::optional<Split>> HistFinder::find_splits(Team& team,
                                                          Span<const SplitRequest> requests) {
  const ScanRules rules{{},
                        nullptr,
                        local_bins_,
                        static_cast<size_t>(params_.max_cat_to_onehot),
                        static_cast<size_t>(params_.max_cat_threshold)};
  const TreeInputs inputs{panels_, partition(), channels_, outputs_, rules};
  std::vector<BestCut> cuts = scan_histograms(team, inputs, requests);
  many_levels_.run(team, inputs, requests, [this](size_t node) { return is_packed(node); }, cuts);
  std::vector<std::optional<Split>> splits(requests.size());
  for (size_t i = 0; i < cuts.size(); ++i) splits[i] = split_of(cuts[i]);
  if (thin_features_) scan_thin_features(team, requests, cuts, splits);
  return splits;
}

std::vector<BestCut> HistFinder::scan_histograms(Team& team, const TreeInputs& inputs,
                                                 Span<const SplitRequest> requests) {
  std::vector<BestCut> cuts(requests.size());
  if (panels_.features().empty()) return cuts;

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
  // Each family of a batch may borrow a histogram.
  const size_t batch = 1 + kept_bytes_ / (panels_.cells() * channels_.size() * sizeof(WideCell));
  for (size_t first = 0; first < families.size(); first += batch) {
    builder_.run(team, inputs, pool_, {&families[first], std::min(batch, families.size() - first)});
  }

  for (const Family& family : families) {
    for (const Family::Member* member : {&family.built, &family.sibling}) {
      if (member->request == nullptr) continue;
      nodes_[member->request->node].histogram = member->histogram;
      cuts[member->request - requests.data()] = member->best;
    }
  }
  for (const size_t parent : std::exchange(last_split_, {})) close(parent);
  return cuts;
}

// Replaces each split that a thin feature betters.
void HistFinder::scan_thin_features(Team& team, Span<const SplitRequest> requests,
                                    Span<const BestCut> rivals, Span<std::optional<Split>> splits) {
  std::vector<SweptNode> nodes(requests.size());
  for (size_t i = 0; i < nodes.size(); ++i) {
    nodes[i].in_float32 = is_packed(requests[i].node);
    nodes[i].rival = rivals[i].merit;
  }
  const ColumnScanner::Inputs inputs{partition(), gradients().rows.data(), fixed()};
  const std::vector<ColumnScanner::Found> found =
      thin_features_->run(team, inputs, requests, std::move(nodes));
  for (size_t i = 0; i < found.size(); ++i) {
    const ColumnCut& cut = found[i].cut;
    if (!outranks(cut.merit, cut.feature, rivals[i].merit, rivals[i].feature)) continue;
    const BinnedFeature& feature = matrix_.feature(cut.feature);
    Split& split = splits[i].emplace(found[i].split);
    // The bin among the empty ones that a histogram's scan would choose.
    const double last_left = cut.missing == Missing::kLeft ? cut.high - 1 : cut.low;
    split.bin = static_cast<uint32_t>(last_left + static_cast<double>(code_origin(feature)));
    split.threshold = feature.threshold_after(split.bin);
  }
}

// Siblings have cells of one width, so that one can come from the other.
bool HistFinder::is_packed(size_t node) const {
  return fixed().narrow && partition().sampled_rows(node) <= kPackedRows &&
         partition().sampled_rows(nodes_[node].sibling) <= kPackedRows;
}

bool HistFinder::is_worth_keeping(const SplitRequest* request) const {
  return request != nullptr && request->children_may_split &&
         partition().sampled_rows(request->node) >= kRowsWorthKeeping;
}

void HistFinder::keep_if_worthwhile(Family::Member& member, bool packed) {
  if (is_worth_keeping(member.request) && pool_.bytes_in_use() < kept_bytes_) {
    member.histogram = pool_.take(packed);
  }
}

Family HistFinder::family_of_one(const SplitRequest& request) {
  Family family;
  family.node = request.node;
  family.packed = is_packed(request.node);
  family.built.request = &request;
  keep_if_worthwhile(family.built, family.packed);
  return family;
}

// The child with fewer rows is built. The other takes over the parent's memory where it can.
Family HistFinder::family_of_two(const SplitRequest& first, const SplitRequest* second) {
  const NodeState& state = nodes_[first.node];
  const bool first_is_smaller =
      partition().sampled_rows(first.node) <= partition().sampled_rows(state.sibling);
  Family family;
  family.node = first_is_smaller ? first.node : state.sibling;
  family.packed = is_packed(first.node);
  family.parent = nodes_[state.parent].histogram;
  family.built.request = first_is_smaller ? &first : second;
  family.sibling.request = first_is_smaller ? second : &first;

  if (is_worth_keeping(family.sibling.request) && family.parent.packed == family.packed) {
    family.sibling.histogram = std::exchange(nodes_[state.parent].histogram, {});
  }
  if (!family.sibling.histogram) keep_if_worthwhile(family.sibling, family.packed);
  keep_if_worthwhile(family.built, family.packed);
  return family;
}

std::optional<Split> HistFinder::split_of(const BestCut& cut) const {
  if (cut.merit <= 0) return std::nullopt;
  if (outputs_ > 1) {
    return Split{
        cut.feature, cut.bin,          matrix_.feature(cut.feature).threshold_after(cut.bin),
        cut.missing, {cut.left[0], 0}, {cut.right[0], 0},
        {},          cut.merit};
  }
  return Split{cut.feature,
               cut.bin,
               cut.categories.empty() ? matrix_.feature(cut.feature).threshold_after(cut.bin) : 0,
               cut.missing,
               fixed().to_sum(cut.left[0], cut.left[1]),
               fixed().to_sum(cut.right[0], cut.right[1]),
               cut.categories};
}

size_t HistFinder::route_run(const Split& split, const std::vector<uint8_t>& goes_right,
                             RowPartition::Run run, const RowPartition::Scratch& scratch) const {
  const BinnedFeature& feature = matrix_.feature(split.feature);
  const auto route_by = [&](const auto* codes, RouteRule rule) {
    const auto kernel = HORNBEAM_DISPATCH(route<std::decay_t<decltype(*codes)>>);
    return kernel(run.offsets, codes, rule, scratch.spare.data());
  };
  uint16_t* found = scratch.codes.data();
  if (!goes_right.empty()) {
    matrix_.with_codes(feature, [&, sides = goes_right.data()](const auto* codes) {
      for (const size_t offset : run.offsets) found[offset] = sides[codes[run.first_row + offset]];
    });
    return route_by(found, {0, 0});
  }
  const size_t also_left = split.missing == Missing::kLeft ? feature.bins() : 0;
  const RouteRule rule{static_cast<uint16_t>(split.bin), static_cast<uint16_t>(also_left)};
  if (feature.listed) {
    matrix_.look_up(feature, run.first_row, run.offsets, found);
    return route_by(found, rule);
  }
  return matrix_.code_bytes() == 1
             ? route_by(matrix_.column<uint8_t>(split.feature) + run.first_row, rule)
             : route_by(matrix_.column<uint16_t>(split.feature) + run.first_row, rule);
}

void HistFinder::apply_splits(Team& team, Span<const Branch> branches) {
  // A batch ends when its tables of categories grow large.
  constexpr size_t kTableBytes = size_t{16} << 20;
  for (size_t first = 0; first < branches.size();) {
    std::vector<std::vector<uint8_t>> tables;
    for (size_t bytes = 0; first + tables.size() < branches.size() && bytes < kTableBytes;) {
      const Split& split = branches[first + tables.size()].split;
      std::vector<uint8_t>& table = tables.emplace_back();
      if (split.categories.empty()) continue;
      table.resize(matrix_.feature(split.feature).bins() + 1);
      for (const uint32_t code : split.categories) table[code] = 1;
      table.back() = split.missing == Missing::kLeft ? 0 : 1;
      bytes += table.size();
    }
    const Span<const Branch> batch = branches.slice(first, tables.size());
    partition().split(
        team, batch,
        [&](const Branch& branch, RowPartition::Run run, const RowPartition::Scratch& scratch) {
          return route_run(branch.split, tables[&branch - batch.data()], run, scratch);
        });
    first += batch.size();
  }
  for (const Branch& branch : branches) {
    nodes_.resize(std::max(nodes_.size(), branch.left + 2));
    nodes_[branch.left] = {branch.node, branch.left + 1, {}};
    nodes_[branch.left + 1] = {branch.node, branch.left, {}};
    last_split_.push_back(branch.node);
  }
}

void HistFinder::close(size_t node) { pool_.give_back(nodes_[node].histogram); }

}  // namespace hornbeam
