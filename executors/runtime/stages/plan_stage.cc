// The stages that are not control flow: they run a plan, move sizes between values and symbols, or
// rename a value.

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "cotangent/core/message.h"
#include "cotangent/core/storage/convert.h"
#include "cotangent/executors/runtime/stages/port.h"
#include "cotangent/executors/runtime/stages/stage.h"
#include "cotangent/graph/op_handles.h"
#include "cotangent/graph/passes/dependencies.h"

namespace cotangent {
namespace {

SymbolSet SymbolsOf(const Function& function) {
  const Ir& ir = *function.ir;
  SymbolSet symbols;
  for (const NodeId id : function.Nodes()) CollectFreeSymbols(ir, ir.node(id), symbols);
  for (const ValueId id : function.inputs) CollectSymbols(ir.value(id).type.shape, symbols);
  return symbols;
}

// The sizes that determine the function's plan, if it uses lifted symbols and those sizes are few.
// They may stay the same while the symbols change, as the length of a window that moves does.
std::optional<Dims> DeterminingSizes(const Function& function, const SymbolSet& symbols) {
  constexpr size_t kMostSizes = 8;
  if (std::ranges::none_of(symbols, IsLifted)) return std::nullopt;
  const Ir& ir = *function.ir;
  Dims sizes;
  const auto add = [&](const Dims& dims) {
    for (const Dim& size : dims) {
      if (!size.is_constant() && sizes.size() <= kMostSizes && std::ranges::count(sizes, size) == 0)
        sizes.push_back(size);
    }
  };
  for (const ValueId id : function.inputs) add(ir.value(id).type.shape);
  for (const NodeId id : function.Nodes()) {
    add(AttributeDims(ir.node(id)));
    // A size within a region may have no value in a run that does not enter it.
    SymbolSet inside;
    CollectFreeSymbols(ir, {.regions = ir.node(id).regions}, inside);
    for (const std::string& symbol : inside) add({Dim::Symbol(symbol)});
  }
  return sizes.size() <= kMostSizes ? std::optional(sizes) : std::nullopt;
}

// Whether two functions of one graph compute the same from their inputs, as the layers of a deep
// network do. A plan packs its weights, so those have to be the same.
bool AreAlike(const Function& a, const Function& b) {
  const Ir& ir = *a.ir;
  const auto same_pair = [](const Overwrite& x, const Overwrite& y) {
    return x.input == y.input && x.output == y.output;
  };
  if (a.inputs.size() != b.inputs.size() || !a.updates.empty() || !b.updates.empty() ||
      !std::ranges::equal(a.overwrites, b.overwrites, same_pair)) {
    return false;
  }
  absl::flat_hash_map<ValueId, ValueId> counterparts;
  for (size_t i = 0; i < a.inputs.size(); ++i) {
    const Value& x = ir.value(a.inputs[i]);
    const Value& y = ir.value(b.inputs[i]);
    if (x.type != y.type || ((x.array || y.array) && &x != &y)) return false;
    counterparts[a.inputs[i]] = b.inputs[i];
  }
  const auto same_value = [&](ValueId x, ValueId y) {
    if (const auto known = counterparts.find(x); known != counterparts.end())
      return known->second == y;
    return ir.value(y).kind == VariableKind::kConstant &&
           (x == y || Identical(Attributes{{"", *ir.value(x).array}}, {{"", *ir.value(y).array}}));
  };
  const auto same_node = [&](NodeId i, NodeId j) {
    const Node& x = ir.node(i);
    const Node& y = ir.node(j);
    if (x.op != y.op || !x.regions.empty() || !Identical(x.attributes, y.attributes) ||
        !std::ranges::equal(x.inputs, y.inputs, same_value)) {
      return false;
    }
    for (size_t k = 0; k < x.outputs.size(); ++k) counterparts[x.outputs[k]] = y.outputs[k];
    return true;
  };
  return std::ranges::equal(a.Nodes(), b.Nodes(), same_node) &&
         std::ranges::equal(a.outputs, b.outputs, same_value);
}

// An error in a shared plan names the nodes of the first stage, so stages share only where that
// saves compiling in most runs.
std::shared_ptr<const StageContext::SharedPlans> PlansFor(StageContext& context,
                                                          Function function) {
  constexpr size_t kMostCandidates = 16;
  const SymbolSet symbols = SymbolsOf(function);
  const bool is_volatile = std::ranges::any_of(
      context.volatile_sizes, [&](const std::string& size) { return symbols.contains(size); });
  for (const auto& plans : context.plans) {
    if (is_volatile && AreAlike(plans->function, function)) return plans;
  }
  auto plans =
      std::make_shared<StageContext::SharedPlans>(context.backend, std::move(function), symbols);
  if (is_volatile && context.plans.size() < kMostCandidates) context.plans.push_back(plans);
  return plans;
}

class PlanStage final : public Stage {
 public:
  PlanStage(StageContext& context, Function function)
      : backend_(context.backend),
        inputs_(context.slots.Of(function.inputs)),
        outputs_(context.slots.Of(function.outputs)),
        overwritten_(outputs_.size(), kNone) {
    for (const auto [input, output] : function.overwrites) overwritten_[output] = inputs_[input];
    for (const ValueId id : function.outputs) labels_.push_back(LabelOfValue(context.ir, id));
    plans_ = PlansFor(context, std::move(function));
    for (const std::string& symbol : plans_->cache.symbols())
      symbols_.push_back(context.slots.Of(symbol));
    const std::vector<std::string>& symbols = plans_->cache.symbols();
    if (const auto sizes = DeterminingSizes(plans_->function, {symbols.begin(), symbols.end()}))
      key_.emplace(*sizes, context.slots);
  }

