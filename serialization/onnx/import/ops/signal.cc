// Fourier transforms and their kin. A signal's last axis has size 1 if it is real, and 2 if not.

#include "cotangent/core/lists.h"
#include "cotangent/graph/op_descriptor.h"
#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/arrays/sources.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/functions.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/indexing/gather.h"
#include "cotangent/ops/indexing/slicing.h"
#include "cotangent/ops/rules/internal_ops.h"
#include "cotangent/ops/rules/type_rules.h"
#include "cotangent/ops/signal/fft.h"
#include "cotangent/serialization/onnx/import/converters.h"
#include "cotangent/serialization/onnx/merged_axes.h"

namespace cotangent::onnx {
namespace {

// Along the axis before the last.
SDVariable Transform(const SDVariable& x, std::optional<Dim> length, bool inverse, bool one_sided) {
  const FftOptions options = {.length = std::move(length)};
  const bool real = x.dim(-1) == 1;
  if (one_sided && inverse) return ExpandDims(InverseRealFft(x, options), {-1});
  if (one_sided && real) return RealFft(Squeeze(x, {-1}), options);
  const SDVariable complex = real ? Concat({x, ZerosLike(x)}, -1) : x;
  const SDVariable y = inverse ? InverseFft(complex, options) : Fft(complex, options);
  return one_sided ? Slice(y, -2, {.stop = (y.dim(-2) / 2) + 1}) : y;
}

SDVariable Dft(const Op& op) {
  const int rank = op[0].rank();
  RequireRank(op[0], 2, std::max(rank, 2), "[signal..., 1 or 2]");
  const Dim axis = FromStart(op.HasInput(2) ? op.DimOf(2) : op.Get<int64_t>("axis", -2), rank);
  Dims shape = Sizes(op[0], 0, rank - 1);
  const Dims marks = MarkAxes({axis}, rank - 1);
  const SDVariable lines = Reshape(op[0], Joined(MergedAround(shape, axis), {op[0].dim(-1)}));
  const auto length = op.HasInput(1) ? std::optional(op.DimOf(1)) : std::nullopt;
  const SDVariable y =
      Transform(SwapAxes(lines, 1, 2), length, op.Flag("inverse"), op.Flag("onesided"));
  for (int i = 0; i < rank - 1; ++i) shape[i] = Choose(marks[i], y.dim(2), shape[i]);
  return Reshape(SwapAxes(y, 1, 2), Joined(shape, {y.dim(3)}));
}

SDVariable Stft(const Op& op) {
  const SDVariable signal = op[0].rank() == 2 ? ExpandDims(op[0], {2}) : op[0];
  const Dim step = op.DimOf(1);
  const Dim length = op.HasInput(2) ? op[2].dim(0) : op.DimOf(3);
  const auto count = [&](const Dim& n) { return Arange(op.ir(), n, DataType::kInt64); };
  const SDVariable starts = count(((signal.dim(1) - length) / step) + 1) * step;
  SDVariable frames = Gather(signal, ExpandDims(starts, {1}) + count(length), 1);
  if (op.HasInput(2)) frames *= ExpandDims(op[2], {1});
  return Transform(frames, std::nullopt, false, op.Flag("onesided"));
}

// A triangle for each band, whose corners are whole frequency bins.
SDVariable MelWeights(const Op& op) {
  constexpr DataType kReal = DataType::kFloat64;
  const auto real = [&](int i) { return As(op[i], kReal); };
  const auto mel = [](const SDVariable& hertz) { return 2595 * Log(1 + (hertz / 700), 10); };
  const Dim bands = op.DimOf(0);
  const SDVariable mels = mel(real(3)) + (Arange(op.ir(), bands + 2, kReal) *
                                          (mel(real(4)) - mel(real(3))) / (bands + 2));
  const SDVariable corners = Floor((real(1) + 1) * 700 * (Pow(10, mels / 2595) - 1) / real(2));
  const auto corner = [&](int first) {
    return EnsureShape(Slice(corners, 0, {first, bands + first}), {bands});
  };
  const SDVariable bin = ExpandDims(Arange(op.ir(), (op.DimOf(1) / 2) + 1, kReal), {1});
  const SDVariable rise = (bin - corner(0)) / (corner(1) - corner(0));
  const SDVariable fall = (corner(2) - bin) / (corner(2) - corner(1));
  const SDVariable height = Select(bin < corner(1), rise, Select(bin > corner(1), fall, 1));
  return As(Maximum(height, 0), op.Type("output_datatype"));
}

}  // namespace

Converters SignalConverters() {
  return {{"DFT", Dft}, {"MelWeightMatrix", MelWeights}, {"STFT", Stft}};
}

}  // namespace cotangent::onnx
