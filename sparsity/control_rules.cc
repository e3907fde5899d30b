// A loop is followed step by step for as long as constants decide that it goes on. From there on,
// its state gets the union of what any number of steps can give. Likewise a branch is followed if
// constants choose it, and otherwise both are.

#include "cotangent/sparsity/control_rules.h"

#include <algorithm>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "cotangent/compiler/unrolling/needed_nodes.h"
#include "cotangent/core/compare.h"
#include "cotangent/core/lists.h"
#include "cotangent/graph/op_handles.h"
#include "cotangent/graph/passes/dependencies.h"
#include "cotangent/ops/control/loops.h"
#include "cotangent/solvers/implicit.h"

namespace cotangent::sparsity {
namespace {

using Pointers = std::vector<Traced*>;

Pointers PointersTo(std::vector<Traced>& arrays) {
  Pointers pointers;
  for (Traced& x : arrays) pointers.push_back(&x);
  return pointers;
}

// One region of a node.
class RegionTracer {
 public:
  // The first `given` parameters may be taken.
  RegionTracer(Trace& trace, const NodeView& op, int index, Binding& binding,
               const std::vector<bool>& wanted, size_t given)
      : ir_(op.ir()), binding_(binding), result_ids_(NeededResults(op, index, wanted)) {
    const Region& region = op.region(index);
    const std::vector<ValueId> inputs =
        Joined(region.parameters, Part(op.node().inputs, op.node().operand_count));
    std::vector<bool> gives(given, true);
    gives.resize(inputs.size());
    block_.emplace(trace, BlockSpec{ir_, NodesInUse(ir_, region.nodes, result_ids_), inputs, gives,
                                    result_ids_, binding, /*repeats=*/true});
    results.resize(result_ids_.size());
    pointers_ = PointersTo(results);
  }

  void Run(std::span<Traced* const> parameters_and_captures) {
    block_->Run(parameters_and_captures, pointers_);
  }
  Shape ShapeOf(size_t result) const {
    return TracedShape(ir_.value(result_ids_[result]).type.shape, binding_);
  }
  bool HasKnownShape(size_t result) const {
    return AllConstant(ir_.value(result_ids_[result]).type.shape);
  }

  std::vector<Traced> results;

 private:
  const Ir& ir_;
  const Binding& binding_;
  std::vector<ValueId> result_ids_;
  std::optional<Block> block_;
  Pointers pointers_;
};

// Makes `x` an array of those sizes.
void Refit(IndexSets& sets, Traced& x, const Shape& from, const Dims& to, const Binding& binding) {
  if (!AllConstant(Substitute(to, binding))) x.fixed.reset();
  const Shape shape = TracedShape(to, binding);
  if (shape != from) x = {Fitted(sets, x.sets, from, shape)};
}

// Returns whether that changed anything.
bool MergeInto(IndexSets& sets, Traced& x, const Traced& other) {
  bool has_changed = false;
  x.ForgetValues();
  for (size_t i = 0; i < x.sets.size(); ++i) {
    const SetId both = sets.Union(x.sets[i], other.sets[i]);
    has_changed |= std::exchange(x.sets[i], both) != both;
  }
  return has_changed;
}

// A cond, a call or a recompute.
class BranchTracer {
 public:
  BranchTracer(Trace& trace, const NodeView& op, Binding& binding, const std::vector<bool>& wanted)
      : op_(op), binding_(binding), wanted_(wanted) {
    for (int i = 0; i < op.descriptor().regions; ++i)
      regions_.emplace_back(trace, op, i, binding, wanted, 0);
  }

  void Run(const Flow& flow) {
    const bool is_cond = op_.Is(ops::kCond);
    const std::optional<NDArray> choice = is_cond ? flow.inputs[0]->fixed : std::nullopt;
    bool is_first = true;
    for (size_t index = 0; index < regions_.size(); ++index) {
      if (choice && choice->Item<bool>() != (index == 0)) continue;
      RegionTracer& region = regions_[index];
      region.Run(flow.inputs.subspan(is_cond ? 1 : 0));
      for (int i = 0, next = 0; i < op_.output_count(); ++i) {
        if (!wanted_[i]) continue;
        Traced& result = region.results[next];
        Refit(flow.sets, result, region.ShapeOf(next++), op_.output(i).shape(), binding_);
        if (is_first) {
          std::swap(*flow.outputs[i], result);
        } else {
          MergeInto(flow.sets, *flow.outputs[i], result);
        }
      }
      is_first = false;
    }
  }

