// Weights that a graph stores as floats and quantises in every run, as the files of
// quantisation-aware training do. Their codes are kept like a packed copy, and so are computed
// again only after a weight has been written.

#include <algorithm>
#include <array>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "cotangent/core/message.h"
#include "cotangent/core/workspace.h"
#include "cotangent/executors/cpu/cpu_backend.h"
#include "cotangent/executors/cpu/lowering.h"

namespace cotangent {
namespace {

// Runs the node's decomposition. Most plans find the codes ready, so it is compiled when needed.
class Quantizer {
 public:
  explicit Quantizer(const NodeView& op) : expansion_(Expand(op, op.descriptor().decompose)) {}

  void Run(Buffers inputs, void* codes) {
    std::call_once(once_, [this] {
      backend_ = MakeCpuBackend({});
      plan_ = backend_->Compile(
          {expansion_.ir, IdsOf(expansion_.inputs), IdsOf(expansion_.outputs)}, Binding());
    });
    plan_->Run(inputs, {&codes, 1});
  }

 private:
  Expansion expansion_;
  std::once_flag once_;
  std::unique_ptr<Backend> backend_;
  std::shared_ptr<const Executable> plan_;
};

// A view of a weight or a constant.
struct StoredOperand {
  NDArray array;
  Tensor view;

  std::string Name() const {
    return Text(Residency::AddressOf(array), '+', view.offset, Bracketed(view.shape()),
                Bracketed(view.layout.strides));
  }
  NDArray Dense() const {
    const auto in_place = std::make_shared<NDArray>(Residency::Borrowed(array));
    auto* const first = static_cast<std::byte*>(in_place->raw_data());
    return NDArray::WrapStrided(first + view.offset * SizeOf(view.dtype), view.shape(),
                                view.layout.strides, view.dtype, in_place)
        .Contiguous();
  }
};

void LowerWeightCodes(PlanBuilder& plan, const NodeView& op) {
  const auto quantizer = std::make_shared<Quantizer>(op);
  std::vector<StoredOperand> operands;
  std::string name = Text("codes with ", ToString(op.attributes()), " of");
  Tensors reads;
  for (const SDVariable& x : op.inputs()) {
    const NDArray* const array = plan.LastingArray(plan.Of(x));
    if (!array) {
      return plan.AddStep(
          DenseValues(plan, op.inputs()), {plan.Define(op.output())},
          [quantizer](Buffers given) { quantizer->Run(given.first(3), given.back()); });
    }
    name += ' ' + operands.emplace_back(*array, plan.Of(x)).Name();
    reads.push_back(plan.Of(x).Indirect());
  }
  const auto quantize = [quantizer, operands](const void* /*weights*/, void* codes) {
    const Workspace::Pause on_the_heap;
    const std::array dense = {operands[0].Dense(), operands[1].Dense(), operands[2].Dense()};
    const std::array inputs = {dense[0].raw_data(), dense[1].raw_data(), dense[2].raw_data()};
    quantizer->Run(inputs, codes);
  };
  const TensorType& type = op.output().type();
  const bool may_change =
      std::ranges::any_of(reads, std::bind_front(&PlanBuilder::MayChange, &plan));
  const std::shared_ptr<PackedCopy> copy =
      plan.Packed(reads[0], {name, BytesOf(type), quantize, {}, may_change});
  const Tensor codes = plan.Derived(copy, type.dtype, ToShape(type.shape));
  plan.Bind(op.output(), codes);
  plan.AddStep(reads, {codes}, [copy](Buffers /*operands*/) { copy->Get(); });
}

}  // namespace

KernelRules WeightCodeRules() { return {{ops::kQuantizeWeights, Always, LowerWeightCodes}}; }

}  // namespace cotangent
