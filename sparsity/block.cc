#include "cotangent/sparsity/block.h"

#include <algorithm>
#include <optional>
#include <ranges>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "cotangent/autodiff/reverse.h"
#include "cotangent/executors/reference/primitives.h"
#include "cotangent/graph/op_handles.h"
#include "cotangent/graph/passes/cloner.h"
#include "cotangent/graph/passes/dependencies.h"
#include "cotangent/sparsity/control_rules.h"

namespace cotangent::sparsity {
namespace {

// Smaller arrays keep their memory for the next step of a loop.
constexpr size_t kLeastElementsToFree = 1024;

// A decomposition shows the derivative unless the op has a rule of its own. These have one only
// because it is faster.
bool DecompositionShowsDerivative(const NodeView& op) {
  return op.descriptor().follows_decomposition() ||
         op.IsOneOf({ops::kSplit, ops::kAttentionScores, ops::kResize, ops::kResizeAdjoint});
}

std::vector<std::string> ValueSymbolsOf(const NodeView& op) {
  SymbolSet symbols;
  CollectSymbols(AttributeDims(op.node()), symbols);
  for (const ValueId id : op.node().inputs) CollectSymbols(op.ir().value(id).type.shape, symbols);
  std::erase_if(symbols, [](const std::string& name) { return !IsValueSymbol(name); });
  return {symbols.begin(), symbols.end()};
}

// A node without regions, for one binding of its symbols. Each way to follow it is worked out when
// it is first needed.
class NodeTracer {
 public:
  NodeTracer(Trace& trace, const NodeView& op, const Binding& binding, std::vector<bool> gives,
             bool repeats)
      : trace_(trace), op_(op), gives_(std::move(gives)), repeats_(repeats) {
    if (!binding.empty()) Specialize(binding);
    is_static_ = IsStatic(*op_);
  }

  void Run(const Flow& flow) {
    const auto is_fixed = [](const Traced* x) { return x->fixed.has_value(); };
    const bool is_composite = op_->descriptor().is_composite();
    if (is_static_ && std::ranges::all_of(flow.inputs, is_fixed) &&
        (is_composite ? RunDecomposition(flow) : Evaluate(flow))) {
      return;
    }
    if (!std::exchange(has_looked_for_rule_, true)) transfer_ = FindTransfer(*op_);
    if (!transfer_ && DecompositionShowsDerivative(*op_) && RunDecomposition(flow)) return;
    if (!transfer_) {
      transfer_ = DenseTransfer(*op_);
      is_dense_ = true;
    }
    std::optional<Choices> choices = is_static_ ? ChoicesOf(*op_, flow.inputs) : std::nullopt;
    transfer_(flow);
    for (Traced* y : flow.outputs) y->ForgetValues();
    if (choices) flow.outputs[0]->choices = std::move(choices);
    const auto depends = [](const Traced* y) {
      return !y->sets.empty() && y->sets[0] > kIndependent;
    };
    if (is_dense_ && std::ranges::any_of(flow.outputs, depends))
      trace_.dense_ops.insert(op_->descriptor().name);
  }

 private:
  void Specialize(const Binding& binding) {
    ir_ = Ir::Create(Ir::Purpose::kExpansion);
    Cloner cloner(op_->ir(), *ir_, binding);
    for (const SDVariable& x : op_->inputs()) {
      const Value source = {x.name(), cloner.Translate(x.type()), VariableKind::kPlaceholder};
      cloner.Map(x.id(), ir_->AddSource(source).id());
    }
    try {
      ir_->AddNode(cloner.Translate(op_->node()));
    } catch (const Error& error) {
      throw error.In(op_->ir().Label(op_->node()));
    }
    op_.emplace(*ir_, ir_->node(0));
  }

  // An error is left for a run to report, since it may lie in a branch that is never taken.
  bool Evaluate(const Flow& flow) try {
    std::vector<NDArray> inputs;
    for (const Traced* x : flow.inputs) inputs.push_back(*x->fixed);
    std::vector<NDArray> outputs = EvaluatePrimitive(*op_, inputs);
    for (size_t i = 0; i < outputs.size(); ++i)
      *flow.outputs[i] = Traced::Of(std::move(outputs[i]));
    return true;
  } catch (const Error&) {
    return false;
  }

