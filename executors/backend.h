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

class Program;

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

// One device, as one session uses it. It outlives what it compiles.
class Backend {
 public:
  using Factory = std::unique_ptr<Backend> (*)(const SessionOptions&);

  // For the plug-in to call when it is loaded.
  static void RegisterCuda(Factory factory);
  // Throws if the options make no sense, or the device is not usable.
  static std::unique_ptr<Backend> Create(const SessionOptions& options);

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

  std::unique_ptr<Executable> Compile(const Function& function, const Binding& binding) const;

  // One whole run. `inputs` has the addresses of the program's weights and room for those of its
  // placeholders, whose arrays `feeds` lists. Those may have any layout, and be on any device.
  virtual std::vector<NDArray> Run(const Program& program, std::span<const int64_t> sizes,
                                   std::span<void*> inputs,
                                   std::span<const NDArray* const> feeds) const;

  // For control flow, during a run: a copy on the device, one from it and one to it.
  virtual void Copy(void* to, const void* from, int64_t bytes) const;
  virtual void Read(void* host, const void* from, int64_t bytes) const { Copy(host, from, bytes); }
  virtual void Write(void* to, const void* host, int64_t bytes) const { Copy(to, host, bytes); }

 private:
  virtual SpecializeOptions specialize_options() const = 0;
  virtual std::unique_ptr<Executable> Lower(Function specialized) const = 0;

  SessionOptions options_;
  bool may_flush_subnormals_ = false;
  mutable std::atomic<int64_t> plans_compiled_ = 0;
};

}  // namespace cotangent

#endif  // COTANGENT_EXECUTORS_BACKEND_H_
