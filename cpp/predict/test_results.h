// For a tile of rows, the set that passes each of a SieveForest's tests.
//
// Most features' rows are put in their bins, and the bins are then accumulated from the top. With
// few cuts, it is faster to compare all the rows with each.
#pragma once

#include <array>
#include <optional>

#include "data/binned_matrix.h"
#include "predict/column_reader.h"
#include "predict/row_set.h"
#include "predict/sieve_forest.h"

HORNBEAM_BEGIN_KERNELS

// Values are compared as T.
template <class Set, class T>
class TestResults {
 public:
  TestResults(const FlatForest& flat, const SieveForest& sieve, const FeatureSource& source)
      : flat_(flat),
        sieve_(sieve),
        source_(source),
        binned_(dynamic_cast<const BinnedMatrix*>(&source)),
        sets_(sieve.tests) {
    sets_[SieveForest::kNever].clear();
    if (binned_ != nullptr) {
      translations_.resize(sieve.features.size());
    } else if (!source.absent()) {
      reader_.emplace(source, Set::kRows);
    }
  }

  void load(size_t first_row, size_t rows) {
    missing_.clear();
    if (binned_ != nullptr) {
      for (size_t slot = 0; slot < sieve_.features.size(); ++slot) {
        load_codes(slot, first_row, rows);
      }
    } else if (reader_) {
      reader_->for_each_column(
          first_row, rows, flat_.used_features,
          [&](size_t slot, const T* values) { load_column(sieve_.features[slot], values, rows); });
    } else {
      load_sparse(first_row, rows);
    }
    has_missing_ = !missing_.is_empty();
    if (!has_missing_) return;
    for (const SieveFeature& feature : sieve_.features) repeat_with_missing(feature);
  }

  // Bits past the rows that were loaded mean nothing.
  const Set* sets() const { return sets_.data(); }
  // For each of the trees' tests, the place of its set.
  const SetPlace* places() const {
    return (has_missing_ ? sieve_.results_with_missing : sieve_.results).data();
  }

 private:
  // A comparison costs a vector for each cut, and finding bins a few instructions for each row.
  template <class Value>
  static bool compares(const SieveFeature& feature) {
    return feature.sets.empty() && feature.cuts() <= 2 * kLanes<Value>;
  }

  Set* bins_of(const SieveFeature& feature) const { return &sets_[feature.first_test]; }

  void clear_bins(const SieveFeature& feature) const {
    std::memset(bins_of(feature), 0, (feature.cuts() + 2) * sizeof(Set));
  }

  static size_t bin_of(const SieveFeature& feature, double value) {
    if (std::isnan(value)) return feature.missing_bin();
    const T rounded = rounded_to<T>(value);
    const T* cuts = feature.cut_table<T>().cuts.data();
    size_t bin = 0;
    for (size_t count = feature.cuts() + 1; count > 1; count -= count / 2) {
      bin += cuts[bin + count / 2 - 1] <= rounded ? count / 2 : 0;
    }
    return bin;
  }

  // Row by row, neighbours in one bin would wait for each other's byte.
  template <class BinOf>
  void fill_bins(const SieveFeature& feature, size_t rows, const BinOf& bin_of_row) const {
    clear_bins(feature);
    uint8_t* bytes = bins_of(feature)->bytes();
    for (size_t bit = 0; bit < 8; ++bit) {
      const uint8_t mask = 1U << bit;
      const size_t count = (rows + 7 - bit) / 8;
#pragma GCC unroll 4
      for (size_t byte = 0; byte < count; ++byte) {
        bytes[bin_of_row(8 * byte + bit) * sizeof(Set) + byte] |= mask;
      }
    }
  }

  // Puts the rows that are in no bin in that of a sparse source's absent value.
  void add_absent(const SieveFeature& feature) const {
    Set* bins = bins_of(feature);
    Set stored{};
    for (size_t bin = 0; bin <= feature.missing_bin(); ++bin) stored.add(bins[bin]);
    bins[bin_of(feature, source_.absent().value_or(0))].add(~stored);
  }

  // Turns the rows of each bin into the results of the tests.
  void accumulate(const SieveFeature& feature) {
    Set* bins = bins_of(feature);
    Set* result = bins + feature.missing_bin();
    missing_.add(*result);
    for (const std::vector<uint32_t>& members : feature.sets) {
      Set rows{};
      for (const uint32_t bin : members) rows.add(bins[bin]);
      (++result)->assign(rows);
    }
    Set higher{};
    for (size_t bin = feature.cuts(); bin > 0; --bin) {
      higher.add(bins[bin]);
      bins[bin].assign(higher);
    }
  }

  void repeat_with_missing(const SieveFeature& feature) {
    Set* results = bins_of(feature);
    Set* repeat = results + feature.first_repeat();
    for (const uint32_t test : feature.repeated) {
      (repeat++)->assign(results[test] | results[feature.missing_bin()]);
    }
  }

