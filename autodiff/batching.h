// Vectorisation, for the library's own use.

#ifndef COTANGENT_AUTODIFF_BATCHING_H_
#define COTANGENT_AUTODIFF_BATCHING_H_

#include <vector>

#include "cotangent/graph/op_descriptor.h"

namespace cotangent {

// Builds `function` for one example, and then its counterpart for `size` of them: the arguments
// that are `batched` have the examples along their first axis, and so have the results that depend
// on those. The other results come back as they are for one example.
Variables Batch(const Backward::Function& function, const Variables& arguments,
                const std::vector<bool>& batched, const Dim& size);

}  // namespace cotangent

#endif  // COTANGENT_AUTODIFF_BATCHING_H_
