// The few numbers that a graph records of how far its training has come. Internal.

#ifndef COTANGENT_TRAINING_STEP_COUNTERS_H_
#define COTANGENT_TRAINING_STEP_COUNTERS_H_

#include <string_view>

#include "cotangent/graph/graph.h"
#include "cotangent/graph/ir.h"
#include "cotangent/training/step/step_memory.h"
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
// progress is dropped, but for the history and how the data is batched. The caller holds the
// `RecordLock`, as for the next two.
void RecordTraining(Ir& graph, const TrainingRule& rule, const Counters& counters);

// Whether the graph has been trained by another kind of updater, whose progress that would drop.
bool HasOtherProgress(const Ir& graph, std::string_view updater);

// Makes those arrays all that their variables remember.
void RecordUpdaterState(Ir& graph, const UpdaterState& state);

// Gives `to` the variables, the updater's state and the progress of `from`, which must have the
// same variables. If it throws, nothing has changed.
void CopyTrainingState(const Graph& from, const Graph& to);

// Of a float64 scalar that a step may use, on whichever device.
double ReadCounter(const Ir& graph, const NDArray& counter);
void WriteCounter(const Ir& graph, const NDArray& counter, double value);

}  // namespace cotangent

#endif  // COTANGENT_TRAINING_STEP_COUNTERS_H_
