#include "cotangent/executors/trace.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "cotangent/core/message.h"
#include "cotangent/core/storage/layout.h"
#include "cotangent/graph/passes/cloner.h"
#include "cotangent/graph/passes/dependencies.h"
#include "cotangent/ops/logic.h"

namespace cotangent {
namespace {

// Those saved for a gradient are left out unless something reads them.
std::vector<ValueId> ValuesOf(const Function& function) {
  const Ir& ir = *function.ir;
  std::vector<ValueId> values = function.Results();
  for (const NodeId id : function.Nodes()) {
    const NodeView op(ir, ir.node(id));
    const int saved = op.descriptor().saved_outputs ? op.descriptor().saved_outputs(op) : 0;
    values.insert(values.end(), op.node().inputs.begin(), op.node().inputs.end());
    values.insert(values.end(), op.node().outputs.begin(), op.node().outputs.end() - saved);
  }
  std::ranges::sort(values);
  values.erase(std::unique(values.begin(), values.end()), values.end());
  return values;
}

SessionOptions WithoutAids(SessionOptions options) {
  options.listener = nullptr;
  options.check_finite = false;
  return options;
}

// The position of the first NaN, or else of the first infinity.
std::optional<int64_t> FindNonFinite(const NDArray& array) {
  if (!IsFloat(array.dtype())) return std::nullopt;
  const std::vector<double> values = array.ToVector<double>();
  auto found = std::ranges::find_if(values, [](double x) { return std::isnan(x); });
  if (found == values.end())
    found = std::ranges::find_if(values, [](double x) { return std::isinf(x); });
  return found == values.end() ? std::nullopt : std::optional(found - values.begin());
}

// Such as the -infinity that masks a score.
bool IsDeliberate(const SDVariable& x) {
  return x.kind() == VariableKind::kConstant || x.op() == "literal";
}

bool IsWithin(const Ir& ir, RegionId region, const Node& node) {
  for (; region != kRootRegion; region = ir.region(region).parent) {
    if (std::ranges::find(node.regions, region) != node.regions.end()) return true;
  }
  return false;
}

}  // namespace

Trace::Trace(const Backend& backend, const Function& function)
    : backend_(backend),
      function_(function),
      values_(ValuesOf(function)),
      plain_(Backend::Create(WithoutAids(backend.options()))),
      runner_(*plain_, function.ir, values_) {}

void Trace::Run(const Feeds& feeds) const {
  const std::vector<NDArray> arrays = runner_.Run(feeds);
  const SessionOptions& options = backend_.options();
  for (size_t i = 0; i < values_.size() && options.listener; ++i) {
    const SDVariable x = function_.ir->Handle(values_[i]);
    if (x.kind() == VariableKind::kComputed && x.op() != "literal") options.listener(x, arrays[i]);
  }
  if (!options.check_finite) return;
  for (const ValueId result : function_.Results()) {
    if (FindNonFinite(arrays[std::ranges::lower_bound(values_, result) - values_.begin()])) {
      Blame(result, arrays, feeds);
    }
  }
}

// Walks back from the result for as long as an input is to blame, and follows NaN before infinity.
void Trace::Blame(ValueId result, const std::vector<NDArray>& arrays, const Feeds& feeds) const {
  const Ir& ir = *function_.ir;
  const auto array_of = [&](const SDVariable& x) -> const NDArray& {
    return arrays[std::ranges::lower_bound(values_, x.id()) - values_.begin()];
  };
  const auto bad_element = [&](const SDVariable& x) {
    const std::optional<int64_t> position = FindNonFinite(array_of(x));
    return position ? array_of(x).Get(Unravel(*position, array_of(x).shape())) : 0.0;
  };
  const auto guilt = [&](const SDVariable& x) {
    return std::isnan(bad_element(x)) ? 2 : std::isinf(bad_element(x)) && !IsDeliberate(x);
  };

  SDVariable culprit = ir.Handle(result);
  for (Variables inputs = culprit.inputs(); !inputs.empty(); inputs = culprit.inputs()) {
    const SDVariable worst = std::ranges::max(inputs, {}, guilt);
    if (guilt(worst) == 0) break;
    culprit = worst;
  }

  const NDArray& array = array_of(culprit);
  const std::string what = Text(NDArray::Scalar(bad_element(culprit)), " at ",
                                Bracketed(Unravel(FindNonFinite(array).value_or(0), array.shape())),
                                ", which reaches ", Quoted(ir.value(result).name), ".");
  if (culprit.kind() != VariableKind::kComputed) {
    Fail(ErrorCode::kNumerical, "the ", NameOf(culprit.kind()), " ", Quoted(culprit.name()),
         " holds ", what);
  }
  const Node& node = ir.node(ir.value(culprit.id()).producer);
  Fail(ErrorCode::kNumerical, LabelOf(node, culprit.name()), " is the first to give ", what,
       LookInside(node, feeds));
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
  for (const SDVariable& y : ir.Handles(node.outputs)) outputs.push_back(checked->Find(y.name()));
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
