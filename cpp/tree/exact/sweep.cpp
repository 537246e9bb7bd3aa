#include "tree/exact/sweep.h"

#include "tree/split_score.h"

HORNBEAM_BEGIN_KERNELS
namespace {

constexpr size_t kRising = 0;
constexpr size_t kFalling = 1;

// Whether the cut with `sums` on one side has a plain merit above the lane's bar. It needs no
// division, and no penalty can lift a cut that fails it. See split_merit for the formula.
inline bool clears_bar(const Lane& lane, WholeSums sums, double lambda) {
  const double a = static_cast<double>(sums.hessian) + lambda;
  const double contrast = static_cast<double>(sums.gradient) * lane.span - lane.gradient * a;
  return contrast * contrast > lane.bar * a * (lane.span - a);
}

template <class Real>
double merit_in(WholeSums left, WholeSums right, const Penalty<double>& wide) {
  const Penalty<Real> penalty = wide.as<Real>();
  const Sums<Real> a{static_cast<Real>(left.hessian), static_cast<Real>(left.gradient)};
  const Sums<Real> b{static_cast<Real>(right.hessian), static_cast<Real>(right.gradient)};
  return wide.is_plain() ? split_merit<true>(a, b, penalty) : split_merit<false>(a, b, penalty);
}

class Sweeper {
 public:
  Sweeper(const SweepJob& job, SweepState& state) : job_(job), state_(state) {
    if (state.lanes.empty()) open_lanes();
  }

  void scan(const SortedColumn& column) {
    column_ = &column;
    rows_ = job_.blocks.rows(column);
    values_ = job_.blocks.values(column);
    const uint32_t present = column.rising + column.falling;
    if (column.missing > 0) {
      add_run<kRising>(present, column.missing, 1);
      for_each_touched([&](size_t lane) { seed_with_missing(lane); });
      seeded_ = true;
      sweep<kRising>(0, column.rising, 1);
      sweep<kFalling>(column.rising, column.falling, 1);
      seeded_ = false;
      for_each_touched([&](size_t lane) { clear(lane); });
    }
    sweep<kRising>(0, column.rising, 1);
    sweep<kFalling>(column.rising, column.falling, 1);
    if (column.absent_is_missing && column.has_missing && values_[0] != values_[present - 1]) {
      sweep<kFalling>(present - 1, present, -1);
    }
    for_each_touched([&](size_t lane) {
      const Lane& sums = state_.lanes[lane];
      const double lambda = job_.penalty.lambda;
      if ((column.rising > 0 && clears_bar(sums, sums.sums[kRising], lambda)) ||
          (column.falling > 0 && clears_bar(sums, sums.sums[kFalling], lambda)) ||
          column.missing > 0 || (column.has_missing && state_.best[lane].feature == column.feature)) {
        finish(lane);
      }
      clear(lane);
    });
  }

 private:
  void open_lanes() {
    const size_t count = job_.nodes.size();
    state_.lanes.resize(count);
    state_.best.assign(count, {});
    state_.missing.assign(count, {});
    state_.before_run.resize(count);
    const Penalty<double>& penalty = job_.penalty;
    for (size_t i = 0; i < count; ++i) {
      const SweptNode& node = job_.nodes[i];
      const Sums<double> total{static_cast<double>(node.total.hessian),
                               static_cast<double>(node.total.gradient)};
      state_.lanes[i].span = total.hessian + 2 * penalty.lambda;
      state_.lanes[i].gradient = total.gradient;
      if (total.hessian <= 0) continue;
      // The merit of a split that gains nothing.
      const double score = leaf_score(total, penalty);
      raise_bar(i, std::max(node.rival, penalty.is_plain() ? score * penalty.lambda : score));
    }
  }

  // The bar stays below the merit by more than float32's rounding, so that every tie is examined.
  void raise_bar(size_t index, double merit) {
    Lane& lane = state_.lanes[index];
    constexpr double kShort = 1 - 0x1p-18;
    if (!job_.penalty.is_plain()) {
      merit = std::max(kShort * merit * lane.span - lane.gradient * lane.gradient, 0.0);
    }
    const double root = std::max(kShort * std::sqrt(merit) - 0x1p-20 * std::abs(lane.gradient), 0.0);
    lane.bar = std::max(lane.bar, root * root);
  }

