// The debugging aids of `SessionOptions`. Internal.

#ifndef COTANGENT_EXECUTORS_DIAGNOSTICS_TRACE_H_
#define COTANGENT_EXECUTORS_DIAGNOSTICS_TRACE_H_

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "cotangent/executors/runtime/graph_runner.h"

namespace cotangent {

// Computes every value on the way to a request's results, and changes no variable.
class Trace {
 public:
  // It refers to `function`, and runs it on a back end of its own.
  Trace(const SessionOptions& options, const Function& function, BackendFactory make_backend);

  // Shows the values to the listener. With `check_finite`, throws if a result is not finite.
  void Run(const Feeds& feeds) const;

  // Where the NaN or infinity in a result began, if there is one.
  std::optional<ValueId> FirstNonFinite(const Feeds& feeds) const;

 private:
  using Arrays = std::vector<NDArray>;

  // One element that is not finite, and the result that it reaches.
  struct Origin {
    SDVariable variable;
    Shape index;
    ValueId result;
  };

  const NDArray& ArrayOf(const SDVariable& x, const Arrays& arrays) const;
  std::optional<Origin> FindOrigin(const Arrays& arrays) const;

  // The element of an input that is to blame for `bad`, if there is one.
  std::optional<Origin> CauseOf(const Origin& bad, const Arrays& arrays) const;

  // The error of the first node inside the regions of `node` to give NaN or infinity, if any does.
  std::string LookInside(const Node& node, const Feeds& feeds) const;

  SessionOptions options_;
  const Function& function_;
  std::vector<ValueId> values_;  // In ascending order.
  std::unique_ptr<Backend> plain_;
  GraphRunner runner_;
};

}  // namespace cotangent

#endif  // COTANGENT_EXECUTORS_DIAGNOSTICS_TRACE_H_
