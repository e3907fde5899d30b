#include "cotangent/training/data/data_checks.h"

#include <algorithm>
#include <cmath>
#include <iomanip>

#include "cotangent/core/message.h"
#include "cotangent/graph/op_descriptor.h"
#include "cotangent/graph/op_handles.h"
#include "cotangent/graph/passes/dependencies.h"
#include "cotangent/serialization/files/file_mapping.h"
#include "cotangent/training/data/find_element.h"
#include "cotangent/training/data/sequence_checks.h"
#include "cotangent/training/step/fields.h"

namespace cotangent {
namespace {

// What an op demands of its second input.
struct Demand {
  std::string_view noun;
  double low;
  double high;
  Shape exempt;
  bool whole = true;
};

std::optional<Demand> RangeFor(const NodeView& op) {
  if (op.Is(ops::kSoftmaxCrossEntropy) && op.input().dim(-1).is_constant()) {
    const Dims& ignored = op.Get<Dims>("ignored_labels");
    if (!std::ranges::all_of(ignored, &Dim::is_constant)) return std::nullopt;
    return Demand{"label", 0, op.input().dim(-1).value() - 1.0, ToShape(ignored)};
  }
  if (op.Is(ops::kGather)) {
    const Dim& size = op.input().dim(op.Get<int64_t>("axis"));
    if (size.is_constant()) return Demand{"index", -1.0 * size.value(), size.value() - 1.0};
  }
  if (op.IsOneOf({ops::kSigmoidCrossEntropy, ops::kLogLoss, ops::kHingeLoss}))
    return Demand{"label", 0, 1, {}, false};
  if (op.Is(ops::kDenseSoftmaxCrossEntropy)) return Demand{"label", 0, kUnbounded, {}, false};
  return std::nullopt;
}

// Looks through ops that keep every element as it is.
SDVariable SourceOf(SDVariable x) {
  while (IsOneOf(x.op(), {ops::kIdentity, ops::kReshape, ops::kSqueeze, ops::kExpandDims,
                          ops::kFlatten, ops::kTranspose}) ||
         (x.op() == ops::kCast && x.dtype() == DataType::kInt64 &&
          IsInteger(x.inputs().front().dtype()))) {
    x = x.inputs().front();
  }
  return x;
}

// NaN in a float is left to the step, which skips its batch.
bool Breaks(const Demand& range, double x) {
  return (x < range.low || x > range.high || (range.whole && x != std::floor(x))) &&
         std::ranges::count(range.exempt, x) == 0;
}

std::string OutOfRange(const Demand& range, double x) {
  return Text("the ", range.noun, ' ', x, ", which is out of range: the model takes ",
              range.whole ? "whole " : "", "numbers from 0 to ", std::setprecision(17), range.high,
              ".");
}

[[noreturn]] void RefuseRow(const std::string& name, const FoundElement& bad, const Demand& range) {
  Fail(ErrorCode::kOutOfRange, "row ", bad.row, " of ", Quoted(name), " has ",
       OutOfRange(range, bad.value));
}

void CheckRange(const ArrayData& data, const std::string& name, const Demand& range) {
  const auto found = data.arrays().find(name);
  if (found == data.arrays().end() || found->second.dtype() == DataType::kString) return;
  ReadPossiblyMapped(found->second, [&] {
    const auto bad = FindElement(found->second, [&](double x) { return Breaks(range, x); });
    if (bad) RefuseRow(name, *bad, range);
  });
}

void CheckRange(const SequenceData& data, const std::string& name, const Demand& range) {
  if (data.arrays()) CheckRange(*data.arrays(), name, range);
  const auto input = std::ranges::find(data.inputs(), name, &SequenceInput::name);
  if (input == data.inputs().end() || input->rows.dtype() == DataType::kString) return;
  const auto bad = FindInSequences(input->rows, [&](double x) { return Breaks(range, x); });
  if (bad) RefuseRow(name, *bad, range);
  if (Breaks(range, input->options.pad) && MayBePadded(data, *input)) {
    Fail(ErrorCode::kOutOfRange, Quoted(name), " is padded with ",
         OutOfRange(range, input->options.pad),
         " Choose another pad value or, for a label, make it the loss's ignored_label.");
  }
}

template <typename Data>
void CheckIndices(const Graph& graph, const Data& data) {
  const Ir& ir = graph.ir();
  for (const NodeId id : NodesBehind(ir, ir.record().losses)) {
    const NodeView op(ir, ir.node(id));
    if (const std::optional<Demand> range = RangeFor(op))
      CheckRange(data, SourceOf(op.input(1)).name(), *range);
  }
}

}  // namespace

std::optional<int64_t> FixedBatchSize(const Graph& graph, const DataSource& data) {
  if (data.size() <= 0) return std::nullopt;
  std::optional<int64_t> fixed;
  for (const auto& [name, array] : data.Read(std::array{int64_t{0}}, 0)) {
    if (!graph.Has(name) || array.rank() == 0 || array.dim(0) != 1) continue;
    const SDVariable input = graph.Get(name);
    if (input.kind() != VariableKind::kPlaceholder || input.rank() != array.rank()) continue;
    if (!input.dim(0).is_constant()) return std::nullopt;
    fixed = std::max(fixed.value_or(0), input.dim(0).value());
  }
  return fixed;
}

void CheckData(const Graph& graph, const DataSource& data, const Pass& pass) {
  const int64_t rows = data.size();
  if (rows <= 0) Fail(ErrorCode::kInvalidArgument, "the data has no rows.");
  if (pass.drop_last && rows / pass.ranks < pass.batch_size) {
    Fail(ErrorCode::kInvalidArgument, "the data has ", rows,
         " rows, which make no whole batch, and drop_last is set.");
  }
  if (const std::optional<int64_t> fixed = FixedBatchSize(graph, data)) {
    if (*fixed == 0 || std::min(pass.batch_size, rows) != *fixed) {
      Fail(ErrorCode::kShapeMismatch, "the model takes batches of exactly ", *fixed,
           " rows, not of ", std::min(pass.batch_size, rows), ".");
    }
    if (!pass.drop_last && rows % (*fixed * pass.ranks) != 0) {
      Fail(ErrorCode::kShapeMismatch, "the model takes batches of exactly ", *fixed, " rows, and ",
           rows,
           " rows leave a shorter last one. Set drop_last, or give the inputs a symbolic first "
           "size.");
    }
  }
  if (const auto* arrays = dynamic_cast<const ArrayData*>(&data)) CheckIndices(graph, *arrays);
  if (const auto* sequences = dynamic_cast<const SequenceData*>(&data)) {
    CheckSteps(graph, *sequences);
    CheckIndices(graph, *sequences);
  }
}

}  // namespace cotangent
