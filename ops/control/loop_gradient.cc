#include "cotangent/ops/control/loop_gradient.h"

#include <optional>
#include <vector>

#include "cotangent/core/lists.h"
#include "cotangent/graph/op_handles.h"
#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/arrays/sources.h"
#include "cotangent/ops/control/guards.h"
#include "cotangent/ops/control/in_place.h"
#include "cotangent/ops/control/loops.h"
#include "cotangent/ops/control/region_rules.h"
#include "cotangent/ops/control/residuals.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/indexing/gather.h"
#include "cotangent/ops/indexing/index_rules.h"
#include "cotangent/ops/indexing/slicing.h"
#include "cotangent/ops/rules/composite_rules.h"
#include "cotangent/ops/rules/internal_ops.h"
#include "cotangent/ops/rules/op_families.h"

namespace cotangent {
namespace {

SDVariable Position(Ir& ir, const Dim& position) {
  return ScalarOf(ir, position, DataType::kInt64);
}

// The `count` rows of `x` from `start` on. One plan serves every start.
SDVariable Window(const SDVariable& x, const SDVariable& start, const Dim& count) {
  return Gather(x, start + Iota(x.ir(), count));
}

// States of changing sizes cannot be stacked, and a loop cannot be given further state. So a second
// loop runs to append each step's elements of those states to a vector.
Variables FlatHistories(const NodeView& op, const std::vector<int>& resized) {
  const size_t states = CarriedCount(op);
  Variables initial = Part(op.inputs(), 0, states);
  Types types = StateTypes(op);
  for (const int i : resized) {
    initial.push_back(Literal(op.ir(), NDArray::Empty({0}, op.input(i).dtype())));
    types.push_back({op.input(i).dtype(), {kOwnSize}});
  }
  const auto run = [&](int region, const Variables& state, const Variables& elements) {
    return RegionFunction(op, region)(Joined(Joined(Part(state, 0, states), elements),
                                             Part(op.inputs(), op.node().operand_count)));
  };
  const auto step = [&](const Variables& state, const Variables& elements) {
    Variables next = Part(run(op.descriptor().regions - 1, state, elements), 0, states);
    for (const int i : resized)
      next.push_back(Concat({state[next.size()], MergeAxes(state[i], 0, state[i].rank())}, 0));
    return ScanResult{next};
  };
  const Variables last =
      op.Is(ops::kScan) ? ScanNode(initial, SequencesOf(op), step, op.Get<Dim>("length"),
                                   op.Get<bool>("reverse"), types)
                        : WhileNode(
                              initial, [&](const Variables& state) { return run(0, state, {}); },
                              [&](const Variables& state) { return step(state, {}).state; }, types);
  return Part(last, states, resized.size());
}

class BackwardLoop {
 public:
  explicit BackwardLoop(const Backward& op)
      : op_(op),
        ir_(op.ir()),
        body_(BodyOf(op)),
        states_(CarriedCount(op)),
        operands_(op.node().operand_count) {
    std::vector<bool> wanted(op.input_count());
    for (int i = 0; i < op.input_count(); ++i) wanted[i] = op.Needs(i);
    wanted = SpreadThroughLoop(op, op.descriptor().regions - 1, std::move(wanted));
    for (int i = 0; i < op.input_count(); ++i) {
      if (!wanted[i] || !IsFloat(op.input(i).dtype())) continue;
      if (i >= states_ && i < operands_) {
        emitted_.push_back(i);
      } else {
        Carry(i);
      }
    }
    for (int i = states_; i < std::ssize(body_.results); ++i) {
      if (op.cotangent(i).valid()) seeded_.push_back(i);
    }
  }

