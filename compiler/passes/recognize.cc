#include "cotangent/compiler/passes/recognize.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "cotangent/compiler/passes/rebuild.h"
#include "cotangent/core/lists.h"
#include "cotangent/graph/passes/dependencies.h"
#include "cotangent/ops/arrays/reshaping.h"

namespace cotangent {
namespace {

const RuleTable* NewTable(RewriteRules rules) {
  for (const auto family :
       {AttentionRecognition, LayerRecognition, ProductRecognition, RotaryRecognition})
    rules = Joined(std::move(rules), family());
  return new RuleTable(rules, {.skip_copies = true});
}

const RuleTable& RulesFor(RecognizeOptions options) {
  if (options.quantized_products) {
    static const RuleTable* const kAll = NewTable(QuantizedRecognition());
    return *kAll;
  }
  static const RuleTable* const kLayers = NewTable({});
  return *kLayers;
}

}  // namespace

Recognizer::Recognizer(const Ir& original, std::span<const ValueId> results,
                       std::span<const ValueId> given, RecognizeOptions options)
    : original_(original), rules_(RulesFor(options)), original_uses_(original.value_count()) {
  for (const ValueId id : results) ++original_uses_[id];
  for (const NodeId id : NodesBehind(original, results, 0, given)) CountUses(id);
}

void Recognizer::CountUses(NodeId id) {
  nodes_.push_back(id);
  const Node& node = original_.node(id);
  for (const ValueId input : node.inputs) ++original_uses_[input];
  for (const RegionId region : node.regions) {
    for (const ValueId result : original_.region(region).results) ++original_uses_[result];
    for (const NodeId inner : original_.region(region).nodes) CountUses(inner);
  }
}

bool Recognizer::HasCandidates() const {
  return std::ranges::any_of(nodes_, [&](NodeId id) {
    const std::vector<ValueId>& outputs = original_.node(id).outputs;
    return outputs.size() == 1 &&
           rules_.Fits(original_.Handle(outputs[0]), [](const Match&) { return true; });
  });
}

int& Recognizer::UsesOfCopy(ValueId id) {
  if (id >= std::ssize(copy_uses_)) copy_uses_.resize(2 * id + 1);
  return copy_uses_[id];
}

bool Recognizer::HasNoOtherUsers(const Match& match) {
  const Ir& ir = match.root().ir();
  std::set<NodeId> inside(match.interior().begin(), match.interior().end());
  // A copy of an interior value is interior too. In this order, a copy comes after its source.
  for (const NodeId id : std::set(match.skipped().begin(), match.skipped().end())) {
    if (inside.contains(ir.value(ir.node(id).inputs[0]).producer)) inside.insert(id);
  }
  std::map<ValueId, int> uses_inside;
  for (const NodeId id : inside) {
    for (const ValueId input : ir.node(id).inputs) ++uses_inside[input];
  }
  return std::ranges::all_of(inside, [&](NodeId id) {
    return std::ranges::all_of(ir.node(id).outputs, [&](ValueId output) {
      return output == match.root().id() || UsesOfCopy(output) == uses_inside[output];
    });
  });
}

void Recognizer::MoveUses(const SDVariable& old, const SDVariable& replacement, NodeId first_new) {
  const Ir& ir = old.ir();
  const int uses = std::exchange(UsesOfCopy(old.id()), 0);
  UsesOfCopy(replacement.id()) += uses;
  for (const NodeId id : NodesBehind(ir, IdsOf({&replacement, 1}), first_new)) {
    for (const ValueId input : ir.node(id).inputs) ++UsesOfCopy(input);
  }
  // A node whose outputs have lost their last user gives up its own inputs.
  std::vector<NodeId> unused = {ir.value(old.id()).producer};
  while (!unused.empty()) {
    const Node& node = ir.node(unused.back());
    unused.pop_back();
    if (std::ranges::any_of(node.outputs, [&](ValueId id) { return UsesOfCopy(id) > 0; })) continue;
    for (const ValueId input : node.inputs) {
      const NodeId producer = ir.value(input).producer;
      if (--UsesOfCopy(input) == 0 && producer != kNoNode) unused.push_back(producer);
    }
  }
}

Variables Recognizer::Visit(const Node& original, Variables copies) {
  for (size_t i = 0; i < copies.size(); ++i) {
    UsesOfCopy(copies[i].id()) = original_uses_[original.outputs[i]];
  }
  if (copies.size() != 1 || UsesOfCopy(copies[0].id()) == 0) return copies;

  const SDVariable& x = copies[0];
  const NodeId first_new = x.ir().node_count();
  SDVariable replacement =
      rules_.Apply(x, [&](const Match& match) { return HasNoOtherUsers(match); });
  if (!replacement.valid()) return copies;
  // Equal sizes can have different closed forms.
  if (replacement.type() != x.type()) replacement = EnsureShape(replacement, x.shape());
  MoveUses(x, replacement, first_new);
  return {replacement};
}

Function Recognize(const Function& function, RecognizeOptions options) {
  Recognizer recognizer(*function.ir, function.Results(), function.inputs, options);
  if (!recognizer.HasCandidates()) return function;
  return Rebuild(function, {}, [&](Ir& ir, Node node, const NodeView& original) {
    return recognizer.Visit(original.node(),
                            CopyNode(ir, std::move(node), original, NameOf(original)));
  });
}

}  // namespace cotangent
