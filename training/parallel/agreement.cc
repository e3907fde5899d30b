#include "cotangent/training/parallel/agreement.h"

#include <sstream>

#include "absl/crc/crc32c.h"
#include "cotangent/core/message.h"
#include "cotangent/graph/ir.h"

namespace cotangent {

void RequireSameOnAllRanks(Communicator& ranks, std::string_view text, std::string_view what) {
  const auto own = static_cast<uint32_t>(absl::ComputeCrc32c(text));
  uint32_t first = own;
  ranks.Broadcast(std::as_writable_bytes(std::span(&first, 1)));
  double differing = own != first;
  ranks.Sum({&differing, 1});
  if (differing > 0) {
    Fail(ErrorCode::kInvalidArgument, differing, " of ", ranks.size(),
         " ranks differ from rank 0 in ", what, ". Give every rank the same files and options.");
  }
}

void AgreeOnModel(Communicator& ranks, const Graph& graph, const Variables& losses,
                  std::string_view settings, double steps) {
  const std::vector<SDVariable> variables = graph.Variables(VariableKind::kVariable);
  std::ostringstream model;
  for (const SDVariable& x : variables) model << x << x.trainable();
  for (const SDVariable& loss : losses) model << loss;
  RequireSameOnAllRanks(ranks, model.str(), "the model");
  RequireSameOnAllRanks(ranks, settings, "the settings");
  RequireSameOnAllRanks(ranks, Text(std::hexfloat, steps), "the steps taken");
  for (const SDVariable& x : variables) {
    // A string is an index into a table of its own process.
    if (x.dtype() == DataType::kString) continue;
    const NDArray value = x.value();
    ranks.Broadcast(
        {static_cast<std::byte*>(value.raw_data()), static_cast<size_t>(value.bytes())});
    x.SetValue(value);
  }
}

void FailWithOtherRank() { Fail(ErrorCode::kIo, "another rank has failed, and reports why."); }

}  // namespace cotangent
