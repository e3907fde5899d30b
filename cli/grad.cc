#include "cotangent/cli/commands.h"
#include "cotangent/cli/feeds.h"
#include "cotangent/cli/model.h"
#include "cotangent/cli/output.h"
#include "cotangent/cli/selection.h"

namespace cotangent::cli {

ExitStatus Grad(const Arguments& arguments) {
  CheckResultsPath(arguments.out);
  const Graph graph = LoadModel(arguments);
  const std::vector<SDVariable> wrt = ChooseWrt(graph, arguments.wrt);
  const std::vector<SDVariable> gradients = GradientsOfLoss(graph, arguments.loss, wrt);
  const Feeds feeds = ReadFeeds(graph, arguments.inputs,
                                {.header = arguments.header, .needed = InputsBehind(gradients)});
  WriteResults(wrt, arguments.wrt, Session(graph, arguments.session).Eval(feeds, gradients),
               arguments.out);
  return ExitStatus::kDone;
}

}  // namespace cotangent::cli