  // Some decompositions need sizes that are not known.
  void Decompose() try {
    expansion_ = Expand(*op_, cotangent::Decompose);
    const auto same_shape = [](const SDVariable& a, const SDVariable& b) {
      return TracedShape(a) == TracedShape(b);
    };
    if (!std::ranges::equal(expansion_.outputs, op_->outputs(), same_shape)) return;
    const Ir& ir = *expansion_.ir;
    const std::vector<ValueId> results = IdsOf(expansion_.outputs);
    block_.emplace(trace_,
                   BlockSpec{ir, NodesInUse(ir, ir.region(kRootRegion).nodes, results),
                             IdsOf(expansion_.inputs), gives_, results, inner_binding_, repeats_});
  } catch (const Error&) {
    block_.reset();
  }

  bool RunDecomposition(const Flow& flow) {
    if (!std::exchange(has_decomposed_, true)) Decompose();
    if (block_) block_->Run(flow.inputs, flow.outputs);
    return block_.has_value();
  }

  Trace& trace_;
  std::shared_ptr<Ir> ir_;  // Holds the node, if that has been specialised.
  std::optional<NodeView> op_;
  std::vector<bool> gives_;
  bool repeats_;
  bool is_static_;
  bool has_looked_for_rule_ = false;
  bool is_dense_ = false;
  Transfer transfer_;
  bool has_decomposed_ = false;
  Expansion expansion_;
  Binding inner_binding_;
  std::optional<Block> block_;
};

}  // namespace

class Block::Step {
 public:
  Step(Trace& trace, const NodeView& op, Binding& binding, bool repeats)
      : trace_(trace),
        op_(op),
        binding_(binding),
        repeats_(repeats),
        follows_regions_(FollowsRegions(op)),
        symbols_(ValueSymbolsOf(op)) {}

  void Run(const std::vector<Traced*>& slots) {
    if (is_constant && has_run_) return;
    has_run_ = true;
    operands_.clear();
    for (const int slot : inputs) operands_.push_back(slots[slot]);
    for (const int slot : outputs) operands_.push_back(slots[slot]);
    const std::span<Traced* const> all = operands_;
    const Flow flow = {trace_.sets, all.first(inputs.size()), all.last(outputs.size()),
                       !gives.empty() && gives[0]};
    if (op_.descriptor().defines_symbols) {
      DefineSymbols(flow);
    } else if (!follows_regions_) {
      TracerForBinding().Run(flow);
    } else {
      if (!control_) control_ = ControlTransfer(trace_, op_, binding_, wanted, gives);
      control_(flow);
    }
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (gives[i] && operands_[i]->sets.size() >= kLeastElementsToFree) *operands_[i] = {};
    }
  }

  std::vector<int> inputs;
  std::vector<int> outputs;
  std::vector<bool> gives;   // By input: whether nothing reads it afterwards.
  std::vector<bool> wanted;  // By output.
  bool is_constant = false;  // Whether every run would give the same.

 private:
  void DefineSymbols(const Flow& flow) {
    const Dims& symbols = op_.Get<Dims>("symbols");
    const std::optional<NDArray>& fixed = flow.inputs[0]->fixed;
    const std::vector<int64_t> values = fixed ? fixed->ToVector<int64_t>() : Shape();
    for (size_t i = 0; i < symbols.size(); ++i) {
      const std::string name(*SymbolName(symbols[i]));
      binding_.erase(name);
      if (fixed) binding_.emplace(name, values[i]);
    }
    for (Traced* y : flow.outputs) *y = *flow.inputs[0];
  }

  NodeTracer& TracerForBinding() {
    Binding known;
    for (const std::string& symbol : symbols_) {
      if (const auto entry = binding_.find(symbol); entry != binding_.end()) known.insert(*entry);
    }
    if (!tracer_ || known != known_) {
      known_ = std::move(known);
      tracer_ = std::make_unique<NodeTracer>(trace_, op_, known_, gives, repeats_);
    }
    return *tracer_;
  }

  Trace& trace_;
  NodeView op_;
  Binding& binding_;
  bool repeats_;
  bool follows_regions_;
  std::vector<std::string> symbols_;
  Binding known_;
  bool has_run_ = false;
  std::vector<Traced*> operands_;
  std::unique_ptr<NodeTracer> tracer_;
  Transfer control_;
};

