#include <utility>

#include "cotangent/core/lists.h"
#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/nn/layer_rules.h"
#include "cotangent/ops/nn/pooling.h"
#include "cotangent/ops/nn/spatial/spatial_rules.h"
#include "cotangent/ops/rules/internal_ops.h"
#include "cotangent/ops/rules/reduction_rules.h"
#include "cotangent/ops/rules/type_rules.h"

namespace cotangent {
namespace {

// An input with its spatial axes as one, [batch, channels, positions], and which positions count.
class Positions {
 public:
  Positions(const SDVariable& x, const SDVariable& mask)
      : x_(Reshape(x, {x.dim(0), x.dim(1), Product(Part(x.shape(), 2))})) {
    if (!mask.valid()) return;
    RequireType(mask, TypeClass::kCastable);
    RequireRank(mask, x.rank() - 1, x.rank() - 1, "of x, less the channels");
    const Dims shape = Joined({x.dim(0)}, Part(x.shape(), 2));
    RequireBroadcastsTo(mask, shape, "the mask");
    counts_ = Reshape(BroadcastTo(Cast(mask, DataType::kBool), shape), {x.dim(0), 1, x_.dim(2)});
  }

  // With `fill` at the positions that do not count.
  SDVariable Or(double fill) const { return counts_.valid() ? Select(counts_, x_, fill) : x_; }

  // How many count. It broadcasts to [batch, channels].
  SDVariable Count() const {
    return counts_.valid() ? Sum(CastLike(counts_, x_), 2)
                           : DimValues(x_.ir(), {x_.dim(2)}, x_.dtype());
  }

 private:
  SDVariable x_;
  SDVariable counts_;
};

// `pool` gives [batch, channels].
const OpDescriptor& GlobalPoolOp(std::string name, std::string_view what,
                                 std::vector<AttributeSpec> attributes,
                                 SDVariable (*pool)(const Positions&, const NodeView&)) {
  attributes.push_back({"keep_dims", AttributeType::kBool});
  return RegisterOp({
      .name = std::move(name),
      .summary =
          Text("The ", what, " of each channel over the positions that a mask keeps, or all."),
      .operands = {1, 2},
      .attributes = std::move(attributes),
      .decompose = [pool](const NodeView& op, const Variables& in) -> Variables {
        RequireType(in[0], TypeClass::kFloat);
        RequireRank(in[0], 3, Arity::kAny, "[batch, channels, spatial...]");
        const SDVariable pooled = InWideFloat(in[0], [&](const SDVariable& x) {
          return pool(Positions(x, in.size() > 1 ? in[1] : SDVariable()), op);
        });
        const Dims ones(op.Get<bool>("keep_dims") ? in[0].rank() - 2 : 0, 1);
        return {Reshape(pooled, Channeled(in[0].dim(0), in[0].dim(1), ones))};
      },
  });
}

const OpDescriptor& kGlobalMaxPool =
    GlobalPoolOp("global_max_pool", "maximum", {}, [](const Positions& x, const NodeView&) {
      const SDVariable candidates = WithoutEmptyAxes(x.Or(-kInfinity), {2}, 0);
      return Select(x.Count() > 0, Squeeze(MaxPool(candidates, {candidates.dim(2)}), {2}), 0);
    });

const OpDescriptor& kGlobalAveragePool = GlobalPoolOp(
    "global_average_pool", "mean", {},
    [](const Positions& x, const NodeView&) { return Sum(x.Or(0), 2) / Maximum(x.Count(), 1); });

const OpDescriptor& kGlobalSumPool =
    GlobalPoolOp("global_sum_pool", "sum", {},
                 [](const Positions& x, const NodeView&) { return Sum(x.Or(0), 2); });

const OpDescriptor& kGlobalPNormPool =
    GlobalPoolOp("global_p_norm_pool", "p-norm", {{"p", AttributeType::kFloat}},
                 [](const Positions& x, const NodeView& op) { return PooledNorm(op, x.Or(0), 2); });

SDVariable PoolGlobally(const OpDescriptor& op, const Input& x, const GlobalPoolOptions& options,
                        Attributes attributes = {}) {
  attributes.emplace("keep_dims", options.keep_dims);
  return InChannelsFirst(op, x, options.channels_last, [&](const Input& image) {
    return options.mask.valid() ? Apply(op, {image, options.mask}, attributes)
                                : Apply(op, {image}, attributes);
  });
}

}  // namespace

SDVariable GlobalMaxPool(const Input& x, const GlobalPoolOptions& options) {
  return PoolGlobally(kGlobalMaxPool, x, options);
}

SDVariable GlobalAveragePool(const Input& x, const GlobalPoolOptions& options) {
  return PoolGlobally(kGlobalAveragePool, x, options);
}

SDVariable GlobalSumPool(const Input& x, const GlobalPoolOptions& options) {
  return PoolGlobally(kGlobalSumPool, x, options);
}

SDVariable GlobalPNormPool(const Input& x, double p, const GlobalPoolOptions& options) {
  return PoolGlobally(kGlobalPNormPool, x, options, {{"p", p}});
}

}  // namespace cotangent
