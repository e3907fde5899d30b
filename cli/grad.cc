#include "cotangent/cli/commands.h"
#include "cotangent/cli/feeds.h"
#include "cotangent/cli/model.h"
#include "cotangent/cli/output.h"
#include "cotangent/cli/selection.h"

namespace cotangent::cli {

ExitStatus Grad(const Arguments& arguments) {
  const Graph graph = LoadModel(arguments);
  const std::vector<SDVariable> wrt = ChooseWrt(graph, arguments.wrt);
  const std::vector<SDVariable> gradients = GradientsOfLoss(graph, arguments.loss, wrt);
  const Feeds feeds = ReadFeeds(graph, arguments.inputs);
  const std::vector<NDArray> values = Session(graph, arguments.session).Eval(feeds, gradients);

  NamedArrays results;
  for (size_t i = 0; i < wrt.size(); ++i) results.emplace(wrt[i].name(), values[i]);
  WriteResults(results, arguments.out);
  return ExitStatus::kDone;
}

}  // namespace cotangent::cli
