#include "cotangent/serialization/samediff/known_integers.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "cotangent/ops/rules/type_rules.h"

namespace cotangent::samediff {
namespace {

constexpr int64_t kMostElements = 1024;
constexpr int64_t kLongestExpression = 256;

// Narrower types could wrap around where a `Dim` does not.
bool IsSmallAndWhole(const TensorType& type) {
  return (type.dtype == DataType::kInt32 || type.dtype == DataType::kInt64) &&
         AllConstant(type.shape) && ElementCount(ToShape(type.shape)) <= kMostElements;
}

// Each of these gives the elements of a node's outputs, one after the other, from those of its
// inputs. A result of the wrong length says that they are not known.
using Rule = Dims (*)(const NodeView& op, const std::vector<Dims>& inputs);

Dims Joined(const NodeView& op, const std::vector<Dims>& inputs) {
  const bool has_axis = op.attributes().contains("axis");
  if (has_axis && op.output().rank() > 1 && op.Get<int64_t>("axis") != 0) return {};
  Dims joined;
  for (const Dims& part : inputs) joined.insert(joined.end(), part.begin(), part.end());
  return joined;
}

Dims Split(const NodeView& op, const std::vector<Dims>& inputs) {
  return op.input().rank() == 1 ? inputs[0] : Dims();
}

Dims Picked(const Dims& list, const Dims& positions) {
  Dims picked;
  for (const Dim& position : positions) {
    if (!position.is_constant()) return {};
    const int64_t i = position.value() + (position.value() < 0 ? std::ssize(list) : 0);
    if (i < 0 || i >= std::ssize(list)) return {};
    picked.push_back(list[i]);
  }
  return picked;
}

Dims Sliced(const NodeView& op, const std::vector<Dims>& inputs) {
  if (op.input().rank() != 1) return {};
  Dims positions(op.output().dim(0).value());
  for (size_t i = 0; i < positions.size(); ++i) {
    positions[i] = op.Get<Dims>("starts")[0] + op.Get<Dims>("steps")[0] * i;
  }
  return Picked(inputs[0], positions);
}

// Only of plain sizes, since a product of sums has exponentially many terms.
Dims Multiplied(const NodeView& /*op*/, const std::vector<Dims>& inputs) {
  const auto is_plain = [](const Dim& size) { return size.is_constant() || SymbolName(size); };
  return std::ranges::all_of(inputs[0], is_plain) ? Dims{Product(inputs[0])} : Dims();
}

template <auto kCombine>
Dims Elementwise(const NodeView& /*op*/, const std::vector<Dims>& inputs) {
  const Dims& a = inputs[0];
  const Dims& b = inputs[1];
  if (a.empty() || b.empty() || (a.size() != b.size() && a.size() > 1 && b.size() > 1)) return {};
  Dims result(std::max(a.size(), b.size()));
  for (size_t i = 0; i < result.size(); ++i) result[i] = kCombine(a[i % a.size()], b[i % b.size()]);
  return result;
}

const std::map<std::string, Rule, std::less<>> kRules = {
    {"literal",
     [](const NodeView& op, const std::vector<Dims>&) {
       return ToDims(op.Get<NDArray>("value").ToVector<int64_t>());
     }},
    {"dim_values",
     [](const NodeView& op, const std::vector<Dims>&) { return op.Get<Dims>("dims"); }},
    {"arange",
     [](const NodeView& op, const std::vector<Dims>&) {
       return ToDims(NDArray::Arange(op.Get<Dim>("count").value()).ToVector<int64_t>());
     }},
    {"identity", Joined},
    {"cast", Joined},
    {"reshape", Joined},
    {"expand_dims", Joined},
    {"squeeze", Joined},
    {"concat", Joined},
    {"stack", Joined},
    {"split", Split},
    {"unstack", Split},
    {"slice", Sliced},
    {"gather",
     [](const NodeView& op, const std::vector<Dims>& inputs) {
       return op.input().rank() == 1 ? Picked(inputs[0], inputs[1]) : Dims();
     }},
    {"prod", Multiplied},
    {"add", Elementwise<std::plus<>{}>},
    {"sub", Elementwise<std::minus<>{}>},
    {"mul", Elementwise<std::multiplies<>{}>},
    {"floor_div", Elementwise<std::divides<>{}>},
    {"maximum", Elementwise<MaxDim>},
    {"minimum", Elementwise<MinDim>},
};

}  // namespace

std::optional<Dims> KnownIntegers::Find(const SDVariable& x) {
  for (; followed_ < ir_.node_count(); ++followed_) Follow({ir_, ir_.node(followed_)});
  const Known* known = Lookup(x.id());
  return known ? std::optional(known->elements) : std::nullopt;
}

const KnownIntegers::Known* KnownIntegers::Lookup(ValueId id) {
  if (const auto found = known_.find(id); found != known_.end()) return &found->second;
  const Value& value = ir_.value(id);
  if (value.kind != VariableKind::kConstant || !IsSmallAndWhole(value.type)) return nullptr;
  return &(known_[id] = {ToDims(value.array->ToVector<int64_t>())});
}

void KnownIntegers::Follow(const NodeView& op) {
  const auto rule = kRules.find(op.descriptor().name);
  if (rule == kRules.end() || !std::ranges::all_of(TypesOf(op.outputs()), IsSmallAndWhole)) return;

  std::vector<Dims> inputs;
  int64_t length = 1;
  for (const ValueId id : op.node().inputs) {
    const Known* input = Lookup(id);
    if (!input) return;
    inputs.push_back(input->elements);
    length = rule->first == "mul" ? length * (input->length + 1) : length + input->length;
  }
  if (length > kLongestExpression) return;

  const Dims elements = rule->second(op, inputs);
  int64_t expected = 0;
  for (const SDVariable& output : op.outputs()) expected += ElementCount(ToShape(output.shape()));
  if (std::ssize(elements) != expected) return;
  if (AllConstant(elements)) length = 1;
  for (auto next = elements.begin(); const SDVariable& output : op.outputs()) {
    const auto first = std::exchange(next, next + ElementCount(ToShape(output.shape())));
    known_[output.id()] = {Dims(first, next), length};
  }
}

}  // namespace cotangent::samediff
