#include "cotangent/serialization/onnx/import/definitions.h"

#include <onnx/defs/schema.h>

#include <set>

#include "absl/strings/str_join.h"
#include "cotangent/serialization/onnx/import/converters.h"
#include "cotangent/serialization/onnx/import/domains.h"

namespace cotangent::onnx {
namespace {

// Ops changed freely until this opset, and only their forms since then are supported.
constexpr int kFirstStableOpset = 6;

bool IsOwnDomain(std::string_view domain) { return domain.empty() || domain == "ai.onnx"; }

const proto::OpSchema* FindSchema(const proto::NodeProto& node, int opset) {
  if (!IsOwnDomain(node.domain())) return nullptr;
  return proto::OpSchemaRegistry::Schema(node.op_type(), opset);
}

// How to list an op that cannot be imported, or "" if it can.
std::string Objection(const proto::NodeProto& node, int opset) {
  const std::string& op = node.op_type();
  if (FindDomainOp(node.domain(), op, opset)) return "";
  if (!IsOwnDomain(node.domain())) return Text(node.domain(), '.', op);
  const proto::OpSchema* schema = FindSchema(node, opset);
  if (!schema || schema != FindSchema(node, std::max(opset, kFirstStableOpset))) {
    return Text(op, " of opset ", opset);
  }
  const bool defined = schema->HasFunction() || schema->HasContextDependentFunction();
  return defined || FindConverter(op) ? "" : op;
}

proto::TypeProto TypeProtoOf(const Item& item) {
  proto::TypeProto type;
  const auto* x = std::get_if<SDVariable>(&item);
  if (!x || !x->valid()) return type;
  type.mutable_tensor_type()->set_elem_type(ElementTypeOf(x->dtype()));
  proto::TensorShapeProto& shape = *type.mutable_tensor_type()->mutable_shape();
  for (const Dim& size : x->shape()) {
    auto* entry = shape.add_dim();
    if (size.is_constant()) entry->set_dim_value(size.value());
  }
  return type;
}

}  // namespace

std::optional<int> OpsetOf(const OpsetImports& imports) {
  const int newest = proto::OpSchemaRegistry::DomainToVersionRange::Instance().Map().at("").second;
  for (const proto::OperatorSetIdProto& entry : imports) {
    if (!IsOwnDomain(entry.domain())) continue;
    if (entry.version() >= 1 && entry.version() <= newest) return entry.version();
    Fail(ErrorCode::kUnsupported, "it uses opset ", entry.version(), ", and those from 1 to ",
         newest, " are supported. Export it with one of those.");
  }
  return std::nullopt;
}

Definitions::Definitions(const proto::ModelProto& model) {
  for (const proto::FunctionProto& function : model.functions()) {
    functions_[{function.domain(), function.name(), function.overload()}] = &function;
  }
}

const proto::FunctionProto* Definitions::FunctionFor(const proto::NodeProto& node) const {
  if (functions_.empty()) return nullptr;
  const auto entry = functions_.find({node.domain(), node.op_type(), node.overload()});
  return entry == functions_.end() ? nullptr : entry->second;
}

void Definitions::RequireSupport(const proto::GraphProto& graph, int opset) const {
  std::map<std::string, int64_t> counts;
  std::set<std::string_view> remedies = {""};
  std::set<const proto::FunctionProto*> seen;
  for (std::vector pending = {std::pair(&graph.node(), opset)}; !pending.empty();) {
    const auto [nodes, version] = pending.back();
    pending.pop_back();
    for (const proto::NodeProto& node : *nodes) {
      for (const proto::AttributeProto& attribute : node.attribute()) {
        if (attribute.has_g()) pending.emplace_back(&attribute.g().node(), version);
      }
      if (const proto::FunctionProto* function = FunctionFor(node)) {
        if (!seen.insert(function).second) continue;
        pending.emplace_back(&function->node(),
                             OpsetOf(function->opset_import()).value_or(version));
      } else if (const std::string objection = Objection(node, version); !objection.empty()) {
        ++counts[objection];
        remedies.insert(RemedyFor(node.domain(), node.op_type()));
      }
    }
  }
  if (counts.empty()) return;
  const auto entry = [](std::string* out, const auto& op) {
    absl::StrAppend(out, op.first, " (", op.second, ")");
  };
  Fail(ErrorCode::kUnsupported,
       "it has ops that are not supported: ", absl::StrJoin(counts, ", ", entry), ".",
       absl::StrJoin(remedies, "\n"));
}

Schema::Schema(const proto::NodeProto& node, int opset)
    : schema_(FindSchema(node, opset)), opset_(opset) {
  if (!schema_) Fail(ErrorCode::kUnsupported, "opset ", opset, " has no such op.");
  // The check refuses an op for being deprecated, and models with those are still about.
  if (schema_->Deprecated()) return;
  try {
    schema_->Verify(node);
  } catch (const std::runtime_error& error) {
    Fail(ErrorCode::kCorruptData, error.what());
  }
}

int Schema::version() const { return schema_->SinceVersion(); }

std::vector<const proto::AttributeProto*> Schema::Defaults() const {
  std::vector<const proto::AttributeProto*> defaults;
  for (const auto& [name, attribute] : schema_->attributes()) {
    if (attribute.default_value.has_type()) defaults.push_back(&attribute.default_value);
  }
  return defaults;
}

proto::FunctionProto Schema::Function(const proto::NodeProto& node,
                                      const std::vector<Item>& inputs) const {
  // The oldest definition serves every opset, since a function names the opset that it is in.
  if (schema_->HasFunction())
    return *schema_->GetFunction(schema_->function_opset_versions().front());
  std::vector<proto::TypeProto> types(inputs.size());
  std::ranges::transform(inputs, types.begin(), TypeProtoOf);
  const std::vector<int> versions = schema_->context_dependent_function_opset_versions();
  proto::FunctionProto function;
  try {
    if (!versions.empty() &&
        schema_->BuildContextDependentFunction(proto::FunctionBodyBuildContextImpl(node, types),
                                               function, versions.front())) {
      return function;
    }
  } catch (const std::exception& error) {
    Fail(ErrorCode::kCorruptData, error.what());
  }
  Fail(ErrorCode::kUnsupported, "it is not supported with these inputs and attributes.");
}

}  // namespace cotangent::onnx
