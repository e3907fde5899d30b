// Running a model step by step, with state that stays between runs: a language model's key-value
// cache, or the hidden state of a streaming recogniser.
//
//   StatefulSession model(Load("decoder.onnx"));  // Finds the `past` and `present` pairs.
//   NDArray logits = model.Run({{"input_ids", prompt}}).at("logits");
//   logits = model.Run({{"input_ids", next_token}}).at("logits");

#ifndef COTANGENT_EXECUTORS_STATEFUL_SESSION_H_
#define COTANGENT_EXECUTORS_STATEFUL_SESSION_H_

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "cotangent/executors/runtime/session_options.h"
#include "cotangent/graph/graph.h"

namespace cotangent {

// One array of state: the placeholder that a run reads it from, and the variable that is its value
// for the next run.
struct StateLink {
  std::string input;
  std::string output;

  friend bool operator==(const StateLink&, const StateLink&) = default;
};

// The pairs that exporters name: "past_key_values.0.key" or "past.0.key" with "present.0.key", and
// likewise wherever "present" in the place of those words names a variable.
std::vector<StateLink> FindStateLinks(const Graph& graph);

// A state whose new value is `Concat({state, more}, axis)` lies in a buffer that grows by doubling,
// and a run writes only what it appends. One that is changed with `Put` or `Scatter` is written in
// place. Any other is replaced by each run's result.
//
// The state starts as zeros. Its open sizes are those that the first run's feeds give, or else 0.
// One thread may use the session at a time. It shares the weights of its graph, and does not see
// variables that are added later.
class StatefulSession {
 public:
  StatefulSession(const Graph& graph, std::span<const StateLink> links,
                  const SessionOptions& options = {});
  StatefulSession(const Graph& graph, std::initializer_list<StateLink> links,
                  const SessionOptions& options = {})
      : StatefulSession(graph, std::span(links), options) {}
  // With `FindStateLinks`. Throws if there are none.
  explicit StatefulSession(const Graph& graph, const SessionOptions& options = {});
  StatefulSession(StatefulSession&&) noexcept;
  StatefulSession& operator=(StatefulSession&&) noexcept;
  ~StatefulSession();

  // Computes the outputs and advances the state, which is not fed. If it throws, the state is as it
  // was, except that what is changed with `Put` or `Scatter` may be partly written.
  NamedArrays Run(const Feeds& feeds, const std::vector<std::string>& outputs);
  // Computes those of `Graph::Outputs` that are not state.
  NamedArrays Run(const Feeds& feeds);

  // These take and give copies, and name a state by its input. Before the first run, a state that
  // has not been set has no value.
  NDArray Get(std::string_view input) const;
  void Set(std::string_view input, const NDArray& value);
  // Cuts each state that is appended to back to at most that length, as to take tokens back.
  void Truncate(int64_t length);
  // Goes back to the start. Plans stay.
  void Reset();

  int64_t plans_compiled() const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace cotangent

#endif  // COTANGENT_EXECUTORS_STATEFUL_SESSION_H_
