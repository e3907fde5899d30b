#include "cotangent/training/tuning/splicer.h"

#include <algorithm>
#include <map>
#include <memory>
#include <ranges>
#include <string>
#include <unordered_map>

#include "cotangent/core/lists.h"
#include "cotangent/core/message.h"
#include "cotangent/core/workspace.h"
#include "cotangent/graph/dim_printing.h"
#include "cotangent/graph/op_descriptor.h"
#include "cotangent/graph/passes/cloner.h"
#include "cotangent/graph/passes/dependencies.h"
#include "cotangent/graph/random_state.h"

namespace cotangent {
namespace {

SymbolSet SymbolsDefinedBy(const Node& node) {
  SymbolSet symbols;
  CollectSymbols(node.op->defines_symbols ? AttributeDims(node) : node.own_sizes, symbols);
  return symbols;
}

SymbolSet SymbolsReadBy(const Ir& ir, const Node& node) {
  SymbolSet symbols;
  if (!node.op->defines_symbols) CollectFreeSymbols(ir, node, symbols);
  return symbols;
}

// The symbol that a size is, in every run that does not throw. A count from data is max(0, symbol).
std::optional<std::string> SymbolOf(const Dim& size) {
  const Dim plain = Plainest(size);
  SymbolSet symbols;
  CollectSymbols({plain}, symbols);
  if (symbols.size() != 1) return std::nullopt;
  const Dim symbol = Dim::Symbol(*symbols.begin());
  return plain == symbol || plain == MaxDim(symbol, 0) ? std::optional(*symbols.begin())
                                                       : std::nullopt;
}

// Calls `visit` with each size of `old` that is one symbol, and the axis that `replacement` gives
// it on.
template <typename Visit>
void ForSharedSymbols(const Value& old, const Value& replacement, const Visit& visit) {
  if (old.type.rank() != replacement.type.rank()) return;
  for (int axis = 0; axis < old.type.rank(); ++axis) {
    if (const auto symbol = SymbolOf(old.type.shape[axis])) visit(*symbol, axis);
  }
}

}  // namespace

// What some values depend on.
struct Splicer::Reach {
  std::vector<bool> values;
  std::vector<bool> nodes;
  SymbolSet symbols;
};

// Copies the parts of the draft that stay. A node is left out if anything that it reads was.
class Splicer::Copier {
 public:
  explicit Copier(const Splicer& splicer)
      : splicer_(splicer), from_(splicer.draft_.ir()), cloner_(from_, *to_, {}, Sharing()) {
    to_->record().next_random_stream = FirstFreeStream(from_);
  }

  bool Defines(const std::string& symbol) const { return defined_.contains(symbol); }

  void CopySource(ValueId id) {
    sources_[id] = cloner_.CloneSource(id).id();
    CollectSymbols(from_.value(id).type.shape, defined_);
  }

  void CopyNode(NodeId id, bool is_needed) {
    const Node& node = from_.node(id);
    const auto is_copied = [&](ValueId input) { return cloner_.Find(input) != kNoValue; };
    if (!std::ranges::all_of(node.inputs, is_copied) ||
        !std::ranges::includes(defined_, SymbolsReadBy(from_, node))) {
      return;
    }
    const auto has_changed = [&](ValueId input) {
      return to_->value(cloner_.Find(input)).type != cloner_.Translate(from_.value(input).type);
    };
    const bool resized = splicer_.resize_ && std::ranges::any_of(node.inputs, has_changed);
    std::optional<Error> error = Attempt(node, resized);
    if (error && resized) error = Attempt(node, /*resized=*/false);
    if (!error) defined_.merge(SymbolsDefinedBy(node));
    if (error && is_needed && !first_error_) first_error_ = error;
  }

  void Apply(const Splice& splice) {
    const ValueId copy = cloner_.Find(splice.replacement);
    if (copy == kNoValue) Refuse(splice.replacement);
    cloner_.Map(splice.old, copy);
    ForSharedSymbols(from_.value(splice.old), to_->value(copy), [&](std::string symbol, int axis) {
      if (defined_.insert(symbol).second)
        cloner_.Bind(std::move(symbol), to_->value(copy).type.shape[axis]);
    });
  }

