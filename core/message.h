// Composing error messages. Internal.

#ifndef COTANGENT_CORE_MESSAGE_H_
#define COTANGENT_CORE_MESSAGE_H_

#include <sstream>
#include <string>
#include <string_view>
#include <vector>

#include "cotangent/core/error.h"

namespace cotangent {

// The parts as `operator<<` prints them, joined.
template <typename... Parts>
std::string Text(const Parts&... parts) {
  std::ostringstream out;
  (out << ... << parts);
  return std::move(out).str();
}

template <typename... Parts>
[[noreturn, gnu::cold]] void Fail(ErrorCode code, const Parts&... parts) {
  throw Error(code, Text(parts...));
}

// "[a, b, c]".
template <typename Range>
std::string Bracketed(const Range& items) {
  std::ostringstream out;
  out << '[';
  const char* separator = "";
  for (const auto& item : items) {
    out << separator << item;
    separator = ", ";
  }
  out << ']';
  return std::move(out).str();
}

// In double quotes. Control characters are spelt out, so that a name from a file can neither cut a
// message short nor drive a terminal.
std::string Quoted(std::string_view name);

// ` Did you mean "x"?` for the candidate nearest to a misspelt name, or "" if none is near.
std::string DidYouMean(std::string_view name, const std::vector<std::string_view>& candidates);

}  // namespace cotangent

#endif  // COTANGENT_CORE_MESSAGE_H_
