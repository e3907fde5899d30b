#include "cotangent/cli/selection.h"

#include <algorithm>

#include "cotangent/autodiff/gradients.h"
#include "cotangent/core/message.h"
#include "cotangent/graph/ir.h"
#include "cotangent/graph/passes/dependencies.h"
#include "cotangent/ops/arrays/sources.h"
#include "cotangent/ops/elementwise/unary.h"

namespace cotangent::cli {
namespace {

std::vector<SDVariable> Floats(std::vector<SDVariable> variables) {
  std::erase_if(variables, [](const SDVariable& x) { return !IsFloat(x.dtype()); });
  return variables;
}

}  // namespace

std::vector<SDVariable> ChooseOutputs(const Graph& graph, const std::vector<std::string>& names) {
  std::vector<SDVariable> outputs = names.empty() ? graph.Outputs() : Lookup(graph, names);
  if (outputs.empty()) {
    Fail(ErrorCode::kInvalidArgument, "the model has no outputs. Name a variable with -o.");
  }
  return outputs;
}

std::vector<SDVariable> InputsBehind(const std::vector<SDVariable>& results) {
  if (results.empty()) return {};
  const Ir& ir = results.front().ir();
  const std::vector<ValueId> ids = IdsOf(results);
  std::vector<SDVariable> inputs = ir.Handles(OuterValues(ir, NodesBehind(ir, ids), ids));
  std::erase_if(inputs, [](const SDVariable& x) { return x.kind() != VariableKind::kPlaceholder; });
  return inputs;
}

std::vector<SDVariable> ChooseLosses(const Graph& graph, const std::optional<std::string>& name) {
  if (name) {
    const SDVariable loss = graph.Get(*name);
    if (IsFloat(loss.dtype())) return {loss};
    Fail(ErrorCode::kNotDifferentiable, "a loss must be a float, but ", loss, ".");
  }
  if (!graph.Losses().empty()) return graph.Losses();
  std::vector<SDVariable> candidates = Floats(graph.Outputs());
  if (candidates.size() == 1) return candidates;
  if (candidates.empty()) {
    constexpr int64_t kMostListed = 10;
    candidates = Floats(graph.Variables(VariableKind::kComputed));
    candidates.erase(candidates.begin(),
                     candidates.end() - std::min(std::ssize(candidates), kMostListed));
  }
  Fail(ErrorCode::kInvalidArgument, "the model stores no loss. Choose one with --loss; the ",
       "likely ones are ", Bracketed(NamesOf(candidates)), ".");
}

std::vector<SDVariable> ChooseWrt(const Graph& graph, const std::vector<std::string>& names) {
  std::vector<SDVariable> wrt = names.empty() ? graph.TrainableVariables() : Lookup(graph, names);
  if (wrt.empty()) {
    Fail(ErrorCode::kInvalidArgument, "the model has no trainable weights. Name a variable with ",
         "--wrt; its inputs are ", Bracketed(NamesOf(graph.Variables(VariableKind::kPlaceholder))),
         ".");
  }
  return wrt;
}

std::vector<SDVariable> GradientsOfLoss(const Graph& graph, const std::optional<std::string>& name,
                                        const std::vector<SDVariable>& wrt) {
  const std::vector<SDVariable> losses = ChooseLosses(graph, name);
  std::vector<SDVariable> ones(losses.size());
  std::ranges::transform(losses, ones.begin(), [](const SDVariable& x) { return OnesLike(x); });
  return Vjp(losses, ones, wrt);
}

std::vector<SDVariable> NamedGradients(const Graph& graph, const std::optional<std::string>& loss,
                                       const std::vector<SDVariable>& wrt,
                                       const std::vector<std::string>& asked) {
  std::vector<SDVariable> gradients = GradientsOfLoss(graph, loss, wrt);
  for (size_t i = 0; i < wrt.size(); ++i) {
    // Two variables may share one gradient, which needs a name for each.
    gradients[i] =
        Identity(gradients[i]).Rename((asked.empty() ? wrt[i].name() : asked[i]) + ".grad");
  }
  return gradients;
}

}  // namespace cotangent::cli