  Graph Finish() && {
    const ModelRecord& original = from_.record();
    ModelRecord& record = to_->record();
    for (const ValueId id : splicer_.outputs_) {
      if (cloner_.Find(id) == kNoValue && std::ranges::count(original.losses, id) == 0) Refuse(id);
    }
    record.outputs = Copies(original.outputs);
    record.losses = Copies(original.losses);
    for (const auto [variable, value] : original.state_updates) {
      if (sources_.contains(variable) && cloner_.Find(value) != kNoValue)
        record.state_updates.push_back({sources_.at(variable), cloner_.Find(value)});
    }
    for (auto [name, function] : original.functions) {
      bool is_whole = true;
      for (auto& [placeholder, id] : function.bound)
        is_whole &= (id = cloner_.Find(id)) != kNoValue;
      if (is_whole) record.functions.emplace(name, std::move(function));
    }
    CloneImportRecord(from_, *to_, [&](ValueId id) {
      return from_.value(id).array && sources_.contains(id) ? sources_.at(id) : cloner_.Find(id);
    });
    return Graph(to_);
  }

 private:
  // The draft is ours alone, and is dropped afterwards.
  static CloneOptions Sharing() { return {.share_variables = true}; }

  std::optional<Error> Attempt(const Node& node, bool resized) try {
    const Ir::Transaction transaction(*to_);
    Node copy = cloner_.Translate(node);
    for (auto& [name, attribute] : copy.attributes) {
      if (auto* sizes = std::get_if<Dims>(&attribute); sizes && resized && name == "shape")
        std::ranges::replace(*sizes, Dim(splicer_.resize_->first), Dim(splicer_.resize_->second));
    }
    cloner_.Map(node.outputs, to_->AddNode(std::move(copy), cloner_.NamesOf(node.outputs)));
    return std::nullopt;
  } catch (const Error& error) {
    return error;
  }

  std::vector<ValueId> Copies(std::vector<ValueId> ids) const {
    for (ValueId& id : ids) id = cloner_.Find(id);
    std::erase(ids, kNoValue);
    return ids;
  }

  [[noreturn]] void Refuse(ValueId lost) const {
    const std::string name = Quoted(from_.value(lost).name);
    if (first_error_) throw first_error_->In("the changed model cannot compute " + name);
    Fail(ErrorCode::kInvalidArgument, name,
         " cannot be computed in the changed model. What replaces ",
         "a value can read only inputs, weights, and what is computed before that value.");
  }

