// Internal.

#ifndef COTANGENT_EXECUTORS_RUNTIME_PROGRAM_H_
#define COTANGENT_EXECUTORS_RUNTIME_PROGRAM_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "cotangent/executors/runtime/backend.h"
#include "cotangent/executors/runtime/plan_cache.h"

namespace cotangent {

class Block;

// A function of the root region, for all sizes. Most are one plan for each binding of the sizes of
// the placeholders. One whose sizes depend on its values runs in stages (see stages/schedule.h). So
// does one that keeps meeting new sizes which few of its nodes use, as a language model does with
// its cache, since only those nodes' stages then have to be compiled.
class Program {
 public:
  // The placeholders and variables that `function` needs become its inputs. An update of a
  // placeholder overwrites its feed, and is not all or nothing.
  Program(const Backend& backend, Function function);
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;
  ~Program();

  // Its updates are those of variables.
  const Function& function() const { return function_; }
  const std::vector<StateUpdate>& overwritten_feeds() const { return overwritten_feeds_; }
  // The positions of the placeholders among its inputs.
  const std::vector<size_t>& fed_inputs() const { return fed_inputs_; }
  // The symbols that the caller binds: sizes of placeholders.
  std::span<const std::string> size_symbols() const { return plans_->symbols(); }

  // The plan for these values of `size_symbols`. Null if the program runs in stages.
  std::shared_ptr<const Executable> PlanFor(std::span<const int64_t> sizes) const;

  // Is handed each output before any variable is written, and may take its memory.
  using Delivery =
      absl::FunctionRef<void(size_t output, Block& block, std::span<const int64_t> shape)>;
  void RunInStages(std::span<const int64_t> sizes, Buffers inputs, Delivery deliver) const;
  // The same, into new arrays.
  std::vector<NDArray> RunInStages(std::span<const int64_t> sizes, Buffers inputs) const;

 private:
  struct Stages;

  void NoteNewSizes(std::span<const int64_t> sizes) const;
  void CutIntoStages(const SymbolSet& volatile_sizes) const;

  const Backend& backend_;
  Function function_;
  std::vector<StateUpdate> overwritten_feeds_;
  std::vector<size_t> fed_inputs_;
  std::optional<PlanCache<Executable>> plans_;

  mutable std::atomic<const Stages*> stages_ = nullptr;
  mutable std::mutex mutex_;  // Guards what follows.
  // A run may still be using one that has been replaced.
  mutable std::vector<std::unique_ptr<const Stages>> all_stages_;
  // The sizes of the last run that compiled, and how many such runs in a row have changed each.
  mutable std::vector<int64_t> last_sizes_;
  mutable std::vector<int> changes_;
  mutable std::set<SymbolSet> considered_;  // As sets of volatile sizes.
};

}  // namespace cotangent

#endif  // COTANGENT_EXECUTORS_RUNTIME_PROGRAM_H_
