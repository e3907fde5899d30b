#include "cotangent/ops/signal/fft.h"

#include <array>
#include <string>
#include <utility>

#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/arrays/sources.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/indexing/slicing.h"
#include "cotangent/ops/rules/choices.h"
#include "cotangent/ops/rules/composite_rules.h"
#include "cotangent/ops/rules/internal_ops.h"
#include "cotangent/ops/rules/transform_rules.h"

namespace cotangent {
namespace {

using V = const SDVariable&;

// In the order of `FftScaling`.
constexpr std::array<std::string_view, 3> kScalings = {"inverse", "forward", "orthonormal"};

void RequireComplex(V x) {
  if (x.rank() < 2 || !MayBeEqual(x.dim(-1), 2)) {
    Fail(ErrorCode::kShapeMismatch, "it needs complex values, with the axes [..., n, 2], but ", x,
         ".\nStack the real and imaginary parts along a last axis, or use RealFft.");
  }
}

// The matrix of either direction is the conjugate transpose of the other's.
const OpDescriptor& kDft = RegisterOp({
    .name = "dft",
    .summary = "The unscaled discrete Fourier transform of complex values [..., n, 2].",
    .attributes = {{"inverse", AttributeType::kBool}},
    .infer = [](const NodeView& op) -> Types {
      RequireFloats(op.inputs());
      RequireComplex(op.input());
      return {op.input().type()};
    },
    .gradient = [](const Backward& op) -> Variables {
      return {Apply(op.descriptor(), {op.cotangent()}, {{"inverse", !op.Get<bool>("inverse")}})};
    },
    .tangent = LinearTangent,
    .batch = BatchOverLeadingAxes,
});

int SignalAxis(const NodeView& op, V complex) {
  RequireComplex(complex);
  return NormalizeAxis(op.Get<int64_t>("axis"), complex.rank() - 1);
}

Dim LengthOr(const NodeView& op, const Dim& otherwise) {
  const Dims& given = op.Get<Dims>("length");
  if (given.size() > 1) Fail(ErrorCode::kInvalidArgument, "it takes at most one length.");
  Dim length = given.empty() ? otherwise : given[0];
  RequireAtLeast({length}, 1, "the length of the transform");
  return length;
}

// The scaled transform of `length` complex values along `axis`.
SDVariable Transform(const NodeView& op, V x, int axis, const Dim& length, bool inverse) {
  const auto scaling = ChoiceOf<FftScaling>(op, "scaling", kScalings);
  const SDVariable rows = SwapAxes(WithSize(x, axis, length), axis, -2);
  const SDVariable y = SwapAxes(Apply(kDft, {rows}, {{"inverse", inverse}}), axis, -2);
  if (scaling == FftScaling::kOrthonormal) return y / Sqrt(ScalarOf(op.ir(), length, y.dtype()));
  return scaling == (inverse ? FftScaling::kInverse : FftScaling::kForward) ? y / length : y;
}

const OpDescriptor& FourierOp(std::string name, std::string summary,
                              SDVariable (*transform)(const NodeView& op, V x)) {
  return RegisterOp({
      .name = std::move(name),
      .summary = std::move(summary),
      .attributes = {{"axis", AttributeType::kInt},
                     {"length", AttributeType::kDims},
                     {"scaling", AttributeType::kString}},
      .decompose =
          OverFloats([=](const NodeView& op, const Variables& x) { return transform(op, x[0]); }),
  });
}

const OpDescriptor& kFft =
    FourierOp("fft", "The Fourier transform of complex values.", [](const NodeView& op, V x) {
      const int axis = SignalAxis(op, x);
      return Transform(op, x, axis, LengthOr(op, x.dim(axis)), /*inverse=*/false);
    });

const OpDescriptor& kInverseFft = FourierOp(
    "inverse_fft", "The inverse Fourier transform of complex values.", [](const NodeView& op, V x) {
      const int axis = SignalAxis(op, x);
      return Transform(op, x, axis, LengthOr(op, x.dim(axis)), /*inverse=*/true);
    });

const OpDescriptor& kRealFft =
    FourierOp("real_fft", "The first half of the Fourier transform of real values.",
              [](const NodeView& op, V x) {
                const int axis = NormalizeAxis(op.Get<int64_t>("axis"), x.rank());
                const Dim length = LengthOr(op, x.dim(axis));
                const SDVariable complex = Stack({x, ZerosLike(x)}, -1);
                return WithSize(Transform(op, complex, axis, length, /*inverse=*/false), axis,
                                length / 2 + 1);
              });

// A frequency and its conjugate together give twice the real part of either. Frequencies 0 and
// n / 2 are their own conjugates.
const OpDescriptor& kInverseRealFft =
    FourierOp("inverse_real_fft", "Real values, from the first half of their Fourier transform.",
              [](const NodeView& op, V x) {
                const int axis = SignalAxis(op, x);
                const Dim length = LengthOr(op, 2 * (x.dim(axis) - 1));
                const SDVariable half = WithSize(x, axis, length / 2 + 1);
                Dims column(x.rank() - axis, 1);
                column[0] = half.dim(axis);
                const SDVariable k = Reshape(Arange(op.ir(), column[0], DataType::kInt64), column);
                const SDVariable weighted = Select(Equal(Mod(2 * k, length), 0), half, 2 * half);
                return At(Transform(op, weighted, axis, length, /*inverse=*/true), 0, -1);
              });

SDVariable ApplyFourier(const OpDescriptor& op, const Input& x, const FftOptions& options) {
  return Apply(op, {x},
               {{"axis", options.axis},
                {"length", options.length ? Dims{*options.length} : Dims{}},
                {"scaling", ChoiceName(kScalings, options.scaling)}});
}

}  // namespace

SDVariable Fft(const Input& x, const FftOptions& options) { return ApplyFourier(kFft, x, options); }

SDVariable InverseFft(const Input& x, const FftOptions& options) {
  return ApplyFourier(kInverseFft, x, options);
}

SDVariable RealFft(const Input& x, const FftOptions& options) {
  return ApplyFourier(kRealFft, x, options);
}

SDVariable InverseRealFft(const Input& x, const FftOptions& options) {
  return ApplyFourier(kInverseRealFft, x, options);
}

}  // namespace cotangent
