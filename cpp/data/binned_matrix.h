// Feature values reduced to the codes of their bins, stored a column at a time.
#pragma once

#include <vector>

#include "base/buffer.h"
#include "data/cuts.h"
#include "data/feature_source.h"

namespace hornbeam {

// Codes 0 to bins() - 1 are bins of values. The code bins() means missing.
struct FeatureBins {
  Cuts cuts;
  bool has_missing = false;

  size_t bins() const { return cuts.size() + 1; }
  size_t codes() const { return bins() + (has_missing ? 1 : 0); }
  // The threshold that sends bins 0 to `bin` left.
  double threshold_after(size_t bin) const;
};

// As a FeatureSource, it gives the least value of each cell's bin. That value falls on the same
// side as the original of every threshold for which separates() holds.
class BinnedMatrix final : public FeatureSource {
 public:
  // Cuts at the source's own weighted quantiles. `weights` may be empty.
  BinnedMatrix(Team& team, const FeatureSource& source, Span<const double> weights, size_t max_bin);
  // Takes the cuts of another matrix.
  BinnedMatrix(Team& team, const FeatureSource& source, const BinnedMatrix& reference);

  size_t rows() const override { return rows_; }
  size_t features() const override { return features_.size(); }
  bool fits_float32() const override { return false; }
  void read(const Tile<float>& tile) const override;
  void read(const Tile<double>& tile) const override;

  const FeatureBins& feature(size_t index) const { return features_[index]; }
  bool separates(size_t feature, double threshold) const;

  // Calls visit(Code{}) with the type of the codes: one byte, unless some feature needs two.
  template <class Visitor>
  void with_code_type(const Visitor& visit) const {
    if (code_bytes_ == 1) {
      visit(uint8_t{});
    } else {
      visit(uint16_t{});
    }
  }
  size_t code_bytes() const { return code_bytes_; }
  template <class Code>
  const Code* column(size_t feature) const {
    return reinterpret_cast<const Code*>(codes_.data()) + feature * stride_;
  }

 private:
  void encode(Team& team, const FeatureSource& source);
  template <class T>
  void encode_as(Team& team, const FeatureSource& source);

  size_t rows_;
  size_t stride_ = 0;
  size_t code_bytes_ = 1;
  std::vector<FeatureBins> features_;
  std::vector<std::vector<double>> least_values_;  // By feature and code.
  Buffer<uint8_t> codes_;
};

}  // namespace hornbeam
