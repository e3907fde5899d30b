// Products, ops that slide a window, and ops on stacks of matrices.

#include <algorithm>
#include <utility>

#include "cotangent/compiler/op_layouts.h"
#include "cotangent/core/lists.h"
#include "cotangent/graph/op_handles.h"
#include "cotangent/sparsity/rules.h"

namespace cotangent::sparsity {
namespace {

using Offsets = std::vector<int64_t>;
using Sets = std::vector<SetId>;

// Adds the products of two views to a third of the same shape, which repeats its elements along the
// axes that are summed over.
class Contraction {
 public:
  Contraction(const Layout& a, const Layout& b, const Layout& sums) {
    Shape kept = sums.shape;
    Shape summed = sums.shape;
    for (int axis = 0; axis < sums.rank(); ++axis)
      (sums.strides[axis] == 0 ? kept : summed)[axis] = 1;
    for (const auto& [layout, offsets] : {std::pair(&a, &a_), std::pair(&b, &b_)})
      *offsets = {OffsetsOf({kept, layout->strides}), OffsetsOf({summed, layout->strides})};
    sums_ = OffsetsOf({kept, sums.strides});
  }

  void operator()(IndexSets& sets, const Sets& a, const Sets& b, Sets& sums) const {
    Sets terms;
    for (size_t i = 0; i < sums_.size(); ++i) {
      terms.assign(1, sums[sums_[i]]);
      for (size_t k = 0; k < a_.terms.size(); ++k) {
        const SetId x = a[a_.firsts[i] + a_.terms[k]];
        const SetId y = b[b_.firsts[i] + b_.terms[k]];
        if (x == kZero || y == kZero) continue;
        terms.push_back(std::max(x, y));
        if (std::min(x, y) > kIndependent) terms.push_back(std::min(x, y));
      }
      sums[sums_[i]] = sets.Union(terms);
    }
  }

 private:
  struct Operand {
    Offsets firsts;
    Offsets terms;
  };

  Operand a_;
  Operand b_;
  Offsets sums_;
};

Transfer Product(const NodeView& op) {
  const auto dense = [](const SDVariable& x) { return Layout::Dense(TracedShape(x)); };
  const ProductTerms terms(dense(op.input(0)), dense(op.input(1)), dense(op.output()));
  return [contract = Contraction(terms.a, terms.b, terms.sums),
          count = dense(op.output()).size()](const Flow& flow) {
    flow.out().assign(count, kZero);
    contract(flow.sets, flow.in(0), flow.in(1), flow.out());
  };
}

// Puts an image into its padding, and takes it out again.
class Padding {
 public:
  explicit Padding(const PaddedImage& image)
      : inside_(OffsetsOf(image.inside)), count_(ElementCount(image.shape)) {}

  Sets Empty(SetId fill = kZero) const { return Sets(count_, fill); }
  Sets Around(const Sets& image, SetId fill = kZero) const {
    Sets padded = Empty(fill);
    for (size_t i = 0; i < inside_.size(); ++i) padded[inside_[i]] = image[i];
    return padded;
  }
  Sets Inside(const Sets& padded) const {
    Sets image(inside_.size());
    for (size_t i = 0; i < inside_.size(); ++i) image[i] = padded[inside_[i]];
    return image;
  }

 private:
  Offsets inside_;
  int64_t count_;
};

Transfer Unfold(const NodeView& op) {
  if (!IsStatic(op)) return nullptr;
  const PaddedImage image(op, TracedShape(op.input()));
  return [padding = Padding(image), taps = OffsetsOf(image.taps),
          fill = op.Get<double>("fill") == 0 ? kZero : kIndependent](const Flow& flow) {
    const Sets padded = padding.Around(flow.in(), fill);
    flow.out().resize(taps.size());
    for (size_t i = 0; i < taps.size(); ++i) flow.out()[i] = padded[taps[i]];
  };
}

Transfer Fold(const NodeView& op) {
  if (!IsStatic(op)) return nullptr;
  const PaddedImage image(op, TracedShape(op.output()));
  return [padding = Padding(image), taps = OffsetsOf(image.taps)](const Flow& flow) {
    Sets padded = padding.Empty();
    for (size_t i = 0; i < taps.size(); ++i)
      padded[taps[i]] = flow.sets.Union(padded[taps[i]], flow.in()[i]);
    flow.out() = padding.Inside(padded);
  };
}

struct ConvolutionViews {
  ConvolutionViews(const NodeView& op, const SDVariable& x, const SDVariable& w,
                   const SDVariable& y)
      : image(op, TracedShape(x)),
        terms(op, image.taps, Layout::Dense(TracedShape(w)), Layout::Dense(TracedShape(y))) {}

