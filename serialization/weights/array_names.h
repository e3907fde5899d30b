// Which of a graph's names and paths the arrays of a file stand for. Internal.

#ifndef COTANGENT_SERIALIZATION_WEIGHTS_ARRAY_NAMES_H_
#define COTANGENT_SERIALIZATION_WEIGHTS_ARRAY_NAMES_H_

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cotangent/graph/ir.h"

namespace cotangent {

struct ArrayNames {
  // By the name or the path that an array of the graph has, the file's name for it.
  std::map<std::string, std::string, std::less<>> matched;
  // What the file's names start with in the place of what the graph's paths do. One is empty.
  std::string file_prefix;
  std::string graph_prefix;

  // Nothing if that array of the file lies outside the module that was exported.
  std::optional<std::string> PathOf(std::string_view name) const;
};

// A name usually stands for itself. But a file from PyTorch may be that of a module around the one
// that was exported, or within it, so that all its names have a prefix more or less, such as
// "bert.". And files from the transformers library have other names for a few parameters.
ArrayNames MatchArrayNames(const Ir& ir, const std::vector<std::string>& names);

}  // namespace cotangent

#endif  // COTANGENT_SERIALIZATION_WEIGHTS_ARRAY_NAMES_H_