  void Run(Frame& frame) const override {
    const std::shared_ptr<const Executable> plan = PlanFor(frame);
    for (size_t i = 0; i < outputs_.size(); ++i) {
      const int64_t bytes = plan->output_bytes()[i];
      if (overwritten_[i] == kNone) {
        frame.values[outputs_[i]] = frame.Allocate(bytes, labels_[i]);
      } else {
        frame.Reserve(frame.values[overwritten_[i]], bytes, bytes, labels_[i]);
      }
    }
    absl::InlinedVector<void*, 2048> operands;
    for (const int slot : inputs_) operands.push_back(frame.values[slot].data());
    for (size_t i = 0; i < outputs_.size(); ++i) {
      Block& output = frame.values[outputs_[i]];
      if (overwritten_[i] != kNone) output = std::move(frame.values[overwritten_[i]]);
      operands.push_back(output.data());
    }
    plan->Run(Buffers(operands).first(inputs_.size()), Buffers(operands).subspan(inputs_.size()));
  }

 private:
  static constexpr int kNone = -1;

  std::shared_ptr<const Executable> PlanFor(const Frame& frame) const {
    const auto size_of = [&](size_t i) { return frame.sizes[symbols_[i]]; };
    const auto compile = [&](const Binding& binding) {
      return backend_.Compile(plans_->function, binding);
    };
    if (!key_) return plans_->cache.Get(size_of, compile);
    SmallShape sizes;
    try {
      sizes = (*key_)(frame.sizes);
    } catch (const Error&) {
      // The empty key has no plan, and compiling says which node is at fault.
      sizes.clear();
    }
    return plans_->cache.Get({sizes.begin(), sizes.end()}, size_of, compile);
  }

  const Backend& backend_;
  std::vector<int> inputs_;
  std::vector<int> outputs_;
  std::vector<int> overwritten_;  // By output: the slot of the input whose memory it takes.
  std::vector<std::string> labels_;
  std::vector<int> symbols_;
  std::optional<SizeFormula> key_;  // By default, the symbols are the key.
  std::shared_ptr<const StageContext::SharedPlans> plans_;
};

class LiftingStage final : public Stage {
 public:
  LiftingStage(StageContext& context, ValueId source, const std::vector<std::string>& symbols)
      : backend_(context.backend),
        source_(context, source),
        dtype_(context.ir.value(source).type.dtype),
        bytes_(BytesOf(context.ir.value(source).type)) {
    for (const std::string& symbol : symbols)
      elements_.push_back({context.slots.Of(symbol), context.ir.FindSymbol(symbol)->index});
  }

