// Copies loops and branches with only the outputs that are wanted. What a loop keeps of an open
// number of steps becomes a part of its state, into which each step writes in place.

#include <algorithm>
#include <array>
#include <utility>

#include "cotangent/codegen/sizes/size_fixer.h"
#include "cotangent/core/lists.h"
#include "cotangent/executors/runtime/needs.h"
#include "cotangent/graph/op_handles.h"
#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/control/guards.h"
#include "cotangent/ops/control/loops.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/indexing/gather.h"
#include "cotangent/ops/indexing/index_rules.h"
#include "cotangent/ops/indexing/scattering.h"
#include "cotangent/ops/rules/internal_ops.h"

namespace cotangent::codegen {
namespace {

// `x`, with zeros after it.
SDVariable Enlarged(const SDVariable& x, const Dims& shape) {
  if (x.shape() == shape) return x;
  return Apply(ops::kPad, {x},
               {{"starts", Dims(shape.size(), 0)},
                {"steps", Dims(shape.size(), 1)},
                {"shape", shape},
                {"fill", 0.0}});
}

std::vector<int> PositionsOf(const std::vector<bool>& wanted, int first, int end) {
  std::vector<int> positions;
  for (int i = first; i < end; ++i) {
    if (wanted[i]) positions.push_back(i);
  }
  return positions;
}

}  // namespace

void SizeFixer::Inline(const NodeView& op, int region, const std::vector<bool>& wanted) {
  cloner_.Map(op.region(region).parameters, cloner_.Lookup(op.node().operands()));
  CopyRegion(op.node().regions[region], ResultsToCompute(op, region, wanted));
  for (const int i : PositionsOf(wanted, 0, op.output_count())) {
    const SDVariable result = from_.Handle(op.region(region).results[i]);
    cloner_.Map(op.output(i).id(), CopyOf(result).id());
    for (int axis = 0; axis < result.rank(); ++axis) {
      if (!from_.OwnsSize(op.output(i).id(), axis)) continue;
      open_.erase(std::string(*SymbolName(op.output(i).dim(axis))));
      if (IsOpen({result.dim(axis)})) Open(op.output(i).dim(axis), ValueOf(result.dim(axis)));
    }
  }
}

// The branches are built once to learn their sizes, and again if those call for any change.
void SizeFixer::CopyBranch(const NodeView& op, const std::vector<bool>& wanted) {
  const SDVariable condition = CopyOf(op.input());
  if (const std::optional<NDArray> choice = FixedValue(condition))
    return Inline(op, choice->Item<bool>() ? 0 : 1, wanted);
  const std::vector<int> outputs = PositionsOf(wanted, 0, op.output_count());
  std::vector<TensorType> types;
  std::vector<std::pair<size_t, int>> open_axes;  // Of the results.
  std::array<std::optional<Error>, 2> errors;
  std::vector<RegionId> regions;
  const auto draft = [&](int index) {
    const std::vector<ValueId> ids = ResultsToCompute(op, index, wanted);
    Variables results = CopyRegion(op.node().regions[index], ids);
    if (types.empty()) types = TypesOf(results);
    for (size_t k = 0; k < results.size(); ++k) {
      for (int axis = 0; axis < results[k].rank(); ++axis) {
        Dim& capacity = types[k].shape[axis];
        const bool varies =
            capacity != results[k].dim(axis) || IsOpen({from_.Handle(ids[k]).dim(axis)});
        if (varies && from_.OwnsSize(op.output(outputs[k]).id(), axis))
          open_axes.emplace_back(k, axis);
        if (from_.OwnsSize(op.output(outputs[k]).id(), axis))
          capacity = MaxDim(capacity, results[k].dim(axis));
      }
    }
    return results;
  };
  for (const int index : {0, 1}) {
    try {
      regions.push_back(to_->AddRegion({}, [&](const Variables&) { return draft(index); }));
    } catch (const Error& error) {
      // A branch that is wrong at these sizes fails only if it is taken.
      if (errors[0]) throw;
      errors[index] = error;
    }
  }

  const auto final_form = [&](int index) {
    const std::vector<TensorType> sizes(open_axes.size(), {DataType::kInt64, {}});
    if (errors[index]) return FailWhenRun(*to_, Joined(types, sizes), *errors[index]);
    const std::vector<ValueId> ids = ResultsToCompute(op, index, wanted);
    Variables results = CopyRegion(op.node().regions[index], ids);
    for (size_t k = 0; k < types.size(); ++k) results[k] = Enlarged(results[k], types[k].shape);
    for (const auto& [k, axis] : open_axes)
      results.push_back(ValueOf(from_.Handle(ids[k]).dim(axis)));
    return results;
  };
  if (regions.size() < 2 || !open_axes.empty()) {
    regions.clear();
    for (const int index : {0, 1})
      regions.push_back(to_->AddRegion({}, [&](const Variables&) { return final_form(index); }));
  }
  const Variables copies =
      ApplyAll(ops::kCond, AsInputs({condition}), {{"sizes_may_differ", false}}, regions);
  for (const Dim& size : op.node().own_sizes) open_.erase(std::string(*SymbolName(size)));
  for (size_t k = 0; k < outputs.size(); ++k)
    cloner_.Map(op.output(outputs[k]).id(), copies[k].id());
  for (size_t j = 0; j < open_axes.size(); ++j)
    Open(op.output(outputs[open_axes[j].first]).dim(open_axes[j].second),
         copies[outputs.size() + j]);
}

class SizeFixer::Loop {
 public:
  Loop(SizeFixer& fixer, const NodeView& op, const std::vector<bool>& wanted)
      : fixer_(fixer),
        to_(*fixer.to_),
        op_(op),
        is_scan_(op.Is(ops::kScan)),
        states_(CarriedCount(op)),
        stacks_(PositionsOf(wanted, states_, static_cast<int>(BodyOf(op).results.size()))),
        results_(ResultsToCompute(op, is_scan_ ? 0 : 1, wanted)),
        initial_(fixer.cloner_.Lookup(op.node().operands().first(states_))),
        sequences_(fixer.cloner_.Lookup(op.node().operands().subspan(states_))) {}

