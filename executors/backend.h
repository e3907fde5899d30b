// What an executor has to provide. Internal.

#ifndef COTANGENT_EXECUTORS_BACKEND_H_
#define COTANGENT_EXECUTORS_BACKEND_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "cotangent/compiler/specializer.h"
#include "cotangent/executors/session.h"

namespace cotangent {

// Addresses of dense arrays in C order.
using Buffers = std::span<void* const>;

// A function compiled for one set of sizes. Any number of threads may run it at once.
class Executable {
 public:
  explicit Executable(Function function) : function_(std::move(function)) {}
  Executable(const Executable&) = delete;
  Executable& operator=(const Executable&) = delete;
  virtual ~Executable() = default;

  const Function& function() const { return function_; }

  // The outputs overlap nothing else. Only the inputs that the function updates are written, and
  // none of them is if this throws.
  virtual void Run(Buffers inputs, Buffers outputs) const = 0;
  // Runs into new arrays.
  std::vector<NDArray> Run(Buffers inputs) const;

 private:
  Function function_;
};

// One device, as one session uses it. It outlives what it compiles.
class Backend {
 public:
  // Throws if the options make no sense.
  static std::unique_ptr<Backend> Create(const SessionOptions& options);

  explicit Backend(SessionOptions options) : options_(std::move(options)) {}
  Backend(const Backend&) = delete;
  Backend& operator=(const Backend&) = delete;
  virtual ~Backend() = default;

  const SessionOptions& options() const { return options_; }
  int64_t plans_compiled() const { return plans_compiled_; }
  virtual int64_t arena_bytes() const { return 0; }

  std::unique_ptr<Executable> Compile(const Function& function, const Binding& binding) const;

 private:
  virtual SpecializeOptions specialize_options() const = 0;
  virtual std::unique_ptr<Executable> Lower(Function specialized) const = 0;

  SessionOptions options_;
  mutable std::atomic<int64_t> plans_compiled_ = 0;
};

}  // namespace cotangent

#endif  // COTANGENT_EXECUTORS_BACKEND_H_