  size_t lane_at(size_t place) const {
    return job_.records[rows_[place]].hessian_and_lane & ((uint64_t{1} << job_.lane_bits) - 1);
  }

  // Calls visit(lane) at least once for each lane that has an entry in the column.
  template <class Visitor>
  void for_each_touched(const Visitor& visit) const {
    const size_t lanes = state_.lanes.size();
    const size_t entries = column_->size();
    if (lanes <= entries) {
      for (size_t lane = 0; lane < lanes; ++lane) visit(lane);
    } else {
      for (size_t place = 0; place < entries; ++place) visit(lane_at(place));
    }
  }

  void seed_with_missing(size_t index) {
    Lane& lane = state_.lanes[index];
    lane.sums[kFalling] = state_.missing[index] = lane.sums[kRising];
    lane.last[kRising] = Lane::kNone;
  }

  void clear(size_t index) {
    state_.lanes[index].sums = {};
    state_.lanes[index].last = {Lane::kNone, Lane::kNone};
  }

  // Calls visit(lane, place) for some entries, and then adds each to its lane.
  template <size_t kSide, class Visitor>
  void add_entries(size_t place, size_t count, ptrdiff_t step, const Visitor& visit) {
    const RowRecord* records = job_.records;
    const uint32_t* rows = rows_;
    const uint32_t* later = rows + step * static_cast<ptrdiff_t>(job_.prefetch_entries);
    Lane* lanes = state_.lanes.data();
    const int bits = job_.lane_bits;
    const uint64_t mask = (uint64_t{1} << bits) - 1;
    for (const size_t end = place + count * step; place != end; place += step) {
      __builtin_prefetch(records + later[place]);
      const RowRecord record = records[rows[place]];
      Lane& lane = lanes[record.hessian_and_lane & mask];
      const WholeSums sums = lane.sums[kSide];
      visit(lane, sums, place);
      int64_t hessian = sums.hessian + static_cast<int64_t>(record.hessian_and_lane >> bits);
      // Two integer stores reach the lane's next load sooner than one vector store does.
      asm("" : "+r"(hessian));
      lane.sums[kSide] = {hessian, sums.gradient + record.gradient};
      lane.last[kSide] = static_cast<uint32_t>(place);
    }
  }

  template <size_t kSide>
  void add_run(size_t place, size_t count, ptrdiff_t step) {
    add_entries<kSide>(place, count, step, [](const Lane&, WholeSums, size_t) {});
  }

  // No cut falls inside a run of equal values, so a long run is examined once for each lane.
  template <size_t kSide>
  void sweep(size_t place, size_t count, ptrdiff_t step) {
    const size_t long_run = std::max<size_t>(4 * state_.lanes.size(), 64);
    const double lambda = job_.penalty.lambda;
    for (bool first = !seeded_; count > 0; first = false) {
      const auto run_reaches = [&](size_t n) { return values_[place + (n - 1) * step] == values_[place]; };
      size_t taken = std::min(count, long_run);
      if (!run_reaches(taken) || (taken < long_run && !first)) {
        add_entries<kSide>(place, taken, step, [&](const Lane& lane, WholeSums sums, size_t at) {
          if (__builtin_expect(clears_bar(lane, sums, lambda), 0)) {
            examine(kSide, &lane - state_.lanes.data(), sums, lane.last[kSide], at);
          }
        });
      } else {
        if (run_reaches(count)) taken = count;
        for (size_t beyond = count; beyond - taken > 1;) {
          const size_t middle = (taken + beyond) / 2;
          (run_reaches(middle) ? taken : beyond) = middle;
        }
        first ? add_run<kSide>(place, taken, step) : add_later_run<kSide>(place, taken, step);
      }
      place += taken * step;
      count -= taken;
    }
  }

  template <size_t kSide>
  void add_later_run(size_t place, size_t count, ptrdiff_t step) {
    const std::vector<Lane>& lanes = state_.lanes;
    for (size_t i = 0; i < lanes.size(); ++i) {
      state_.before_run[i] = {lanes[i].sums[kSide], lanes[i].last[kSide]};
    }
    add_run<kSide>(place, count, step);
    for (size_t i = 0; i < lanes.size(); ++i) {
      const auto [sums, last] = state_.before_run[i];
      if (last == lanes[i].last[kSide] || !clears_bar(lanes[i], sums, job_.penalty.lambda)) continue;
      examine(kSide, i, sums, last, place);
    }
  }

