#include <cmath>
#include <limits>
#include <string>

#include "base/error.h"
#include "data/threshold.h"
#include "model/stored_trees.h"
#include "model/tree_hash.h"

namespace hornbeam {
namespace {

// The root's parent, and a pruned node's feature.
constexpr int32_t kNone = std::numeric_limits<int32_t>::max();

bool fits_float32(const Node& node) {
  const auto narrow = static_cast<float>(node.value);
  const double read_back[] = {narrow, widen_threshold(narrow)};
  return read_back[!node.is_leaf() & (node.categories == 0)] == node.value;
}

// 0, unless the values would leave float32's range.
int exponent_for(double largest) {
  int exponent = 0;
  if (std::isfinite(largest)) std::frexp(largest, &exponent);
  return exponent > -60 && exponent < 120 ? 0 : std::clamp(exponent, -1000, 1000);
}

template <class Real>
class TreeWriter {
 public:
  TreeWriter(ubjson::Writer& writer, const Forest& forest, const Encoding& encoding,
             const Codebook& codebook)
      : writer_(writer), forest_(forest), encoding_(encoding), codebook_(codebook) {}

  void write_all() {
    writer_.open_array(forest_.trees().size());
    for (size_t id = 0; id < forest_.trees().size(); ++id) {
      const Tree& tree = forest_.trees()[id];
      find_parents_and_owners(tree);
      writer_.marker('{');
      writer_.key("id");
      writer_.number(static_cast<int64_t>(id));
      write_shape(tree);
      write_links(tree);
      write_reals(tree);
      write_categories(tree);
      writer_.marker('}');
    }
  }

 private:
  void find_parents_and_owners(const Tree& tree) {
    parents_.assign(tree.nodes.size(), kNone);
    owners_.clear();
    for (size_t id = 0; id < tree.nodes.size(); ++id) {
      const Node& node = tree.nodes[id];
      // To spare a branch, a leaf writes to the root's place, which is set afterwards.
      const int32_t if_split = node.is_leaf() ? 0 : -1;
      parents_[node.left & if_split] = parents_[node.right & if_split] = static_cast<int32_t>(id);
      if (node.categories > 0) owners_.push_back(id);
    }
    parents_[0] = tree.vectors.empty() ? kNone : -1;
  }

  bool is_pruned(size_t id) const { return id > 0 && parents_[id] == kNone; }

  void write_shape(const Tree& tree) {
    const size_t pruned = std::count(parents_.begin() + 1, parents_.end(), kNone);
    writer_.key("tree_param");
    writer_.marker('{');
    for (const auto& [key, number] :
         {std::pair("num_deleted", pruned), std::pair("num_feature", forest_.features()),
          std::pair("num_nodes", tree.nodes.size()),
          std::pair("size_leaf_vector", tree.vectors.empty() ? 1 : forest_.outputs())}) {
      writer_.key(key);
      writer_.text(std::to_string(number));
    }
    writer_.marker('}');
  }

  void write_links(const Tree& tree) {
    const Node* nodes = tree.nodes.data();
    const size_t size = tree.nodes.size();
    array<int32_t>("left_children", size, [=](size_t i) { return nodes[i].left; });
    // With vectors, a leaf's right child is its row in leaf_weights.
    int32_t leaves = 0;
    array<int32_t>("right_children", size, [&, has_rows = !tree.vectors.empty()](size_t i) {
      return has_rows && nodes[i].is_leaf() ? leaves++ : nodes[i].right;
    });
    array<int32_t>("parents", size, [&](size_t i) { return is_pruned(i) ? 0 : parents_[i]; });
    array<int32_t>("split_indices", size,
                   [&](size_t i) { return is_pruned(i) ? kNone : nodes[i].feature; });
    array<uint8_t>("default_left", size,
                   [&](size_t i) { return is_pruned(i) || nodes[i].default_left; });
    array<uint8_t>("split_type", size, [=](size_t i) { return nodes[i].categories > 0; });
  }

