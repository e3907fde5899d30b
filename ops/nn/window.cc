#include "cotangent/ops/nn/window.h"

#include <utility>

#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/nn/layer_rules.h"
#include "cotangent/ops/nn/spatial/spatial_rules.h"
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

// From [batch, channels, taps, positions...] to [batch, positions..., taps, channels].
Dims ChannelsLastOrder(int rank) {
  Dims order = OrderWithLast({1, 2}, rank);
  std::swap(order[rank - 2], order[rank - 1]);
  return order;
}

}  // namespace

SDVariable Unfold(const Input& x, const Window& window, double fill) {
  return Apply(kUnfold, {x}, window.ToAttributes({{"fill", fill}}));
}

SDVariable Unfold(const Input& x, const Dims& window, const WindowOptions& options, double fill) {
  const Ir::Transaction transaction(x.ir());
  const Ir::ScopedOrigin origin(x.ir(), x.location());
  const Input image = ChannelsFirst(kUnfold, x, options.channels_last);
  const auto resolve = [&] { return Window::For(SpatialShape(image), window, options); };
  const SDVariable taps = Unfold(image, BeforeNode(kUnfold, x.location(), resolve), fill);
  return options.channels_last ? Transpose(taps, ChannelsLastOrder(taps.rank())) : taps;
}

SDVariable Fold(const Input& taps, const Dims& size, const Dims& window,
                const WindowOptions& options) {
  const Window resolved = BeforeNode(kFold, taps.location(), [&] {
    if (options.channels_last) RequireRank(taps, 4, 6, "[batch, positions..., taps, channels]");
    return Window::For(size, window, options);
  });
  if (!options.channels_last) return Fold(taps, size, resolved);
  const Ir::Transaction transaction(taps.ir());
  const Ir::ScopedOrigin origin(taps.ir(), taps.location());
  const Dims order = InverseOrder(ChannelsLastOrder(taps.rank()));
  return ChannelsLast(Fold(Transpose(taps, order), size, resolved));
}

SDVariable ExtractPatches(const Input& x, const Dims& window, const WindowOptions& options) {
  const Ir::ScopedOrigin origin(x.ir(), x.location());
  const SDVariable taps = Unfold(x, window, options);
  Dims shape = taps.shape();
  const auto pair = options.channels_last ? shape.end() - 2 : shape.begin() + 1;
  pair[0] = pair[0] * pair[1];
  shape.erase(pair + 1);
  return Reshape(taps, shape);
}

}  // namespace cotangent
