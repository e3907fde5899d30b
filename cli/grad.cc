#include <algorithm>

#include "cotangent/autodiff/gradients.h"
#include "cotangent/cli/commands.h"
#include "cotangent/cli/feeds.h"
#include "cotangent/cli/model.h"
#include "cotangent/cli/output.h"
#include "cotangent/cli/selection.h"
#include "cotangent/core/message.h"
#include "cotangent/ops/sources.h"

namespace cotangent::cli {

ExitStatus Grad(const Arguments& arguments) {
  const Graph graph = LoadModel(arguments);
  const std::vector<SDVariable> losses = ChooseLosses(graph, arguments.loss);
  const std::vector<SDVariable> wrt =
      arguments.wrt.empty() ? graph.TrainableVariables() : FindAll(graph, arguments.wrt);
  if (wrt.empty()) {
    Fail(ErrorCode::kInvalidArgument, "the model has no trainable weights. Name a variable with ",
         "--wrt; its inputs are ", Bracketed(NamesOf(graph.Variables(VariableKind::kPlaceholder))),
         ".");
  }
  const Feeds feeds = ReadFeeds(graph, arguments.inputs);

  std::vector<SDVariable> ones(losses.size());
  std::ranges::transform(losses, ones.begin(), [](const SDVariable& x) { return OnesLike(x); });
  const std::vector<SDVariable> gradients = Vjp(losses, ones, wrt);
  const std::vector<NDArray> values = Session(graph, arguments.session).Eval(feeds, gradients);

  NamedArrays results;
  for (size_t i = 0; i < wrt.size(); ++i) results.emplace(wrt[i].name(), values[i]);
  WriteResults(results, arguments.out);
  return ExitStatus::kDone;
}

}  // namespace cotangent::cli
