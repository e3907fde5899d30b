// What an executor has to provide. Internal.

#ifndef COTANGENT_EXECUTORS_RUNTIME_BACKEND_H_
#define COTANGENT_EXECUTORS_RUNTIME_BACKEND_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "cotangent/compiler/compile.h"
#include "cotangent/core/error.h"
#include "cotangent/executors/runtime/session_options.h"

namespace cotangent {

// Addresses of dense arrays in C order, in the memory of the back end's device.
using Buffers = std::span<void* const>;

// How many addresses a list of operands holds without allocating.
inline constexpr size_t kMostOperandsOnStack = 256;

class Frame;
struct OpenLoop;

// `LabelOf` the node that computes a value, or the name of one that no node computes.
std::string LabelOfValue(const Ir& ir, ValueId id);

// A function compiled for one set of sizes. Any number of threads may run it at once.
class Executable {
 public:
  explicit Executable(Function function);
  Executable(const Executable&) = delete;
  Executable& operator=(const Executable&) = delete;
  virtual ~Executable() = default;

  const Function& function() const { return function_; }

  // By output.
  const std::vector<int64_t>& output_bytes() const { return output_bytes_; }
  // An estimate of the memory that it takes itself.
  virtual int64_t own_bytes() const;

  // The outputs overlap nothing else, except the inputs that the function has them overwrite. Only
  // those, and the inputs that it updates, are written. No update is made if this throws.
  virtual void Run(Buffers inputs, Buffers outputs) const = 0;
  // Runs into new arrays on the host.
  virtual std::vector<NDArray> Run(Buffers inputs) const;

  // For a back end that can work in the caller's memory: how much it needs, and the run.
  virtual int64_t arena_bytes() const { return 0; }
  virtual void RunIn(std::byte* /*arena*/, Buffers inputs, Buffers outputs) const {
    Run(inputs, outputs);
  }

 protected:
  int64_t total_output_bytes() const { return total_output_bytes_; }
  // Throws an error about a lack of memory again, with the node that has the largest result.
  [[noreturn]] void BlameLargestNode(const Error& error) const;

 private:
  Function function_;
  std::vector<int64_t> output_bytes_;
  int64_t total_output_bytes_ = 0;
};

// An estimate of the memory that a plan takes beside its function.
int64_t OwnBytesOf(const Plan& plan);

// One run of a whole program, as a back end is handed it.
struct Invocation {
  // The addresses of the program's weights, and room for those of its placeholders.
  std::span<void*> inputs;
  // The arrays for the placeholders, which may have any layout and be on any device, and the
  // position of each among the inputs.
  std::span<const NDArray* const> feeds;
  std::span<const size_t> fed_inputs;
  // Gives the one plan for the run, or null if the program runs in stages.
  absl::FunctionRef<std::shared_ptr<const Executable>()> plan;
  // Runs those stages, once all the inputs have addresses.
  absl::FunctionRef<std::vector<NDArray>()> run_in_stages;
};

// One device, as one session uses it. It outlives what it compiles.
class Backend {
 public:
  // A debugging aid, which sees the feeds before each run of one function.
  using Inspection = std::function<void(const Feeds&)>;
  using Inspector = std::function<Inspection(const Function&)>;

  explicit Backend(SessionOptions options);
  Backend(const Backend&) = delete;
  Backend& operator=(const Backend&) = delete;
  virtual ~Backend();

  const SessionOptions& options() const { return options_; }
  int64_t plans_compiled() const { return plans_compiled_; }
  // Of the plans that are alive.
  int64_t plan_bytes() const { return plan_bytes_; }
  // Of the working memory that no run is using.
  virtual int64_t arena_bytes() const;

  // Whether every branch and loop body is compiled with the plan around it, however large.
  bool compiles_ahead() const { return compiles_ahead_; }
  void CompileAhead() { compiles_ahead_ = true; }

  // Whether the float32 products and in-place updates of the plans that it compiles from now on may
  // treat subnormals as zero. Only a `Trainer` allows that.
  bool may_flush_subnormals() const { return may_flush_subnormals_; }
  void AllowFlushingSubnormals() { may_flush_subnormals_ = true; }

  const Inspector& inspector() const { return inspector_; }
  void set_inspector(Inspector inspector) { inspector_ = std::move(inspector); }

  std::shared_ptr<const Executable> Compile(const Function& function, const Binding& binding) const;
  // The plan of `CompileOpenLoop`, or null.
  std::shared_ptr<const Executable> Compile(const OpenLoop& loop) const;

  virtual std::vector<NDArray> Run(const Invocation& call) const;

  // For control flow, during a run: a copy on the device, one from it and one to it.
  virtual void Copy(void* to, const void* from, int64_t bytes) const;
  virtual void Read(void* host, const void* from, int64_t bytes) const { Copy(host, from, bytes); }
  virtual void Write(void* to, const void* host, int64_t bytes) const { Copy(to, host, bytes); }
  void CopyIfApart(void* to, const void* from, int64_t bytes) const {
    if (to != from && bytes > 0) Copy(to, from, bytes);
  }
  virtual bool IsTrue(const void* flag) const { return *static_cast<const bool*>(flag); }

  // For stages: memory on the device, a result from it, and the end of the work so far.
  virtual std::shared_ptr<std::byte> Allocate(int64_t bytes) const;
  virtual NDArray CopyOut(const void* from, Shape shape, DataType dtype) const;
  virtual void Await() const {}
  std::unique_ptr<Frame> TakeFrame() const;
  virtual void ReturnFrame(std::unique_ptr<Frame> frame) const noexcept;

 private:
  virtual std::unique_ptr<Executable> Build(const Function& function, const Binding& binding,
                                            const CompileOptions& options) const = 0;
  virtual std::unique_ptr<Executable> BuildLoop(const OpenLoop& /*loop*/) const { return nullptr; }
  std::shared_ptr<const Executable> Counted(std::unique_ptr<Executable> executable) const;

  SessionOptions options_;
  Inspector inspector_;
  bool may_flush_subnormals_ = false;
  bool compiles_ahead_ = false;
  mutable std::atomic<int64_t> plans_compiled_ = 0;
  mutable std::atomic<int64_t> plan_bytes_ = 0;
  mutable std::mutex frames_mutex_;
  mutable std::vector<std::unique_ptr<Frame>> idle_frames_;  // With room for all that there are.
  mutable size_t frame_count_ = 0;
};

using BackendFactory = std::unique_ptr<Backend> (*)(const SessionOptions&);

}  // namespace cotangent

#endif  // COTANGENT_EXECUTORS_RUNTIME_BACKEND_H_
