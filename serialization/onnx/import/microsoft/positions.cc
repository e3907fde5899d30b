// ONNX Runtime's encodings of positions: rotary embeddings, and T5's biases by distance.

#include <algorithm>
#include <cmath>

#include "cotangent/graph/dim_expression.h"
#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/indexing/gather.h"
#include "cotangent/ops/rules/internal_ops.h"
#include "cotangent/ops/rules/type_rules.h"
#include "cotangent/serialization/onnx/import/domains.h"
#include "cotangent/serialization/onnx/import/microsoft/heads.h"

namespace cotangent::onnx {
namespace {

// This bounds the table of buckets that an attribute can ask for.
constexpr int64_t kMostDistance = 1 << 16;

// Positions with fewer than two axes are one number, the position of the first token.
SDVariable RotaryPositions(const Op& op) {
  RefuseFlag(op, "is_packed_batching");
  if (const double scale = op.Get("scale", 1.0); scale != 1) {
    Fail(ErrorCode::kUnsupported, "its scale must be 1, not ", scale, ".");
  }
  RequireRank(op[0], 3, 4, "[batch, tokens, heads * width] or [batch, heads, tokens, width]");
  RequireRank(op[1], 0, 2, "[1] or [batch, tokens]");
  RequireRank(op[2], 2, 2, "[positions, pairs]");
  const bool is_partial = op.Flag("rotary_embedding_dim");
  const bool is_joined = op[0].rank() == 3;
  SDVariable x = op[0];
  if (is_joined) {
    const bool counts_heads = is_partial || op.Flag("num_heads");
    x = SplitHeads(x, counts_heads ? CountOf(op, "num_heads") : x.dim(2) / (2 * op[2].dim(1)));
  }
  const Dim turned = is_partial ? CountOf(op, "rotary_embedding_dim") : x.dim(3);
  if (!MayBeEqual(turned, 2 * op[2].dim(1))) {
    Fail(ErrorCode::kShapeMismatch, "the cache must have a column for each pair of ", turned,
         " elements, but ", op[2], ".");
  }
  const SDVariable positions =
      op[1].rank() == 2 ? op[1] : Scalar(op[1]) + Arange(op.ir(), x.dim(2), op[1].dtype());
  const SDVariable y = Rotated(x, Gather(op[2], positions), Gather(op[3], positions),
                               op.Flag("interleaved") ? Pairing::kInterleaved : Pairing::kHalves);
  return is_joined ? JoinHeads(y) : y;
}

// The bucket of each distance up to `farthest`. The first half of the buckets hold one distance
// each, and the rest grow geometrically. The float32 arithmetic decides distances on a boundary.
NDArray BucketsByDistance(int64_t buckets, int64_t farthest) {
  const int64_t exact = buckets / 2;
  if (exact < 1 || farthest <= exact || farthest > kMostDistance) {
    Fail(ErrorCode::kUnsupported, "it needs at least 2 buckets in each direction, and a ",
         "max_distance above half their number and at most ", kMostDistance, ", but it has ",
         buckets, " and ", farthest, ".");
  }
  const auto growth = [&](int64_t distance) {
    return std::log(static_cast<float>(distance) / static_cast<float>(exact));
  };
  std::vector<int64_t> table(farthest + 1);
  for (int64_t distance = 0; distance <= farthest; ++distance) {
    const float share = growth(std::max(distance, exact)) / growth(farthest);
    const auto far = exact + static_cast<int64_t>(share * static_cast<float>(buckets - exact));
    table[distance] = distance < exact ? distance : std::min(far, buckets - 1);
  }
  return NDArray::From({farthest + 1}, table);
}

// The table is declared as [buckets, heads], but its elements lie as in [heads, buckets].
SDVariable RelativePositionBias(const Op& op) {
  RequireRank(op[0], 2, 2, "[buckets, heads]");
  const int64_t all_buckets = op[0].dim(0).value();
  const bool both_ways = op.Flag("is_bidirectional");
  const int64_t buckets = both_ways ? all_buckets / 2 : all_buckets;
  const int64_t farthest = op.Int("max_distance");
  const SDVariable by_distance = Literal(op.ir(), BucketsByDistance(buckets, farthest));
  const SDVariable ahead = Arange(op.ir(), op.DimOf(2), DataType::kInt64) -
                           ExpandDims(Arange(op.ir(), op.DimOf(1), DataType::kInt64), {1});
  const SDVariable distance = both_ways ? Abs(ahead) : Maximum(-ahead, 0);
  SDVariable bucket = Gather(by_distance, Minimum(distance, farthest));
  if (both_ways) bucket += Select(ahead > 0, buckets, 0);
  return Gather(Reshape(op[0], {1, op[0].dim(1), all_buckets}), bucket, 2);
}

}  // namespace

DomainOps PositionOps() {
  return {
      {{"RelativePositionBias", RelativePositionBias}, 3, {"is_bidirectional", "max_distance"}},
      {{"RotaryEmbedding", RotaryPositions},
       4,
       {"interleaved", "is_packed_batching", "num_heads", "rotary_embedding_dim", "scale"}},
  };
}

}  // namespace cotangent::onnx
