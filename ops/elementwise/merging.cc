#include "cotangent/ops/elementwise/merging.h"

#include <functional>
#include <numeric>
#include <string>
#include <utility>

#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/indexing/slicing.h"
#include "cotangent/ops/reductions/reductions.h"
#include "cotangent/ops/rules/composite_rules.h"
#include "cotangent/ops/rules/overflow_rules.h"

namespace cotangent {
namespace {

// `merge` gets parts of one shape.
const OpDescriptor& MergeOp(std::string name, std::string summary, TypeClass allowed,
                            SDVariable (*merge)(const Variables& parts)) {
  return RegisterOp({
      .name = std::move(name),
      .summary = std::move(summary),
      .operands = {1, Arity::kAny},
      .decompose = OverNumbers([=](const NodeView& op, const Variables& parts) {
        return merge(Broadcasted(op, parts, allowed));
      }),
  });
}

SDVariable Total(const Variables& parts) {
  return std::accumulate(parts.begin() + 1, parts.end(), parts.front(), std::plus<>());
}

const OpDescriptor& kMergeSum =
    MergeOp("merge_sum", "The elementwise sum of several arrays.", TypeClass::kNumeric, Total);

const OpDescriptor& kMergeMean =
    MergeOp("merge_mean", "The elementwise mean of several arrays.", TypeClass::kFloat,
            [](const Variables& parts) { return Total(parts) / parts.size(); });

const OpDescriptor& kMergeMax =
    MergeOp("merge_max", "The elementwise maximum of several arrays.", TypeClass::kNumeric,
            [](const Variables& parts) { return Max(Stack(parts), 0); });

const OpDescriptor& kMergeMin =
    MergeOp("merge_min", "The elementwise minimum of several arrays.", TypeClass::kNumeric,
            [](const Variables& parts) { return Min(Stack(parts), 0); });

const OpDescriptor& kMergeArgMax = RegisterOp({
    .name = "merge_argmax",
    .summary = "For each element, which of several arrays has the greatest.",
    .operands = {1, Arity::kAny},
    .decompose = [](const NodeView& op, const Variables& in) -> Variables {
      return {ArgMax(Stack(Broadcasted(op, in, TypeClass::kNumeric)), 0)};
    },
    .differentiable = false,
});

}  // namespace

SDVariable MergeSum(const Variables& parts, std::source_location location) {
  return WithoutOverflow(ApplyAll(kMergeSum, AsInputs(parts, location)).front());
}

SDVariable MergeMean(const Variables& parts, std::source_location location) {
  return ApplyAll(kMergeMean, AsInputs(parts, location)).front();
}

SDVariable MergeMax(const Variables& parts, std::source_location location) {
  return ApplyAll(kMergeMax, AsInputs(parts, location)).front();
}

SDVariable MergeMin(const Variables& parts, std::source_location location) {
  return ApplyAll(kMergeMin, AsInputs(parts, location)).front();
}

SDVariable MergeArgMax(const Variables& parts, std::source_location location) {
  return ApplyAll(kMergeArgMax, AsInputs(parts, location)).front();
}

}  // namespace cotangent