  PaddedImage image;
  ConvolutionTerms terms;
};

Transfer Convolution(const NodeView& op) {
  if (!IsStatic(op)) return nullptr;
  const bool is_forward = op.Is(ops::kConvolution);
  const auto [image, terms] = is_forward
                                  ? ConvolutionViews(op, op.input(), op.input(1), op.output())
                                  : ConvolutionViews(op, op.input(), op.output(), op.input(1));
  return [padding = Padding(image), count = ElementCount(TracedShape(op.output())),
          contract = is_forward ? Contraction(terms.x, terms.w, terms.y)
                                : Contraction(terms.x, terms.y, terms.w)](const Flow& flow) {
    flow.out().assign(count, kZero);
    contract(flow.sets, padding.Around(flow.in()), flow.in(1), flow.out());
  };
}

Transfer ConvolutionInputGradient(const NodeView& op) {
  if (!IsStatic(op)) return nullptr;
  const auto [image, terms] = ConvolutionViews(op, op.output(), op.input(1), op.input());
  return [padding = Padding(image),
          contract = Contraction(terms.y, terms.w, terms.x)](const Flow& flow) {
    Sets padded = padding.Empty();
    contract(flow.sets, flow.in(), flow.in(1), padded);
    flow.out() = padding.Inside(padded);
  };
}

// Every result for a matrix depends on all of that matrix. The columns of a right-hand side stay
// apart.
Transfer EachMatrix(const NodeView& op) {
  const bool solves = op.IsOneOf({ops::kSolve, ops::kTriangularSolve});
  const Shape first = TracedShape(solves ? op.output() : op.input());
  const Shape batch = Part(first, 0, first.size() - 2);
  const Shape merged = Joined(batch, {1, solves ? first.back() : 1});
  std::vector<Shape> inputs;
  for (const SDVariable& x : op.inputs()) inputs.push_back(TracedShape(x));
  struct Output {
    Shape shape;  // With two axes after the batch.
    bool is_float;
  };
  std::vector<Output> outputs;
  for (const SDVariable& y : op.outputs()) {
    const int64_t each = ElementCount(Part(TracedShape(y), batch.size()));
    outputs.push_back({solves ? first : Joined(batch, {each, 1}), IsFloat(y.dtype())});
  }
  return [=](const Flow& flow) {
    Sets all(ElementCount(merged), kIndependent);
    for (int k = 0; k < std::ssize(inputs); ++k) {
      Shape whole = inputs[k];
      whole.end()[-2] = 1;
      if (!solves || k == 0) whole.back() = 1;
      const Sets own =
          Fitted(flow.sets, Fitted(flow.sets, flow.in(k), inputs[k], whole), whole, merged);
      for (size_t i = 0; i < all.size(); ++i) all[i] = flow.sets.Union(all[i], own[i]);
    }
    for (int k = 0; k < std::ssize(outputs); ++k) {
      const auto& [shape, is_float] = outputs[k];
      flow.out(k) = is_float ? Fitted(flow.sets, all, merged, shape)
                             : Sets(ElementCount(shape), kIndependent);
    }
  };
}

}  // namespace

Rules ProductRules() {
  Rules rules = {
      {ops::kMatmul, Product},
      {ops::kUnfold, Unfold},
      {ops::kFold, Fold},
      {ops::kConvolution, Convolution},
      {ops::kConvolutionWeightGrad, Convolution},
      {ops::kConvolutionInputGrad, ConvolutionInputGradient},
  };
  for (const OpHandle op :
       {ops::kCholesky, ops::kLu, ops::kQr, ops::kSvd, ops::kEig, ops::kSymmetricEig, ops::kSolve,
        ops::kTriangularSolve, ops::kDeterminant, ops::kLogDeterminant, ops::kCofactors,
        ops::kCofactorChange, ops::kPseudoInverse, ops::kDft, OpHandle("matrix_exponential")}) {
    rules.push_back({op, EachMatrix});
  }
  return rules;
}

}  // namespace cotangent::sparsity
