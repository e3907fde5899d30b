// Nodes are sorted into levels. At each level, the symbols that have become known are read, one
// plan computes the ordinary nodes, and then the control-flow nodes that run outside plans have
// their turn.

#include "cotangent/executors/runtime/stages/schedule.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>
#include <string>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "cotangent/graph/op_handles.h"
#include "cotangent/graph/passes/dependencies.h"
#include "cotangent/ops/control/in_place.h"

namespace cotangent {
namespace {

// Every plan that needs such a value has the node again, which costs nothing. Handing the value on
// would make a copy of a view, and hide a constant from the compiler.
bool IsView(const NodeView& op) {
  return op.IsOneOf({ops::kLiteral, ops::kDimValues, ops::kArange, ops::kUndefined, ops::kIdentity,
                     ops::kReshape, ops::kEnsureShape, ops::kExpandDims, ops::kSqueeze,
                     ops::kTranspose, ops::kBroadcastTo, ops::kSlice, ops::kIsTraining});
}

// Likewise for the nodes between a weight and its narrow form, or from that form to floats. A
// kernel can read the narrow form only if its plan has those nodes.
bool ConvertsWeight(const NodeView& op) {
  constexpr int kMostNodes = 8;
  const auto converts_codes = [](const NodeView& node) {
    return node.IsOneOf({ops::kQuantize, ops::kDequantize, ops::kUnpackBits});
  };
  if (!op.Is(ops::kCast) && !converts_codes(op)) return false;
  bool is_quantized = op.Is(ops::kQuantize);
  SDVariable x = op.input();
  for (int count = 0; count < kMostNodes && ProducerOf(x); ++count) {
    const NodeView producer = *ProducerOf(x);
    if (producer.input_count() == 0 || !(IsView(producer) || converts_codes(producer))) break;
    is_quantized = is_quantized || producer.Is(ops::kQuantize);
    x = producer.input();
  }
  return (is_quantized || SizeOf(x.dtype()) <= 2) &&
         (x.ir().value(x.id()).array || x.op() == ops::kLiteral);
}

bool IsFoldedInCompiling(const NodeView& op) {
  constexpr int64_t kMostBytes = 4096;
  return op.node().regions.empty() && !op.descriptor().kernel && !op.Is(ops::kFail) &&
         std::ranges::all_of(op.outputs(), [](const SDVariable& y) {
           return AllConstant(y.shape()) && BytesOf(y.type()) <= kMostBytes;
         });
}

// Its result is only numbers, and a plan that read them as sizes would be compiled for each.
bool GivesSizesAsNumbers(const NodeView& op, const SymbolSet& symbols) {
  return op.Is(ops::kDimValues) && op.output().dtype() == DataType::kInt64 &&
         std::ranges::any_of(symbols, IsValueSymbol);
}

// A part of a vector that starts at a lifted position, as one step's part of a joined residual
// does.
bool IsMovingWindow(const NodeView& op) {
  return op.Is(ops::kSlice) && op.input().rank() == 1 && op.Get<Dims>("steps")[0] == 1 &&
         IsLifted(SymbolName(op.Get<Dims>("starts")[0]).value_or(""));
}

std::vector<ValueId> AllResults(const Schedule::Request& request) {
  std::vector<ValueId> results = request.results;
  for (const auto [variable, value] : request.updates)
    results.insert(results.end(), {variable, value});
  return results;
}

}  // namespace

bool RunsOutsidePlans(const NodeView& op, const Needs& needs) {
  if (op.node().regions.empty()) return false;
  return (op.Is(ops::kScan) && !op.Get<Dim>("length").is_constant()) ||
         SettlesSizes(op, needs.Wanted(op.node()));
}

class Schedule::Builder {
 public:
  Builder(StageContext& context, const Request& request)
      : context_(context),
        ir_(context.ir),
        request_(request),
        needs_(ir_, request.region, AllResults(request)),
        given_up_(request.given_up.begin(), request.given_up.end()) {
    for (const NodeId id : needs_.nodes) Place(id);
    PutOffUpdates();
  }

  // From the last stage to the first, so that each knows what the later ones demand.
  void Build(Schedule& schedule) {
    for (const ValueId id : request_.results) Demand(id);
    if (!request_.updates.empty()) {
      Function function = {.ir = ir_.shared_from_this(), .updates = request_.updates};
      std::vector<ValueId> roots = AllResults({.updates = request_.updates});
      function.inputs = InputsOf(std::move(roots), kAfterAll);
      for (const ValueId id : function.inputs) Demand(id);
      schedule.update_ = MakePlanStage(context_, std::move(function));
    }
    for (int level = static_cast<int>(levels_.size()); level-- > 0;) {
      for (const NodeId id : std::views::reverse(levels_[level].outside_plans))
        AddOutsidePlans({ir_, ir_.node(id)});
      AddPlan(level);
      AddStagesBeforePlan(level);
      for (const auto& [source, symbols] : levels_[level].lifted) {
        entries_.push_back({MakeLiftingStage(context_, source, symbols)});
        Read(source);
      }
    }
    schedule.entries_.assign(std::make_move_iterator(entries_.rbegin()),
                             std::make_move_iterator(entries_.rend()));
  }

