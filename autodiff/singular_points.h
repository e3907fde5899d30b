// Keeps derivatives right, or else NaN, at the points where the chain rule breaks down. Internal.
//
// At a pole of the slope, such as sqrt(x) at 0, the ops' rules let any zero cancel the infinity.
// Here a zero that is not structural becomes NaN first. At a kink, such as |x| at 0, the first
// derivative is 0 by convention, and a `kink` node makes the higher ones NaN.
//
// A node that provably never reaches such a point, as in sqrt(variance + epsilon), costs nothing.

#ifndef COTANGENT_AUTODIFF_SINGULAR_POINTS_H_
#define COTANGENT_AUTODIFF_SINGULAR_POINTS_H_

#include <optional>
#include <utility>

#include "cotangent/autodiff/activity.h"
#include "cotangent/autodiff/structural_zeros.h"

namespace cotangent {

// One lives for each sweep. A sweep that a rule starts, through a decomposition or a region, shares
// the `StructuralZeros` of the sweep around it, since its cotangents come from there.
class SingularPoints {
 public:
  // A node's own rule: from the cotangents of the outputs to those of the inputs, or from the
  // tangents of the inputs to those of the outputs.
  using Rule = std::function<Variables(Variables)>;

  SingularPoints(Ir& ir, const Variables& wrt, const Activity& activity);
  SingularPoints(const SingularPoints&) = delete;
  SingularPoints& operator=(const SingularPoints&) = delete;
  ~SingularPoints();

  Variables PullBack(const NodeView& op, Variables cotangents, const Rule& rule);
  Variables PushForward(const NodeView& op, Variables tangents, const Rule& rule);

 private:
  enum class Kind : uint8_t { kPole, kKink };
  struct Singularity {
    Kind kind;
    int input;
    SDVariable where;  // A mask for that input.
  };

  struct Shared {
    explicit Shared(StructuralZeros of_derivative) : zeros(std::move(of_derivative)) {}

    StructuralZeros zeros;
    bool has_met_pole = false;
  };

  std::optional<Singularity> Find(const NodeView& op);
  SDVariable WithArithmeticZerosAsNan(const SDVariable& derivative, const SDVariable& where);
  SDVariable MaskedByOtherFactor(const NodeView& op, int input, const SDVariable& derivative);

  const Activity& activity_;
  SingularPoints* outer_;
  std::optional<Shared> own_;
  Shared& shared_;
  StructuralZeros& zeros_;
};

}  // namespace cotangent

#endif  // COTANGENT_AUTODIFF_SINGULAR_POINTS_H_
