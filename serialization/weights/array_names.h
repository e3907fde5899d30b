// Which of a graph's names and paths the arrays of a file stand for. Internal.

#ifndef COTANGENT_SERIALIZATION_WEIGHTS_ARRAY_NAMES_H_
#define COTANGENT_SERIALIZATION_WEIGHTS_ARRAY_NAMES_H_

#include <map>
#include <string>
#include <vector>

#include "cotangent/graph/ir.h"

namespace cotangent {

// By the name or the path that an array of the graph has, the one of `names` that is meant for it.
//
// That is usually the same name. But a file from PyTorch may be that of a module around the one
// that was exported, or within it, so that all its names have a prefix more or less, such as
// "bert.". And old files call the weight and the bias of a layer norm gamma and beta.
std::map<std::string, std::string, std::less<>> MatchArrayNames(
    const Ir& ir, const std::vector<std::string>& names);

}  // namespace cotangent

#endif  // COTANGENT_SERIALIZATION_WEIGHTS_ARRAY_NAMES_H_