 private:
  static constexpr int kAfterAll = -1;

  enum class Origin : uint8_t {
    kFrame,     // It is given, or comes from a stage that is no plan.
    kPlan,      // The plan of its level computes it.
    kAnyPlan,   // Each plan that needs it computes it.
    kConstant,  // Likewise, from constants alone.
  };
  struct Facts {
    Origin origin;
    int level;  // The first whose plan can read it.
  };
  struct Level {
    std::map<ValueId, std::vector<std::string>> lifted;  // By source.
    std::vector<ValueId> outputs;                        // Of its plan.
    std::set<ValueId> before_plan;                       // Aliases, and sizes as numbers.
    std::vector<NodeId> outside_plans;
  };

  Facts FactsOf(ValueId id) const {
    if (const auto known = facts_.find(id); known != facts_.end()) return known->second;
    const SDVariable x = ir_.Handle(id);
    const bool is_constant = x.kind() == VariableKind::kConstant || x.op() == ops::kLiteral;
    return {is_constant ? Origin::kConstant : Origin::kFrame, 0};
  }

  Level& At(int level) {
    if (level >= std::ssize(levels_)) levels_.resize(level + 1);
    return levels_[level];
  }

  // The first level at which the symbol is known.
  int LevelOf(const std::string& symbol) {
    const SymbolSource* source = IsValueSymbol(symbol) ? ir_.FindSymbol(symbol) : nullptr;
    if (!source || source->region != request_.region) return 0;
    const Facts facts = FactsOf(source->value);
    const int level = facts.origin == Origin::kFrame ? facts.level : facts.level + 1;
    if (IsLifted(symbol) && lifted_.insert(symbol).second)
      At(level).lifted[source->value].push_back(symbol);
    return level;
  }

  bool IsVolatile(const Node& node, SymbolSet symbols) const {
    if (context_.volatile_sizes.empty()) return false;
    for (const ValueId id : node.inputs) CollectSymbols(ir_.value(id).type.shape, symbols);
    return std::ranges::any_of(context_.volatile_sizes,
                               [&](const std::string& size) { return symbols.contains(size); });
  }

  void Place(NodeId id) {
    const NodeView op(ir_, ir_.node(id));
    SymbolSet symbols;
    CollectFreeSymbols(ir_, op.node(), symbols);
    Facts facts = {Origin::kPlan, 0};
    bool is_of_constants = true;
    for (const std::string& symbol : symbols) facts.level = std::max(facts.level, LevelOf(symbol));
    for (const ValueId input : op.node().inputs) {
      facts.level = std::max(facts.level, FactsOf(input).level);
      is_of_constants = is_of_constants && FactsOf(input).origin == Origin::kConstant;
    }
    if (GivesSizesAsNumbers(op, symbols)) {
      At(facts.level).before_plan.insert(op.output().id());
      facts.origin = Origin::kFrame;
    } else if (RunsOutsidePlans(op, needs_) || IsMovingWindow(op)) {
      At(facts.level).outside_plans.push_back(id);
      facts = {Origin::kFrame, facts.level + 1};
    } else if (is_of_constants && IsFoldedInCompiling(op)) {
      facts.origin = Origin::kConstant;
    } else if (IsView(op) || ConvertsWeight(op)) {
      facts.origin = Origin::kAnyPlan;
    }
    // The plans of the odd levels have the nodes that use a volatile size.
    if (!context_.volatile_sizes.empty() && facts.origin != Origin::kFrame) {
      const bool is_volatile = IsVolatile(op.node(), std::move(symbols));
      // The first of them then has only what the feeds give, such as a mask, and so the first layer
      // can share its plan with the others.
      if (!is_volatile && facts.origin == Origin::kPlan) facts.level = std::max(facts.level, 2);
      if (is_volatile || facts.origin == Origin::kPlan)
        facts.level += facts.level % 2 != is_volatile;
    }
    At(facts.level);
    for (const ValueId output : op.node().outputs) facts_[output] = facts;
  }

  // The elementwise nodes that lead only to updates join the plan that writes the variables.
  void PutOffUpdates() {
    if (request_.updates.empty()) return;
    absl::flat_hash_set<ValueId> early(request_.results.begin(), request_.results.end());
    for (const std::string& symbol : lifted_) early.insert(ir_.FindSymbol(symbol)->value);
    for (const NodeId id : std::views::reverse(needs_.nodes)) {
      const Node& node = ir_.node(id);
      if (node.op->elementwise && !early.contains(node.outputs.front())) {
        facts_[node.outputs.front()].origin = Origin::kAnyPlan;
      } else {
        early.insert(node.inputs.begin(), node.inputs.end());
      }
    }
  }

  // Notes that a stage needs the value in the frame. Returns whether no later stage does.
  bool Demand(ValueId id) {
    if (!demanded_.insert(id).second) return false;
    const Facts facts = FactsOf(id);
    if (IsAliasInFrame(id)) {
      At(facts.level).before_plan.insert(id);
    } else if (facts.origin != Origin::kFrame) {
      At(facts.level).outputs.push_back(id);
    }
    return facts_.contains(id) || given_up_.contains(id);
  }

