// What the lowerings build a plan for the GPU with. Internal.

#ifndef COTANGENT_EXECUTORS_CUDA_BUILDER_H_
#define COTANGENT_EXECUTORS_CUDA_BUILDER_H_

#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "cotangent/compiler/plan/lowering.h"
#include "cotangent/core/message.h"
#include "cotangent/executors/runtime/backend.h"
#include "cotangent/kernels/cuda/map.h"
#include "cotangent/kernels/cuda/runtime/launch.h"

namespace cotangent::cuda {

// What all the plans of one session are built for.
struct Environment {
  const CudaSettings settings = GetCudaSettings();
  const GridPlanner grids{settings};

  mutable std::mutex mutex;
  mutable std::set<std::string> reported_host_ops;
};

// An instance of a kernel template of kernels/cuda/device, such as
// `Instance("softmax.cuh", "Softmax", dtype, true)`.
template <typename... Arguments>
KernelSource Instance(std::string header, std::string_view name, const Arguments&... arguments) {
  std::ostringstream out;
  out << std::boolalpha << name << '<';
  [[maybe_unused]] const char* separator = "";
  [[maybe_unused]] const auto add = [&]<typename T>(const T& argument) {
    out << std::exchange(separator, ", ");
    if constexpr (std::same_as<T, DataType>) {
      out << DeviceType(argument);
    } else {
      out << argument;
    }
  };
  (add(arguments), ...);
  return {std::move(header), std::move(out).str() + '>'};
}

// An elementwise step in the making. What it reads is broadcast to its shape.
class MapStep {
 public:
  explicit MapStep(Shape shape) : shape_(std::move(shape)) {}

  std::string Read(const Tensor& x);
  void Write(const Tensor& y, std::string_view element);
  MapProgram& program() { return program_; }

 private:
  friend class Builder;

  Shape shape_;
  MapProgram program_;
  Tensors reads_;
  Tensors writes_;
};

class Builder final : public PlanBuilder {
 public:
  // Is handed a copy of the array that a check has found bad, and throws the error.
  using Explain = std::function<void(const NDArray& checked)>;

  Builder(const Environment& environment, const Function& function);

  const Environment& environment() const { return environment_; }
  const CudaSettings& settings() const { return environment_.settings; }
  const GridPlanner& grids() const { return environment_.grids; }

  // Its kernel is compiled with the plan, whether or not a run comes to launch it.
  Launch Prepare(KernelSource source, Grid grid, Words constants);
  template <typename... Constants>
  void AddKernel(Tensors reads, Tensors writes, KernelSource source, Grid grid,
                 const Constants&... constants) {
    AddStep(std::move(reads), std::move(writes),
            Prepare(std::move(source), grid, ToWords(constants...)));
  }

  void AddMap(MapStep step);
  // For a step with requirements on the first array that it reads, which is dense.
  void AddCheck(MapStep step, Explain explain);

  // The elements in C order, converted to `dtype`.
  Tensor DenseAs(const Tensor& tensor, DataType dtype);

  // For a fused op to leave its gradient something that is not among its outputs.
  void Keep(const SDVariable& output, const Tensor& extra) { kept_.emplace(output.id(), extra); }
  // Nothing if that output comes from outside the plan.
  std::optional<Tensor> KeptWith(const SDVariable& output) const;

  // Also compiles the kernels.
  Plan Finish() && override;

 private:
  Kernel MakeCopy(const Tensor& from, const Tensor& to) override;
  Launch Noted(Launch launch);

  const Environment& environment_;
  std::vector<const DeviceFunction*> functions_;
  std::map<ValueId, Tensor> kept_;
};

}  // namespace cotangent::cuda

#endif  // COTANGENT_EXECUTORS_CUDA_BUILDER_H_
