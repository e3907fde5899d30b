// Turns a parameter as PyTorch holds it into the part of a weight that an exporter made of it.
// Internal.

#ifndef COTANGENT_SERIALIZATION_WEIGHTS_PYTORCH_LAYOUT_H_
#define COTANGENT_SERIALIZATION_WEIGHTS_PYTORCH_LAYOUT_H_

#include <optional>
#include <vector>

#include "cotangent/core/ndarray.h"
#include "cotangent/graph/module_paths.h"

namespace cotangent {

// Two views of one shape: of a weight, and of an array that is to be copied there.
struct Transfer {
  NDArray to;
  NDArray from;
};

// Nothing if the shapes do not fit. The path's role must not be `kFolded`.
std::optional<std::vector<Transfer>> TransfersFor(const ModulePath& path, const NDArray& weight,
                                                  const NDArray& parameter);

// Whether the weight holds other parameters too.
bool IsPartOfWeight(PathRole role);

}  // namespace cotangent

#endif  // COTANGENT_SERIALIZATION_WEIGHTS_PYTORCH_LAYOUT_H_