  // Returns false if the state, or what a step adds to a stack, changes its size.
  bool Copy() {
    const auto is_joined = [&](int i) { return JoinedVector(op_, i).has_value(); };
    if (is_scan_ && !fixer_.IsOpen({Length()}) && std::ranges::none_of(stacks_, is_joined)) {
      CopyAsScan();
    } else {
      CopyAsWhile();
    }
    return keeps_sizes_;
  }

 private:
  const Dim& Length() const { return op_.Get<Dim>("length"); }
  SDVariable Number(int64_t value) const { return Literal(to_, NDArray::Scalar(value)); }
  const Dims& ResultSizes(size_t k) const { return op_.ir().value(results_[k]).type.shape; }

  // The new state, and then a row or a piece for each stack.
  Variables Body(const Variables& parameters) {
    fixer_.cloner_.Map(BodyOf(op_).parameters, parameters);
    Variables results = fixer_.CopyRegion(op_.node().regions.back(), results_);
    for (int i = 0; i < states_; ++i) {
      const bool is_open = fixer_.IsOpen(Joined(ResultSizes(i), op_.input(i).shape()));
      if (results[i].type() == parameters[i].type() &&
          !(is_open && op_.ir().OwnsSizes(BodyOf(op_).parameters[i]))) {
        continue;
      }
      keeps_sizes_ = false;
      results[i] = parameters[i];
    }
    for (size_t k = 0; k < stacks_.size(); ++k) {
      const SDVariable stack = op_.output(stacks_[k]);
      for (int axis = 1; axis < stack.rank(); ++axis) {
        keeps_sizes_ &= !op_.ir().OwnsSize(stack.id(), axis) ||
                        !fixer_.IsOpen({ResultSizes(states_ + k)[axis - 1]});
      }
    }
    return results;
  }

  void MapOutputs(const Variables& state, const Variables& stacks) {
    fixer_.cloner_.Map(std::span(op_.node().outputs).first(states_), state);
    for (size_t k = 0; k < stacks_.size(); ++k)
      fixer_.cloner_.Map(op_.output(stacks_[k]).id(), stacks[k].id());
  }

  void CopyAsScan() {
    const auto step = [&](const Variables& state, const Variables& elements) {
      const Variables results = Body(Joined(state, elements));
      return ScanResult{Part(results, 0, states_), Part(results, states_)};
    };
    const Variables all = ScanNode(initial_, sequences_, step, fixer_.Capacity({Length()})[0],
                                   op_.Get<bool>("reverse"));
    MapOutputs(all, Part(all, states_));
  }

