#include "data/libsvm.h"

#include <charconv>
#include <cmath>
#include <map>

#include "base/error.h"

namespace hornbeam {
namespace {

using Text = std::string_view;

bool is_blank(char c) { return c == ' ' || c == '\t'; }
bool ends_line(char c) { return c == '\n' || c == '\r'; }

// Whether the whole text is one number.
template <class Number>
bool parse(Text text, Number& number) {
  if (text.size() > 1 && text[0] == '+' && text[1] != '-') text.remove_prefix(1);
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size();
}

class Parser {
 public:
  Parser(Text text, int64_t index_limit, size_t line)
      : text_(text), index_limit_(index_limit), line_(line) {}

  LibsvmTable run(Team& team) {
    const auto colons = static_cast<size_t>(std::count(text_.begin(), text_.end(), ':'));
    table_.features.reserve(colons);
    table_.values.reserve(colons);
    for (; at_ < text_.size(); ++line_) {
      if (line_ % 1024 == 0) team.check_interrupt(0);
      if (next_word()) parse_row();
      while (at_ < text_.size() && !ends_line(text_[at_])) ++at_;
      at_ += text_.substr(at_, 2) == "\r\n" ? 2 : 1;
    }
    return std::move(table_);
  }

 private:
  // Moves to the line's next word, and splits it at its colon. A comment ends the line.
  bool next_word() {
    while (at_ < text_.size() && is_blank(text_[at_])) ++at_;
    const size_t start = at_;
    size_t colon = Text::npos;
    for (; at_ < text_.size(); ++at_) {
      const char c = text_[at_];
      if (c <= '#' && (is_blank(c) || ends_line(c) || c == '#')) break;
      if (c == ':') colon = at_ - start;
    }
    word_ = text_.substr(start, at_ - start);
    key_ = word_.substr(0, colon);
    value_ = colon == Text::npos ? Text() : word_.substr(colon + 1);
    return !word_.empty();
  }

  void parse_row() {
    double label = 0;
    double weight = 1;
    if (!parse(key_, label) || !std::isfinite(label)) refuse("is not a finite number for a label");
    const bool has_weight = key_.size() < word_.size();
    if (has_weight && (!parse(value_, weight) || !std::isfinite(weight) || weight < 0)) {
      refuse("is not a label with a weight of 0 or more");
    }
    append_if(has_weight, "weight (label:weight)", weight, table_.weights);

    bool more = next_word();
    const bool has_query = more && (key_ == "qid" || key_ == "QID");
    int64_t query = 0;
    if (has_query && !parse(value_, query)) refuse("is not a whole number for a query");
    append_if(has_query, "qid", query, table_.queries);
    for (more = has_query ? next_word() : more; more; more = next_word()) parse_entry();

    sort_row();
    table_.labels.push_back(label);
    table_.starts.push_back(static_cast<int64_t>(table_.values.size()));
  }

  // A line that has lost its label would otherwise pass for one with a weight.
  template <class Number>
  void append_if(bool given, const char* what, Number number, std::vector<Number>& column) const {
    if (!table_.labels.empty() && given == column.empty()) {
      fail("line ", line_, given ? " has a " : " has no ", what, ", unlike the lines before it.");
    }
    if (given) column.push_back(number);
  }

  void parse_entry() {
    int64_t index = 0;
    double value = 0;
    const bool digits_only = !key_.empty() && key_.find_first_not_of("0123456789") == Text::npos;
    if (!digits_only || !parse(value_, value)) refuse("is not index:value, with two valid numbers");
    if (!parse(key_, index) || index >= index_limit_) {
      refuse("has an index past the limit of ", index_limit_, " columns");
    }
    if (std::isinf(value)) refuse("is infinite, but features must be finite or NaN");
    if (std::abs(value) >= 0x1p53 && value_.find_first_of(".eE") == Text::npos) {
      const Text first = large_integers_.try_emplace({index, value}, value_).first->second;
      if (first != value_) refuse("and ", first, " differ, but float64 merges them");
    }
    table_.features.push_back(static_cast<int32_t>(index));
    table_.values.push_back(value);
  }

  void sort_row() {
    const auto first = table_.features.begin() + table_.starts.back();
    const auto end = table_.features.end();
    if (std::adjacent_find(first, end, std::greater_equal<>()) == end) return;
    std::map<int32_t, double> row;
    for (size_t i = table_.starts.back(); i < table_.values.size(); ++i) {
      if (row.emplace(table_.features[i], table_.values[i]).second) continue;
      fail("line ", line_, " gives index ", table_.features[i], " twice.");
    }
    size_t i = table_.starts.back();
    for (const auto& [feature, value] : row) {
      table_.features[i] = feature;
      table_.values[i++] = value;
    }
  }

  template <class... Parts>
  [[noreturn]] void refuse(const Parts&... parts) const {
    std::string shown(word_.substr(0, 40));
    std::replace_if(shown.begin(), shown.end(), [](char c) { return c < ' ' || c > '~'; }, '?');
    fail("in line ", line_, ", '", shown, "' ", parts..., ".");
  }

  Text text_;
  int64_t index_limit_;
  size_t at_ = 0;
  size_t line_;
  Text word_;
  Text key_;
  Text value_;
  LibsvmTable table_;
  std::map<std::pair<int64_t, double>, Text> large_integers_;
};

}  // namespace

LibsvmTable parse_libsvm(Team& team, std::string_view text, int64_t index_limit,
                         size_t first_line) {
  return Parser(text, index_limit, first_line).run(team);
}

}  // namespace hornbeam