  // Whether the value is another name or shape for one that no plan computes, and so needs none.
  bool IsAliasInFrame(ValueId id) const {
    if (FactsOf(id).origin != Origin::kAnyPlan) return false;
    while (FactsOf(id).origin == Origin::kAnyPlan) {
      const NodeView op = *ProducerOf(ir_.Handle(id));
      // A size that a reshape has to infer is left to a plan, which checks it.
      const bool is_relabelling =
          op.IsOneOf({ops::kIdentity, ops::kEnsureShape}) ||
          (op.Is(ops::kReshape) && op.Get<Dims>("shape") == op.output().shape());
      if (!is_relabelling) return false;
      id = op.node().inputs[0];
    }
    return FactsOf(id).origin == Origin::kFrame;
  }

  void AddStagesBeforePlan(int level) {
    while (!levels_[level].before_plan.empty()) {
      const ValueId id =
          levels_[level].before_plan.extract(--levels_[level].before_plan.end()).value();
      const NodeView op = *ProducerOf(ir_.Handle(id));
      AddOutsidePlans(op);
    }
  }

  // The same, for the stage that was added last.
  bool Read(ValueId id) {
    const bool is_last_use = Demand(id);
    if (is_last_use) entries_.back().last_used.push_back(context_.slots.Of(id));
    return is_last_use;
  }

  // What the plan of that level has to be given, to compute `pending`.
  std::vector<ValueId> InputsOf(std::vector<ValueId> pending, int level) const {
    std::vector<ValueId> inputs;
    absl::flat_hash_set<ValueId> seen;
    while (!pending.empty()) {
      const ValueId id = pending.back();
      pending.pop_back();
      if (!seen.insert(id).second) continue;
      const Facts facts = FactsOf(id);
      if (facts.origin == Origin::kFrame ||
          (facts.origin == Origin::kPlan && facts.level != level)) {
        inputs.push_back(id);
      } else if (const NodeId producer = ir_.value(id).producer; producer != kNoNode) {
        pending.insert(pending.end(), ir_.node(producer).inputs.begin(),
                       ir_.node(producer).inputs.end());
      }
    }
    return inputs;
  }

  void AddPlan(int level) {
    // Its own reads demand only values of earlier levels.
    Function function = {.ir = ir_.shared_from_this(),
                         .outputs = std::move(levels_[level].outputs)};
    if (function.outputs.empty()) return;
    std::ranges::sort(function.outputs);
    function.inputs = InputsOf(function.outputs, level);
    entries_.emplace_back();
    absl::flat_hash_map<ValueId, size_t> positions;
    absl::flat_hash_set<ValueId> free;
    for (const ValueId id : function.inputs) {
      positions.emplace(id, positions.size());
      if (Read(id)) free.insert(id);
    }
    for (size_t i = 0; i < function.outputs.size(); ++i) {
      const std::optional<ValueId> origin = OriginInPlace(
          ir_, function.outputs[i], [&](ValueId id) { return positions.contains(id); });
      if (origin && ir_.value(*origin).type == ir_.value(function.outputs[i]).type &&
          free.erase(*origin) > 0) {
        function.overwrites.push_back({positions[*origin], i});
      }
    }
    entries_.back().stage = MakePlanStage(context_, std::move(function));
  }

  void AddOutsidePlans(const NodeView& op) {
    const std::vector<ValueId> inputs = RunTimeInputs(op);
    entries_.emplace_back();
    std::vector<bool> last_used;
    last_used.reserve(inputs.size());
    for (const ValueId input : inputs)
      last_used.push_back(Read(input) && std::ranges::count(inputs, input) == 1);
    const std::vector<bool> wanted = needs_.Wanted(op.node());
    std::unique_ptr<Stage>& stage = entries_.back().stage;
    if (op.node().regions.empty()) {
      stage = op.Is(ops::kDimValues) ? MakeSizesStage(context_, op) : MakeAliasStage(context_, op);
    } else if (op.IsOneOf({ops::kScan, ops::kWhile})) {
      stage = MakeLoopStage(context_, op, wanted, last_used);
    } else {
      stage = MakeBranchStage(context_, op, wanted);
    }
  }

  StageContext& context_;
  const Ir& ir_;
  const Request& request_;
  const Needs needs_;
  const absl::flat_hash_set<ValueId> given_up_;
  absl::flat_hash_map<ValueId, Facts> facts_;  // Of the values that the region's nodes compute.
  SymbolSet lifted_;
  std::vector<Level> levels_ = std::vector<Level>(1);
  absl::flat_hash_set<ValueId> demanded_;
  std::vector<Entry> entries_;  // The last comes first.
};

Schedule::Schedule(StageContext& context, const Request& request) {
  Builder(context, request).Build(*this);
}

void Schedule::Run(Frame& frame) const {
  for (const Entry& entry : entries_) {
    entry.stage->Run(frame);
    for (const int slot : entry.last_used) frame.values[slot] = {};
  }
}

void Schedule::Update(Frame& frame) const {
  if (update_) update_->Run(frame);
}

}  // namespace cotangent
