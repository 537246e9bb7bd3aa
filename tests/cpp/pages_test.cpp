// Training from pages, alone and shared among workers, against training in memory.
#include <condition_variable>
#include <filesystem>
#include <mutex>
#include <thread>

#include "boost/evaluator.h"
#include "boost/trainer.h"
#include "data/pages/bit_packing.h"
#include "support.h"

namespace hornbeam {
namespace {

constexpr size_t kFeatures = 7;
constexpr size_t kPartRows = 900;
constexpr size_t kParts = 4;

// Lets threads stand for workers.
class Meeting {
 public:
  explicit Meeting(size_t workers) : workers_(workers) {}

  Communicator::Transport transport() {
    const auto add = [](auto a, auto b) { return a + b; };
    const auto larger = [](double a, double b) { return std::max(a, b); };
    return {[=](Span<int64_t> values) { reduce(values, add); },
            [=](Span<double> values) { reduce(values, add); },
            [=](Span<double> values) { reduce(values, larger); }};
  }

 private:
  // The last to arrive does the work for all.
  template <class T, class Combine>
  void reduce(Span<T> values, const Combine& combine) {
    std::unique_lock lock(mutex_);
    if (waiting_.size() + 1 < workers_) {
      waiting_.push_back(values.data());
      done_.wait(lock, [&, before = meetings_] { return meetings_ != before; });
      return;
    }
    for (void* other : waiting_) {
      std::transform(values.begin(), values.end(), static_cast<T*>(other), values.begin(), combine);
    }
    for (void* other : waiting_) std::copy(values.begin(), values.end(), static_cast<T*>(other));
    waiting_.clear();
    ++meetings_;
    done_.notify_all();
  }

  size_t workers_;
  size_t meetings_ = 0;
  std::vector<void*> waiting_;
  std::mutex mutex_;
  std::condition_variable done_;
};

struct Rows {
  std::vector<double> values;
  std::vector<double> labels;
};

Rows rows_of(const std::vector<size_t>& parts) {
  Rows rows;
  for (const size_t part : parts) {
    Draw draw(part);
    for (size_t i = 0; i < kPartRows * kFeatures; ++i) {
      rows.values.push_back(draw.below(9) == 0 ? kNaN : draw.shaped(i % kFeatures));
      if (i % kFeatures == 0) rows.labels.push_back(rows.values.back() > draw.normal() ? 1 : 0);
    }
  }
  return rows;
}

// Returns each node's value, and then the AUC.
std::vector<double> train(const Params& params, const TrainingRows& rows, const Targets& targets) {
  std::vector<double> margins(targets.rows());
  const Planes<double> planes{margins.data(), 1, margins.size(), margins.size()};
  Trainer trainer(params, rows, targets, planes);
  std::vector<double> results;
  for (size_t round = 0; round < 2; ++round) {
    const std::vector<Tree> trees = trainer.grow_round({round, params.eta}, 1);
    for (const Node& node : trees[0].nodes) results.push_back(node.value);
  }
  results.push_back(Evaluator(params, targets, {"auc"}).evaluate(planes, 1)[0]);
  return results;
}

// Each partition is a page, and about one page stays in memory.
std::vector<double> train_on_pages(const Params& params, const BinnedMatrix& whole,
                                   const std::vector<size_t>& parts, const Communicator& peers) {
  const std::vector<std::string> folders{std::filesystem::temp_directory_path().string()};
  PagedMatrix pages(whole.blank(0), std::make_shared<PageCache>(folders, 8000));
  Team::run(1, [&](Team& team) {
    for (const size_t part : parts) {
      pages.add(team, whole.encode_like(team, view_of(rows_of({part}).values, kFeatures)));
    }
  });
  const Rows own = rows_of(parts);
  return train(params, {pages.layout(), &pages}, {own.labels, {}, 1, {}, &peers});
}

}  // namespace

TEST_CASE("pages and workers give the trees of memory") {
  const Rows all = rows_of({0, 1, 2, 3});
  std::unique_ptr<BinnedMatrix> whole;
  Team::run(1, [&](Team& team) {
    whole = std::make_unique<BinnedMatrix>(team, view_of(all.values, kFeatures),
                                           Span<const double>(), 100);
  });
  for (const char* method : {"hist", "approx"}) {
    CAPTURE(method);
    Params params;
    params.objective = "binary:logistic";
    params.tree_method = method;
    params.max_bin = 16;
    params.subsample = 0.8;
    const std::vector<double> expected = train(params, {*whole}, {all.labels, {}});
    CHECK(expected.size() > 20);
    CHECK(train_on_pages(params, *whole, {0, 1, 2, 3}, Communicator::alone()) == expected);

    const std::vector<std::vector<size_t>> shares{{1, 3}, {}, {0, 2}};
    Meeting meeting(shares.size());
    std::vector<std::vector<double>> found(shares.size());
    std::vector<std::thread> workers;
    workers.reserve(shares.size());
    for (size_t rank = 0; rank < shares.size(); ++rank) {
      workers.emplace_back([&, rank] {
        const Communicator peers(meeting.transport(), std::vector(kParts, kPartRows), shares[rank]);
        found[rank] = train_on_pages(params, *whole, shares[rank], peers);
      });
    }
    for (std::thread& worker : workers) worker.join();
    for (const std::vector<double>& own : found) CHECK(own == expected);
  }
}

TEST_CASE("packed codes unpack to themselves") {
  on_each_instruction_set([] {
    Draw draw(0);
    for (size_t bits = 1; bits <= 16; ++bits) {
      std::vector<uint16_t> codes(kPackedGroup * (1 + draw.below(9)));
      for (uint16_t& code : codes) code = draw.below(size_t{1} << bits);
      const BitPacking packing(codes.size(), 2, size_t{1} << bits);
      CHECK(8 * packing.packed_bytes() == bits * codes.size());
      std::vector<uint8_t> packed(packing.packed_bytes());
      std::vector<uint16_t> unpacked(codes.size());
      HORNBEAM_DISPATCH(pack)(packing, reinterpret_cast<uint8_t*>(codes.data()), packed.data());
      HORNBEAM_DISPATCH(unpack)(packing, packed.data(),
                                reinterpret_cast<uint8_t*>(unpacked.data()));
      CHECK(unpacked == codes);
    }
  });
}

}  // namespace hornbeam
