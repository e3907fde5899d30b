#include "cotangent/ops/random/dropout.h"

#include "cotangent/core/message.h"
#include "cotangent/ops/arithmetic.h"
#include "cotangent/ops/logic.h"
#include "cotangent/ops/random/keys.h"
#include "cotangent/ops/reshaping.h"
#include "cotangent/ops/rules/op_families.h"
#include "cotangent/ops/rules/region_rules.h"
#include "cotangent/ops/unary.h"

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

const OpDescriptor& kDropout = RegisterOp({
    .name = "dropout",
    .summary = "In training, x with a random share of its elements zeroed and the rest scaled.",
    .operands = {3},
    .attributes = {{"rate", AttributeType::kFloat},
                   {"mask_shape", AttributeType::kDims},
                   {"rescale", AttributeType::kBool}},
    .decompose = [](const NodeView& op, const Variables& in) -> Variables {
      const SDVariable& x = in[0];
      const double rate = op.Get<double>("rate");
      RequireFloats({x});
      RequireBoolScalar(in[2]);
      if (!(rate >= 0 && rate <= 1)) {
        Fail(ErrorCode::kInvalidArgument, "the rate must be from 0 to 1, not ", rate, ".");
      }
      if (rate == 1) return {Select(in[2], 0, x)};
      const SDVariable words =
          BroadcastTo(RandomBits(in[1], op.Get<Dims>("mask_shape")), x.shape());
      const SDVariable kept = Cast(words, DataType::kFloat32) >= rate * 0x1p32;
      const SDVariable scaled = op.Get<bool>("rescale") ? x * (1 / (1 - rate)) : x;
      return {Select(in[2], Select(kept, scaled, 0), x)};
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
  return Apply(kDropout, {x, NewRandomKey(ir), training},
               {{"rate", rate},
                {"mask_shape", options.mask_shape.value_or(x.shape())},
                {"rescale", options.rescale}});
}

}  // namespace cotangent