Block::Block(Trace& trace, const BlockSpec& spec)
    : trace_(trace), ir_(spec.ir), slots_(spec.inputs.size()), repeats_(spec.repeats) {
  for (int i = 0; i < std::ssize(spec.inputs); ++i) slot_of_[spec.inputs[i]] = i;
  for (const auto& [id, first] : spec.unknowns) first_unknowns_[SlotOf(id)].push_back(first);
  for (const auto& [id, first] : spec.unknowns) {
    const Value& value = ir_.value(id);
    if (!std::ranges::binary_search(spec.nodes, value.producer)) Seed(SlotOf(id));
  }

  // The slots whose sets a last reader may take: those that each run fills anew.
  absl::flat_hash_set<int> renewed;
  absl::flat_hash_set<int> varying;
  for (int i = 0; i < std::ssize(spec.inputs); ++i) {
    varying.insert(i);
    if (spec.gives[i]) renewed.insert(i);
  }
  for (const NodeId id : spec.nodes) {
    const NodeView op(ir_, ir_.node(id));
    Step& step = *steps_.emplace_back(std::make_unique<Step>(trace, op, spec.binding, repeats_));
    for (const ValueId input : op.node().inputs) step.inputs.push_back(SlotOf(input));
    for (const ValueId output : op.node().outputs) step.outputs.push_back(SlotOf(output));
    step.is_constant =
        repeats_ && op.node().regions.empty() && IsStatic(op) &&
        std::ranges::none_of(step.inputs, [&](int x) { return varying.contains(x); });
    if (step.is_constant) continue;
    varying.insert(step.outputs.begin(), step.outputs.end());
    renewed.insert(step.outputs.begin(), step.outputs.end());
  }

  absl::flat_hash_set<int> read_later;
  const auto last_reads = [&](const std::vector<int>& reads) {
    absl::flat_hash_map<int, int> counts;
    for (const int slot : reads) ++counts[slot];
    std::vector<bool> is_last;
    is_last.reserve(reads.size());
    for (const int slot : reads) {
      is_last.push_back(read_later.insert(slot).second && counts[slot] == 1 &&
                        renewed.contains(slot));
    }
    return is_last;
  };
  for (const ValueId id : spec.results) results_.push_back(SlotOf(id));
  gives_result_ = last_reads(results_);
  for (const std::unique_ptr<Step>& step : std::views::reverse(steps_)) {
    for (const int slot : step->outputs) step->wanted.push_back(read_later.contains(slot));
    step->gives = last_reads(step->inputs);
  }
}

Block::~Block() = default;

// A value that no step here computes is a constant, or may be anything.
int Block::SlotOf(ValueId id) {
  const auto [entry, is_new] = slot_of_.emplace(id, slots_.size());
  if (!is_new) return entry->second;
  const Value& value = ir_.value(id);
  Traced& traced = *slots_.emplace_back(&own_.emplace_back());
  if (value.kind == VariableKind::kConstant) {
    traced = Traced::Of(value.array.value());
  } else if (value.producer == kNoNode) {
    traced.sets.assign(ElementCount(TracedShape(value.type.shape)), kIndependent);
  }
  return entry->second;
}

void Block::Seed(int slot) {
  const auto entry = first_unknowns_.find(slot);
  if (entry == first_unknowns_.end()) return;
  Traced& x = *slots_[slot];
  x.ForgetValues();
  for (const int32_t first : entry->second) {
    for (int32_t i = 0; i < std::ssize(x.sets); ++i)
      x.sets[i] = trace_.sets.Union(x.sets[i], IndexSets::Of(first + i));
  }
}

void Block::Run(std::span<Traced* const> inputs, std::span<Traced* const> results) {
  std::ranges::copy(inputs, slots_.begin());
  for (std::unique_ptr<Step>& step : steps_) {
    step->Run(slots_);
    if (repeats_) continue;
    for (const int slot : step->outputs) Seed(slot);
    step.reset();
  }
  for (size_t i = 0; i < results_.size(); ++i) {
    if (gives_result_[i]) {
      std::swap(*results[i], *slots_[results_[i]]);
    } else {
      *results[i] = *slots_[results_[i]];
    }
  }
}

}  // namespace cotangent::sparsity
