#include "cotangent/compiler/simplifier.h"

#include <algorithm>
#include <string_view>
#include <utility>

#include "absl/hash/hash.h"
#include "cotangent/core/storage/layout.h"
#include "cotangent/graph/dim_expression.h"
#include "cotangent/graph/passes/dependencies.h"

namespace cotangent {
namespace {

// Larger results are left to the executor, which is faster and need not keep them.
constexpr int64_t kMostFoldedElements = 4096;

size_t HashOf(const Node& node) {
  size_t hash = absl::HashOf(node.op, node.inputs, ToShape(AttributeDims(node)));
  for (const auto& [name, attribute] : node.attributes) {
    if (const auto* array = std::get_if<NDArray>(&attribute); array && array->IsContiguous()) {
      const std::string_view start(static_cast<const char*>(array->raw_data()),
                                   std::min<int64_t>(array->bytes(), 64));
      hash = absl::HashOf(hash, start);
    }
  }
  return hash;
}

const Node* ProducerOf(const Ir& ir, ValueId id, std::string_view op) {
  const NodeId producer = ir.value(id).producer;
  return producer != kNoNode && ir.node(producer).op->name == op ? &ir.node(producer) : nullptr;
}

const NDArray* LiteralOf(const Ir& ir, ValueId id) {
  const Node* literal = ProducerOf(ir, id, "literal");
  return literal ? &NodeView(ir, *literal).Get<NDArray>("value") : nullptr;
}

// Whether every element is known to be `number`.
bool IsAll(const SDVariable& x, double number) {
  const Node* broadcast = ProducerOf(x.ir(), x.id(), "broadcast_to");
  const NDArray* literal = LiteralOf(x.ir(), broadcast ? broadcast->inputs[0] : x.id());
  return literal && literal->size() == 1 && x.dtype() != DataType::kString &&
         literal->Item<double>() == number;
}

// The input that the node passes through unchanged but for broadcasting, if there is one.
std::optional<SDVariable> PassedThrough(const NodeView& op) {
  const std::string& name = op.descriptor().name;
  const auto same_type = [&](int i) {
    return op.input(i).type() == op.output().type() ? std::optional(op.input(i)) : std::nullopt;
  };
  if (name == "identity" || name == "stop_gradient" || name == "cast" || name == "reshape" ||
      name == "broadcast_to") {
    return same_type(0);
  }
  if (name == "transpose" && op.Ints("axes") == AxesInOrder(op.input().rank())) return op.input();
  if (name == "check" && IsAll(op.input(1), 1)) return op.input();
  if (name == "select" && IsAll(op.input(0), 1)) return op.input(1);
  if (name == "select" && IsAll(op.input(0), 0)) return op.input(2);
  if (name == "and" && IsAll(op.input(0), 0)) return op.input(0);
  if (name == "and" && IsAll(op.input(1), 0)) return op.input(1);
  if ((name == "mul" || name == "chain_mul") && IsAll(op.input(0), 1)) return same_type(1);
  if ((name == "mul" || name == "div" || name == "pow") && IsAll(op.input(1), 1))
    return same_type(0);
  return std::nullopt;
}

}  // namespace

Variables Simplifier::Add(Node node, const std::string& name) {
  if (!node.regions.empty()) return ir_.AddNode(std::move(node), {&name, 1});
  const size_t hash = HashOf(node);
  if (const Node* twin = FindTwin(node, hash)) return ir_.Handles(twin->outputs);

  const NodeId id = ir_.node_count();
  Variables outputs = ir_.AddNode(std::move(node), {&name, 1});
  if (const std::optional<SDVariable> simpler = Simpler({ir_, ir_.node(id)}, name))
    return {*simpler};
  by_hash_.emplace(hash, id);
  return outputs;
}

const Node* Simplifier::FindTwin(const Node& node, size_t hash) const {
  for (auto [entry, end] = by_hash_.equal_range(hash); entry != end; ++entry) {
    const Node& other = ir_.node(entry->second);
    if (other.op == node.op && other.inputs == node.inputs &&
        Identical(other.attributes, node.attributes)) {
      return &other;
    }
  }
  return nullptr;
}

std::optional<SDVariable> Simplifier::Simpler(const NodeView& op, const std::string& name) {
  const auto replace = [&](std::string_view with, std::vector<ValueId> inputs,
                           Attributes attributes) {
    return Add({&FindOp(with), std::move(inputs), std::move(attributes), {}, op.node().location},
               name)
        .front();
  };
  if (std::optional<SDVariable> input = PassedThrough(op)) {
    if (input->type() == op.output().type()) return input;
    return replace("broadcast_to", {input->id()}, {{"shape", op.output().shape()}});
  }
  if (std::optional<NDArray> value = Folded(op)) return replace("literal", {}, {{"value", *value}});
  if (op.descriptor().name != "pow" || op.input().type() != op.output().type()) return std::nullopt;
  const SDVariable base = op.input();
  if (IsAll(op.input(1), 0)) {
    const SDVariable one = replace("literal", {}, {{"value", NDArray::Full({}, 1, base.dtype())}});
    return replace("broadcast_to", {one.id()}, {{"shape", base.shape()}});
  }
  if (IsAll(op.input(1), 2)) return replace("square", {base.id()}, {});
  if (IsAll(op.input(1), 3) && SizeOf(base.dtype()) > 2) {
    return replace("mul", {replace("square", {base.id()}, {}).id(), base.id()}, {});
  }
  return std::nullopt;
}

std::optional<NDArray> Simplifier::Folded(const NodeView& op) const {
  // A broadcast costs nothing as it is, and would cost memory traffic as a literal.
  const std::string& name = op.descriptor().name;
  if (op.descriptor().is_composite() || op.output_count() != 1 || name == "literal" ||
      name == "broadcast_to" || ElementCount(ToShape(op.output().shape())) > kMostFoldedElements) {
    return std::nullopt;
  }
  std::vector<NDArray> inputs;
  for (const ValueId id : op.node().inputs) {
    const NDArray* literal = LiteralOf(ir_, id);
    if (!literal) return std::nullopt;
    inputs.push_back(*literal);
  }
  return evaluate_(op, inputs).front().Contiguous();
}

}  // namespace cotangent
