#include "cotangent/executors/profiling/description.h"

#include <algorithm>
#include <map>
#include <string>
#include <string_view>

#include "cotangent/core/message.h"
#include "cotangent/graph/op_descriptor.h"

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
  const std::string& name = op.descriptor().name;
  // A fused layer's gradient has two products for each of the layer's.
  const double passes = op.descriptor().backward_of ? 2 : 1;
  if (name == "matmul" || name == "linear") return 2 * Elements(op.output()) * Size(op.input(), -1);
  if (name == "convolution") return ConvolutionFlops(op.output(), op.input(1));
  if (name == "convolution_input_grad") return ConvolutionFlops(op.input(0), op.input(1));
  if (name == "convolution_weight_grad") return ConvolutionFlops(op.input(1), op.output());
  if (name == "lstm" || name == "lstm_grad") {
    return passes * 2 * Elements(op.input(0)) * Size(op.input(1), 0);
  }
  if (name == "attention" || name == "attention_grad") {
    const double seen = op.Get<bool>("causal") ? 0.5 : 1;
    return passes * seen * 2 * (Elements(op.input(1)) + Elements(op.input(2))) *
           Size(op.input(0), -2);
  }
  if (!op.node().regions.empty() || op.input_count() == 0) return 0;
  return op.descriptor().elementwise || name == "gather" ? Elements(op.output())
                                                         : Elements(op.input());
}

// The parts of an op that is expanded all have its name, with underscores to tell them apart.
std::string UsersName(const Ir& ir, const Node& node) {
  std::string_view name = ir.value(node.outputs.front()).name;
  while (name.ends_with('_') && ir.names().Find(name.substr(0, name.size() - 1)))
    name.remove_suffix(1);
  return std::string(name);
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

std::vector<Profile::Step> Describe(const Ir& ir, const Plan& plan) {
  // A node that takes several kernels has its arithmetic shared among them.
  std::map<NodeId, int> kernels;
  for (const Step& step : plan.steps) {
    if (!step.copies) ++kernels[step.nodes.back()];
  }
  std::vector<Profile::Step> described;
  for (const Step& step : plan.steps) {
    Profile::Step& entry = described.emplace_back(Profile::Step{.op = "copy"});
    entry.bytes = static_cast<double>(step.bytes);
    if (step.nodes.empty()) continue;
    const NodeView last(ir, ir.node(step.nodes.back()));
    if (!step.copies) entry.op = step.nodes.size() > 1 ? "fused" : last.descriptor().name;
    entry.types = TypesOf(last);
    for (const NodeId id : step.nodes) {
      if (!step.copies) entry.flops += FlopsOf({ir, ir.node(id)}) / kernels[step.nodes.back()];
      std::string name = UsersName(ir, ir.node(id));
      if (std::ranges::count(entry.names, name) == 0) entry.names.push_back(std::move(name));
    }
  }
  return described;
}

}  // namespace cotangent
