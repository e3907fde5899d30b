#include "cotangent/cli/commands.h"
#include "cotangent/cli/feeds.h"
#include "cotangent/cli/model.h"
#include "cotangent/cli/output.h"
#include "cotangent/cli/selection.h"
#include "cotangent/graph/ir.h"

namespace cotangent::cli {

ExitStatus Run(const Arguments& arguments) {
  const Graph graph = LoadModel(arguments);
  const std::vector<std::string> outputs = NamesOf(ChooseOutputs(graph, arguments.outputs));
  const Feeds feeds = ReadFeeds(graph, arguments.inputs);
  WriteResults(Session(graph, arguments.session).Run(feeds, outputs), arguments.out);
  return ExitStatus::kDone;
}

}  // namespace cotangent::cli
