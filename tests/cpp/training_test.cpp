// Whole rounds, which take the sanitisers through every stage.
#include "boost/evaluator.h"
#include "boost/trainer.h"
#include "data/libsvm.h"
#include "data/sparse_view.h"
#include "predict/predictor.h"
#include "support.h"
#include "tree/grower.h"
#include "tree/hist/hist_finder.h"

namespace hornbeam {
namespace {

struct Table {
  Table(size_t rows, size_t width, uint64_t seed) : features(width), labels(rows) {
    Draw draw(seed);
    for (double& label : labels) {
      const size_t first = values.size();
      for (size_t j = 0; j < features; ++j) values.push_back(draw.shaped(j % Draw::kShapes));
      label = values[first] + draw.normal() > values.back() / 4 ? 1 : 0;
      if (draw.below(4) == 0) values[first + draw.below(2) % features] = kNaN;
    }
  }

  size_t features;
  std::vector<double> values;
  std::vector<double> labels;
};

// A Table with most of its values zero, and the same in compressed rows.
struct SparseTable : Table {
  SparseTable(size_t rows, size_t width, uint64_t seed) : Table(rows, width, seed) {
    Draw draw(seed);
    for (size_t i = 0; i < values.size(); ++i) {
      const size_t feature = i % width;
      if (draw.below(1 + feature * feature) > 0) values[i] = 0;
      if (feature % 3 == 2 && values[i] != 0) values[i] = 1;
      if (values[i] != 0) {
        indices.push_back(static_cast<int32_t>(feature));
        stored.push_back(values[i]);
      }
      if (feature == 0) labels[i / width] = values[i] + draw.normal() > 0 ? 1 : 0;
      if (feature + 1 == width) starts.push_back(static_cast<int64_t>(stored.size()));
    }
  }

