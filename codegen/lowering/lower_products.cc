// Sums, matrix products, and the ops that slide a window. Each is one contraction.

#include <utility>

#include "cotangent/codegen/lowering/contraction.h"
#include "cotangent/codegen/lowering/lowering.h"
#include "cotangent/compiler/op_layouts.h"
#include "cotangent/graph/op_handles.h"

namespace cotangent::codegen {
namespace {

// The output, filled with zeros.
Array Sums(Routine& routine, const NodeView& op) {
  Array sums = routine.Output(op);
  routine.Clear(sums);
  return sums;
}

void LowerSum(PlanBuilder& plan, const NodeView& op) {
  Routine routine(plan, op);
  const Array x = routine.Input(op);
  const Array sums = Sums(routine, op);
  Shape kept = x.layout.shape;
  for (const int64_t axis : op.Ints("axes")) kept[NormalizeAxis(axis, x.layout.rank())] = 1;
  PrintContraction(routine, {x}, sums.View(Layout::Dense(kept).BroadcastTo(x.layout.shape)));
  std::move(routine).Finish();
}

void LowerProduct(PlanBuilder& plan, const NodeView& op) {
  Routine routine(plan, op);
  const Array a = routine.Input(op, 0);
  const Array b = routine.Input(op, 1);
  const Array sums = Sums(routine, op);
  const ProductTerms terms(a.layout, b.layout, sums.layout);
  PrintContraction(routine, {a.View(terms.a), b.View(terms.b)}, sums.View(terms.sums));
  std::move(routine).Finish();
}

// The image with zeros around it, or the image itself if it is dense and needs none.
Array Padded(Routine& routine, const Array& x, const PaddedImage& image) {
  if (image.shape == x.layout.shape && x.layout.IsDense()) return x;
  Array padded = routine.Temporary(x.dtype, image.shape);
  routine.Clear(padded);
  routine.Copy(x, padded.View(image.inside));
  return padded;
}

// Has `add` sum into the output with its padding, and then cuts that off.
void SumIntoImage(Routine& routine, const NodeView& op, const PaddedImage& image,
                  absl::FunctionRef<void(const Array&)> add) {
  const Array y = routine.Output(op);
  const bool has_padding = image.shape != y.layout.shape;
  const Array padded = has_padding ? routine.Temporary(y.dtype, image.shape) : y;
  routine.Clear(padded);
  add(padded);
  if (has_padding) routine.Copy(padded.View(image.inside), y);
}

void LowerConvolution(PlanBuilder& plan, const NodeView& op) {
  Routine routine(plan, op);
  const Array input = routine.Input(op, 0);
  const Array other = routine.Input(op, 1);
  const PaddedImage image(op, input.layout.shape);
  const Array x = Padded(routine, input, image);
  const Array sums = Sums(routine, op);
  if (op.Is(ops::kConvolution)) {
    const ConvolutionTerms terms(op, image.taps, other.layout, sums.layout);
    PrintContraction(routine, {x.View(terms.x), other.View(terms.w)}, sums.View(terms.y));
  } else {
    const ConvolutionTerms terms(op, image.taps, sums.layout, other.layout);
    PrintContraction(routine, {x.View(terms.x), other.View(terms.y)}, sums.View(terms.w));
  }
  std::move(routine).Finish();
}

void LowerInputGradient(PlanBuilder& plan, const NodeView& op) {
  Routine routine(plan, op);
  const Array y = routine.Input(op, 0);
  const Array w = routine.Input(op, 1);
  const PaddedImage image(op, ToShape(op.output().shape()));
  const ConvolutionTerms terms(op, image.taps, w.layout, y.layout);
  SumIntoImage(routine, op, image, [&](const Array& x) {
    PrintContraction(routine, {y.View(terms.y), w.View(terms.w)}, x.View(terms.x));
  });
  std::move(routine).Finish();
}

void LowerFold(PlanBuilder& plan, const NodeView& op) {
  Routine routine(plan, op);
  const Array taps = routine.Read(DenseInput(plan, op, 0));
  const PaddedImage image(op, ToShape(op.output().shape()));
  SumIntoImage(routine, op, image, [&](const Array& x) {
    PrintContraction(routine, {taps.View(Layout::Dense(image.taps.shape))}, x.View(image.taps));
  });
  std::move(routine).Finish();
}

}  // namespace

KernelRules ProductRules() {
  return {
      Widening(ops::kSum, LowerSum),
      Widening(ops::kMatmul, LowerProduct),
      Widening(ops::kConvolution, LowerConvolution),
      Widening(ops::kConvolutionWeightGrad, LowerConvolution),
      Widening(ops::kConvolutionInputGrad, LowerInputGradient),
      Widening(ops::kFold, LowerFold),
  };
}

}  // namespace cotangent::codegen
