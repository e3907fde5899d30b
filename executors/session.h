#ifndef COTANGENT_EXECUTORS_SESSION_H_
#define COTANGENT_EXECUTORS_SESSION_H_

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "cotangent/core/device.h"
#include "cotangent/graph/graph.h"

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

  // What `IsTraining` gives, and so whether dropout drops. A `Trainer` always sets it.
  bool training = false;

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
};

// Runs a graph. It computes only what the requested outputs need, and only the placeholders that
// those need must be fed. The first run with given outputs and sizes compiles a plan; later ones
// replay it.
//
// Any number of threads may call `Run` at once. A session keeps its graph alive, and sees the
// graph's current weights and any variables added since.
class Session {
 public:
  explicit Session(const Graph& graph, const SessionOptions& options = {});
  Session(Session&&) noexcept;
  Session& operator=(Session&&) noexcept;
  ~Session();

  // The results are the caller's own, and are dense in C order.
  NamedArrays Run(const Feeds& feeds, const std::vector<std::string>& outputs) const;
  // Computes `Graph::Outputs`.
  NamedArrays Run(const Feeds& feeds) const;
  // The same, for variables at hand.
  std::vector<NDArray> Eval(const Feeds& feeds, const std::vector<SDVariable>& outputs) const;
  NDArray Eval(const Feeds& feeds, const SDVariable& output) const;
  std::vector<NDArray> Eval(const Feeds& feeds, std::initializer_list<SDVariable> outputs) const {
    return Eval(feeds, std::vector<SDVariable>(outputs));
  }

  // How many plans have been compiled so far, those of loop bodies and branches included.
  int64_t plans_compiled() const;

  // The working memory that it holds between runs, which is what the largest has needed.
  int64_t arena_bytes() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace cotangent

#endif  // COTANGENT_EXECUTORS_SESSION_H_
