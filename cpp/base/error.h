// The one exception the core throws for bad input. Python sees it as a ValueError.
#pragma once

#include <sstream>
#include <stdexcept>

namespace hornbeam {

class Error : public std::invalid_argument {
 public:
  using std::invalid_argument::invalid_argument;
};

// Throws an Error whose message is the parts, streamed in order.
template <class... Parts>
[[noreturn]] void fail(const Parts&... parts) {
  std::ostringstream message;
  message.precision(12);
  (message << ... << parts);
  throw Error(message.str());
}

}  // namespace hornbeam
