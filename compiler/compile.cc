#include "cotangent/compiler/compile.h"

#include <memory>
#include <string_view>
#include <utility>

#include "cotangent/compiler/passes/bind.h"
#include "cotangent/compiler/passes/expand.h"
#include "cotangent/compiler/passes/form_clusters.h"
#include "cotangent/compiler/passes/lower.h"
#include "cotangent/compiler/passes/narrow_operands.h"
#include "cotangent/compiler/passes/recognize.h"
#include "cotangent/compiler/passes/separate_outputs.h"
#include "cotangent/compiler/passes/simplify.h"
#include "cotangent/compiler/printing.h"

namespace cotangent {

Plan Compile(const Function& function, const Binding& binding, const Target& target,
             const CompileOptions& options) {
  const auto show = [&](std::string_view pass, const auto&... result) {
    if (options.log) *options.log << "after " << pass << ":\n" << Listing(result...) << '\n';
  };

  Function current = Bind(function, binding, options.training);
  show("bind", current);
  if (target.has_narrow_products) current = QuantizeWeightsOnce(current);
  current = Recognize(current, {.quantized_products = target.has_narrow_products});
  show("recognize", current);
  current = KeepOperandsNarrow(ExpandComposites(current, target), target);
  show("expand", current);
  current = RepeatWideningCasts(Simplify(current, target.evaluate));
  show("simplify", current);
  if (target.scalar_code.instruction_ns > 0) current = SeparateOutputs(std::move(current));
  const std::vector<Cluster> clusters = FormClusters(current, target);
  show("cluster", current, clusters);

  const std::unique_ptr<PlanBuilder> builder = target.new_builder(current);
  for (const Cluster& cluster : clusters) Lower(*builder, cluster, target);
  Plan plan = std::move(*builder).Finish();
  show("lower and place", plan);
  return plan;
}

}  // namespace cotangent
