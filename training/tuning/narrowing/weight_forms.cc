#include "cotangent/training/tuning/narrowing/weight_forms.h"

#include <cmath>
#include <set>
#include <utility>

#include "cotangent/executors/runtime/graph_runner.h"
#include "cotangent/executors/session.h"
#include "cotangent/graph/op_handles.h"
#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/quantization/codes.h"
#include "cotangent/serialization/onnx/input_order.h"
#include "cotangent/training/tuning/narrowing/weight_codes.h"
#include "cotangent/training/tuning/stored_weights.h"
#include "cotangent/training/tuning/weight_uses.h"

namespace cotangent {
namespace {

const NDArray& ArrayOf(const SDVariable& x) { return *x.ir().value(x.id()).array; }

// Codes of 4 bits are packed.
Successor Dequantized(Graph& graph, const std::string& name, const NDArray& codes,
                      const SDVariable& scale, const SDVariable& zero_point,
                      const QuantizeOptions& layout, bool transposed) {
  const bool is_packed = layout.bits == 4 && SizeOf(codes.dtype()) == 1;
  const SDVariable stored =
      AddConstant(graph, name + "/codes", is_packed ? PackBits(codes, 4) : codes);
  graph.ir().annotations(stored.id())[kCodesTransposed] = transposed;
  const Graph::NameScope scope(graph, name);
  const SDVariable unpacked =
      is_packed ? UnpackBits(stored, 4, codes.shape(), codes.dtype()) : stored;
  SDVariable weight = Dequantize(unpacked, scale, zero_point, layout);
  if (transposed) weight = Transpose(weight);
  return {weight, weight};
}

}  // namespace

SDVariable AddConstant(Graph& graph, const std::string& name, NDArray array) {
  return graph.Constant(graph.ir().names().Fresh(name), std::move(array));
}

void StoreAsFloats(Splicer& splicer, const SDVariable& weight, DataType dtype) {
  ReplaceWeight(splicer, weight, weight, [&](const std::string& name) -> Successor {
    Value source = weight.ir().value(weight.id());
    source.name = name;
    source.type.dtype = dtype;
    // It must not become an input of another type.
    for (const char* key : {kOptionalInput, onnx::kInputPosition}) source.annotations.erase(key);
    source.array = source.array->Cast(dtype);
    const SDVariable stored = weight.ir().AddSource(std::move(source));
    const Graph::NameScope scope(splicer.draft(), name);
    return {Cast(stored, weight.dtype()), stored};
  });
}

int64_t CodedForm::Bytes() const {
  const NDArray array = transposed ? ArrayOf(weight).Transpose() : ArrayOf(weight);
  const int64_t size = array.dim(layout.axis);
  const int64_t scales =
      layout.block_size == 0 ? size : array.size() / size * ((size - 1) / layout.block_size + 1);
  return (scales * SizeOf(value.dtype())) +
         (layout.bits == 4 ? (array.size() / 2) + scales : array.size());
}

NDArray StoreAsCodes(Splicer& splicer, const CodedForm& form, bool trainable,
                     std::span<const double> least_scales) {
  Graph& graph = splicer.draft();
  const NDArray& array = ArrayOf(form.weight);
  const CodedArray coded = ChooseCodes(form.transposed ? array.Transpose() : array, form.layout,
                                       form.value.dtype(), least_scales);
  const SDVariable scale = AddConstant(graph, form.weight.name() + "/scale", coded.scale);
  const SDVariable zero = AddConstant(graph, form.weight.name() + "/zero_point", coded.zero_point);
  if (trainable) {
    if (form.weight.kind() == VariableKind::kConstant) form.weight.ConvertToVariable();
    splicer.Replace(form.value, [&] {
      const Graph::NameScope scope(graph, form.weight.name());
      const auto turned = [&](const SDVariable& x) { return form.transposed ? Transpose(x) : x; };
      return turned(FakeQuantize(turned(form.value), scale, zero, form.layout));
    });
  } else {
    ReplaceWeight(splicer, form.weight, form.value, [&](const std::string& name) {
      return Dequantized(graph, name, coded.codes, scale, zero, form.layout, form.transposed);
    });
  }
  return coded.scale;
}

void StoreAsSums(Splicer& splicer, const SDVariable& bias, const NDArray& scales) {
  Graph& graph = splicer.draft();
  std::vector<double> steps = ArrayOf(bias).ToVector<double>();
  const std::vector<double> sizes = scales.ToVector<double>();
  for (size_t i = 0; i < steps.size(); ++i) steps[i] = std::nearbyint(steps[i] / sizes[i]);
  const NDArray codes = NDArray::From(scales.shape(), steps).Cast(DataType::kInt32);
  ReplaceWeight(splicer, bias, bias, [&](const std::string& name) {
    const SDVariable scale = AddConstant(graph, name + "/scale", scales);
    const SDVariable zero =
        AddConstant(graph, name + "/zero_point", NDArray::Zeros({}, DataType::kInt32));
    return Dequantized(graph, name, codes, scale, zero, {.axis = 0}, /*transposed=*/false);
  });
}

std::vector<std::string> StoreFakeQuantized(Splicer& splicer) {
  Graph& graph = splicer.draft();
  const Ir& ir = graph.ir();
  const WeightViews views(ir);
  const SoleReaders readers(ir);
  const Session session(graph);
  std::vector<std::string> names;
  std::set<ValueId> seen;
  for (const NodeId id : std::vector(ir.region(kRootRegion).nodes)) {
    const NodeView op(ir, ir.node(id));
    const std::optional<NodeView> quantize =
        op.Is(ops::kDequantize) ? ProducerOf(op.input()) : std::nullopt;
    if (!quantize || !quantize->Is(ops::kQuantize)) continue;
    const std::optional<WeightView> view = views.Of(quantize->input().id());
    const auto is_held = [&](int i) { return ir.value(quantize->input(i).id()).array.has_value(); };
    if (!view || !IsFloat(ir.value(view->weight).type.dtype) || !is_held(1) || !is_held(2))
      continue;
    // The value that stands for the weight must have the weight's layout.
    const std::optional<NodeView> next = readers.Of(op.output());
    if (view->transposed && !(next && TransposesMatrix(*next))) continue;
    if (!seen.insert(view->weight).second) continue;

    const SDVariable weight = ir.Handle(view->weight);
    const NDArray codes = session.Eval({}, quantize->output()).Cast(quantize->input(2).dtype());
    QuantizeOptions layout = QuantizeOptionsOf(op);
    layout.bits = QuantizeOptionsOf(*quantize).bits;
    names.push_back(weight.path());
    ReplaceWeight(splicer, weight, view->transposed ? next->output() : op.output(),
                  [&](const std::string& name) {
                    return Dequantized(graph, name, codes, op.input(1), op.input(2), layout,
                                       view->transposed);
                  });
  }
  return names;
}

}  // namespace cotangent
