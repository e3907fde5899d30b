// What a session is given: its options, and the arrays for a run.

#ifndef COTANGENT_EXECUTORS_RUNTIME_SESSION_OPTIONS_H_
#define COTANGENT_EXECUTORS_RUNTIME_SESSION_OPTIONS_H_

#include <cstdint>
#include <functional>
#include <iosfwd>
#include <map>
#include <optional>
#include <string>

#include "cotangent/core/device.h"
#include "cotangent/graph/variable.h"

namespace cotangent {

// Arrays by the names of their variables.
using NamedArrays = std::map<std::string, NDArray, std::less<>>;
// The arrays for a run's placeholders.
using Feeds = NamedArrays;

// See `SessionOptions::listener`.
using VariableListener = std::function<void(const SDVariable& variable, const NDArray& value)>;

struct SessionOptions {
  Device device = Device::kCpu;
  // Threads for each run. By default OpenMP's choice: `OMP_NUM_THREADS`, or all cores.
  int threads = 0;
  // How many sets of outputs to keep plans for, and how many sets of sizes for each. The least
  // recently used go first.
  int cached_plans = 64;

  // What `IsTraining` gives, and so whether dropout drops. A `Trainer` always sets it. By default
  // it is false, except in an ONNX model that was exported for training and has not been trained
  // since, which runs as its file says.
  std::optional<bool> training;

  // The next two are aids to debugging. With either, a run first computes and keeps every
  // intermediate.

  // Is shown every variable that the run computes outside loops, branches and other bodies, in
  // order.
  VariableListener listener;

  // If a result or a new weight would hold NaN or infinity, throws `kNumerical` and names the node
  // where that began. Those that never reach a result, as in a masked score, are let be.
  bool check_finite = false;

  // Leaves the results of a run on the GPU there. Feeds may be on any device in any case.
  bool results_on_device = false;

  // If set, each compilation writes its graph there after every pass, and then its plan. A session
  // that several threads use needs a stream that they can all write to.
  std::ostream* compiler_log = nullptr;

  // About the most memory that the cached plans take together, without the weights that they share.
  // The two latest plans for a set of outputs stay in any case.
  int64_t cached_plan_bytes = int64_t{64} << 20;
};

}  // namespace cotangent

#endif  // COTANGENT_EXECUTORS_RUNTIME_SESSION_OPTIONS_H_
