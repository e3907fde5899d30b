#include "cotangent/ops/control/loop_gradient.h"

#include <algorithm>
#include <optional>
#include <utility>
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
#include "cotangent/ops/rules/composite_rules.h"
#include "cotangent/ops/rules/internal_ops.h"
#include "cotangent/ops/rules/op_families.h"

namespace cotangent {
namespace {

SDVariable Position(Ir& ir, const Dim& position) {
  return ScalarOf(ir, position, DataType::kInt64);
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
      if (i < states_) {
        CarryState(i);
      } else if (i < operands_) {
        emitted_.push_back(i);
      } else {
        CarrySum(i);
      }
    }
    for (int i = states_; i < std::ssize(body_.results); ++i) {
      if (!op.cotangent(i).valid()) continue;
      if (const std::optional<ValueId> vector = JoinedVector(op, i)) {
        pieces_.push_back({i, *vector, op.cotangent(i)});
      } else {
        seeded_.push_back(i);
      }
    }
  }

  // The backward loop's state is `carried_`, a position for each of `pieces_`, and one for each of
  // `joined_`.
  Variables Build() {
    Variables initial;
    Types types;
    Types parameters;
    for (const Carried& x : carried_) {
      initial.push_back(x.initial);
      types.push_back(x.type);
      parameters.push_back(x.type_in_step);
    }
    for (const Piece& x : pieces_) initial.push_back(Position(ir_, x.cotangent.dim(0)));
    parameters.resize(initial.size(), {DataType::kInt64, {}});
    for (const int i : seeded_) parameters.push_back(ir_.value(body_.results[i]).type);
    const BackwardBody backward(op_, op_.descriptor().regions - 1, parameters,
                                [this](const Variables& in) { return Draft(in); });

    Variables sequences = Joined(StackResiduals(backward), SequencesOf(op_));
    for (const int i : seeded_) sequences.push_back(op_.cotangent(i));
    for (const SDVariable& all : joined_) initial.push_back(Position(ir_, all.dim(0)));
    types.resize(initial.size(), {DataType::kInt64, {}});
    if (initial.empty() && emitted_.empty()) return {};

    const bool is_scan = op_.Is(ops::kScan);
    const auto step = [&](const Variables& state, const Variables& elements) {
      return Step(backward, state, elements);
    };
    const Dim length = is_scan ? op_.Get<Dim>("length") : LiftedSize(op_.outputs().back());
    const bool reverse = !is_scan || !op_.Get<bool>("reverse");
    return Cotangents(ScanNode(initial, sequences, step, length, reverse, types));
  }

 private:
  // The cotangent of a state, or the running sum for a capture.
  struct Carried {
    int input;
    SDVariable initial;
    TensorType type;
    TensorType type_in_step;
  };

  // What each step appends to an output: a list that the body does not read, or a joined output.
  // The output's cotangent stays whole, and the loop carries the position at which the step's part
  // ends.
  struct Piece {
    int output;
    ValueId value;
    SDVariable cotangent;
  };

  // Where the backward step finds a value whose sizes the body settles.
  struct Unsettled {
    std::optional<size_t> shape;  // Among the stacked residuals, as is the next.
    std::optional<size_t> count;  // Of its elements, if those are in the next of `joined_`.
    std::optional<int> list;      // The state of whose last value it is the start.
  };

  void CarrySum(int i) {
    // A running sum would stall in 16 bits.
    const bool is_narrow = SizeOf(op_.input(i).dtype()) == 2;
    const TensorType type = {is_narrow ? DataType::kFloat32 : op_.input(i).dtype(),
                             op_.input(i).shape()};
    const SDVariable sum = is_narrow ? SDVariable() : op_.TakeSum(i);
    carried_.push_back({i, sum.valid() ? sum : Full(ir_, type, 0), type, type});
  }

  void CarryState(int i) {
    const SDVariable g = OrZeros(op_.cotangent(i), op_.output(i));
    if (const std::optional<ListState> list = AsListState(op_, i); list && !list->is_read) {
      pieces_.push_back({i, list->piece, g});
    } else {
      carried_.push_back(
          {i, g, ir_.OpenType(body_.parameters[i]), ir_.value(body_.results[i]).type});
    }
  }

  SDVariable Inner(int input) const {
    return input < operands_ ? ir_.Handle(body_.parameters[input]) : op_.input(input);
  }

