#include "model/ubjson.h"

#include "base/error.h"

namespace hornbeam::ubjson {

std::string_view Reader::text() {
  const size_t size = length();
  return {take(size), size};
}

Numbers Reader::numbers(char opening) {
  Numbers result;
  if (is_typed_array(opening)) {
    take(1);
    result.marker = marker();
    size_t item_bytes = 0;
    with_number_type(result.marker, [&](auto zero) { item_bytes = sizeof(zero); });
    if (item_bytes == 0 || !accept('#')) refuse(result.marker);
    result.size = length();
    result.bytes = take(result.size * item_bytes);
    return result;
  }
  each_item(opening, [&](char item) {
    double value = item == 'T' ? 1 : 0;
    const auto read = [&](auto zero) { value = static_cast<double>(number<decltype(zero)>()); };
    if (item != 'T' && item != 'F' && !with_number_type(item, read)) refuse(item);
    result.untyped.push_back(value);
  });
  result.size = result.untyped.size();
  return result;
}

void Reader::skip(char opening) {
  if (opening == 'Z' || opening == 'T' || opening == 'F') return;
  if (opening == 'S') {
    text();
  } else if (is_typed_array(opening)) {
    numbers(opening);
  } else if (opening == '[') {
    each_item(opening, [&](char item) { skip(item); });
  } else if (!with_number_type(opening, [&](auto zero) { take(sizeof(zero)); })) {
    each_field(opening, [&](std::string_view /*key*/, char item) { skip(item); });
  }
}

size_t Reader::length() {
  const char type = marker();
  int64_t size = -1;
  with_number_type(type, [&](auto zero) {
    if constexpr (std::is_integral_v<decltype(zero)>) size = +number<decltype(zero)>();
  });
  if (size < 0) fail("it is damaged: a length is not valid");
  if (static_cast<size_t>(size) > input_.size() - at_) refuse_length(size);
  return size;
}

void Reader::refuse(char marker) const {
  if (depth_ > kMaxDepth) fail("it is nested more than ", kMaxDepth, " deep");
  const bool is_printable = marker > ' ' && marker <= '~';
  fail("it is damaged: a value has the unexpected type '", is_printable ? marker : '?', "'");
}

void Reader::refuse_length(size_t length) const {
  fail("it ends early: an item needs ", length, " bytes, but ", input_.size() - at_, " are left");
}

}  // namespace hornbeam::ubjson
