// `MergeLora`. With each update added to its weight, B counts as zero. So whatever is linear in B
// is zero too, and a sum with such a term is its other term.

#include <algorithm>
#include <utility>
#include <vector>

#include "cotangent/core/message.h"
#include "cotangent/executors/eager/array_math.h"
#include "cotangent/executors/session.h"
#include "cotangent/graph/op_handles.h"
#include "cotangent/training/tuning/adapters.h"
#include "cotangent/training/tuning/lora.h"
#include "cotangent/training/tuning/splicer.h"
#include "cotangent/training/tuning/weight_uses.h"

namespace cotangent {
namespace {

// A 16-bit weight is rounded once.
NDArray Merged(const Adapter& adapter, const NDArray& base) {
  const DataType dtype = base.dtype();
  const DataType wide = dtype == DataType::kFloat64 ? dtype : DataType::kFloat32;
  const auto matrix = [&](const SDVariable& x) {
    const NDArray array = x.value().Cast(wide);
    return array.Reshape({array.dim(0), -1});
  };
  const NDArray weight = base.Cast(wide);
  const NDArray update = MatMul(matrix(adapter.b), matrix(adapter.a) * adapter.scale);
  return (weight + (adapter.inputs_first ? update.Transpose() : update.Reshape(weight.shape())))
      .Cast(dtype);
}

bool KeepsZero(const NodeView& op) {
  return op.Is(ops::kMatmul) || op.Is(ops::kMul) || op.Is(ops::kTranspose) ||
         op.Is(ops::kReshape) || op.Is(ops::kCast);
}

void RemoveTerms(const std::vector<Adapter>& adapters, Splicer& splicer) {
  const Ir& ir = splicer.draft().ir();
  std::vector<bool> zero(ir.value_count());
  for (const Adapter& adapter : adapters) zero[adapter.b.id()] = true;
  for (const NodeId id : ir.region(kRootRegion).nodes) {
    const NodeView op(ir, ir.node(id));
    const std::vector<ValueId>& inputs = op.node().inputs;
    if (std::ranges::none_of(inputs, [&](ValueId x) { return zero[x]; })) continue;
    if (KeepsZero(op)) zero[op.output().id()] = true;
    if (!op.Is(ops::kAdd) || zero[inputs[0]] || op.input(0).type() != op.output().type()) continue;
    splicer.Replace(op.output(), [&] { return op.input(0); });
  }
}

}  // namespace

Graph MergeLora(const Graph& graph) {
  if (!LoraRank(graph)) Fail(ErrorCode::kNotFound, "the graph has no LoRA adapters to merge.");
  Splicer splicer(graph);
  Ir& ir = splicer.draft().ir();
  const std::vector<Adapter> adapters = RecordedAdapters(ir);
  const WeightViews views(ir);
  std::vector<std::pair<StoredWeight, NDArray>> widened;
  for (const Adapter& adapter : adapters) {
    const SDVariable& weight = adapter.weight;
    const StoredWeight form = views.FormOf(weight.id());
    if (form.value.Is(weight) ||
        (weight.kind() == VariableKind::kVariable && IsFloat(weight.dtype()))) {
      weight.SetValue(Merged(adapter, weight.value()));
    } else {
      widened.emplace_back(form, Merged(adapter, Session(splicer.draft()).Eval({}, form.value)));
    }
    Forget(weight);
  }
  for (const ValueId id : ir.sources()) {
    ir.annotations(id).erase(kNewWeight);
    const bool was_trainable = ir.annotations(id).erase(kFrozenForLora) > 0;
    if (was_trainable && ir.value(id).kind == VariableKind::kVariable) ir.Handle(id).Unfreeze();
  }
  RemoveTerms(adapters, splicer);
  for (auto& [form, array] : widened) {
    ReplaceWeight(splicer, form.named, form.value, [&](const std::string& name) -> Successor {
      const SDVariable variable = splicer.draft().Variable(name, std::move(array));
      return {variable, variable};
    });
  }
  std::vector<std::string> names;
  for (const Adapter& adapter : adapters)
    names.insert(names.end(), {adapter.a.name(), adapter.b.name()});

  Graph merged = std::move(splicer).Finish();
  for (const std::string& name : names) {
    if (!merged.Has(name)) continue;
    Fail(
        ErrorCode::kInvalidArgument, "the adapter ", Quoted(name), " cannot be merged, since an ",
        "output or a loss reads it other than through its layer, as a gradient or a penalty does.");
  }
  return merged;
}

}  // namespace cotangent
