// Internal.

#ifndef COTANGENT_EXECUTORS_RUNTIME_PROGRAM_H_
#define COTANGENT_EXECUTORS_RUNTIME_PROGRAM_H_

#include <cstdint>
#include <deque>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "cotangent/executors/runtime/backend.h"
#include "cotangent/executors/runtime/lru_cache.h"

namespace cotangent {

// A function for all sizes: it finds the values of the symbols in a run, and compiles and caches an
// executable for them.
//
// A value symbol (see `AsDims`) is known only once its source has been computed. So the program is
// cut into stages: one for each such source, and a last one for the results. What a stage finds
// joins the cache key of those after it.
class Program {
 public:
  // The placeholders and variables that `function` needs are appended to its inputs.
  Program(const Backend& backend, Function function);

  const Function& function() const { return stages_.back().function; }
  // The positions of the placeholders among its inputs.
  const std::vector<size_t>& fed_inputs() const { return fed_inputs_; }
  // The symbols that the caller binds: sizes of placeholders.
  std::span<const std::string> size_symbols() const {
    return std::span(symbols_).first(size_count_);
  }

  // The executable for these inputs. `sizes` are the values of `size_symbols`.
  std::shared_ptr<const Executable> Prepare(std::span<const int64_t> sizes, Buffers inputs) const;

 private:
  struct Stage {
    Stage(Function part, int capacity) : function(std::move(part)), cache(capacity) {}

    Function function;
    std::vector<int> elements;  // Of its one output: those that the next symbols stand for.
    mutable LruCache<int64_t, Executable> cache;
  };

  // A key is the number of threads, which a plan is made for, and then the symbols known so far.
  std::shared_ptr<const Executable> Compiled(const Stage& stage,
                                             std::span<const int64_t> key) const;

  const Backend& backend_;
  std::vector<std::string> symbols_;  // The sizes, then the value symbols stage by stage.
  size_t size_count_;
  std::vector<size_t> fed_inputs_;
  std::deque<Stage> stages_;
};

}  // namespace cotangent

#endif  // COTANGENT_EXECUTORS_RUNTIME_PROGRAM_H_