 private:
  NodeView op_;
  const Binding& binding_;
  std::vector<bool> wanted_;
  std::deque<RegionTracer> regions_;
};

// The rows that the steps of a loop give for one of its outputs.
class Stack {
 public:
  Stack(int output_index, Shape row_shape) : output(output_index), shape_(std::move(row_shape)) {}

  void Add(IndexSets& sets, const Traced& row, const Shape& shape) {
    if (shape == shape_) {
      sets_.insert(sets_.end(), row.sets.begin(), row.sets.end());
    } else {
      sets_ = Joined(std::move(sets_), Fitted(sets, row.sets, shape, shape_));
    }
    if (row.fixed && shape == shape_ && std::ssize(fixed_) == rows_) fixed_.push_back(*row.fixed);
    const auto same = [](const Choices& a, const Choices& b) {
      return a.step == b.step && a.count == b.count && Identical(a.first, b.first);
    };
    if (rows_ == 0 && shape == shape_) choices = row.choices;
    if (choices && !(row.choices && same(*choices, *row.choices))) choices.reset();
    ++rows_;
  }

  Shape shape() const { return Joined({rows_}, shape_); }

  Traced Finish(bool is_reversed) && {
    if (is_reversed) {
      const int64_t width = ElementCount(shape_);
      std::ranges::reverse(sets_);
      for (auto row = sets_.begin(); row != sets_.end(); row += width)
        std::reverse(row, row + width);
      std::ranges::reverse(fixed_);
    }
    const bool is_fixed = rows_ > 0 && std::ssize(fixed_) == rows_;
    return {std::move(sets_), is_fixed ? std::optional(Pile(fixed_)) : std::nullopt};
  }

  int output;
  std::optional<Choices> choices;  // Of one row, if all rows have the same.

 private:
  Shape shape_;
  int64_t rows_ = 0;
  std::vector<SetId> sets_;
  std::vector<NDArray> fixed_;
};

class LoopTracer {
 public:
  LoopTracer(Trace& trace, const NodeView& op, Binding& binding, const std::vector<bool>& wanted,
             const std::vector<bool>& gives)
      : sets_(trace.sets),
        op_(op),
        binding_(binding),
        wanted_(wanted),
        gives_(gives),
        states_(CarriedCount(op)),
        body_(trace, op, op.descriptor().regions - 1, binding, wanted, states_),
        parameters_(BodyOf(op).parameters.size()) {
    if (op.Is(ops::kWhile)) condition_.emplace(trace, op, 0, binding, wanted, 0);
  }

  void Run(const Flow& flow) {
    Begin(flow);
    const std::optional<int64_t> steps = condition_ ? RunWhile() : RunScan(flow);
    if (!steps) RunAnyNumberOfSteps();
    End(flow, steps);
  }

 private:
  const Dims& ParameterSizes(size_t i) const {
    return op_.ir().value(BodyOf(op_).parameters[i]).type.shape;
  }
  Shape InputShape(size_t i) const {
    return TracedShape(op_.input(static_cast<int>(i)).shape(), binding_);
  }

  void Begin(const Flow& flow) {
    for (size_t i = 0; i < states_; ++i) {
      parameters_[i] = gives_[i] ? std::move(*flow.inputs[i]) : *flow.inputs[i];
      Refit(sets_, parameters_[i], InputShape(i), ParameterSizes(i), binding_);
    }
    arguments_ = PointersTo(parameters_);
    arguments_.insert(arguments_.end(), flow.inputs.begin() + op_.node().operand_count,
                      flow.inputs.end());
    for (const Dim& size : op_.node().own_sizes) binding_.erase(std::string(*SymbolName(size)));
    stacks_.clear();
    for (int i = static_cast<int>(states_); i < std::ssize(BodyOf(op_).results); ++i) {
      if (wanted_[i])
        stacks_.emplace_back(i, Part(TracedShape(op_.output(i).shape(), binding_), 1));
    }
  }

