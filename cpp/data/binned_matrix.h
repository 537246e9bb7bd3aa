// Feature values reduced to the codes of their bins, stored a column at a time.
#pragma once

#include <memory>
#include <vector>

#include "base/buffer.h"
#include "data/cuts.h"
#include "data/feature_source.h"

namespace hornbeam {

// Codes 0 to bins() - 1 are bins of values. The code bins() means missing.
struct FeatureBins {
  Cuts cuts;
  double least = 0;     // Of the values that the cuts were chosen for.
  uint32_t levels = 0;  // A categorical feature has a bin for each of these, and no cuts.
  bool has_missing = false;

  size_t bins() const { return levels > 0 ? levels : cuts.size() + 1; }
  // Such a feature has four-byte codes, and no part in histograms.
  bool has_many_levels() const { return levels > 0 && codes() > 256; }
  size_t codes() const { return bins() + (has_missing ? 1 : 0); }
  size_t code_of(double value) const;
  // NaN for the missing code.
  double least_value(size_t code) const;
  // Sets the cuts from a sketch, or to another feature's.
  void cut(const FeatureSketch& sketch, size_t max_bin);
  void cut_as(const FeatureBins& other);
  // The threshold that sends bins 0 to `bin` left.
  double threshold_after(size_t bin) const;
};

// A full column has a code for every row. A listed one has codes for the rows that a sparse source
// stored, and the others have the code of its absent value.
struct BinnedFeature : FeatureBins {
  uint32_t index = 0;
  bool listed = true;
  size_t start = 0;  // Among the bytes of the full columns, or the codes of the listed ones.
  size_t entries = 0;
};

// As a FeatureSource, it gives the least value of each cell's bin. That value falls on the same
// side as the original of every threshold for which separates() holds.
class BinnedMatrix final : public FeatureSource {
 public:
  // Cuts at the source's own weighted quantiles. `weights` may be empty.
  BinnedMatrix(Team& team, const RawSource& source, Span<const double> weights, size_t max_bin);
  // Takes the cuts of another matrix.
  BinnedMatrix(Team& team, const RawSource& source, const BinnedMatrix& reference);

  // Some rows of another matrix, which must ascend.
  BinnedMatrix(Team& team, const BinnedMatrix& whole, Span<const int64_t> rows);
  // A layout, which has no codes: these features, in ascending order, of so many rows like
  // `sample`.
  BinnedMatrix(const RawSource& sample, size_t rows, std::vector<BinnedFeature> features);

  // The source's rows under this matrix's features, stored as this one stores them.
  BinnedMatrix encode_like(Team& team, const RawSource& source) const;
  // The same features, with room for their full columns.
  BinnedMatrix blank(size_t rows) const;

  size_t rows() const override { return rows_; }
  size_t features() const override { return slots_->size(); }
  size_t entries() const override { return entries_; }
  bool fits_float32() const override { return false; }
  void read(const Tile<float>& tile) const override;
  void read(const Tile<double>& tile) const override;
  std::optional<double> absent() const override { return absent_; }
  void list_entries(size_t first_row, size_t rows, const FeatureSlots& wanted,
                    std::vector<Entry>& entries) const override;

  // The features that have any entry, in order.
  Span<const BinnedFeature> stored() const { return {stored_.data() + 1, stored_.size() - 1}; }
  const BinnedFeature& feature(size_t index) const { return stored_[(*slots_)[index]]; }
  bool separates(size_t index, double threshold) const;
  // Counts changes to the cuts and codes.
  size_t version() const { return version_; }

  // Calls visit(Code{}) with the type of full columns' codes: one byte, unless one needs two.
  template <class Visitor>
  void with_code_type(const Visitor& visit) const {
    if (code_bytes_ == 1) {
      visit(uint8_t{});
    } else {
      visit(uint16_t{});
    }
  }
  size_t code_bytes() const { return code_bytes_; }
  size_t code_bytes_of(const BinnedFeature& full) const {
    return full.has_many_levels() ? 4 : code_bytes_;
  }
  template <class Code>
  const Code* column(size_t index) const {
    return full_codes<Code>(feature(index));
  }
  // Calls visit(codes) with a full column's codes, whatever their type.
  template <class Visitor>
  void with_codes(const BinnedFeature& feature, const Visitor& visit) const {
    if (feature.has_many_levels()) return visit(full_codes<uint32_t>(feature));
    with_code_type([&](auto code) { visit(this->full_codes<decltype(code)>(feature)); });
  }

  struct List {
    Span<const uint32_t> rows;
    const uint16_t* codes;
  };
  // A listed feature's entries in some consecutive rows.
  List list(const BinnedFeature& feature, size_t first_row, size_t rows) const;
  size_t absent_code(const BinnedFeature& feature) const {
    return feature.code_of(absent_.value_or(0));
  }
  // Sets codes[offset] to a listed feature's code in row first_row + offset, for each of the
  // ascending offsets. Other codes between the first and the last may be overwritten.
  void look_up(const BinnedFeature& feature, size_t first_row, Span<const uint16_t> offsets,
               uint16_t* codes) const;

 private:
  friend class PagedMatrix;
  friend class PageReader;
  friend class Proposal;
  BinnedMatrix() = default;

  template <class Code>
  Code* full_codes(const BinnedFeature& feature) const {
    return reinterpret_cast<Code*>(&codes_[feature.start]);
  }
  // Calls visit(row - first_row, code) for each stored code.
  template <class Visitor>
  void for_each_code(const BinnedFeature& feature, size_t first_row, size_t rows,
                     const Visitor& visit) const;

  // Makes a stored feature, without cuts, for each feature or column.
  void declare(const RawSource& source, const std::optional<SparseColumns>& columns);
  void encode(Team& team, const RawSource& source, std::optional<SparseColumns>& columns);
  void index_features(size_t width);
  void choose_storage();
  void allocate_full_columns();
  template <class T>
  void encode_tiles(Team& team, const FeatureSource& source);
  void encode_lists(Team& team, SparseColumns& columns);

  size_t rows_ = 0;
  size_t entries_ = 0;
  std::optional<double> absent_;
  size_t version_ = 0;
  // Each feature's place in stored_, whose first element stands for those with no entry.
  std::shared_ptr<const std::vector<uint32_t>> slots_;
  std::vector<BinnedFeature> stored_{1};
  size_t code_bytes_ = 1;
  Buffer<uint8_t> codes_;
  std::shared_ptr<const Buffer<uint32_t>> listed_rows_;
  Buffer<uint16_t> listed_codes_;
};

}  // namespace hornbeam
