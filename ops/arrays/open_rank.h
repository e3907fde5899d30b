// Inputs and results whose rank only a run settles, as imported models have them. Internal.
//
// A graph's ranks are fixed, so such a value is padded: it has leading axes of size 1, up to the
// highest rank that it can have. It then broadcasts as the true value would. `Session` pads feeds
// and takes the padding off results, and so does an exported model.

#ifndef COTANGENT_OPS_ARRAYS_OPEN_RANK_H_
#define COTANGENT_OPS_ARRAYS_OPEN_RANK_H_

#include <optional>
#include <string>
#include <vector>

#include "cotangent/graph/graph.h"

namespace cotangent {

// The highest rank that is allowed for where a model sets no bound.
inline constexpr int kMostOpenRank = 6;

struct UnrankedInput {
  // A placeholder of rank `kMostOpenRank`.
  SDVariable padded;
  // A placeholder for the true shape, whose one size is therefore the true rank.
  SDVariable shape;
};

UnrankedInput AddUnrankedInput(Graph& graph, const std::string& name, DataType dtype);
std::vector<UnrankedInput> UnrankedInputs(const Ir& ir);

// `padded`, marked as a result of which only the last `rank` axes are real. `rank` is an int64
// scalar.
SDVariable WithRank(const Input& padded, const Input& rank);
// The rank that `WithRank` has marked `x` with, if it has.
std::optional<SDVariable> MarkedRank(const SDVariable& x);

// The input whose rank an unmarked result has, because it has that input's very sizes. The
// gradient by an input is such a result.
const UnrankedInput* InputShapedLike(const std::vector<UnrankedInput>& inputs, const SDVariable& x);

}  // namespace cotangent

#endif  // COTANGENT_OPS_ARRAYS_OPEN_RANK_H_
