#include "tree/exact/sweep.h"

#include "tree/split_score.h"

HORNBEAM_BEGIN_KERNELS
namespace {

constexpr size_t kRising = 0;
constexpr size_t kFalling = 1;
constexpr size_t kWays = 4;
using Wholes = SweepState::Wholes;

// Whether the cut with `sums` on one side has a plain merit above the lane's bar. It needs no
// division, and no penalty can lift a cut that fails it. See split_merit for the formula.
inline bool clears_bar(const Lane& lane, WholeSums sums, double lambda) {
  const double a = static_cast<double>(sums.hessian) + lambda;
  const double contrast = static_cast<double>(sums.gradient) * lane.span - lane.gradient * a;
  return contrast * contrast > lane.bar * a * (lane.span - a);
}

template <size_t kSide, bool kCount>
inline void add_entry(RowRecord record, int lane_bits, size_t place, Lane& lane) {
  WholeSums& sums = lane.sums[kSide];
  int64_t hessian = sums.hessian + static_cast<int64_t>(record.hessian_and_lane >> lane_bits);
  // Two integer stores reach the lane's next load sooner than one vector store does.
  asm("" : "+r"(hessian));
  sums.hessian = hessian;
  sums.gradient += record.gradient;
  if constexpr (kCount) ++sums.rows;
  lane.last[kSide] = static_cast<uint32_t>(place);
}

// Adds entries to their lanes, and returns the place at which it stopped. With kWatch, that is the
// first at which the cut just before the entry clears its lane's bar.
template <size_t kSide, bool kWatch, bool kCount>
[[gnu::noinline]] size_t add_entries_as(const SweepJob& job, const uint32_t* rows, Lane* lanes,
                                        size_t place, size_t end, ptrdiff_t step) {
  const RowRecord* records = job.records;
  const uint32_t* later = rows + step * static_cast<ptrdiff_t>(job.prefetch_entries);
  const double lambda = job.lambda;
  const int bits = job.lane_bits;
  const uint64_t mask = (uint64_t{1} << bits) - 1;
  for (; place != end; place += step) {
    __builtin_prefetch(records + later[place]);
    const RowRecord record = records[rows[place]];
    Lane& lane = lanes[record.hessian_and_lane & mask];
    if (kWatch && __builtin_expect(clears_bar(lane, lane.sums[kSide], lambda), 0)) break;
    add_entry<kSide, kCount>(record, bits, place, lane);
  }
  return place;
}

template <size_t kSide, bool kWatch>
size_t add_entries(const SweepJob& job, const uint32_t* rows, Lane* lanes, size_t place, size_t end,
                   ptrdiff_t step) {
  return job.counts_rows ? add_entries_as<kSide, kWatch, true>(job, rows, lanes, place, end, step)
                         : add_entries_as<kSide, kWatch, false>(job, rows, lanes, place, end, step);
}

// Sums each lane's entries in kWays parts. Neighbouring entries often share a lane, and would
// otherwise each wait for the last one's store.
inline void add_in_ways(const SweepJob& job, const uint32_t* rows, size_t count, ptrdiff_t step,
                        Wholes* ways) {
  const RowRecord* records = job.records;
  const ptrdiff_t ahead = step * static_cast<ptrdiff_t>(job.prefetch_entries);
  const Wholes shifts{static_cast<uint64_t>(job.lane_bits), 0};
  const uint64_t mask = (uint64_t{1} << job.lane_bits) - 1;
  for (; count > 0; count -= kWays) {
#pragma GCC unroll 4
    for (size_t way = 0; way < kWays; ++way, rows += step) {
      __builtin_prefetch(records + rows[ahead]);
      const RowRecord& record = records[*rows];
      ways[(record.hessian_and_lane & mask) * kWays + way] += load<Wholes>(&record) >> shifts;
    }
  }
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
    if (column.absent_is_missing && column.has_missing && column.longest_run < present) {
      sweep<kFalling>(present - 1, present, -1);
    }
    for_each_touched([&](size_t lane) {
      const Lane& sums = state_.lanes[lane];
      const double lambda = job_.lambda;
      if ((column.rising > 0 && clears_bar(sums, sums.sums[kRising], lambda)) ||
          (column.falling > 0 && clears_bar(sums, sums.sums[kFalling], lambda)) ||
          column.missing > 0 ||
          (column.has_missing && state_.best[lane].feature == column.feature)) {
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
    state_.ways.assign(kWays * count, Wholes{});
    for (size_t i = 0; i < count; ++i) {
      const SweptNode& node = job_.nodes[i];
      const Penalty<double>& penalty = node.penalty;
      const Sums<double> total{static_cast<double>(node.total.hessian),
                               static_cast<double>(node.total.gradient)};
      state_.lanes[i].span = total.hessian + 2 * job_.lambda;
      state_.lanes[i].gradient = total.gradient;
      if (total.hessian <= 0) continue;
      // The merit of a split that gains nothing.
      const double score = leaf_score(total, penalty);
      raise_bar(i, std::max(node.rival,
                            penalty.is_plain() ? score * penalty.lambda : score + penalty.lift));
    }
  }

  // The bar stays below the merit by more than float32's rounding, so that every tie is examined.
  void raise_bar(size_t index, double merit) {
    Lane& lane = state_.lanes[index];
    constexpr double kShort = 1 - 0x1p-18;
    const Penalty<double>& penalty = job_.nodes[index].penalty;
    if (!penalty.is_plain()) {
      merit = std::max(
          (kShort * merit - penalty.lift / kShort) * lane.span - lane.gradient * lane.gradient,
          0.0);
    }
    const double root =
        std::max(kShort * std::sqrt(merit) - 0x1p-20 * std::abs(lane.gradient), 0.0);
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

  template <size_t kSide>
  void add_run(size_t place, size_t count, ptrdiff_t step) {
    const size_t lanes = state_.lanes.size();
    if (count >= 4 * kWays * lanes && !job_.counts_rows) {
      const size_t whole = count / kWays * kWays;
      add_in_ways(job_, rows_ + place, whole, step, state_.ways.data());
      for (size_t i = 0; i < lanes; ++i) {
        Wholes sum{};
        for (size_t way = 0; way < kWays; ++way)
          sum += std::exchange(state_.ways[i * kWays + way], Wholes{});
        const WholeSums added{static_cast<int64_t>(sum[0]), static_cast<int64_t>(sum[1])};
        Lane& lane = state_.lanes[i];
        lane.sums[kSide] = lane.sums[kSide] + added;
        lane.last[kSide] = added.is_zero() ? lane.last[kSide] : static_cast<uint32_t>(place);
      }
      place += whole * step;
      count -= whole;
    }
    add_entries<kSide, false>(job_, rows_, state_.lanes.data(), place, place + count * step, step);
  }

  template <size_t kSide>
  void examine_entries(size_t place, size_t count, ptrdiff_t step) {
    const size_t end = place + count * step;
    Lane* lanes = state_.lanes.data();
    while ((place = add_entries<kSide, true>(job_, rows_, lanes, place, end, step)) != end) {
      const RowRecord record = job_.records[rows_[place]];
      const size_t lane = lane_at(place);
      examine(kSide, lane, lanes[lane].sums[kSide], lanes[lane].last[kSide], place);
      add_entry<kSide, false>(record, job_.lane_bits, place, lanes[lane]);
      lanes[lane].sums[kSide].rows += job_.counts_rows ? 1 : 0;
      place += step;
    }
  }

  // No cut falls inside a run of equal values, so a long run is examined once for each lane.
  template <size_t kSide>
  void sweep(size_t place, size_t count, ptrdiff_t step) {
    const size_t long_run = std::max<size_t>(4 * state_.lanes.size(), 128);
    // Most columns can be swept without reading a value, which would be a cache miss.
    if (count == 0) return;
    if (!seeded_ && column_->longest_run == column_->rising + column_->falling) {
      return add_run<kSide>(place, count, step);
    }
    if (column_->longest_run < long_run) return examine_entries<kSide>(place, count, step);
    while (count > 0) {
      const auto run_reaches = [&](size_t n) {
        return values_[place + (n - 1) * step] == values_[place];
      };
      size_t taken = std::min(count, long_run);
      if (taken < long_run || !run_reaches(taken)) {
        examine_entries<kSide>(place, taken, step);
      } else {
        for (size_t beyond = count + 1; beyond - taken > 1;) {
          const size_t middle = (taken + beyond) / 2;
          (run_reaches(middle) ? taken : beyond) = middle;
        }
        examine_run<kSide>(place, taken, step);
      }
      place += taken * step;
      count -= taken;
    }
  }

  template <size_t kSide>
  void examine_run(size_t place, size_t count, ptrdiff_t step) {
    const std::vector<Lane>& lanes = state_.lanes;
    for (size_t i = 0; i < lanes.size(); ++i) {
      state_.before_run[i] = {lanes[i].sums[kSide], lanes[i].last[kSide]};
    }
    add_run<kSide>(place, count, step);
    for (size_t i = 0; i < lanes.size(); ++i) {
      const auto [sums, last] = state_.before_run[i];
      if (last == lanes[i].last[kSide] || !clears_bar(lanes[i], sums, job_.lambda)) continue;
      examine(kSide, i, sums, last, place);
    }
  }

  // The cut between a lane's last entry and its next, at `place`. `sums` are of those passed.
  void examine(size_t side, size_t lane, WholeSums sums, uint32_t last, size_t place) {
    if (last == Lane::kNone && (!seeded_ || side != kFalling)) return;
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
    if (lane == 0) return;
    if (node.allowed != nullptr && node.allowed[column_->feature] == 0) return;
    const WholeSums right = node.total - left;
    const int direction = node.penalty.direction(column_->feature);
    const double merit = node.in_float32 ? merit_in<float>(left, right, node.penalty, direction)
                                         : merit_in<double>(left, right, node.penalty, direction);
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
