#include "cotangent/executors/diagnostics/description.h"

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <string_view>

#include "cotangent/core/message.h"
#include "cotangent/graph/op_descriptor.h"
#include "cotangent/graph/op_handles.h"
#include "cotangent/ops/quantization/narrow_products.h"

namespace cotangent {
namespace {

double Elements(const SDVariable& x) {
  return static_cast<double>(ElementCount(ToShape(x.shape())));
}
double Size(const SDVariable& x, int64_t axis) { return static_cast<double>(x.dim(axis).value()); }

// Each element of the images with the filters' channels meets one filter.
double ConvolutionFlops(const SDVariable& filtered, const SDVariable& weights) {
  return 2 * Elements(filtered) * Elements(weights) / std::max(Size(weights, 0), 1.0);
}

// Ops that are not products count one operation for each element of their first input or result.
double FlopsOf(const NodeView& op) {
  // A fused layer's gradient has two products for each of the layer's.
  const double passes = op.descriptor().backward_of ? 2 : 1;
  if (op.IsOneOf({ops::kMatmul, ops::kLinear, ops::kMixedMatmul, ops::kIntegerMatmul,
                  ops::kQuantizedMatmul}))
    return 2 * Elements(op.output()) * Size(op.input(), -1);
  const std::string_view name = UnmixedOp(op);
  if (IsOneOf(name, {ops::kConvolution, ops::kIntegerConvolution}))
    return ConvolutionFlops(op.output(), op.input(1));
  if (name == ops::kConvolutionInputGrad) return ConvolutionFlops(op.input(0), op.input(1));
  if (name == ops::kConvolutionWeightGrad) return ConvolutionFlops(op.input(1), op.output());
  if (op.Is(ops::kLstm) || op.Is(ops::kLstmGrad)) {
    return passes * 2 * Elements(op.input(0)) * Size(op.input(1), 0);
  }
  if (op.Is(ops::kAttention) || op.Is(ops::kAttentionGrad)) {
    const double rows = Elements(op.input(0)) / std::max(Size(op.input(0), -1), 1.0);
    double keys = Size(op.input(1), -2);
    if (op.Get<bool>("causal")) {  // Those that the middle query sees.
      const auto offset = static_cast<double>(op.Get<Dim>("causal_offset").value());
      keys = std::clamp(offset + Size(op.input(0), -2) / 2, 0.0, keys);
    }
    return passes * 2 * rows * keys * (Size(op.input(1), -1) + Size(op.input(2), -1));
  }
  if (!op.node().regions.empty() || op.input_count() == 0 || op.Is(ops::kReshape)) return 0;
  return op.descriptor().elementwise || op.Is(ops::kGather) ? Elements(op.output())
                                                            : Elements(op.input());
}

std::string TypesOf(const NodeView& op) {
  std::string text;
  if (!op.descriptor().elementwise) {
    for (int i = 0; i < std::min(op.input_count(), 2); ++i) {
      text += Text(i > 0 ? ", " : "", Bracketed(op.input(i).shape()));
    }
  }
  return Text(text, text.empty() ? "" : " -> ", op.output().type());
}

}  // namespace

std::vector<Profile::Step> Describe(const Plan& plan) {
  const Ir& ir = *plan.function.ir;
  // A node that takes several kernels has its arithmetic shared among them.
  std::map<NodeId, int> kernels;
  for (const Step& step : plan.steps) {
    if (!step.copies) ++kernels[step.nodes.back()];
  }
  std::vector<Profile::Step> described;
  for (const Step& step : plan.steps) {
    Profile::Step& entry = described.emplace_back(Profile::Step{.op = step.name});
    // Only the calling thread's tiles are timed, and each stands for those that run beside it.
    if (step.nested.empty()) entry.bytes = static_cast<double>(step.bytes) * plan.side_by_side;
    if (step.nodes.empty()) continue;
    const auto anchor =
        std::ranges::find_if(step.nodes, [&](NodeId id) { return !ir.node(id).op->elementwise; });
    entry.types = TypesOf({ir, ir.node(anchor == step.nodes.end() ? step.nodes.back() : *anchor)});
    std::set<std::string_view> named;
    for (const NodeId id : step.nodes) {
      if (!step.copies && step.nested.empty())
        entry.flops += FlopsOf({ir, ir.node(id)}) * plan.side_by_side / kernels[step.nodes.back()];
      const std::string& name = ir.value(ir.node(id).outputs.front()).name;
      if (named.insert(name).second) entry.names.push_back(name);
    }
  }
  return described;
}

}  // namespace cotangent
