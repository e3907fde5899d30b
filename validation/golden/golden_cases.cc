// A case is a line `case OP: NAME`, and then a line `in|out TYPE [SIZES] [ELEMENTS]` for each
// array. The type `any` stands for each of the row's in turn. Other lines are comments.

#include "cotangent/validation/golden/golden_cases.h"

#include <map>
#include <sstream>
#include <string>

#include "cotangent/core/message.h"

namespace cotangent {
namespace {

using GoldenCases = std::map<std::string, GoldenCase>;

Sample ParseSample(std::string_view line) {
  const size_t sizes = line.find('[');
  const size_t elements = line.rfind('[');
  const Shape shape = ParseArray(line.substr(sizes, elements - sizes)).ToVector<int64_t>();
  const Sample sample(ParseArray(line.substr(elements)).Reshape(shape));
  const std::string_view type = line.substr(0, sizes - 1);
  return type == "any" ? sample : sample.As(ParseDataType(type));
}

GoldenCases ParseCases() {
  GoldenCases cases;
  GoldenCase* last = nullptr;
  std::istringstream text(GoldenText());
  for (std::string word, rest; text >> word >> std::ws && std::getline(text, rest);) {
    if (word == "case") last = &cases[rest];
    if (last && word == "in") last->inputs.push_back(ParseSample(rest));
    if (last && word == "out") last->outputs.push_back(ParseSample(rest));
  }
  return cases;
}

}  // namespace

const GoldenCase& FindGoldenCase(std::string_view op, std::string_view name) {
  static const auto* const kCases = new GoldenCases(ParseCases());
  const auto entry = kCases->find(Text(op, ": ", name));
  if (entry == kCases->end()) {
    Fail(ErrorCode::kNotFound, "there are no golden values for ", op, ": ", name,
         ". Add them under validation/golden/families, and run ./dev golden.");
  }
  return entry->second;
}

}  // namespace cotangent
