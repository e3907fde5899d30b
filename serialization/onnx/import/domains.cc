#include "cotangent/serialization/onnx/import/domains.h"

#include <algorithm>
#include <limits>
#include <map>
#include <utility>

#include "cotangent/serialization/onnx/import/quantized.h"

namespace cotangent::onnx {
namespace {

// From this opset on, ONNX defines LayerNormalization itself.
constexpr int kFirstWithLayerNorm = 17;

Items WidenedInputs(const Op& op) {
  Items inputs(op.items.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (op.HasInput(i)) inputs[i] = Widened(op[i]);
  }
  return inputs;
}

}  // namespace

Items DomainOp::Convert(const Op& op) const {
  for (size_t i = most_inputs; i < op.items.size(); ++i) {
    if (op.HasInput(i)) Fail(ErrorCode::kUnsupported, "its input ", i, " is not supported.");
  }
  for (const auto& [name, value] : op.settings) {
    if (std::ranges::count(attributes, name) == 0) {
      Fail(ErrorCode::kUnsupported, "its attribute ", Quoted(name), " is not supported.");
    }
  }
  if (precision == Precision::kAsGiven) return converter.convert(op);
  Items results = converter.convert(Restated(op, WidenedInputs(op)));
  for (Item& result : results) {
    const SDVariable y = std::get<SDVariable>(result);
    if (y.valid() && IsFloat(y.dtype())) result = As(y, op[0].dtype());
  }
  return results;
}

const DomainOp* FindDomainOp(std::string_view domain, std::string_view op, int opset) {
  using Key = std::pair<std::string_view, std::string_view>;
  static const auto& kTable = *new auto([] {
    std::map<Key, DomainOp> table;
    const auto add = [&](std::string_view name, std::initializer_list<DomainOps (*)()> families) {
      for (const auto family : families) {
        for (const DomainOp& row : family()) table.emplace(Key(name, row.converter.op), row);
      }
    };
    add("", {DefaultDomainNormOps});
    add(kMicrosoftDomain, {AttentionOps, BlockQuantizedOps, FusedActivationOps, FusedNormOps,
                           FusedProductOps, GroupQueryAttentionOps, PositionOps, QuantizedOps});
    add(kMlDomain, {CategoryOps, FeatureOps, LinearModelOps, SupportVectorOps});
    return table;
  }());
  if (op == "LayerNormalization" && opset >= kFirstWithLayerNorm) return nullptr;
  const auto entry = kTable.find({domain == "ai.onnx" ? "" : domain, op});
  return entry == kTable.end() ? nullptr : &entry->second;
}

std::string_view RemedyFor(std::string_view domain, std::string_view op) {
  if (domain == "com.microsoft.nchwc") {
    return "The nchwc ops hold weights in one processor's layout. Load the original model, or have "
           "ONNX Runtime save it at the level ORT_ENABLE_EXTENDED.";
  }
  if (domain == kMlDomain && op.starts_with("TreeEnsemble")) {
    return "Decision trees have no useful gradient, and are not read.";
  }
  const bool quantized = op.starts_with('Q') || op.find("uantize") != std::string_view::npos ||
                         op.starts_with("MatMulInteger") || op.starts_with("MatMulNBits");
  if (domain == kMicrosoftDomain && quantized) {
    return "Not all of ONNX Runtime's quantised ops are read. Load the model from before "
           "quantisation.";
  }
  return "";
}

Op Restated(const Op& op, Items inputs, const decltype(Op::settings)& defaults) {
  Op restated = op;
  restated.items = std::move(inputs);
  restated.settings.insert(defaults.begin(), defaults.end());
  return restated;
}

Variables AsStandard(std::string_view name, Op op) {
  op.version = std::numeric_limits<int>::max();
  Variables results;
  for (const Item& result : FindConverter(name)->convert(op)) {
    results.push_back(std::get<SDVariable>(result));
  }
  return results;
}

void RefuseInput(const Op& op, size_t i, std::string_view name) {
  if (op.HasInput(i)) Fail(ErrorCode::kUnsupported, "its input ", name, " is not supported.");
}

void RefuseOutput(const Op& op, size_t i, std::string_view name) {
  if (op.Wants(i)) Fail(ErrorCode::kUnsupported, "its output ", name, " is not supported.");
}

void RefuseFlag(const Op& op, std::string_view name) {
  if (op.Flag(name)) {
    Fail(ErrorCode::kUnsupported, "its ", name, " must be 0, not ", op.Int(name), ".");
  }
}

int64_t CountOf(const Op& op, std::string_view name) {
  constexpr int64_t kMost = std::numeric_limits<int32_t>::max();
  const int64_t count = op.Int(name);
  if (count >= 1 && count <= kMost) return count;
  Fail(ErrorCode::kCorruptData, "its ", name, " must be from 1 to ", kMost, ", not ", count, ".");
}

}  // namespace cotangent::onnx
