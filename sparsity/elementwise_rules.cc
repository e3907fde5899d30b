// Elementwise ops differ only in what they make of a fixed zero.

#include <algorithm>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "cotangent/graph/op_handles.h"
#include "cotangent/sparsity/rules.h"

namespace cotangent::sparsity {
namespace {

enum class Zero : uint8_t {
  kNever,
  kWhereAllAre,  // The result is 0 where all operands are.
  kWhereAnyIs,
  kWhereFirstIs,
};

Zero ZeroOf(const NodeView& op) {
  if (op.IsOneOf({ops::kMul, ops::kChainMul, ops::kCotangentMul, ops::kAnd}))
    return Zero::kWhereAnyIs;
  if (op.Is(ops::kDiv)) return Zero::kWhereFirstIs;
  const bool keeps_zero =
      op.IsOneOf({ops::kAdd, ops::kSub, ops::kNeg, ops::kAbs, ops::kSign, ops::kSquare, ops::kSqrt,
                  ops::kCast, ops::kSin, ops::kTanh, ops::kMaximum, ops::kMinimum, ops::kExpm1,
                  ops::kStopGradient, ops::kRelu, ops::kLog1p, ops::kOr, ops::kKink});
  return keeps_zero ? Zero::kWhereAllAre : Zero::kNever;
}

// The operands' sets, in the shape of the result.
class Broadcaster {
 public:
  explicit Broadcaster(const NodeView& op) : shape_(TracedShape(op.output())) {
    for (const SDVariable& x : op.inputs()) shapes_.push_back(TracedShape(x));
  }

  int64_t size() const { return ElementCount(shape_); }

  class Operand {
   public:
    SetId operator[](size_t i) const { return (own_.empty() ? *given_ : own_)[i * step_]; }

   private:
    friend Broadcaster;
    const std::vector<SetId>* given_ = nullptr;
    std::vector<SetId> own_;
    size_t step_ = 1;
  };

  Operand Of(const Flow& flow, int i) const {
    Operand operand;
    operand.given_ = &flow.in(i);
    if (flow.in(i).size() == 1) {
      operand.step_ = 0;
    } else if (shapes_[i] != shape_) {
      operand.own_ = Fitted(flow.sets, flow.in(i), shapes_[i], shape_);
    }
    return operand;
  }

 private:
  Shape shape_;
  std::vector<Shape> shapes_;
};

Transfer Select(const NodeView& op) {
  const Broadcaster broadcaster(op);
  return [broadcaster, size = broadcaster.size()](const Flow& flow) {
    const auto condition = broadcaster.Of(flow, 0);
    const auto if_true = broadcaster.Of(flow, 1);
    const auto if_false = broadcaster.Of(flow, 2);
    const bool is_fixed = flow.inputs[0]->fixed.has_value();
    flow.out().resize(size);
    for (int64_t i = 0; i < size; ++i) {
      flow.out()[i] = condition[i] == kZero ? if_false[i]
                      : is_fixed            ? if_true[i]
                                            : flow.sets.Union(if_true[i], if_false[i]);
    }
  };
}

}  // namespace

Transfer ElementwiseTransfer(const NodeView& op) {
  if (op.Is(ops::kSelect)) return Select(op);
  const Broadcaster broadcaster(op);
  const bool has_derivative = op.descriptor().differentiable && IsFloat(op.output().dtype());
  return [broadcaster, size = broadcaster.size(), has_derivative,
          zero = ZeroOf(op)](const Flow& flow) {
    std::vector<SetId>& out = flow.out();
    out.assign(size, zero == Zero::kNever ? kIndependent : kZero);
    for (int input = 0; input < std::ssize(flow.inputs); ++input) {
      const auto x = broadcaster.Of(flow, input);
      for (int64_t i = 0; i < size; ++i) {
        const SetId set = has_derivative ? x[i] : std::min(x[i], kIndependent);
        if (input == 0 || zero == Zero::kNever || zero == Zero::kWhereAllAre) {
          out[i] = flow.sets.Union(out[i], set);
        } else {
          out[i] = flow.sets.Product(out[i], zero == Zero::kWhereAnyIs ? set : NotZero(set));
        }
      }
    }
  };
}

}  // namespace cotangent::sparsity
