#include "cotangent/serialization/weights/array_names.h"

#include <algorithm>
#include <array>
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

// As in `ArrayNames`.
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

// The path itself, and then the others that the transformers library has for that parameter: old
// files call those of a layer norm gamma and beta, and a tied parameter may be saved under a module
// that is never called.
std::vector<std::string> SpellingsOf(const std::string& path) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 6> kEndings = {{
      {"LayerNorm.gamma", "LayerNorm.weight"},
      {"LayerNorm.beta", "LayerNorm.bias"},
      {"predictions.bias", "predictions.decoder.bias"},
      {"lm_head.bias", "lm_head.decoder.bias"},
      {"shared.weight", "encoder.embed_tokens.weight"},
      {"shared.weight", "decoder.embed_tokens.weight"},
  }};
  std::vector<std::string> spellings = {path};
  for (const auto& [in_file, in_graph] : kEndings) {
    if (std::string_view stem = path; absl::ConsumeSuffix(&stem, in_file))
      spellings.push_back(Text(stem, in_graph));
  }
  return spellings;
}

}  // namespace

std::optional<std::string> ArrayNames::PathOf(std::string_view name) const {
  if (!absl::ConsumePrefix(&name, file_prefix)) return std::nullopt;
  return Text(graph_prefix, name);
}

ArrayNames MatchArrayNames(const Ir& ir, const std::vector<std::string>& names) {
  NameSet known;
  for (const ModulePath& path : ir.record().paths.all()) {
    if (path.NamesParameter()) known.insert(path.path);
  }
  const bool has_paths = !known.empty();
  for (const ValueId id : ir.sources()) {
    if (ir.value(id).array) known.insert(ir.value(id).name);
  }

  ArrayNames result;
  std::vector<std::string> rest;
  for (const std::string& name : names) {
    if (known.contains(name)) {
      result.matched.emplace(name, name);
    } else if (has_paths) {
      rest.push_back(name);
    }
  }
  if (rest.empty()) return result;
  const Prefixes prefixes = BestPrefixes({names.begin(), names.end()}, known);
  result.file_prefix = prefixes.in_file;
  result.graph_prefix = prefixes.in_graph;
  for (const std::string& name : rest) {
    const std::optional<std::string> path = result.PathOf(name);
    for (const std::string& spelling : path ? SpellingsOf(*path) : std::vector<std::string>()) {
      if (known.contains(spelling) && result.matched.emplace(spelling, name).second) break;
    }
  }
  return result;
}

}  // namespace cotangent