  void Run(Frame& frame) const override {
    absl::InlinedVector<int64_t, 32> storage(bytes_ / SizeOf(dtype_));
    backend_.Read(storage.data(), source_.block(frame).data(), bytes_);
    const std::byte* const elements = std::as_bytes(std::span(storage)).data();
    for (const auto [slot, index] : elements_)
      Convert(elements + index * SizeOf(dtype_), dtype_, &frame.sizes[slot], DataType::kInt64, 1);
  }

 private:
  struct Element {
    int slot;
    int index;
  };

  const Backend& backend_;
  Port source_;
  DataType dtype_;
  int64_t bytes_;
  std::vector<Element> elements_;
};

class AliasStage final : public Stage {
 public:
  AliasStage(StageContext& context, const NodeView& op)
      : input_(context, op.node().inputs[0]),
        output_(context, op.node().outputs[0]),
        is_reshape_(op.Is(ops::kReshape)),
        label_(context.ir.Label(op.node())) {
    if (op.Is(ops::kSlice)) start_.emplace(op.Get<Dims>("starts"), context.slots);
  }

  void Run(Frame& frame) const override {
    const SmallShape from = input_.shape(frame);
    const SmallShape to = output_.shape(frame);
    const int64_t start = start_ && to[0] > 0 ? (*start_)(frame.sizes)[0] : 0;
    bool fits = std::ranges::all_of(to, [](int64_t size) { return size >= 0; });
    if (start_) {
      fits = fits && start >= 0 && start <= from[0] - to[0];
    } else {
      fits = fits && (is_reshape_ ? input_.BytesOf(from) == output_.BytesOf(to) : from == to);
    }
    if (!fits && !start_ && !is_reshape_) {
      Fail(ErrorCode::kShapeMismatch, label_, ": its input must have the shape ", Bracketed(to),
           ", but has ", Bracketed(from), ".");
    }
    if (!fits) {
      Fail(start_ ? ErrorCode::kOutOfRange : ErrorCode::kShapeMismatch, label_,
           ": its input has the shape ", Bracketed(from), ", which does not fit ", Bracketed(to),
           start_ ? Text(" from position ", start) : "", ".");
    }
    output_.block(frame) = input_.block(frame).From(input_.BytesOf({&start, 1}));
  }

 private:
  Port input_;
  Port output_;
  bool is_reshape_;
  std::optional<SizeFormula> start_;  // Of a slice.
  std::string label_;
};

class SizesStage final : public Stage {
 public:
  SizesStage(StageContext& context, const NodeView& op)
      : backend_(context.backend),
        sizes_(op.Get<Dims>("dims"), context.slots),
        output_(context.slots.Of(op.output().id())),
        label_(context.ir.Label(op.node())) {}

  void Run(Frame& frame) const override {
    const SmallShape sizes = sizes_(frame.sizes);
    const auto bytes = static_cast<int64_t>(sizes.size() * sizeof(int64_t));
    frame.values[output_] = frame.Allocate(bytes, label_);
    backend_.Write(frame.values[output_].data(), sizes.data(), bytes);
  }

 private:
  const Backend& backend_;
  SizeFormula sizes_;
  int output_;
  std::string label_;
};

}  // namespace

std::unique_ptr<Stage> MakeSizesStage(StageContext& context, const NodeView& op) {
  return std::make_unique<SizesStage>(context, op);
}

std::unique_ptr<Stage> MakeAliasStage(StageContext& context, const NodeView& op) {
  return std::make_unique<AliasStage>(context, op);
}

std::unique_ptr<Stage> MakePlanStage(StageContext& context, Function function) {
  return std::make_unique<PlanStage>(context, std::move(function));
}

std::unique_ptr<Stage> MakeLiftingStage(StageContext& context, ValueId source,
                                        const std::vector<std::string>& symbols) {
  return std::make_unique<LiftingStage>(context, source, symbols);
}

}  // namespace cotangent
