#include "cotangent/executors/session.h"

#include <atomic>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "cotangent/core/fork_safety.h"
#include "cotangent/executors/devices/create_backend.h"
#include "cotangent/executors/padding_runner.h"

namespace cotangent {

struct Session::State {
  State(const Graph& source, const SessionOptions& options)
      : graph(source.ir().shared_from_this()),
        backend(CreateBackend(graph.ir(), options)),
        runners(options.cached_plans) {}

  Graph graph;
  std::unique_ptr<Backend> backend;
  LruCache<int64_t, PaddingRunner> runners;
  std::atomic<int64_t> revision = 0;  // Of the graph, when those were made.
};

Session::Session(const Graph& graph, const SessionOptions& options)
    : state_(std::make_unique<State>(graph, options)) {}
Session::Session(Session&&) noexcept = default;
Session& Session::operator=(Session&&) noexcept = default;
Session::~Session() = default;

std::vector<NDArray> Session::Eval(const Feeds& feeds, const Variables& outputs) const {
  const ForkGuard for_the_cache;
  const Ir& ir = state_->graph.ir();
  // Plans for an earlier revision will never run again, and may hold arrays that have been
  // replaced.
  if (state_->revision != ir.revision()) {
    while (state_->runners.EvictOldest(0)) {
    }
    state_->revision = ir.revision();
  }
  absl::InlinedVector<int64_t, 16> key;
  for (const SDVariable& output : outputs) key.push_back(ir.RootIdOf(output));
  const auto make = [&] { return std::make_shared<PaddingRunner>(*state_->backend, ir, outputs); };
  return state_->runners.Get(key, make)->Run(feeds);
}

NDArray Session::Eval(const Feeds& feeds, const SDVariable& output) const {
  return std::move(Eval(feeds, Variables{output}).front());
}

NamedArrays Session::Run(const Feeds& feeds, const std::vector<std::string>& outputs) const {
  Variables variables;
  variables.reserve(outputs.size());
  for (const std::string& name : outputs) variables.push_back(state_->graph.Get(name));
  std::vector<NDArray> results = Eval(feeds, variables);
  NamedArrays named;
  for (size_t i = 0; i < outputs.size(); ++i) named.emplace(outputs[i], std::move(results[i]));
  return named;
}

NamedArrays Session::Run(const Feeds& feeds) const {
  std::vector<std::string> names;
  for (const SDVariable& output : state_->graph.Outputs()) names.push_back(output.name());
  return Run(feeds, names);
}

int64_t Session::plans_compiled() const { return state_->backend->plans_compiled(); }

int64_t Session::arena_bytes() const { return state_->backend->arena_bytes(); }

}  // namespace cotangent
