// What an executor has to provide. Internal.

#ifndef COTANGENT_EXECUTORS_RUNTIME_BACKEND_H_
#define COTANGENT_EXECUTORS_RUNTIME_BACKEND_H_

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "cotangent/compiler/compile.h"
#include "cotangent/executors/runtime/session_options.h"

namespace cotangent {

// Addresses of dense arrays in C order, in the memory of the back end's device.
using Buffers = std::span<void* const>;

// A function compiled for one set of sizes. Any number of threads may run it at once.
class Executable {
 public:
  explicit Executable(Function function);
  Executable(const Executable&) = delete;
  Executable& operator=(const Executable&) = delete;
  virtual ~Executable() = default;

  const Function& function() const { return function_; }

  // The outputs overlap nothing else. Only the inputs that the function updates are written, and
  // none of them is if this throws.
  virtual void Run(Buffers inputs, Buffers outputs) const = 0;
  // Runs into new arrays on the host.
  virtual std::vector<NDArray> Run(Buffers inputs) const;

 protected:
  int64_t output_bytes() const { return output_bytes_; }

 private:
  Function function_;
  int64_t output_bytes_ = 0;
};

// One run of a whole program, as a back end is handed it.
struct Invocation {
  // The addresses of the program's weights, and room for those of its placeholders.
  std::span<void*> inputs;
  // The arrays for the placeholders, which may have any layout and be on any device, and the
  // position of each among the inputs.
  std::span<const NDArray* const> feeds;
  std::span<const size_t> fed_inputs;
  // Gives the executable, once all the inputs have addresses.
  absl::FunctionRef<std::shared_ptr<const Executable>()> prepare;
};

// One device, as one session uses it. It outlives what it compiles.
class Backend {
 public:
  // A debugging aid, which sees the feeds before each run of one function.
  using Inspection = std::function<void(const Feeds&)>;
  using Inspector = std::function<Inspection(const Function&)>;

  explicit Backend(SessionOptions options) : options_(std::move(options)) {}
  Backend(const Backend&) = delete;
  Backend& operator=(const Backend&) = delete;
  virtual ~Backend() = default;

  const SessionOptions& options() const { return options_; }
  int64_t plans_compiled() const { return plans_compiled_; }
  virtual int64_t arena_bytes() const { return 0; }

  // Whether the float32 products and in-place updates of the plans that it compiles from now on may
  // treat subnormals as zero. Only a `Trainer` allows that.
  bool may_flush_subnormals() const { return may_flush_subnormals_; }
  void AllowFlushingSubnormals() { may_flush_subnormals_ = true; }

  const Inspector& inspector() const { return inspector_; }
  void set_inspector(Inspector inspector) { inspector_ = std::move(inspector); }

  std::unique_ptr<Executable> Compile(const Function& function, const Binding& binding) const;

  virtual std::vector<NDArray> Run(const Invocation& call) const;

  // For control flow, during a run: a copy on the device, one from it and one to it.
  virtual void Copy(void* to, const void* from, int64_t bytes) const;
  virtual void Read(void* host, const void* from, int64_t bytes) const { Copy(host, from, bytes); }
  virtual void Write(void* to, const void* host, int64_t bytes) const { Copy(to, host, bytes); }

 private:
  virtual std::unique_ptr<Executable> Build(const Function& function, const Binding& binding,
                                            const CompileOptions& options) const = 0;

  SessionOptions options_;
  Inspector inspector_;
  bool may_flush_subnormals_ = false;
  mutable std::atomic<int64_t> plans_compiled_ = 0;
};

using BackendFactory = std::unique_ptr<Backend> (*)(const SessionOptions&);

}  // namespace cotangent

#endif  // COTANGENT_EXECUTORS_RUNTIME_BACKEND_H_
