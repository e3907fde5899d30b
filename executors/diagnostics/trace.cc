#include "cotangent/executors/diagnostics/trace.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "cotangent/core/message.h"
#include "cotangent/core/storage/layout.h"
#include "cotangent/graph/graph.h"
#include "cotangent/graph/op_handles.h"
#include "cotangent/graph/passes/cloner.h"
#include "cotangent/graph/passes/dependencies.h"
#include "cotangent/ops/elementwise/logic.h"

namespace cotangent {
namespace {

// Those saved for a gradient are left out unless something reads them.
std::vector<ValueId> ValuesOf(const Function& function) {
  const Ir& ir = *function.ir;
  std::vector<ValueId> values = function.Results();
  for (const NodeId id : function.Nodes()) {
    const Node& node = ir.node(id);
    const std::span<const ValueId> outputs = NodeView(ir, node).UnsavedOutputs();
    values.insert(values.end(), node.inputs.begin(), node.inputs.end());
    values.insert(values.end(), outputs.begin(), outputs.end());
  }
  std::ranges::sort(values);
  values.erase(std::unique(values.begin(), values.end()), values.end());
  return values;
}

SessionOptions WithoutAids(SessionOptions options) {
  options.listener = nullptr;
  options.check_finite = false;
  options.results_on_device = false;
  options.compiler_log = nullptr;
  return options;
}

// The index of the first NaN, or else of the first infinity.
std::optional<Shape> FindNonFinite(const NDArray& array) {
  if (!IsFloat(array.dtype())) return std::nullopt;
  const std::vector<double> values = array.ToVector<double>();
  auto found = std::ranges::find_if(values, [](double x) { return std::isnan(x); });
  if (found == values.end())
    found = std::ranges::find_if(values, [](double x) { return std::isinf(x); });
  if (found == values.end()) return std::nullopt;
  return Unravel(found - values.begin(), array.shape());
}

// The element of `array` that broadcasts to that index.
Shape SourceOf(const Shape& index, const NDArray& array) {
  Shape source(index.end() - array.rank(), index.end());
  for (int axis = 0; axis < array.rank(); ++axis)
    source[axis] = std::min(source[axis], array.dim(axis) - 1);
  return source;
}

// Such as the -infinity that masks a score.
bool IsDeliberate(const SDVariable& x) {
  return x.kind() == VariableKind::kConstant || IsOneOf(x.op(), {ops::kLiteral, ops::kUndefined});
}

bool IsWithin(const Ir& ir, RegionId region, const Node& node) {
  for (; region != kRootRegion; region = ir.region(region).parent) {
    if (std::ranges::find(node.regions, region) != node.regions.end()) return true;
  }
  return false;
}

}  // namespace

Trace::Trace(const SessionOptions& options, const Function& function, BackendFactory make_backend)
    : options_(options),
      function_(function),
      values_(ValuesOf(function)),
      plain_(make_backend(WithoutAids(options))),
      runner_(*plain_, function.ir, values_) {}

void Trace::Run(const Feeds& feeds) const {
  const Ir& ir = *function_.ir;
  const Arrays arrays = runner_.Run(feeds);
  for (size_t i = 0; i < values_.size() && options_.listener; ++i) {
    const SDVariable x = ir.Handle(values_[i]);
    if (x.kind() == VariableKind::kComputed && x.op() != ops::kLiteral)
      options_.listener(x, arrays[i]);
  }
  const std::optional<Origin> origin = options_.check_finite ? FindOrigin(arrays) : std::nullopt;
  if (!origin) return;

  const auto& [x, index, result] = *origin;
  const std::string what =
      Text(NDArray::Scalar(ArrayOf(x, arrays).Get(index)), " at ", Bracketed(index),
           ", which reaches ", Quoted(ir.value(result).name), ".");
  if (x.kind() != VariableKind::kComputed) {
    Fail(ErrorCode::kNumerical, "the ", NameOf(x.kind()), " ", Quoted(x.name()), " holds ", what);
  }
  const Node& node = ir.node(ir.value(x.id()).producer);
  Fail(ErrorCode::kNumerical, LabelOf(node, x.name()), " is the first to give ", what,
       LookInside(node, feeds));
}

std::optional<ValueId> Trace::FirstNonFinite(const Feeds& feeds) const {
  const std::optional<Origin> origin = FindOrigin(runner_.Run(feeds));
  return origin ? std::optional(origin->variable.id()) : std::nullopt;
}

const NDArray& Trace::ArrayOf(const SDVariable& x, const Arrays& arrays) const {
  return arrays[std::ranges::lower_bound(values_, x.id()) - values_.begin()];
}

std::optional<Trace::Origin> Trace::FindOrigin(const Arrays& arrays) const {
  for (const SDVariable& result : function_.ir->Handles(function_.Results())) {
    const std::optional<Shape> index = FindNonFinite(ArrayOf(result, arrays));
    if (!index) continue;
    Origin origin = {result, *index, result.id()};
    while (const std::optional<Origin> cause = CauseOf(origin, arrays)) origin = *cause;
    return origin;
  }
  return std::nullopt;
}

// NaN goes before infinity. An elementwise op has only the elements at its own index to blame.
std::optional<Trace::Origin> Trace::CauseOf(const Origin& bad, const Arrays& arrays) const {
  Variables inputs = bad.variable.inputs();
  if (bad.variable.op() == ops::kSelect) {
    const NDArray& condition = ArrayOf(inputs[0], arrays);
    inputs = {inputs[condition.Get<bool>(SourceOf(bad.index, condition)) ? 1 : 2]};
  }
  std::optional<Origin> cause;
  for (const SDVariable& x : inputs) {
    if (!IsFloat(x.dtype())) continue;
    const NDArray& array = ArrayOf(x, arrays);
    const std::optional<Shape> index =
        function_.ir->node(function_.ir->value(bad.variable.id()).producer).op->elementwise
            ? SourceOf(bad.index, array)
            : FindNonFinite(array);
    const double value = index ? array.Get(*index) : 0;
    if (std::isnan(value)) return Origin{x, *index, bad.result};
    if (std::isinf(value) && !IsDeliberate(x) && !cause) cause = {x, *index, bad.result};
  }
  return cause;
}

std::string Trace::LookInside(const Node& node, const Feeds& feeds) const {
  if (node.regions.empty()) return "";
  const Ir& ir = *function_.ir;
  const auto add_checks = [&](const Node& inner, Variables copies) {
    for (size_t i = 0; i < copies.size(); ++i) {
      SDVariable& x = copies[i];
      if (!IsFloat(x.dtype()) || IsDeliberate(x) ||
          !IsWithin(ir, ir.value(inner.outputs[i]).region, node))
        continue;
      Graph copy(x.ir().shared_from_this());
      const Graph::NameScope scope(copy, "check_finite");
      x = Check(x, IsFinite(x), Text("\nInside it, the first is ", ir.Label(inner), "."));
    }
    return copies;
  };
  const std::shared_ptr<Ir> checked =
      CloneGraph(ir, {.share_variables = true, .after_node = add_checks});
  std::vector<ValueId> outputs;
  for (const SDVariable& y : ir.Handles(NodeView(ir, node).UnsavedOutputs()))
    outputs.push_back(checked->Find(y.name()));
  try {
    GraphRunner(*plain_, checked, outputs).Run(feeds);
  } catch (const Error& error) {
    const std::string_view message = error.what();
    if (const size_t start = message.find("\nInside it"); start != message.npos)
      return std::string(message.substr(start));
  }
  return "";
}

}  // namespace cotangent
