// Weights that are stored as codes or in 16 bits, and are widened before a layer reads them.
// Internal.

#ifndef COTANGENT_TRAINING_TUNING_STORED_WEIGHTS_H_
#define COTANGENT_TRAINING_TUNING_STORED_WEIGHTS_H_

#include <map>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>

#include "absl/functional/function_ref.h"
#include "cotangent/graph/ir.h"
#include "cotangent/graph/op_descriptor.h"
#include "cotangent/training/tuning/splicer.h"

namespace cotangent {

// The annotation of the codes that `Narrow` has made: whether the weight is their transpose.
inline constexpr const char* kCodesTransposed = "narrow/transposed";

bool TransposesMatrix(const NodeView& op);

class SoleReaders {
 public:
  explicit SoleReaders(const Ir& ir);

  // The node outside any body that reads x, unless there are none or several, or x is an output.
  std::optional<NodeView> Of(const SDVariable& x) const;

 private:
  std::unordered_map<ValueId, NodeId> readers_;
};

// The cast of a 16-bit array to a wider float, if nothing else reads the array; or else the array.
SDVariable Widened(const SDVariable& array, const SoleReaders& readers);

struct StoredWeight {
  SDVariable value;  // The floats that it stands for.
  SDVariable named;  // Whichever of that value and the array has the weight's name and paths.
};

// By the array of codes or of 16-bit floats.
std::map<ValueId, StoredWeight> FindStoredWeights(const Ir& ir);

// The arrays that reach a `quantize` or a `dequantize` without meeting an input on the way: codes,
// scales, zero points, and weights that are quantised in each run.
std::set<ValueId> QuantizationOperands(const Ir& ir);

// A weight in another form.
struct Successor {
  SDVariable replacement;
  SDVariable heir;  // It takes the weight's name and paths.
};

// Has what `build` makes stand for `value`, which is `weight` or is computed from it. The weight's
// name is free during the call.
void ReplaceWeight(Splicer& splicer, const SDVariable& weight, const SDVariable& value,
                   absl::FunctionRef<Successor(const std::string& name)> build);

}  // namespace cotangent

#endif  // COTANGENT_TRAINING_TUNING_STORED_WEIGHTS_H_