  std::vector<int64_t> starts{0};
  std::vector<int32_t> indices;
  std::vector<double> stored;
};

// Returns the training margins, having checked that the finished model predicts just those.
std::vector<double> train(const RawSource& view, const Table& table, const Params& params,
                          size_t max_bin, int threads) {
  const size_t rows = view.rows();
  const size_t outputs = make_objective(params)->outputs();
  std::unique_ptr<BinnedMatrix> matrix;
  Team::run(threads, [&](Team& team) {
    matrix = std::make_unique<BinnedMatrix>(team, view, Span<const double>(), max_bin);
  });
  std::vector<double> margins(outputs * rows);
  const Planes<double> planes{margins.data(), outputs, rows, rows};
  const Targets targets{table.labels, {}};
  Evaluator evaluator(params, targets, {"auc"});
  const FeatureSource* trained = matrix.get();
  if (params.tree_method == "exact") trained = &view;
  Trainer trainer(params, {*trained}, targets, planes);
  Forest forest(table.features, std::vector<double>(outputs));
  for (size_t round = 0; round < 2; ++round)
    forest.add_round(trainer.grow_round({round, params.eta}, threads));
  CHECK(evaluator.evaluate(planes, threads)[0] > 0.55);

  for (const FeatureSource* source : std::array<const FeatureSource*, 2>{&view, trained}) {
    std::vector<double> predicted(margins.size());
    Team::run(threads, [&](Team& team) {
      Predictor(forest, 0, 2).add_to(team, *source, {predicted.data(), outputs, rows, rows});
    });
    CHECK((predicted == margins));
  }
  return margins;
}

}  // namespace

TEST_CASE("training agrees with prediction, on any threads and instruction set") {
  const std::vector<std::pair<size_t, size_t>> shapes{{301, 1}, {3001, 90}, {70001, 7}};
  for (size_t trial = 0; trial < 12; ++trial) {
    CAPTURE(trial);
    const Table table(shapes[trial % 3].first, shapes[trial % 3].second, trial);
    Params params;
    params.objective = trial % 2 == 0 ? "binary:logistic" : "reg:squarederror";
    if (trial % 4 == 1) {
      params.objective = "multi:softprob";
      params.num_class = 3;
      params.multi_strategy = trial == 1 ? "one_output_per_tree" : "multi_output_tree";
    } else if (trial % 4 == 2) {
      params.grow_policy = "lossguide";
      params.max_depth = 0;
      params.max_leaves = 90;
    } else if (trial % 4 == 3) {
      params.subsample = params.colsample_bytree = params.colsample_bynode = 0.8;
      params.lambda = params.min_child_weight = 0;
    }
    const size_t max_bin = trial % 5 == 0 ? 700 : 256;
    const DenseView view = view_of(table.values, table.features);
    const std::vector<double> expected = train(view, table, params, max_bin, 1);
    on_each_instruction_set([&] { CHECK((train(view, table, params, max_bin, 5) == expected)); });
  }
}

TEST_CASE("each method trains alike on sparse and dense rows") {
  const std::vector<std::pair<size_t, size_t>> shapes{{101, 3}, {3001, 60}, {40001, 12}};
  for (size_t trial = 0; trial < 24; ++trial) {
    CAPTURE(trial);
    SparseTable table(shapes[trial % 3].first, shapes[trial % 3].second, trial);
    const bool absent_is_missing = trial >= 12;
    if (absent_is_missing) std::replace(table.values.begin(), table.values.end(), 0.0, kNaN);
    Params params;
    params.objective = "binary:logistic";
    params.tree_method = std::array{"hist", "exact", "approx", "approx"}[trial % 4];
    params.proposal = trial % 4 == 3 ? "local" : "global";
    params.max_bin = 20;
    params.min_child_samples = trial % 7 < 3 ? 9 : 0;
    params.step = trial % 7 == 1 ? "gradient" : "newton";
    params.sampling_method = trial % 2 == 0 ? "gradient_based" : "uniform";
    if (trial % 5 < 2) {
      params.grow_policy = "lossguide";
      params.max_depth = 0;
      params.max_leaves = 50;
      params.subsample = params.colsample_bytree = params.colsample_bynode = 0.9;
    }
    const std::vector<double> expected =
        train(view_of(table.values, table.features), table, params, 300, 1);
    const SparseView<double> view(
        {table.features, table.starts, table.indices.data(), table.stored.data()},
        absent_is_missing);
    on_each_instruction_set([&] { CHECK((train(view, table, params, 300, 3) == expected)); });
  }
}

TEST_CASE("every loss trains, and its metric improves") {
  Table table(203, 4, 3);
  std::vector<int64_t> queries(203);
  for (size_t i = 0; i < queries.size(); ++i) queries[i] = static_cast<int64_t>(i * i % 311 % 7);
  for (const ObjectiveSpec& spec : objective_specs()) {
    CAPTURE(spec.name);
    Params params;
    params.objective = spec.name;
    params.num_class = spec.labels == "class" ? 2 : 0;
    params.quantile_alpha = params.expectile_alpha = {0.2, 0.7};
    params.min_child_weight = 0.01;
    std::vector<double> labels = table.labels;
    const bool is_positive = spec.name == "reg:gamma" || spec.name.find("survival") == 0;
    for (double& label : labels) label += is_positive ? 1 : 0;
    labels.resize(2 * queries.size(), 2);
    const Targets targets{
        {labels.data(), queries.size()}, {}, spec.labels == "bounds" ? 2U : 1U, queries};
    const size_t outputs = make_objective(params)->outputs();
    std::vector<double> margins(outputs * queries.size());
    const Planes<double> planes{margins.data(), outputs, queries.size(), queries.size()};
    params.tree_method = "exact";
    const DenseView view = view_of(table.values, table.features);
    Evaluator evaluator(params, targets, {spec.default_metric});
    const double before = evaluator.evaluate(planes, 1)[0];
    Trainer trainer(params, {view}, targets, planes);
    for (size_t round = 0; round < 3; ++round) trainer.grow_round({round, 0.3}, 1);
    CHECK((evaluator.evaluate(planes, 1)[0] > before) == (spec.labels == "grade"));
  }
}

TEST_CASE("any LIBSVM text gives well-formed rows or an error") {
  const std::vector<std::string> words{"1",  " ", " 2:3", " 0:",   "\n1",
                                       "\r", ":", "#",    " qid:", "-"};
  Draw draw(2);
  size_t entries = 0;
  Team::run(1, [&](Team& team) {
    for (int trial = 0; trial < 5000; ++trial) {
      std::string text = "1";
      for (size_t i = draw.below(7); i > 0; --i) text += words[draw.below(words.size())];
      // Without a terminator, so that the sanitiser sees any read past the end.
      const std::vector<char> bytes(text.begin(), text.end());
      try {
        const LibsvmTable table = parse_libsvm(team, {bytes.data(), bytes.size()}, 100);
        REQUIRE(table.starts.size() == table.labels.size() + 1);
        REQUIRE(table.starts.back() == table.features.size());
        entries += table.values.size();
      } catch (const std::invalid_argument& error) {
        REQUIRE(std::string(error.what()).find("line") != std::string::npos);
      }
    }
  });
  CHECK(entries > 100);
}

TEST_CASE("a tree is the same without the memory to subtract histograms") {
  const Table table(1000, 20, 1);
  std::vector<Gradient> rows;
  rows.reserve(table.labels.size());
  for (const double label : table.labels) rows.push_back({1, static_cast<float>(0.5 - label)});
  const Gradients gradients{rows, {1, 1}, {1, 0.5}, {}, 1};
  const Params params;
  std::vector<std::vector<double>> margins;
  Team::run(2, [&](Team& team) {
    const BinnedMatrix matrix(team, view_of(table.values, table.features), {}, 256);
    for (const size_t bytes : {0, 100'000, 100'000'000}) {
      HistFinder finder(matrix, params, bytes);
      const Sampler sampler(params, table.features, Random(0));
      const Planes<double> planes{margins.emplace_back(rows.size()).data(), 1, rows.size(), 0};
      grow_tree(team, finder, {params, {}, {&gradients, 1}, sampler, {0.3}, false, planes});
    }
  });
  CHECK((margins[0] == margins[2]));
  CHECK((margins[1] == margins[2]));
}

TEST_CASE("a forest accepts only trees that can be walked") {
  const std::vector<double> values{1, kNaN, -1, 0};
  Draw draw(1);
  size_t accepted = 0;
  for (int trial = 0; trial < 20000; ++trial) {
    Tree tree{std::vector<Node>(draw.below(6)), draw.below(9) / 8};
    for (Node& node : tree.nodes) {
      if (draw.below(3) > 0) continue;
      node.left = static_cast<int32_t>(draw.below(7)) - 2;
      node.right = node.left + static_cast<int32_t>(draw.below(3));
      node.feature = static_cast<uint32_t>(draw.below(3));
    }
    Forest forest(2, {0});
    try {
      forest.add_round({tree});
    } catch (const std::invalid_argument&) {
      REQUIRE(forest.trees().empty());
      continue;
    }
    accepted += tree.nodes.size() > 1 ? 1 : 0;
    std::array<double, 2> margins{};
    Team::run(1, [&](Team& team) {
      Predictor(forest, 0, 1).add_to(team, view_of(values, 2), {margins.data(), 1, 2, 2});
    });
  }
  CHECK(accepted > 10);
}

}  // namespace hornbeam