  // Leaves the new state among the body's results.
  void RunBody() {
    body_.Run(arguments_);
    for (size_t i = 0; i < states_; ++i) {
      if (!body_.HasKnownShape(i) || !AllConstant(ParameterSizes(i)))
        Refit(sets_, body_.results[i], body_.ShapeOf(i), ParameterSizes(i), binding_);
    }
    for (size_t k = 0; k < stacks_.size(); ++k)
      stacks_[k].Add(sets_, body_.results[states_ + k], body_.ShapeOf(states_ + k));
  }

  void Step() {
    RunBody();
    for (size_t i = 0; i < states_; ++i) std::swap(parameters_[i], body_.results[i]);
  }

  // These two give the number of steps if constants settle it.
  std::optional<int64_t> RunWhile() {
    constexpr int64_t kMostSteps = 1 << 20;
    for (int64_t steps = 0; steps < kMostSteps; ++steps) {
      condition_->Run(arguments_);
      const std::optional<NDArray>& goes_on = condition_->results[0].fixed;
      if (!goes_on) break;
      if (!goes_on->Item<bool>()) return steps;
      Step();
    }
    return std::nullopt;
  }

  std::optional<int64_t> RunScan(const Flow& flow) {
    const Dim length = Substitute(op_.Get<Dim>("length"), binding_);
    const int64_t rows = length.is_constant() ? length.value() : 1;
    std::vector<Traced> refitted(parameters_.size());
    Pointers sequences(flow.inputs.begin(), flow.inputs.end());
    for (size_t i = states_; i < parameters_.size(); ++i) {
      const Dims sizes = Joined({length}, ParameterSizes(i));
      if (TracedShape(sizes, binding_) == InputShape(i) && length.is_constant()) continue;
      sequences[i] = &(refitted[i] = *sequences[i]);
      Refit(sets_, refitted[i], InputShape(i), sizes, binding_);
    }
    for (int64_t step = 0; step < rows; ++step) {
      const int64_t row = op_.Get<bool>("reverse") ? rows - 1 - step : step;
      for (size_t i = states_; i < parameters_.size(); ++i) {
        const auto& [sets, fixed, choices] = *sequences[i];
        const int64_t width = std::ssize(sets) / rows;
        parameters_[i].sets.assign(sets.begin() + row * width, sets.begin() + (row + 1) * width);
        parameters_[i].fixed = fixed ? std::optional(fixed->At(row)) : std::nullopt;
        parameters_[i].choices = choices;
        if (choices) parameters_[i].choices->first = choices->first.At(row);
      }
      if (!length.is_constant()) return std::nullopt;
      Step();
    }
    return rows;
  }

  // A few passes settle most loops, and keep their sets small. Otherwise the state becomes open
  // sets, and one more pass closes the cycles.
  void RunAnyNumberOfSteps() {
    constexpr int kMostPasses = 6;
    for (size_t i = 0; i < states_; ++i) {
      if (BodyOf(op_).results[i] != BodyOf(op_).parameters[i]) parameters_[i].ForgetValues();
    }
    for (int pass = 0; pass < kMostPasses; ++pass) {
      if (!Widen([&](Traced& state, const Traced& next) { return MergeInto(sets_, state, next); }))
        return;
    }
    for (size_t i = 0; i < states_; ++i) {
      const bool is_float = IsFloat(op_.input(static_cast<int>(i)).dtype());
      for (SetId& set : parameters_[i].sets) set = is_float ? sets_.Open(set) : kIndependent;
    }
    Widen([&](const Traced& state, const Traced& next) {
      for (size_t i = 0; i < state.sets.size(); ++i) {
        if (state.sets[i] > kIndependent) sets_.Close(state.sets[i], next.sets[i]);
      }
      return false;
    });
  }

