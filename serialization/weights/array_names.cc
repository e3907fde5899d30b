#include "cotangent/serialization/weights/array_names.h"

#include <algorithm>
#include <set>
#include <string_view>
#include <utility>

#include "absl/strings/strip.h"
#include "cotangent/core/message.h"

namespace cotangent {
namespace {

using NameSet = std::set<std::string_view>;

// Wrappers add a name or two. This bounds the work on a name of many parts.
constexpr int kMostPrefixParts = 4;

// What the file's names start with in the place of what the graph's paths do. One is empty.
struct Prefixes {
  std::string_view in_file;
  std::string_view in_graph;

  friend auto operator<=>(const Prefixes&, const Prefixes&) = default;
};

// Calls `count` with each prefix whose removal turns one of `longer` into one of `shorter`.
template <typename Count>
void FindPrefixes(const NameSet& longer, const NameSet& shorter, const Count& count) {
  for (const std::string_view name : longer) {
    size_t dot = name.find('.');
    for (int parts = 0; parts < kMostPrefixParts && dot != name.npos; ++parts) {
      if (shorter.contains(name.substr(dot + 1))) count(name.substr(0, dot + 1));
      dot = name.find('.', dot + 1);
    }
  }
}

// Those that pair the most names. If several do, as when the file is that of one of two towers, the
// names stay as they are.
Prefixes BestPrefixes(const NameSet& in_file, const NameSet& in_graph) {
  std::map<Prefixes, int64_t> pairs;
  pairs[{}] = std::ranges::count_if(in_file, [&](auto name) { return in_graph.contains(name); });
  FindPrefixes(in_file, in_graph, [&](std::string_view prefix) { ++pairs[{prefix, ""}]; });
  FindPrefixes(in_graph, in_file, [&](std::string_view prefix) { ++pairs[{"", prefix}]; });
  const auto count = [](const auto& entry) { return entry.second; };
  const auto& [best, most] = *std::ranges::max_element(pairs, {}, count);
  return std::ranges::count(pairs, most, count) == 1 ? best : Prefixes();
}

std::string Modernized(std::string_view name) {
  if (absl::ConsumeSuffix(&name, "LayerNorm.gamma")) return Text(name, "LayerNorm.weight");
  if (absl::ConsumeSuffix(&name, "LayerNorm.beta")) return Text(name, "LayerNorm.bias");
  return std::string(name);
}

}  // namespace

std::map<std::string, std::string, std::less<>> MatchArrayNames(
    const Ir& ir, const std::vector<std::string>& names) {
  NameSet known;
  for (const ModulePath& path : ir.record().paths.all()) {
    if (path.NamesParameter()) known.insert(path.path);
  }
  const bool has_paths = !known.empty();
  for (const ValueId id : ir.sources()) {
    if (ir.value(id).array) known.insert(ir.value(id).name);
  }

  std::map<std::string, std::string, std::less<>> matched;
  std::vector<std::string_view> rest;
  for (const std::string& name : names) {
    if (known.contains(name)) {
      matched.emplace(name, name);
    } else if (has_paths) {
      rest.emplace_back(name);
    }
  }
  if (rest.empty()) return matched;
  const auto [in_file, in_graph] = BestPrefixes({names.begin(), names.end()}, known);
  for (const std::string_view name : rest) {
    if (!name.starts_with(in_file)) continue;
    const std::string path = Text(in_graph, name.substr(in_file.size()));
    for (const std::string& spelling : {path, Modernized(path)}) {
      if (known.contains(spelling) && matched.emplace(spelling, name).second) break;
    }
  }
  return matched;
}

}  // namespace cotangent
