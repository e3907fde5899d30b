#include "cotangent/autodiff/gradients.h"

#include "cotangent/autodiff/derivation.h"
#include "cotangent/autodiff/forward.h"
#include "cotangent/autodiff/reverse.h"
#include "cotangent/core/lists.h"
#include "cotangent/core/message.h"
#include "cotangent/ops/arrays/sources.h"
#include "cotangent/ops/control/region_rules.h"

namespace cotangent {

Variables Vjp(const Variables& outputs, const Variables& cotangents, const Variables& wrt) {
  if (outputs.empty()) Fail(ErrorCode::kInvalidArgument, "Vjp needs at least one output.");
  Ir& ir = outputs.front().ir();
  RequireLike(cotangents, TypesOf(outputs), "the cotangents", "the outputs");
  RequireDifferentiable(ir, Joined(Joined(outputs, cotangents), wrt));
  return Derive(ir, "grad/", [&] {
    return OrZeros(Backpropagate(outputs, ShapedLike(cotangents, TypesOf(outputs)), wrt), wrt);
  });
}

Variables Jvp(const Variables& outputs, const Variables& wrt, const Variables& tangents) {
  if (outputs.empty()) Fail(ErrorCode::kInvalidArgument, "Jvp needs at least one output.");
  Ir& ir = outputs.front().ir();
  RequireLike(tangents, TypesOf(wrt), "the tangents", "the variables that they are for");
  RequireDifferentiable(ir, Joined(Joined(outputs, tangents), wrt));
  return Derive(ir, "jvp/", [&] {
    return OrZeros(Propagate(outputs, wrt, ShapedLike(tangents, TypesOf(wrt))), outputs);
  });
}

Variables Gradients(const SDVariable& loss, const Variables& wrt) {
  RequireDifferentiable(loss.ir(), Joined({loss}, wrt));
  return Derive(loss.ir(), "grad/",
                [&] { return OrZeros(Backpropagate({loss}, {OnesLike(loss)}, wrt), wrt); });
}

SDVariable Gradient(const SDVariable& loss, const SDVariable& wrt) {
  return Gradients(loss, {wrt}).front();
}

Variables HessianVectorProduct(const SDVariable& loss, const Variables& wrt,
                               const Variables& vectors) {
  return Derive(loss.ir(), "", [&] { return Jvp(Gradients(loss, wrt), wrt, vectors); });
}

}  // namespace cotangent
