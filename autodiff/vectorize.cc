#include "cotangent/autodiff/vectorize.h"

#include <algorithm>

#include "cotangent/autodiff/batching.h"
#include "cotangent/autodiff/derivation.h"
#include "cotangent/autodiff/gradients.h"
#include "cotangent/core/lists.h"
#include "cotangent/core/message.h"
#include "cotangent/core/storage/layout.h"
#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/control/loops.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/rules/internal_ops.h"
#include "cotangent/ops/rules/type_rules.h"

namespace cotangent {
namespace {

// Every array like `x` that has a single 1.
SDVariable Basis(const SDVariable& x) {
  const Dim count = Product(x.shape());
  const SDVariable positions = Arange(x.ir(), count, DataType::kInt64);
  const SDVariable identity = Cast(Equal(ExpandDims(positions, {1}), positions), x.dtype());
  return Reshape(identity, Joined({count}, x.shape()));
}

bool GoesForward(const SDVariable& y, const SDVariable& x, JacobianOptions::Mode mode) {
  if (mode != JacobianOptions::Mode::kAuto) return mode == JacobianOptions::Mode::kForward;
  return IsNegative(Product(x.shape()) - Product(y.shape())) == 1;
}

}  // namespace

Variables Vectorize(const Variables& examples, const Backward::Function& function) {
  if (examples.empty()) Fail(ErrorCode::kInvalidArgument, "Vectorize needs at least one input.");
  Ir& ir = examples.front().ir();
  for (const SDVariable& x : examples) {
    ir.CheckVisible(ir.IdOf(x));
    if (x.rank() == 0 || !MayBeEqual(x.dim(0), examples[0].dim(0))) {
      Fail(ErrorCode::kShapeMismatch, "Vectorize needs inputs that share their first axis, but ",
           examples[0], ", and ", x, ".");
    }
  }
  return Derive(ir, "", [&] {
    const Dim size = examples[0].dim(0);
    Variables arguments = examples;
    for (SDVariable& x : arguments) x = EnsureShape({x, {}}, Joined({size}, Part(x.shape(), 1)));
    Variables each;
    Variables results = Batch([&](const Variables& in) { return each = function(in); }, arguments,
                              std::vector(examples.size(), true), size);
    for (size_t i = 0; i < results.size(); ++i)
      results[i] = WithExamples(results[i], each[i], size);
    return results;
  });
}

SDVariable Jacobian(const SDVariable& y, const SDVariable& x, JacobianOptions options) {
  RequireDifferentiable(y.ir(), {y, x});
  const auto build = [&]() -> Variables {
    const Dims shape = Joined(y.shape(), x.shape());
    if (!GoesForward(y, x, options.mode)) {
      const auto row = [&](const Variables& seed) { return Vjp({y}, seed, {x}); };
      return {Reshape(Vectorize({Basis(y)}, row).front(), shape)};
    }
    const auto column = [&](const Variables& seed) { return Jvp({y}, {x}, seed); };
    AxisOrder axes = AxesInOrder(y.rank() + 1);
    std::ranges::rotate(axes, axes.begin() + 1);
    return {Reshape(Transpose(Vectorize({Basis(x)}, column).front(), ToDims(axes)), shape)};
  };
  return Derive(y.ir(), "jacobian/", build).front();
}

SDVariable Hessian(const SDVariable& loss, const SDVariable& x) {
  const auto build = [&]() -> Variables {
    return {Jacobian(Gradient(loss, x), x, {JacobianOptions::Mode::kForward})};
  };
  return Derive(loss.ir(), "hessian/", build).front();
}

}  // namespace cotangent