  void load_column(const SieveFeature& feature, const T* values, size_t rows) {
    const CutTable<T>& table = feature.cut_table<T>();
    if (compares<T>(feature)) {
      Set* bins = bins_of(feature);
      clear_bins(feature);
      for (size_t i = 0; i < table.count; ++i) {
        const T cut = table.cuts[i];
        select_rows(bins[i + 1], values, rows, [&](Vec<T> x) { return x >= cut; });
      }
      // NOLINTNEXTLINE(misc-redundant-expression): true for NaN alone.
      select_rows(bins[feature.missing_bin()], values, rows, [&](Vec<T> x) { return x != x; });
      return missing_.add(bins[feature.missing_bin()]);
    }
    if (feature.missing_bin() <= UINT16_MAX) {
      std::array<uint16_t, Set::kRows> bins;
      find_bins(table, Span<const T>(values, rows), bins.data());
      fill_bins(feature, rows, [&](size_t row) { return bins[row]; });
    } else {
      fill_bins(feature, rows, [&](size_t row) { return bin_of(feature, values[row]); });
    }
    accumulate(feature);
  }

  void load_sparse(size_t first_row, size_t rows) {
    for (const SieveFeature& feature : sieve_.features) clear_bins(feature);
    entries_.clear();
    source_.list_entries(first_row, rows, flat_.slots(), entries_);
    for (const Entry& entry : entries_) {
      const SieveFeature& feature = sieve_.features[entry.slot];
      bins_of(feature)[bin_of(feature, entry.value)].add_row(entry.row);
    }
    for (const SieveFeature& feature : sieve_.features) {
      add_absent(feature);
      accumulate(feature);
    }
  }

  void load_codes(size_t slot, size_t first_row, size_t rows) {
    const SieveFeature& feature = sieve_.features[slot];
    const BinnedFeature& column = binned_->feature(flat_.used_features[slot]);
    std::vector<uint32_t>& translation = translations_[slot];
    if (column.listed) {
      const BinnedMatrix::List list = binned_->list(column, first_row, rows);
      clear_bins(feature);
      for (size_t i = 0; i < list.rows.size(); ++i) {
        const size_t bin = bin_of(feature, column.least_value(list.codes[i]));
        bins_of(feature)[bin].add_row(list.rows[i] - first_row);
      }
      add_absent(feature);
      return accumulate(feature);
    }
    if (binned_->code_bytes() == 1 && column.levels == 0 && compares<uint8_t>(feature)) {
      if (translation.empty()) translation = least_codes(feature, column);
      const uint8_t* codes = binned_->column<uint8_t>(column.index);
      return compare_codes(feature, column, translation, codes + first_row, rows);
    }
    for (size_t code = translation.size(); code <= column.bins(); ++code) {
      translation.push_back(bin_of(feature, column.least_value(code)));
    }
    binned_->with_codes(column, [&](const auto* codes) {
      fill_bins(feature, rows, [bins = translation.data(), from = codes + first_row](size_t row) {
        return bins[from[row]];
      });
    });
    accumulate(feature);
  }

  // For each cut, the least of a binned column's codes that is not below it.
  static std::vector<uint32_t> least_codes(const SieveFeature& feature, const FeatureBins& column) {
    std::vector<uint32_t> codes;
    for (size_t i = 0; i < feature.cuts(); ++i) {
      const T cut = feature.cut_table<T>().cuts[i];
      const auto is_below = [&](double value) { return rounded_to<T>(value) < cut; };
      const auto first = std::partition_point(column.cuts.begin(), column.cuts.end(), is_below);
      codes.push_back(is_below(column.least) ? first - column.cuts.begin() + 1 : 0);
    }
    return codes;
  }

  void compare_codes(const SieveFeature& feature, const FeatureBins& column,
                     const std::vector<uint32_t>& least_codes, const uint8_t* codes, size_t rows) {
    const auto select_from = [&](size_t least, Set& set) {
      if (least >= column.codes()) return;
      const auto code = static_cast<uint8_t>(least);
      select_rows(set, codes, rows, [&](Vec<uint8_t> x) { return x >= code; });
    };
    Set* bins = bins_of(feature);
    Set& missing = bins[feature.missing_bin()];
    clear_bins(feature);
    select_from(column.bins(), missing);
    for (size_t i = 0; i < least_codes.size(); ++i) select_from(least_codes[i], bins[i + 1]);
    for (size_t i = 0; i < least_codes.size() && column.has_missing; ++i) {
      bins[i + 1].assign(bins[i + 1] & ~missing);
    }
    missing_.add(missing);
  }

  const FlatForest& flat_;
  const SieveForest& sieve_;
  const FeatureSource& source_;
  const BinnedMatrix* binned_;
  Buffer<Set> sets_;
  Set missing_;  // The rows that lack any feature.
  bool has_missing_ = false;
  std::optional<ColumnReader<T>> reader_;
  std::vector<Entry> entries_;
  // By slot, for a binned column: each code's bin, or if it is compared, its least_codes.
  std::vector<std::vector<uint32_t>> translations_;
};

HORNBEAM_END_KERNELS