  Variables Build() {
    Types parameters;
    for (const Carried& x : carried_) parameters.push_back(x.type_in_step);
    for (const int i : seeded_) parameters.push_back(ir_.value(body_.results[i]).type);
    const BackwardBody backward(op_, op_.descriptor().regions - 1, parameters,
                                [this](const Variables& in) { return Draft(in); });

    Variables sequences = Joined(Residuals(backward), SequencesOf(op_));
    for (const int i : seeded_) sequences.push_back(op_.cotangent(i));
    Variables initial;
    Types types;
    for (const Carried& x : carried_) {
      initial.push_back(x.initial);
      types.push_back(x.type);
    }
    for (const SDVariable& history : histories_) {
      initial.push_back(Position(ir_, history.dim(0)));
      types.push_back(initial.back().type());
    }
    if (initial.empty() && emitted_.empty()) return {};

    const bool is_scan = op_.Is(ops::kScan);
    const auto step = [&](const Variables& state, const Variables& elements) {
      return Step(backward, state, elements);
    };
    return Cotangents(ScanNode(initial, sequences, step,
                               is_scan ? op_.Get<Dim>("length") : LiftedSize(op_.outputs().back()),
                               !is_scan || !op_.Get<bool>("reverse"), types));
  }

 private:
  // One item of the backward loop's state, for a state or a capture of the forward loop.
  struct Carried {
    int input;
    SDVariable initial;
    TensorType type;
    TensorType type_in_step;
    // For a list that the body does not read: what a step appends. The list's cotangent then stays
    // whole, and the item is the position at which the step's part of it ends.
    std::optional<ValueId> piece;
    SDVariable whole;
  };

  // A state whose sizes change, and which the backward pass uses.
  struct Resized {
    int state;
    enum class Source : uint8_t { kNone, kList, kHistory } source;  // Of its elements.
  };

  void Carry(int i) {
    if (i >= operands_) {
      // A running sum would stall in 16 bits.
      const bool is_narrow = SizeOf(op_.input(i).dtype()) == 2;
      const TensorType type = {is_narrow ? DataType::kFloat32 : op_.input(i).dtype(),
                               op_.input(i).shape()};
      const SDVariable sum = is_narrow ? SDVariable() : op_.TakeSum(i);
      carried_.push_back({i, sum.valid() ? sum : Full(ir_, type, 0), type, type});
      return;
    }
    const SDVariable g = OrZeros(op_.cotangent(i), op_.output(i));
    if (const std::optional<ListState> list = AsListState(op_, i); list && !list->is_read) {
      const SDVariable end = Position(ir_, g.dim(0));
      carried_.push_back({i, end, end.type(), end.type(), list->piece, g});
      return;
    }
    carried_.push_back({i, g, ir_.OpenType(body_.parameters[i]), ir_.value(body_.results[i]).type});
  }

  SDVariable Inner(int input) const {
    return input < operands_ ? ir_.Handle(body_.parameters[input]) : op_.input(input);
  }

  // From the carried items and the cotangents of the stacked outputs, to the new items and the
  // cotangents of the elements.
  Variables Draft(const Variables& in) const {
    Variables next = Part(in, 0, carried_.size());
    Variables wrt;
    Variables values;
    Variables seeds;
    // The running sums come first, so that the other terms are added to them.
    for (size_t k = carried_.size(); k-- > 0;) {
      const Carried& x = carried_[k];
      if (x.piece) {
        values.push_back(ir_.Handle(*x.piece));
        next[k] = in[k] - values.back().dim(0);
        seeds.push_back(Window(x.whole, next[k], values.back().dim(0)));
      } else if (in[k].dtype() == op_.input(x.input).dtype()) {
        values.push_back(x.input < states_ ? ir_.Handle(body_.results[x.input]) : Inner(x.input));
        seeds.push_back(in[k]);
      }
    }
    for (size_t k = 0; k < seeded_.size(); ++k) {
      values.push_back(ir_.Handle(body_.results[seeded_[k]]));
      seeds.push_back(in[carried_.size() + k]);
    }
    for (const Carried& x : carried_) wrt.push_back(Inner(x.input));
    for (const int i : emitted_) wrt.push_back(Inner(i));

    const Variables pulled = op_.PullbackWithin(body_, values, seeds, wrt);
    next.resize(wrt.size());
    for (size_t k = 0; k < wrt.size(); ++k) {
      if (k < carried_.size() && carried_[k].piece) continue;
      if (k >= carried_.size() || in[k].dtype() == wrt[k].dtype()) {
        next[k] = EnsureShape(OrZeros(pulled[k], wrt[k]), wrt[k].shape());
      } else if (pulled[k].valid()) {
        next[k] = in[k] + CastLike(pulled[k], in[k]);
      }
    }
    return next;
  }

