#include "cotangent/solvers/traced_function.h"

#include "cotangent/graph/passes/cloner.h"

namespace cotangent {

TracedFunction::TracedFunction(Ir& ir, const std::vector<TensorType>& parameters,
                               const std::function<SDVariable(const Variables&)>& function)
    : ir_(ir),
      region_(
          ir.AddRegion(parameters, [&](const Variables& in) { return Variables{function(in)}; })) {}

TracedFunction::~TracedFunction() { ir_.DropRegion(region_); }

Variables TracedFunction::captures() const { return ir_.Handles(ir_.region(region_).captures); }

SDVariable TracedFunction::operator()(const Variables& arguments) const {
  return (*this)(arguments, captures());
}

SDVariable TracedFunction::operator()(const Variables& arguments, const Variables& captured) const {
  const Region& region = ir_.region(region_);
  Cloner cloner(ir_, ir_);
  cloner.Map(region.parameters, arguments);
  cloner.Map(region.captures, captured);
  cloner.CloneNodes(region);
  return cloner.Lookup(region.results).front();
}

}  // namespace cotangent
