// Parses LIBSVM text, in which a line is
//   label[:weight] [qid:id] index:value ... [# comment]
#pragma once

#include <string_view>
#include <vector>

#include "base/team.h"

namespace hornbeam {

// Rows in compressed form, each with ascending features.
struct LibsvmTable {
  std::vector<int64_t> starts{0};
  std::vector<int32_t> features;
  std::vector<double> values;
  std::vector<double> labels;
  std::vector<double> weights;   // Empty if no line has one.
  std::vector<int64_t> queries;  // Empty if no line has one.
};

// An index is a feature's number, and must be below `index_limit`. Errors name the line.
LibsvmTable parse_libsvm(Team& team, std::string_view text, int64_t index_limit,
                         size_t first_line = 1);

}  // namespace hornbeam