  // The stacks of the kept values, and then those of the shapes of the resized states.
  Variables Residuals(const BackwardBody& backward) {
    std::vector<int> without_copy;
    for (int i = 0; i < states_; ++i) {
      const ValueId state = body_.parameters[i];
      if (!ir_.OwnsSizes(state) || (!backward.Reads(state) && !backward.UsesSizesOf(state)))
        continue;
      using enum Resized::Source;
      resized_.push_back({i, !backward.Reads(state) ? kNone
                             : AsListState(op_, i)  ? kList
                                                    : kHistory});
      if (resized_.back().source == kHistory) without_copy.push_back(i);
    }
    if (!without_copy.empty()) histories_ = FlatHistories(op_, without_copy);

    std::vector<Variables> kept(op_.descriptor().regions);
    kept.back() = backward.kept();
    const auto shapes = [&] {
      Variables all;
      for (const Resized& x : resized_) all.push_back(ShapeOf(Inner(x.state)));
      return all;
    };
    return KeepResiduals(op_, kept, shapes).back();
  }

  // Maps the resized states to their values in this step. `ends` are the positions at which those
  // end in their histories, and become the positions at which they start.
  void MapResized(Cloner& cloner, const Variables& shapes, Variables& ends) const {
    for (size_t k = 0, history = 0; k < resized_.size(); ++k) {
      const auto [i, source] = resized_[k];
      TensorType type = Inner(i).type();
      const Dims sizes = AsDims(shapes[k]);
      for (int axis = 0; axis < type.rank(); ++axis) {
        if (ir_.OwnsSize(body_.parameters[i], axis)) type.shape[axis] = MaxDim(sizes[axis], 0);
      }
      SDVariable x;
      if (source == Resized::Source::kNone) {
        x = Undefined(ir_, type);
      } else if (source == Resized::Source::kList) {
        x = Stretch(op_.output(i), 0, 0, type.shape[0]);
      } else {
        ends[history] = ends[history] - Product(type.shape);
        x = Reshape(Window(histories_[history], ends[history], Product(type.shape)), type.shape);
        ++history;
      }
      cloner.Map(body_.parameters[i], x.id());
    }
  }

  ScanResult Step(const BackwardBody& backward, const Variables& state,
                  const Variables& elements) const {
    const size_t kept = backward.kept().size();
    const size_t residuals = kept + resized_.size();
    Cloner cloner(ir_, ir_);
    Variables ends = Part(state, carried_.size());
    MapResized(cloner, Part(elements, kept), ends);
    cloner.Map(Part(body_.parameters, states_), Part(elements, residuals));
    const Variables results = backward.Build(
        cloner, Part(elements, 0, kept),
        Joined(Part(state, 0, carried_.size()), Part(elements, residuals + operands_ - states_)));
    return {Joined(Part(results, 0, carried_.size()), ends), Part(results, carried_.size())};
  }

  Variables Cotangents(const Variables& outputs) const {
    Variables cotangents(op_.input_count());
    for (size_t k = 0; k < carried_.size(); ++k) {
      const Carried& x = carried_[k];
      const SDVariable input = op_.input(x.input);
      cotangents[x.input] = x.piece ? Stretch(x.whole, 0, 0, input.dim(0))
                                    : EnsureShape(CastLike(outputs[k], input), input.shape());
    }
    for (size_t k = 0; k < emitted_.size(); ++k)
      cotangents[emitted_[k]] = outputs[carried_.size() + histories_.size() + k];
    return cotangents;
  }

  const Backward& op_;
  Ir& ir_;
  const Region& body_;
  int states_;
  int operands_;
  std::vector<Carried> carried_;
  std::vector<int> emitted_;  // Inputs: sequences.
  std::vector<int> seeded_;   // Stacked outputs that have a cotangent.
  std::vector<Resized> resized_;
  Variables histories_;
};

}  // namespace

Variables LoopGradient(const Backward& op) { return BackwardLoop(op).Build(); }

}  // namespace cotangent
