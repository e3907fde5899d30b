// The few numbers that a graph records of how far its training has come. Internal.

#ifndef COTANGENT_TRAINING_STEP_COUNTERS_H_
#define COTANGENT_TRAINING_STEP_COUNTERS_H_

#include <string_view>

#include "cotangent/graph/ir.h"
#include "cotangent/training/step/update_rule.h"

namespace cotangent {

// Float64 scalars. A step reads them, and moves all but the epochs.
struct Counters {
  NDArray steps;
  NDArray epochs;
  NDArray loss_scale;  // Used with float16.
};

// The graph's own if it records that kind of updater, and otherwise new ones.
Counters CountersFor(const Ir& graph, std::string_view updater);

// Makes the graph record the rule and the counters. If those are not its own yet, the rest of its
// progress is dropped, but for how the data is batched.
void RecordTraining(Ir& graph, const TrainingRule& rule, const Counters& counters);

// Of a float64 scalar that a step may use, on whichever device.
double ReadCounter(const Ir& graph, const NDArray& counter);
void WriteCounter(const Ir& graph, const NDArray& counter, double value);

}  // namespace cotangent

#endif  // COTANGENT_TRAINING_STEP_COUNTERS_H_
