#include "cotangent/validation/junit.h"

#include <algorithm>
#include <vector>

#include "absl/strings/str_format.h"
#include "cotangent/core/message.h"

namespace cotangent {
namespace {

// The length of the UTF-8 sequence that starts `text`, if XML allows that character; or else 0.
size_t CharacterLength(std::string_view text) {
  const auto byte = [&](size_t i) -> uint32_t {
    return i < text.size() ? static_cast<unsigned char>(text[i]) : 0;
  };
  if (byte(0) < 0x80) return byte(0) >= ' ' || text[0] == '\n' || text[0] == '\t' ? 1 : 0;
  const size_t length = byte(0) >= 0xF8   ? 0
                        : byte(0) >= 0xF0 ? 4
                        : byte(0) >= 0xE0 ? 3
                        : byte(0) >= 0xC0 ? 2
                                          : 0;
  uint32_t code = byte(0) & (0x7F >> length);
  for (size_t i = 1; i < length; ++i) {
    if ((byte(i) & 0xC0) != 0x80) return 0;
    code = code << 6 | (byte(i) & 0x3F);
  }
  const uint32_t least = length == 2 ? 0x80 : length == 3 ? 0x800 : 0x10000;
  const bool excluded = (code >= 0xD800 && code < 0xE000) || code == 0xFFFE || code == 0xFFFF;
  return code >= least && code <= 0x10FFFF && !excluded ? length : 0;
}

// What XML cannot hold becomes U+FFFD.
std::string Escaped(std::string_view text) {
  std::string xml;
  while (!text.empty()) {
    const size_t length = CharacterLength(text);
    const bool is_markup = std::string_view("<>&\"").find(text[0]) != std::string_view::npos;
    xml += length == 0 ? "&#xFFFD;"
           : is_markup ? Text("&#", int{text[0]}, ';')
                       : std::string(text.substr(0, length));
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return xml;
}

std::string Suite(std::string_view name, const std::vector<OpSuiteResult::Case>& cases) {
  std::string body;
  int failures = 0;
  double seconds = 0;
  for (const OpSuiteResult::Case& test : cases) {
    body += absl::StrFormat(R"(    <testcase classname="%s" name="%s" time="%.3f")",
                            Escaped(test.op), Escaped(test.name), test.seconds);
    seconds += test.seconds;
    if (test.message.empty()) {
      body += "/>\n";
      continue;
    }
    ++failures;
    body += absl::StrFormat(">\n      <failure message=\"%s\">%s</failure>\n    </testcase>\n",
                            Escaped(test.message.substr(0, test.message.find('\n'))),
                            Escaped(test.message));
  }
  return absl::StrFormat(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n"
      "  <testsuite name=\"%s\" tests=\"%d\" failures=\"%d\" errors=\"0\" time=\"%.3f\">\n%s  "
      "</testsuite>\n</testsuites>\n",
      name, cases.size(), failures, seconds, body);
}

}  // namespace

std::string ToJUnitXml(const OpSuiteResult& result) {
  std::vector<OpSuiteResult::Case> cases = result.cases;
  for (const std::string& op : result.uncovered)
    cases.push_back({op, "coverage", "no passing case covers this op"});
  return Suite("cotangent ops", cases);
}

std::string ToJUnitXml(const ValidationReport& report, std::string_view name) {
  return Suite("cotangent check", {{"check", std::string(name),
                                    report.ok() ? "" : Text(report, "\n\n", report.reproducer)}});
}

}  // namespace cotangent
