#include "cotangent/ops/random/dropout.h"

#include "cotangent/core/message.h"
#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/control/region_rules.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/random/keys.h"
#include "cotangent/ops/rules/op_families.h"

namespace cotangent {
namespace {

// The compiler turns it into a literal.
const OpDescriptor& kIsTraining = RegisterOp({
    .name = "is_training",
    .summary = "Whether the graph is being run for training.",
    .operands = {0},
    .infer = [](const NodeView&) -> Types { return {{DataType::kBool, {}}}; },
    .differentiable = false,
});

// An op of its own, so that the forward pass and all derivatives read the one node.
const OpDescriptor& kDropoutMask = RegisterOp({
    .name = "dropout_mask",
    .summary = "Bools that are false with the probability `rate`.",
    .attributes = {{"rate", AttributeType::kFloat}, {"shape", AttributeType::kDims}},
    .decompose = [](const NodeView& op, const Variables& key) -> Variables {
      const double rate = op.Get<double>("rate");
      if (!(rate >= 0 && rate <= 1)) {
        Fail(ErrorCode::kInvalidArgument, "the rate must be from 0 to 1, not ", rate, ".");
      }
      const SDVariable words = Cast(RandomBits(key[0], op.Get<Dims>("shape")), DataType::kFloat32);
      return {rate == 1 ? words < 0 : words >= rate * 0x1p32};
    },
    .differentiable = false,
});

const OpDescriptor& kDropout = RegisterOp({
    .name = "dropout",
    .summary = "In training, scale * x where a mask holds and 0 elsewhere; otherwise x.",
    .operands = {3},
    .attributes = {{"scale", AttributeType::kFloat}},
    .decompose = [](const NodeView& op, const Variables& in) -> Variables {
      const SDVariable& x = in[0];
      RequireFloats({x});
      RequireBoolScalar(in[2]);
      const SDVariable kept = BroadcastTo(in[1], x.shape());
      return {Select(in[2], Select(kept, x * op.Get<double>("scale"), 0), x)};
    },
});

}  // namespace

SDVariable IsTraining(Graph& graph) { return graph.ir().AddNode({&kIsTraining}).front(); }

SDVariable Dropout(const Input& x, double rate, const DropoutOptions& options) {
  Ir& ir = x.ir();
  const Ir::Transaction transaction(ir);
  const Ir::ScopedOrigin origin(ir, x.location());
  const SDVariable training =
      options.training.valid() ? options.training : ir.AddNode({&kIsTraining}).front();
  const SDVariable mask =
      Apply(kDropoutMask, {NewRandomKey(ir)},
            {{"rate", rate}, {"shape", options.mask_shape.value_or(x.shape())}});
  return Apply(kDropout, {x, mask, training},
               {{"scale", options.rescale && rate < 1 ? 1 / (1 - rate) : 1.0}});
}

}  // namespace cotangent
