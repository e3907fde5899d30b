#include "cotangent/core/message.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"

namespace cotangent {
namespace {

size_t EditDistance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j <= b.size(); ++j) {
      const size_t best = std::min({row[j] + 1, row[j - 1] + 1, diagonal + (letter != b[j - 1])});
      diagonal = std::exchange(row[j], best);
    }
  }
  return row.back();
}

}  // namespace

std::string Quoted(std::string_view name) {
  std::string text = "\"";
  for (const char c : name) {
    if (absl::ascii_iscntrl(c)) {
      absl::StrAppendFormat(&text, "\\x%02x", c);
    } else {
      text += c;
    }
  }
  return text + '"';
}

std::string DidYouMean(std::string_view name, const std::vector<std::string_view>& candidates) {
  constexpr size_t kLongestWorthComparing = 256;
  if (name.size() > kLongestWorthComparing) return "";
  std::string_view nearest;
  size_t least = std::max<size_t>(2, name.size() / 3) + 1;
  for (const std::string_view candidate : candidates) {
    if (candidate.size() >= name.size() + least) continue;
    const size_t distance = EditDistance(name, candidate);
    if (distance >= name.size()) continue;  // Nothing in common.
    if (distance < least || (distance == least && candidate < nearest)) {
      least = distance;
      nearest = candidate;
    }
  }
  return nearest.empty() ? "" : Text(" Did you mean ", Quoted(nearest), "?");
}

}  // namespace cotangent
