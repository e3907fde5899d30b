#include "cotangent/ops/nn/window.h"

#include "cotangent/ops/rules/transform_rules.h"
#include "cotangent/ops/rules/window_rules.h"

namespace cotangent {
namespace {

Dims UnfoldedShape(const SDVariable& x, const Window& window, const Dims& spatial) {
  Dims rest = window.Positions(spatial);
  rest.insert(rest.begin(), Product(window.size));
  return Channeled(x.dim(0), x.dim(1), rest);
}

const OpDescriptor& kFold = RegisterOp({
    .name = "fold",
    .summary = "Adds the taps of every window position back into place.",
    .attributes = Window::Specs({{"size", AttributeType::kDims}}),
    .infer = [](const NodeView& op) -> Types {
      const SDVariable taps = op.input();
      const Dims& size = op.Get<Dims>("size");
      RequireType(taps, TypeClass::kNumeric);
      RequireRank(taps, 4, 6, "[batch, channels, taps, positions...]");
      RequireShape(taps, UnfoldedShape(taps, Window::Of(op), size), "for that window, the taps");
      return {{taps.dtype(), Channeled(taps.dim(0), taps.dim(1), size)}};
    },
    .gradient = [](const Backward& op) -> Variables {
      return {Unfold(op.cotangent(), Window::Of(op), 0)};
    },
    .tangent = LinearTangent,
    .batch = BatchIntoFirstAxis,
});

SDVariable Fold(const Input& taps, const Dims& size, const Window& window) {
  return Apply(kFold, {taps}, window.ToAttributes({{"size", size}}));
}

const OpDescriptor& kUnfold = RegisterOp({
    .name = "unfold",
    .summary = "The taps of every position of a sliding window.",
    .attributes = Window::Specs({{"fill", AttributeType::kFloat}}),
    .infer = [](const NodeView& op) -> Types {
      const SDVariable x = op.input();
      RequireType(x, TypeClass::kNumeric);
      return {{x.dtype(), UnfoldedShape(x, Window::Of(op), SpatialShape(x))}};
    },
    .gradient = [](const Backward& op) -> Variables {
      return {Fold(op.cotangent(), SpatialShape(op.input()), Window::Of(op))};
    },
    .tangent = LinearTangent,
    .batch = BatchIntoFirstAxis,
});

}  // namespace

SDVariable Unfold(const Input& x, const Window& window, double fill) {
  return Apply(kUnfold, {x}, window.ToAttributes({{"fill", fill}}));
}

SDVariable Unfold(const Input& x, const Dims& window, const WindowOptions& options, double fill) {
  const auto resolve = [&] { return Window::For(SpatialShape(x), window, options); };
  return Unfold(x, BeforeNode(kUnfold, x.location(), resolve), fill);
}

SDVariable Fold(const Input& taps, const Dims& size, const Dims& window,
                const WindowOptions& options) {
  const auto resolve = [&] { return Window::For(size, window, options); };
  return Fold(taps, size, BeforeNode(kFold, taps.location(), resolve));
}

}  // namespace cotangent