  // From the state and the cotangents of the stacked outputs, to the new state and the cotangents
  // of the elements.
  Variables Draft(const Variables& in) const {
    Variables values;
    Variables seeds;
    // The running sums come first, so that the other terms are added to them.
    for (size_t k = carried_.size(); k-- > 0;) {
      const int i = carried_[k].input;
      if (in[k].dtype() != op_.input(i).dtype()) continue;
      values.push_back(i < states_ ? ir_.Handle(body_.results[i]) : Inner(i));
      seeds.push_back(in[k]);
    }
    auto parameter = in.begin() + std::ssize(carried_);
    Variables starts;
    for (const Piece& piece : pieces_) {
      const Dim count = values.emplace_back(ir_.Handle(piece.value)).dim(0);
      starts.push_back(*parameter++ - count);
      seeds.push_back(Gather(piece.cotangent, starts.back() + Iota(ir_, count)));
    }
    for (const int i : seeded_) {
      values.push_back(ir_.Handle(body_.results[i]));
      seeds.push_back(*parameter++);
    }
    Variables wrt;
    for (const Carried& x : carried_) wrt.push_back(Inner(x.input));
    for (const int i : emitted_) wrt.push_back(Inner(i));

    Variables pulled = op_.PullbackWithin(body_, values, seeds, wrt);
    for (size_t k = 0; k < wrt.size(); ++k) {
      if (k >= carried_.size() || in[k].dtype() == wrt[k].dtype()) {
        pulled[k] = EnsureShape(OrZeros(pulled[k], wrt[k]), wrt[k].shape());
      } else {
        pulled[k] = pulled[k].valid() ? in[k] + CastLike(pulled[k], in[k]) : in[k];
      }
    }
    pulled.insert(pulled.begin() + std::ssize(carried_), starts.begin(), starts.end());
    return pulled;
  }

  // Has the forward loop keep all the residuals. Returns those that are stacked, and notes the
  // rest.
  Variables StackResiduals(const BackwardBody& backward) {
    std::vector<Variables> kept(op_.descriptor().regions);
    kept.back() = backward.kept();
    size_t joined_count = 0;
    const auto of_unsettled = [&] {
      Variables stacked;
      Variables joined;
      const auto stack = [&](SDVariable x) {
        stacked.push_back(std::move(x));
        return backward.kept().size() + stacked.size() - 1;
      };
      for (const auto& [x, is_read] : backward.unsettled()) {
        Unsettled& place = unsettled_.emplace_back();
        if (ir_.OwnsSizes(x.id())) place.shape = stack(ShapeOf(x));
        const int i = std::ranges::find(body_.parameters, x.id()) - body_.parameters.begin();
        if (is_read && i < states_ && AsListState(op_, i)) place.list = i;
        if (!is_read || place.list) continue;
        place.count = stack(Position(ir_, Product(x.shape())));
        joined.push_back(JoinSteps(MergeAxes(x, 0, x.rank())));
      }
      joined_count = joined.size();
      return Joined(stacked, joined);
    };
    Variables residuals = KeepResiduals(op_, kept, of_unsettled).back();
    stacked_count_ = residuals.size() - joined_count;
    joined_ = Part(residuals, stacked_count_);
    return Part(residuals, 0, stacked_count_);
  }

  ScanResult Step(const BackwardBody& backward, const Variables& state,
                  const Variables& elements) const {
    const size_t drafted = carried_.size() + pieces_.size();
    Variables starts;
    const auto restore = [&](size_t k, TensorType type) {
      const Unsettled& place = unsettled_[k];
      const Dims sizes = place.shape ? AsDims(elements[*place.shape]) : Dims();
      for (int axis = 0; axis < type.rank(); ++axis) {
        if (type.shape[axis] == kOwnSize) type.shape[axis] = MaxDim(sizes[axis], 0);
      }
      if (place.list) return Stretch(op_.output(*place.list), 0, 0, type.shape[0]);
      if (!place.count) return Undefined(ir_, type);
      const SDVariable& all = joined_[starts.size()];
      starts.push_back(state[drafted + starts.size()] - elements[*place.count]);
      const SDVariable part = Stretch(all, 0, AsDims(starts.back())[0], Product(type.shape));
      return type.rank() == 1 ? part : Reshape(part, type.shape);
    };
    Cloner cloner(ir_, ir_);
    cloner.Map(Part(body_.parameters, states_), Part(elements, stacked_count_));
    const Variables results = backward.Build(
        cloner, Part(elements, 0, backward.kept().size()), restore,
        Joined(Part(state, 0, drafted), Part(elements, stacked_count_ + operands_ - states_)));
    return {Joined(Part(results, 0, drafted), starts), Part(results, drafted)};
  }

  Variables Cotangents(const Variables& outputs) const {
    Variables cotangents(op_.input_count());
    for (size_t k = 0; k < carried_.size(); ++k) {
      const SDVariable input = op_.input(carried_[k].input);
      cotangents[carried_[k].input] = EnsureShape(CastLike(outputs[k], input), input.shape());
    }
    for (const auto& [i, value, whole] : pieces_) {
      if (i < states_) cotangents[i] = Stretch(whole, 0, 0, op_.input(i).dim(0));
    }
    auto emitted = outputs.end() - std::ssize(emitted_);
    for (const int i : emitted_) cotangents[i] = *emitted++;
    return cotangents;
  }

  const Backward& op_;
  Ir& ir_;
  const Region& body_;
  int states_;
  int operands_;
  std::vector<Carried> carried_;
  std::vector<Piece> pieces_;
  std::vector<int> emitted_;  // Inputs: sequences.
  std::vector<int> seeded_;   // Stacked outputs that have a cotangent.
  std::vector<Unsettled> unsettled_;
  size_t stacked_count_ = 0;  // Of the residuals.
  Variables joined_;          // The other residuals.
};

}  // namespace

Variables LoopGradient(const Backward& op) { return BackwardLoop(op).Build(); }

}  // namespace cotangent
