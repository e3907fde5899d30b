#include "cotangent/serialization/onnx/import/kept_ops.h"

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace cotangent::onnx {
namespace {

using Kind = proto::AttributeProto;

// For each op, the first opset in which it means what it does in `kExportedOpset`, once
// `Modernize` has been at it. Later opsets only add types to these ops.
const std::map<std::string_view, int>& KeptOps() {
  static const auto& kOps = *new std::map<std::string_view, int>{
      {"AffineGrid", 20},
      {"Col2Im", 18},
      {"DeformConv", 19},
      {"DepthToSpace", 1},
      {"Einsum", 12},
      {"GRU", 7},
      {"GlobalLpPool", 2},
      {"GridSample", 16},
      {"HardSigmoid", 6},
      {"HardSwish", 14},
      {"InstanceNormalization", 6},
      {"LRN", 1},
      {"LSTM", 7},
      {"LpNormalization", 1},
      {"LpPool", 2},
      {"MaxRoiPool", 1},
      {"MaxUnpool", 9},
      {"NonMaxSuppression", 10},
      {"PRelu", 7},
      {"RNN", 7},
      {"ReverseSequence", 10},
      {"RoiAlign", 10},
      {"STFT", 17},
      {"SpaceToDepth", 1},
      {"TopK", 10},
      // No op of the default domain multiplies in integers within a recurrence.
      {"com.microsoft.DynamicQuantizeLSTM", 1},
  };
  return kOps;
}

template <typename T, typename List>
NDArray VectorOf(const List& list) {
  return NDArray::From({list.size()}, std::vector<T>(list.begin(), list.end()));
}

std::optional<Attribute> AttributeFrom(const proto::AttributeProto& x) {
  switch (x.type()) {
    case Kind::INT:
      return x.i();
    case Kind::FLOAT:
      return double{x.f()};
    case Kind::STRING:
      return x.s();
    case Kind::INTS:
      return VectorOf<int64_t>(x.ints());
    case Kind::FLOATS:
      return VectorOf<float>(x.floats());
    case Kind::STRINGS:
      return NDArray::FromStrings({x.strings_size()}, {x.strings().begin(), x.strings().end()});
    default:
      return std::nullopt;
  }
}

void Modernize(ImportedOp& op, int opset) {
  const auto mode = op.attributes.find("mode");
  auto* name = mode == op.attributes.end() ? nullptr : std::get_if<std::string>(&mode->second);
  // "bilinear" and "bicubic" have lost their first two letters.
  if (op.op == "GridSample" && name && name->starts_with("bi")) name->erase(0, 2);
  if (op.op == "RoiAlign" && opset < 16)
    op.attributes["coordinate_transformation_mode"] = std::string("output_half_pixel");
}

// Returns false unless each name is left out, or is one tensor.
template <typename Names>
bool FindValues(const Names& names, const Scope& scope, std::vector<ValueId>& values) {
  for (const std::string& name : names) {
    const auto* tensor = name.empty() ? nullptr : std::get_if<SDVariable>(&scope.Find(name));
    if (!name.empty() && !tensor) return false;
    values.push_back(tensor ? tensor->id() : kNoValue);
  }
  return true;
}

}  // namespace

void KeepForExport(const proto::NodeProto& node, const Scope& scope, Ir& ir) {
  const bool is_standard = node.domain().empty() || node.domain() == "ai.onnx";
  ImportedOp op{is_standard ? node.op_type() : node.domain() + '.' + node.op_type()};
  const auto kept = KeptOps().find(op.op);
  if (kept == KeptOps().end() || scope.opset < kept->second) return;
  if (!FindValues(node.input(), scope, op.inputs) || !FindValues(node.output(), scope, op.outputs))
    return;
  for (const proto::AttributeProto& given : node.attribute()) {
    const std::optional<Attribute> attribute = AttributeFrom(given);
    // ONNX Runtime has no recurrent kernels for the batch-first layout.
    if (!attribute || (given.name() == "layout" && given.i() != 0)) return;
    op.attributes.emplace(given.name(), *attribute);
  }
  Modernize(op, scope.opset);
  ir.record().imported_ops.push_back(std::move(op));
}

}  // namespace cotangent::onnx
