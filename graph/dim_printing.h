// Sizes as people should read them. `operator<<` of a `Dim` is defined with this. Internal.

#ifndef COTANGENT_GRAPH_DIM_PRINTING_H_
#define COTANGENT_GRAPH_DIM_PRINTING_H_

#include "cotangent/graph/dim.h"

namespace cotangent {

// A size that equals `dim` in every run that does not throw, and may be simpler. A model that
// slices a table of 512 positions to its length n has the size broadcast(n, min(512, n)), which is
// n.
//
// Sizes are not built in this form, since saved graphs hold the longer one and it must stay as it
// is.
Dim Plainest(const Dim& dim);

}  // namespace cotangent

#endif  // COTANGENT_GRAPH_DIM_PRINTING_H_