  const Splicer& splicer_;
  const Ir& from_;
  std::shared_ptr<Ir> to_ = Ir::Create();
  Cloner cloner_;
  std::unordered_map<ValueId, ValueId> sources_;
  SymbolSet defined_;  // Those of the draft that have a meaning in the copy.
  std::optional<Error> first_error_;
};

Splicer::Splicer(const Graph& original)
    : draft_(original.Clone()),
      outputs_(IdsOf(draft_.Outputs())),
      original_nodes_(draft_.ir().region(kRootRegion).nodes) {
  Ir& ir = draft_.ir();
  ir.record().exported_for_training = ir.record().RunsInTrainingMode();
  for (const ValueId id : ir.sources()) ir.updater_state(id).clear();
}

SDVariable Splicer::Replace(const SDVariable& old, absl::FunctionRef<SDVariable()> build) {
  Ir& ir = draft_.ir();
  const ValueId id = ir.RootIdOf(old);
  // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): renaming changes the original.
  const std::string name = old.name();
  if (!ir.value(id).array) old.Rename(ir.names().Fresh(name + "/original"));
  const size_t first = ir.region(kRootRegion).nodes.size();
  SDVariable replacement = build();
  splices_.push_back({id, ir.RootIdOf(replacement), {}});
  const std::vector<NodeId>& nodes = ir.region(kRootRegion).nodes;
  splices_.back().nodes.assign(nodes.begin() + static_cast<ptrdiff_t>(first), nodes.end());
  if (replacement.kind() == VariableKind::kComputed && !ir.names().Find(name))
    replacement.Rename(name);
  return replacement;
}

std::vector<Splicer::Step> Splicer::Schedule() const {
  std::multimap<NodeId, const Splice*> after;
  for (const Splice& splice : splices_)
    after.emplace(draft_.ir().value(splice.old).producer, &splice);
  std::vector<Step> steps;
  for (const NodeId id : Joined({kNoNode}, original_nodes_)) {
    if (id != kNoNode) steps.push_back({.node = id});
    for (auto [entry, end] = after.equal_range(id); entry != end; ++entry) {
      for (const NodeId added : entry->second->nodes) steps.push_back({.node = added});
      steps.push_back({.splice = entry->second});
    }
  }
  return steps;
}

Splicer::Reach Splicer::Trace(const std::vector<Step>& steps, const std::vector<ValueId>& roots,
                              bool spliced) const {
  const Ir& ir = draft_.ir();
  Reach reach{std::vector<bool>(ir.value_count()), std::vector<bool>(ir.node_count())};
  for (const ValueId id : roots) reach.values[id] = true;
  const auto is_read = [&](ValueId id) { return reach.values[id]; };
  const auto is_mentioned = [&](const std::string& x) { return reach.symbols.contains(x); };
  for (const auto [id, splice] : std::views::reverse(steps)) {
    if (splice && spliced) {
      reach.values[splice->old] = false;
      reach.values[splice->replacement] = true;
      ForSharedSymbols(ir.value(splice->old), ir.value(splice->replacement),
                       [&](const std::string& symbol, int) { reach.symbols.erase(symbol); });
    }
    if (splice) continue;
    const Node& node = ir.node(id);
    reach.nodes[id] = std::ranges::any_of(node.outputs, is_read) ||
                      std::ranges::any_of(SymbolsDefinedBy(node), is_mentioned);
    if (!reach.nodes[id]) continue;
    for (const ValueId input : node.inputs) reach.values[input] = true;
    reach.symbols.merge(SymbolsReadBy(ir, node));
  }
  return reach;
}

// What the replaced values were computed from goes, unless it is still needed. All else stays if it
// can, even if no output needs it, since the user may ask for it by name.
Graph Splicer::Finish() && {
  const Workspace::Pause on_the_heap;
  const Ir& ir = draft_.ir();
  const std::vector<Step> steps = Schedule();
  std::vector<ValueId> olds;
  olds.reserve(splices_.size());
  for (const Splice& splice : splices_) olds.push_back(splice.old);
  const Reach replaced = Trace(steps, olds, /*spliced=*/false);
  const Reach needed = Trace(steps, Joined(outputs_, ir.record().losses), /*spliced=*/true);

  Copier copier(*this);
  std::vector<ValueId> unread;
  for (const ValueId id : ir.sources()) {
    if (needed.values[id] || !replaced.values[id] || ir.value(id).name == kRandomState) {
      copier.CopySource(id);
    } else {
      unread.push_back(id);
    }
  }
  // An input that no node reads may be the only one to give a size.
  for (const ValueId id : unread) {
    SymbolSet sizes;
    CollectSymbols(ir.value(id).type.shape, sizes);
    const auto is_lacking = [&](const std::string& size) {
      return needed.symbols.contains(size) && !copier.Defines(size);
    };
    if (std::ranges::any_of(sizes, is_lacking)) copier.CopySource(id);
  }
  for (const auto [id, splice] : steps) {
    if (splice) {
      copier.Apply(*splice);
    } else if (needed.nodes[id] || !replaced.nodes[id]) {
      copier.CopyNode(id, needed.nodes[id]);
    }
  }
  return std::move(copier).Finish();
}

}  // namespace cotangent