  // Runs the body, and shows `merge` each state as it was with its new value. Returns whether that
  // reported a change.
  template <typename Merge>
  bool Widen(const Merge& merge) {
    std::vector<Traced> before = Part(parameters_, 0, states_);
    RunBody();
    bool has_changed = false;
    for (size_t i = 0; i < states_; ++i) {
      parameters_[i] = std::move(before[i]);
      if (!parameters_[i].fixed) has_changed |= merge(parameters_[i], body_.results[i]);
    }
    return has_changed;
  }

  void End(const Flow& flow, std::optional<int64_t> steps) {
    for (int i = 0; std::cmp_less(i, states_); ++i) {
      if (!wanted_[i]) continue;
      Refit(sets_, parameters_[i], TracedShape(ParameterSizes(i), binding_), op_.output(i).shape(),
            binding_);
      std::swap(*flow.outputs[i], parameters_[i]);
    }
    for (Stack& stack : stacks_) {
      const int output = stack.output;
      const Dims& sizes = op_.output(output).shape();
      if (condition_ && steps && !JoinedVector(op_, output))
        binding_[std::string(*SymbolName(sizes[0]))] = *steps;
      const Shape shape = stack.shape();
      Traced& y = *flow.outputs[output];
      std::optional<Choices> choices = std::move(stack.choices);
      y = std::move(stack).Finish(!condition_ && op_.Get<bool>("reverse"));
      Refit(sets_, y, shape, sizes, binding_);
      if (!choices || JoinedVector(op_, output)) continue;
      choices->first = choices->first.BroadcastTo(TracedShape(sizes, binding_));
      y.choices = std::move(choices);
    }
    if (condition_)
      *flow.outputs.back() = steps ? Traced::Of(NDArray::Scalar(*steps)) : Traced{{kIndependent}};
  }

  IndexSets& sets_;
  NodeView op_;
  Binding& binding_;
  std::vector<bool> wanted_;
  std::vector<bool> gives_;
  size_t states_;
  std::optional<RegionTracer> condition_;
  RegionTracer body_;
  std::vector<Traced> parameters_;  // The state, and then an element of each sequence.
  Pointers arguments_;              // Those, and then the captures.
  std::vector<Stack> stacks_;
};

// A solver's rows are problems of their own. Each unknown of a row depends on all that the
// equations of that row do.
Transfer ImplicitTransfer(Trace& trace, const NodeView& op, Binding& binding) {
  const auto function = std::make_shared<RegionTracer>(trace, StoredScanOf(op).value(), 0, binding,
                                                       std::vector{true}, 0);
  return [function, op, &binding](const Flow& flow) {
    const Shape shape = TracedShape(op.output().shape(), binding);
    Traced unknowns = {std::vector(ElementCount(shape), kIndependent)};
    Pointers arguments(flow.inputs.begin() + kFirstImplicitArgument, flow.inputs.end());
    if (op.Is(ops::kImplicitRoot)) arguments.insert(arguments.begin(), &unknowns);
    function->Run(arguments);
    Shape rows = shape;
    rows.back() = 1;
    std::vector<SetId> sets =
        Fitted(flow.sets, function->results[0].sets, function->ShapeOf(0), rows);
    std::ranges::transform(sets, sets.begin(), NotZero);
    *flow.outputs[0] = {Fitted(flow.sets, sets, rows, shape)};
  };
}

}  // namespace

bool FollowsRegions(const NodeView& op) {
  return !op.node().regions.empty() ||
         (op.IsOneOf({ops::kImplicitRoot, ops::kStationaryValue}) && StoredScanOf(op));
}

Transfer ControlTransfer(Trace& trace, const NodeView& op, Binding& binding,
                         const std::vector<bool>& wanted, const std::vector<bool>& gives) {
  if (op.node().regions.empty()) return ImplicitTransfer(trace, op, binding);
  if (op.IsOneOf({ops::kScan, ops::kWhile})) {
    return [loop = std::make_shared<LoopTracer>(trace, op, binding, wanted, gives)](
               const Flow& flow) { loop->Run(flow); };
  }
  return [branch = std::make_shared<BranchTracer>(trace, op, binding, wanted)](const Flow& flow) {
    branch->Run(flow);
  };
}

}  // namespace cotangent::sparsity