  // The types of the rows and the pieces, from a body that is built only for that.
  std::vector<TensorType> RowTypes() {
    if (stacks_.empty()) return {};
    std::vector<TensorType> parameters = TypesOf(initial_);
    for (const SDVariable& x : sequences_) parameters.push_back({x.dtype(), Part(x.shape(), 1)});
    std::vector<TensorType> rows;
    to_.AddRegion(parameters, [&](const Variables& in) {
      Variables results = Body(in);
      rows = TypesOf(Part(results, states_));
      return results;
    });
    return rows;
  }

  // After the loop's own state come the count of steps, each stack, and how much of each is in use.
  void CopyAsWhile() {
    const Dim capacity =
        is_scan_ ? MaxDim(fixer_.Capacity({Length()})[0], 0) : fixer_.options_.max_iterations;
    const SDVariable length = is_scan_ ? fixer_.ValueOf(Length()) : SDVariable();
    const size_t count = stacks_.size();
    Variables initial = Joined(initial_, {Number(0)});
    for (auto [dtype, shape] : RowTypes()) {
      const bool is_joined = JoinedVector(op_, stacks_[initial.size() - states_ - 1]).has_value();
      shape = is_joined ? Dims{capacity * shape[0]} : Joined({capacity}, shape);
      initial.push_back(IsFloat(dtype) ? Undefined(to_, {dtype, shape})
                                       : Full(to_, {dtype, shape}, 0));
    }
    initial.resize(initial.size() + count, Number(0));

    const auto goes_on = [&](const Variables& state) -> Variables {
      if (is_scan_) return {state[states_] < length};
      fixer_.cloner_.Map(op_.region(0).parameters, state);
      return fixer_.CopyRegion(op_.node().regions[0], op_.region(0).results);
    };
    const auto step = [&](const Variables& state) { return Step(state, length, capacity); };
    const Variables last = WhileNode(initial, goes_on, step);
    MapOutputs(last, Part(last, states_ + 1));
    if (!is_scan_) fixer_.cloner_.Map(op_.node().outputs.back(), last[states_].id());
    for (size_t k = 0; k < count; ++k) {
      const SDVariable stack = op_.output(stacks_[k]);
      if (op_.ir().OwnsSize(stack.id(), 0))
        fixer_.Open(stack.dim(0), last[states_ + 1 + count + k]);
    }
  }

  Variables Step(const Variables& state, const SDVariable& length, const Dim& capacity) {
    const size_t count = stacks_.size();
    const SDVariable done = state[states_] + 1;
    SDVariable row = is_scan_ && op_.Get<bool>("reverse") ? length - done : state[states_];
    const bool count_is_bounded = count > 0 && (!is_scan_ || fixer_.IsOpen({Length()}));
    if (count_is_bounded) row = fixer_.Within(row, row + 1, capacity);
    Variables parameters = Part(state, 0, states_);
    for (const SDVariable& sequence : sequences_) parameters.push_back(Gather(sequence, row));
    const Variables results = Body(parameters);

    Variables next = Joined(Joined(Part(results, 0, states_), {done}), Part(state, states_ + 1));
    for (size_t k = 0; k < count; ++k) {
      SDVariable& stack = next[states_ + 1 + k];
      SDVariable& used = next[states_ + 1 + count + k];
      const SDVariable& piece = results[states_ + k];
      if (JoinedVector(op_, stacks_[k])) {
        // The next piece overwrites what this one does not use.
        stack = Scatter(stack,
                        (count_is_bounded ? fixer_.Within(used, done, capacity) : used) +
                            Iota(to_, piece.dim(0)),
                        piece);
        used += fixer_.ValueOf(ResultSizes(states_ + k)[0]);
      } else {
        stack = Scatter(stack, row, piece);
        used = done;
      }
    }
    return next;
  }

  SizeFixer& fixer_;
  Ir& to_;
  const NodeView& op_;
  bool is_scan_;
  int states_;
  std::vector<int> stacks_;  // The wanted outputs after the state.
  std::vector<ValueId> results_;
  Variables initial_;
  Variables sequences_;
  bool keeps_sizes_ = true;
};

void SizeFixer::CopyLoop(const NodeView& op, const std::vector<bool>& wanted) {
  if (!Loop(*this, op, wanted).Copy())
    obstacles_.Add(op, "an array changes its size from step to step");
}

}  // namespace cotangent::codegen