  void write_reals(const Tree& tree) {
    const Node* nodes = tree.nodes.data();
    const size_t size = tree.nodes.size();
    const double gain_scale = std::ldexp(1.0, -encoding_.gain_exponent);
    const double cover_scale = std::ldexp(1.0, -encoding_.cover_exponent);
    array<Real>("split_conditions", size, [=](size_t i) { return nodes[i].value; });
    array<Real>("loss_changes", size, [=](size_t i) { return nodes[i].gain * gain_scale; });
    array<Real>("sum_hessian", size, [=](size_t i) { return nodes[i].cover * cover_scale; });
    if (tree.vectors.empty()) {
      array<Real>("base_weights", size, [=](size_t i) { return nodes[i].weight; });
      return;
    }
    array<Real>("base_weights", tree.vectors.size(), [&](size_t i) { return tree.vectors[i]; });
    std::vector<double> leaves;
    for (size_t id = 0; id < size; ++id) {
      const double* row = &tree.vectors[id * forest_.outputs()];
      if (nodes[id].is_leaf()) leaves.insert(leaves.end(), row, row + forest_.outputs());
    }
    array<Real>("leaf_weights", leaves.size(), [&](size_t i) { return leaves[i]; });
  }

  void write_categories(const Tree& tree) {
    const auto size_at = [&](size_t i) { return size_t{tree.nodes[owners_[i]].categories}; };
    array<int32_t>("categories_nodes", owners_.size(), [&](size_t i) { return owners_[i]; });
    array<int64_t>("categories_sizes", owners_.size(), size_at);
    size_t start = 0;
    array<int64_t>("categories_segments", owners_.size(),
                   [&](size_t i) { return std::exchange(start, start + size_at(i)); });
    stored_.resize(tree.categories.size());
    size_t at = 0;
    for (size_t i = 0; i < owners_.size(); ++i) {
      const std::vector<uint32_t>& numbers = codebook_.at(tree.nodes[owners_[i]].feature);
      const size_t end = at + size_at(i);
      // A list ascends, so its last code is its largest.
      if (tree.categories[end - 1] >= numbers.size()) fail("A tree has an unknown category.");
      for (; at < end; ++at) stored_[at] = numbers[tree.categories[at]];
    }
    array<int32_t>("categories", stored_.size(),
                   [all = stored_.data()](size_t i) { return all[i]; });
  }

  template <class T, class NumberAt>
  void array(std::string_view key, size_t size, const NumberAt& number_at) {
    writer_.key(key);
    writer_.typed_array<T>(size, number_at);
  }

  ubjson::Writer& writer_;
  const Forest& forest_;
  const Encoding& encoding_;
  const Codebook& codebook_;
  std::vector<int32_t> parents_;
  std::vector<size_t> owners_;  // The nodes that split on categories.
  std::vector<uint32_t> stored_;
};

}  // namespace

std::pair<Encoding, uint64_t> survey(const Forest& forest) {
  TreeHash hash;
  bool fits = true;
  double gain = 0;
  double cover = 0;
  for (const Tree& tree : forest.trees()) {
    hash.add(tree);
    for (const Node& node : tree.nodes) {
      fits &= fits_float32(node);
      gain = std::max(gain, node.gain);
      cover = std::max(cover, node.cover);
    }
    for (const double value : tree.vectors) fits &= static_cast<float>(value) == value;
  }
  return {fits ? Encoding{false, exponent_for(gain), exponent_for(cover)} : Encoding{true},
          hash.value()};
}

void write_trees(ubjson::Writer& writer, const Forest& forest, const Encoding& encoding,
                 const Codebook& codebook) {
  const size_t real = encoding.float64 ? 8 : 4;
  size_t bytes = 0;
  for (const Tree& tree : forest.trees()) {
    const size_t owners = std::min(tree.nodes.size() / 2, tree.categories.size());
    bytes += 700 + tree.nodes.size() * (18 + 4 * real) + tree.vectors.size() * 2 * real;
    bytes += owners * 20 + tree.categories.size() * 4;
  }
  writer.expect(bytes);
  if (encoding.float64) {
    TreeWriter<double>(writer, forest, encoding, codebook).write_all();
  } else {
    TreeWriter<float>(writer, forest, encoding, codebook).write_all();
  }
}

}  // namespace hornbeam
