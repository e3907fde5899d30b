// ONNX Runtime's norms, with the residuals and the embeddings that it fuses into them.

#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/arrays/sources.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/indexing/gather.h"
#include "cotangent/ops/nn/activations.h"
#include "cotangent/ops/nn/bias.h"
#include "cotangent/ops/nn/normalization.h"
#include "cotangent/ops/reductions/reductions.h"
#include "cotangent/ops/rules/internal_ops.h"
#include "cotangent/ops/rules/type_rules.h"
#include "cotangent/serialization/onnx/import/domains.h"

namespace cotangent::onnx {
namespace {

// That of the fused layer norms. The other norms have ONNX's.
constexpr double kFusedEpsilon = 1e-12;
constexpr double kEpsilon = 1e-5;

// As a node of ONNX's own norms, over the last axis by default.
Op AsNorm(const Op& op, Items inputs, double epsilon) {
  return Restated(op, std::move(inputs),
                  {{"axis", int64_t{-1}}, {"epsilon", epsilon}, {"stash_type", int64_t{1}}});
}

// The result, and 1 / sqrt(mean(x^2) + epsilon) if `statistic` says that it is wanted.
Variables RootMeanSquareNorm(const Op& norm, bool statistic) {
  const SDVariable y = AsStandard("RMSNormalization", norm).front();
  if (!statistic) return {y, {}};
  const Dims axes = AxisRange(NormalizeAxis(norm.Int("axis"), y.rank()), y.rank());
  const SDVariable mean = Mean(Square(Widened(norm[0])), axes, {.keep_dims = true});
  return {y, As(Rsqrt(mean + norm.Float("epsilon")), norm.Type("stash_type"))};
}

SDVariable WideInput(const Op& op, size_t i) {
  return op.HasInput(i) ? Widened(op[i]) : SDVariable();
}

// The bias goes first, so that it can become the epilogue of the product before the node.
SDVariable SkipSum(const Op& op, size_t bias) {
  const SDVariable x = Widened(op[0]);
  return (op.HasInput(bias) ? BiasAdd(x, Widened(op[bias])) : x) + Widened(op[1]);
}

// The outputs of both are the result, the mean, the inverse deviation, and the sum.
Variables SkipLayerNorm(const Op& op) {
  const SDVariable sum = SkipSum(op, 4);
  Variables y = AsStandard("LayerNormalization",
                           AsNorm(op, {sum, Widened(op[2]), WideInput(op, 3)}, kFusedEpsilon));
  y.resize(3);
  return {As(y[0], op[0].dtype()), y[1], y[2], op.Wants(3) ? As(sum, op[0].dtype()) : SDVariable()};
}

Variables SkipSimplifiedLayerNorm(const Op& op) {
  const SDVariable sum = SkipSum(op, 3);
  const Variables y = RootMeanSquareNorm(AsNorm(op, {sum, Widened(op[2])}, kFusedEpsilon),
                                         op.Wants(1) || op.Wants(2));
  return {As(y[0], op[0].dtype()), op.Wants(1) ? ZerosLike(y[1]) : SDVariable(), y[1],
          op.Wants(3) ? As(sum, op[0].dtype()) : SDVariable()};
}

// The second output counts the ones in each row of the mask, and is 0 without a mask.
Variables EmbedLayerNorm(const Op& op) {
  enum Slot : uint8_t {
    kWordIds,
    kSegmentIds,
    kWords,
    kPositions,
    kSegments,
    kScale,
    kBias,
    kMask,
    kPositionIds
  };
  const SDVariable ids = op[kWordIds];
  RequireRank(ids, 2, 2, "[batch, tokens]");
  const auto rows = [&](Slot table, const SDVariable& indices) {
    RequireRank(op[table], 2, 2, "[entries, features]");
    return Widened(Gather(op[table], indices));
  };
  SDVariable sum = rows(kWords, ids);
  sum += rows(kPositions, op.HasInput(kPositionIds) ? op[kPositionIds]
                                                    : Arange(op.ir(), ids.dim(1), ids.dtype()));
  if (op.HasInput(kSegmentIds) || op.HasInput(kSegments)) sum += rows(kSegments, op[kSegmentIds]);
  const SDVariable y = LayerNorm(sum, Widened(op[kScale]), Widened(op[kBias]),
                                 {.epsilon = op.Get("epsilon", kFusedEpsilon)});
  SDVariable lengths;
  if (op.Wants(1)) {
    lengths = op.HasInput(kMask) ? Sum(Cast(Equal(op[kMask], 1), DataType::kInt32), 1)
                                 : Full(op.ir(), {DataType::kInt32, {ids.dim(0)}}, 0);
  }
  const DataType dtype = op[kWords].dtype();
  return {As(y, dtype), lengths, op.Wants(2) ? As(sum, dtype) : SDVariable()};
}

bool HasChannelsLast(const Op& op) { return op.Get<int64_t>("channels_last", 1) != 0; }

SDVariable GroupNormOf(const Op& op, const SDVariable& x) {
  const int64_t activation = op.Int("activation");
  if (activation != 0 && activation != 1) {
    Fail(ErrorCode::kUnsupported, "its activation must be 0, or 1 for SiLU, not ", activation, ".");
  }
  const SDVariable y = GroupNorm(x, op[1], op[2], CountOf(op, "groups"),
                                 {op.Get("epsilon", kEpsilon), HasChannelsLast(op)});
  return activation == 1 ? Swish(y) : y;
}

// A skip of two axes has one number for each example and channel.
Variables SkipGroupNorm(const Op& op) {
  RequireRank(op[0], 4, 4, "a batch of images");
  const bool last = HasChannelsLast(op);
  SDVariable sum = op[0];
  if (op.HasInput(4)) sum = BiasAdd(sum, op[4], last ? -1 : 1);
  sum += op[3].rank() == 2 ? ExpandDims(op[3], last ? Dims{1, 2} : Dims{2, 3}) : op[3];
  return {GroupNormOf(op, sum), sum};
}

}  // namespace

DomainOps DefaultDomainNormOps() {
  const std::vector<std::string_view> attributes = {"axis", "epsilon", "stash_type"};
  return {
      {{"LayerNormalization",
        [](const Op& op) {
          return AsStandard("LayerNormalization", AsNorm(op, op.items, kEpsilon));
        }},
       3,
       attributes},
      {{"SimplifiedLayerNormalization",
        [](const Op& op) {
          return RootMeanSquareNorm(AsNorm(op, op.items, kEpsilon), op.Wants(1));
        }},
       2,
       attributes},
  };
}

DomainOps FusedNormOps() {
  const std::vector<std::string_view> groups = {"activation", "channels_last", "epsilon", "groups"};
  return {
      // mask_index_type serves only ONNX Runtime's inference of shapes.
      {{"EmbedLayerNormalization", EmbedLayerNorm}, 9, {"epsilon", "mask_index_type"}},
      {{"GroupNorm", [](const Op& op) { return GroupNormOf(op, op[0]); }}, 3, groups, kWidens},
      {{"SkipGroupNorm", SkipGroupNorm}, 5, groups, kWidens},
      {{"SkipLayerNormalization", SkipLayerNorm}, 5, {"epsilon"}},
      {{"SkipSimplifiedLayerNormalization", SkipSimplifiedLayerNorm}, 4, {"epsilon"}},
  };
}

}  // namespace cotangent::onnx
