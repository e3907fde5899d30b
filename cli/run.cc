#include "cotangent/cli/commands.h"
#include "cotangent/cli/feeds.h"
#include "cotangent/cli/model.h"
#include "cotangent/cli/output.h"
#include "cotangent/cli/selection.h"

namespace cotangent::cli {

ExitStatus Run(const Arguments& arguments) {
  CheckResultsPath(arguments.out);
  const Graph graph = LoadModel(arguments);
  const std::vector<SDVariable> outputs = ChooseOutputs(graph, arguments.outputs);
  const Feeds feeds = ReadFeeds(graph, arguments.inputs,
                                {.header = arguments.header, .needed = InputsBehind(outputs)});
  WriteResults(outputs, arguments.outputs, Session(graph, arguments.session).Eval(feeds, outputs),
               arguments.out);
  return ExitStatus::kDone;
}

}  // namespace cotangent::cli
