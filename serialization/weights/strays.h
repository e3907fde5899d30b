// Telling a module's saved state from that of another model. Internal.

#ifndef COTANGENT_SERIALIZATION_WEIGHTS_STRAYS_H_
#define COTANGENT_SERIALIZATION_WEIGHTS_STRAYS_H_

#include <string>
#include <vector>

#include "cotangent/executors/session.h"
#include "cotangent/serialization/weights/array_names.h"

namespace cotangent {

// Those of the `unused` arrays that the graph's results may depend on, so that a load without them
// would be wrong. Without paths, that is all of them.
//
// An export leaves out the modules that its outputs do not need, such as a pooler, and their arrays
// are harmless. But an exporter also drops or folds arrays that do count: a scale of 1, a buffer,
// or a fresh layer that equals another.
std::vector<std::string> StrayArrays(const Ir& ir, const NamedArrays& arrays,
                                     const ArrayNames& names, std::vector<std::string> unused);

}  // namespace cotangent

#endif  // COTANGENT_SERIALIZATION_WEIGHTS_STRAYS_H_
