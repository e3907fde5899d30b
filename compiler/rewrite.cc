#include "cotangent/compiler/rewrite.h"

#include <algorithm>
#include <optional>

#include "cotangent/compiler/pattern.h"
#include "cotangent/core/message.h"
#include "cotangent/graph/op_descriptor.h"
#include "cotangent/graph/op_handles.h"
#include "cotangent/graph/passes/cloner.h"
#include "cotangent/graph/random_state.h"

namespace cotangent {
namespace {

// An `OpPattern` in the matcher's terms.
class SubgraphFinder {
 public:
  explicit SubgraphFinder(const OpPattern& pattern) : pattern_(Translate(pattern)) {}

  std::optional<Subgraph> At(const SDVariable& x) const {
    Subgraph found{x};
    const auto collect = [&](const Match& match) {
      for (const auto& [leaf, is_op] : leaves_) {
        const Variables inputs = is_op ? match[leaf].inputs() : Variables{match[leaf]};
        found.inputs.insert(found.inputs.end(), inputs.begin(), inputs.end());
      }
      return true;
    };
    return FindMatch(pattern_, x, {}, collect) ? std::optional(std::move(found)) : std::nullopt;
  }

 private:
  Pattern Translate(const OpPattern& given) {
    if (given.op.empty() && !given.inputs.empty()) {
      Fail(ErrorCode::kInvalidArgument, "a pattern that has inputs needs an op.");
    }
    Pattern::Term term{Pattern::Term::Kind::kAny};
    // `FindOp` refuses a misspelt op, which would otherwise just fit nowhere.
    if (!given.op.empty()) term = {Pattern::Term::Kind::kOp, FindOp(given.op).name};
    for (const OpPattern& input : given.inputs) term.parts.push_back(Translate(input));
    const Pattern pattern(std::move(term));
    if (given.inputs.empty()) leaves_.emplace_back(pattern, !given.op.empty());
    return given.where ? patterns::Where(pattern, given.where) : pattern;
  }

  // From left to right, each with whether it is an op that stands for its inputs.
  std::vector<std::pair<Pattern, bool>> leaves_;
  Pattern pattern_;
};

// A name like `name` that neither graph has.
std::string Unused(std::string name, const Ir& original, const Ir& copy) {
  while (original.names().Find(name) || copy.names().Find(name)) name += '_';
  return name;
}

SDVariable Replace(const Ir& original, const Subgraph& found,
                   const std::function<SDVariable(Graph&, const Subgraph&)>& replace) {
  Ir& ir = found.output.ir();
  Graph copy(ir.shared_from_this());
  const std::string name = found.output.name();
  const ValueId first_new = ir.value_count();
  const int64_t streams = FirstFreeStream(ir);
  SDVariable replacement = replace(copy, found);
  if (FirstFreeStream(ir) != streams && ir.current_region() != kRootRegion) {
    Fail(ErrorCode::kUnsupported, "the replacement for ", Quoted(name),
         " draws random numbers inside a loop or a ",
         "branch, where each step would draw the same. Build that body anew.");
  }
  if (ir.IdOf(replacement) == found.output.id()) return replacement;
  if (replacement.id() < first_new || replacement.kind() != VariableKind::kComputed) {
    replacement = Apply(ops::kIdentity, {{replacement, {}}});
  }

  // The nodes that are still to be copied keep their names.
  for (ValueId id = first_new; id < ir.value_count(); ++id) {
    const std::string& taken = ir.value(id).name;
    if (ir.names().Find(taken) == id && original.names().Find(taken))
      ir.Rename(id, Unused(taken, original, ir));
  }
  found.output.Rename(Unused(name + "/replaced", original, ir));
  return replacement.Rename(name);
}

// The values of `copy` that stand for those of the original which no node reads, or that are
// marked.
std::vector<ValueId> Ends(const Ir& original, const Ir& copy) {
  std::vector<bool> read(original.value_count());
  const std::vector<NodeId>& nodes = original.region(kRootRegion).nodes;
  for (const NodeId id : nodes) {
    for (const ValueId input : original.node(id).inputs) read[input] = true;
  }
  std::vector<ValueId> ends = copy.record().losses;
  ends.insert(ends.end(), copy.record().outputs.begin(), copy.record().outputs.end());
  for (const StateUpdate& update : copy.record().state_updates) ends.push_back(update.value);
  for (const auto& [name, function] : copy.record().functions) {
    for (const auto& [placeholder, id] : function.bound) ends.push_back(id);
  }
  for (const NodeId id : nodes) {
    for (const ValueId output : NodeView(original, original.node(id)).UnsavedOutputs()) {
      if (!read[output]) ends.push_back(copy.Find(original.value(output).name));
    }
  }
  return ends;
}

}  // namespace

std::vector<Subgraph> FindSubgraphs(const Graph& graph, const OpPattern& pattern) {
  const SubgraphFinder finder(pattern);
  std::vector<Subgraph> all;
  for (const SDVariable& x : graph.Variables(VariableKind::kComputed)) {
    if (std::optional<Subgraph> found = finder.At(x)) all.push_back(*std::move(found));
  }
  return all;
}

Graph ReplaceSubgraphs(const Graph& graph, const OpPattern& pattern,
                       const std::function<SDVariable(Graph&, const Subgraph&)>& replace) {
  const SubgraphFinder finder(pattern);
  const auto after_node = [&](const Node&, Variables copies) {
    for (SDVariable& x : copies) {
      if (const std::optional<Subgraph> found = finder.At(x))
        x = Replace(graph.ir(), *found, replace);
    }
    return copies;
  };
  const std::shared_ptr<Ir> copy = CloneGraph(graph.ir(), {.after_node = after_node});
  copy->DropUnused(0, Ends(graph.ir(), *copy));
  return Graph(copy);
}

}  // namespace cotangent
