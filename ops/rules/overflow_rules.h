// The ops wrap integers, as the files that hold them expect. The functions that users call put one
// of these checks after an op that accumulates or counts. Internal.

#ifndef COTANGENT_OPS_RULES_OVERFLOW_RULES_H_
#define COTANGENT_OPS_RULES_OVERFLOW_RULES_H_

#include "cotangent/graph/op_descriptor.h"

namespace cotangent {

// `y`, the one output of a node that has just been added, checked in each run against the same op
// in float64. `indices` lists the inputs that are not data.
SDVariable WithoutOverflow(const SDVariable& y, std::initializer_list<int> indices = {});

// `y`, whose elements lie from `least` to `most`, checked as soon as those are known.
SDVariable WithinType(const SDVariable& y, const Dim& least, const Dim& most);

}  // namespace cotangent

#endif  // COTANGENT_OPS_RULES_OVERFLOW_RULES_H_