  // The cut between a lane's last entry and its next, at `place`. `sums` are of those passed.
  [[gnu::noinline]] void examine(size_t side, size_t lane, WholeSums sums, uint32_t last,
                                 size_t place) {
    if (last == Lane::kNone && !(seeded_ && side == kFalling)) return;
    const double passed = last == Lane::kNone ? kNaN : values_[last];
    if (passed == values_[place]) return;
    const Missing missing = missing_on((side == kRising) == seeded_);
    if (side == kRising) {
      consider(lane, sums, passed, values_[place], missing);
    } else {
      consider(lane, job_.nodes[lane].total - sums, values_[place], passed, missing);
    }
  }

  Missing missing_on(bool left) const {
    if (!column_->has_missing) return Missing::kNoneInData;
    return left ? Missing::kLeft : Missing::kRight;
  }

  // The cuts that no sweep passes: those next to the absent rows.
  [[gnu::noinline]] void finish(size_t index) {
    const Lane& lane = state_.lanes[index];
    const bool has_rising = lane.last[kRising] != Lane::kNone;
    const bool has_falling = lane.last[kFalling] != Lane::kNone && !column_->absent_is_missing;
    WholeSums missing = std::exchange(state_.missing[index], {});
    if (!has_rising && !has_falling && missing.is_zero()) return;
    const WholeSums below = lane.sums[kRising];
    const WholeSums above = has_falling ? lane.sums[kFalling] : WholeSums{};
    WholeSums zeros = job_.nodes[index].total - below - above - missing;
    if (column_->absent_is_missing) std::swap(zeros, missing);

    const auto cut = [&](WholeSums left, double low, double high) {
      consider(index, left, low, high, missing_on(false));
      if (missing.is_zero() || std::isnan(high)) return;
      consider(index, left + missing, low, high, Missing::kLeft);
    };
    const double least_above = has_falling ? values_[lane.last[kFalling]] : kNaN;
    if (has_rising) cut(below, values_[lane.last[kRising]], zeros.is_zero() ? least_above : 0);
    if (!zeros.is_zero()) cut(below + zeros, 0, least_above);

    ColumnCut& best = state_.best[index];
    if (column_->has_missing && missing.is_zero() && best.feature == column_->feature) {
      best.missing = Missing::kNoneInNode;
    }
  }

  void consider(size_t lane, WholeSums left, double low, double high, Missing missing) {
    const SweptNode& node = job_.nodes[lane];
    if (node.allowed != nullptr && node.allowed[column_->feature] == 0) return;
    const WholeSums right = node.total - left;
    const double merit = node.in_float32 ? merit_in<float>(left, right, job_.penalty)
                                         : merit_in<double>(left, right, job_.penalty);
    ColumnCut& best = state_.best[lane];
    if (!(merit > 0) || merit < best.merit) return;
    const ColumnCut cut{merit, column_->feature, missing, low, high, left};
    if (merit == best.merit && !wins_tie(cut, best)) return;
    if (!std::isnan(high) && !column_->separates(low, high)) return;
    best = cut;
    raise_bar(lane, merit);
  }

  bool wins_tie(const ColumnCut& cut, const ColumnCut& best) const {
    if (cut.feature != best.feature) return cut.feature < best.feature;
    const bool left = cut.missing == Missing::kLeft;
    if (left != (best.missing == Missing::kLeft)) return !left;
    const bool highest = left || (job_.ties_go_high && !column_->has_missing);
    return highest ? cut.low > best.low : cut.low < best.low;
  }

  const SweepJob& job_;
  SweepState& state_;
  const SortedColumn* column_ = nullptr;
  const uint32_t* rows_ = nullptr;
  const double* values_ = nullptr;
  // Whether the sums start from the column's listed missing values, which then go with them.
  bool seeded_ = false;
};

}  // namespace

void sweep_columns(const SweepJob& job, Span<const SortedColumn> columns, SweepState& state) {
  Sweeper sweeper(job, state);
  for (const SortedColumn& column : columns) {
    const auto wants = [&](const SweptNode& node) {
      return node.allowed == nullptr || node.allowed[column.feature] != 0;
    };
    if (std::any_of(job.nodes.begin() + 1, job.nodes.end(), wants)) sweeper.scan(column);
  }
}

HORNBEAM_END_KERNELS
