#ifndef COTANGENT_EXECUTORS_SESSION_H_
#define COTANGENT_EXECUTORS_SESSION_H_

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "cotangent/executors/runtime/session_options.h"
#include "cotangent/graph/graph.h"

namespace cotangent {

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
