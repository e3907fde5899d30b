// The loss is built again for a batch of one, differentiated, and vectorised over the examples.

#include <algorithm>
#include <utility>

#include "cotangent/autodiff/derivation.h"
#include "cotangent/autodiff/gradients.h"
#include "cotangent/autodiff/vectorize.h"
#include "cotangent/core/lists.h"
#include "cotangent/core/message.h"
#include "cotangent/graph/op_handles.h"
#include "cotangent/graph/passes/cloner.h"
#include "cotangent/graph/passes/dependencies.h"
#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/rules/type_rules.h"

namespace cotangent {
namespace {

bool Has(const SDVariable& x, const Dim& batch) { return std::ranges::count(x.shape(), batch) > 0; }

[[noreturn]] void RefuseAnotherSize(const SDVariable& x, const Dim& batch) {
  Fail(ErrorCode::kShapeMismatch, x, ", and seems to hold examples under another size than ", batch,
       ".\nFeed all that do as placeholders, and give that axis one name, such as \"batch\".");
}

// A batch of one would broadcast against examples that are not known for what they are.
void CheckNoOtherExamples(const NodeView& op, const Dim& batch) {
  const Variables inputs = op.inputs();
  if (std::ranges::none_of(inputs, [&](const SDVariable& x) { return Has(x, batch); })) return;
  if (op.descriptor().decompose && !op.descriptor().infer) {
    const Expansion expansion = Expand(op, op.descriptor().decompose);
    for (const NodeId id : expansion.ir->region(kRootRegion).nodes)
      CheckNoOtherExamples({*expansion.ir, expansion.ir->node(id)}, batch);
  }
  for (int index = 0; index < op.descriptor().regions; ++index) {
    for (const NodeId id : op.region(index).nodes)
      CheckNoOtherExamples({op.ir(), op.ir().node(id)}, batch);
  }
  if (!op.descriptor().elementwise) return;
  for (int axis = -op.output().rank(); axis < 0; ++axis) {
    const auto size = [&](const SDVariable& x) { return x.rank() < -axis ? Dim(1) : x.dim(axis); };
    if (std::ranges::find(inputs, batch, size) == inputs.end()) continue;
    for (const SDVariable& x : inputs) {
      if (size(x) != batch && size(x) != 1) RefuseAnotherSize(x, batch);
    }
  }
}

// The first size of a placeholder, if it was given as -1.
bool StartsWithUnnamedSize(const SDVariable& x) {
  return x.rank() > 0 && SymbolName(x.dim(0)).value_or("").starts_with(x.name() + ".0");
}

bool IsDraw(const NodeView& op, const Dim& batch) {
  return !op.descriptor().differentiable && op.output_count() == 1 && op.input_count() > 0 &&
         op.input().op() == ops::kRandomKey && Has(op.output(), batch);
}

// What has an axis of examples without being computed from such: placeholders, and random draws.
// The nodes of the draws are taken out of `nodes`.
Variables TakeExamples(const SDVariable& loss, std::vector<NodeId>& nodes, const Dim& batch) {
  const Ir& ir = loss.ir();
  Variables examples;
  for (const SDVariable& x : ir.Handles(OuterValues(ir, nodes, IdsOf({&loss, 1})))) {
    if (Has(x, batch)) examples.push_back(x);
    if (!Has(x, batch) && StartsWithUnnamedSize(x)) RefuseAnotherSize(x, batch);
  }
  if (examples.empty()) {
    Fail(ErrorCode::kInvalidArgument, Quoted(loss.name()),
         " is not computed from any placeholder that has the size ", batch, ".");
  }
  std::erase_if(nodes, [&](NodeId id) {
    const NodeView op(ir, ir.node(id));
    CheckNoOtherExamples(op, batch);
    if (IsDraw(op, batch)) examples.push_back(op.output());
    return IsDraw(op, batch);
  });
  return examples;
}

int64_t AxisOfExamples(const SDVariable& x, const Dim& batch) {
  if (std::ranges::count(x.shape(), batch) > 1) {
    Fail(ErrorCode::kShapeMismatch, x, ", which has no one axis of examples.");
  }
  return std::ranges::find(x.shape(), batch) - x.shape().begin();
}

}  // namespace

Variables PerExampleGradients(const SDVariable& loss, const Variables& wrt, const Dim& batch) {
  Ir& ir = loss.ir();
  RequireDifferentiable(ir, Joined({loss}, wrt));
  const std::optional<std::string_view> symbol = SymbolName(batch);
  if (!symbol) {
    Fail(ErrorCode::kInvalidArgument, "the batch must be a named size, such as \"batch\", not ",
         batch, ". For a fixed size, use Vectorize and Gradients.");
  }
  const ValueId root = ir.RootIdOf(loss);
  std::vector<NodeId> nodes = NodesInUse(ir, ir.region(kRootRegion).nodes, {&root, 1});
  const Variables inputs = TakeExamples(loss, nodes, batch);

  const auto of_one = [&](const Variables& example) {
    Cloner cloner(ir, ir, {{std::string(*symbol), 1}});
    for (size_t i = 0; i < inputs.size(); ++i) {
      cloner.Map(inputs[i].id(),
                 SwapAxes(ExpandDims(example[i], {0}), 0, AxisOfExamples(inputs[i], batch)).id());
    }
    cloner.CloneNodes(nodes);
    return Gradients(ir.Handle(cloner.Lookup(root)), cloner.Lookup(IdsOf(wrt)));
  };
  return Derive(ir, "per_example/", [&] {
    Variables examples = inputs;
    for (SDVariable& x : examples) x = SwapAxes(x, 0, AxisOfExamples(x, batch));
    return Vectorize(examples, of_one);
  });
}

}  // namespace cotangent
