// Products and lookups of dequantised operands, which become those of their codes.

#include <limits>
#include <optional>

#include "cotangent/compiler/passes/narrow_operands.h"
#include "cotangent/compiler/passes/recognize.h"
#include "cotangent/compiler/passes/spellings.h"
#include "cotangent/compiler/plan/lowering.h"
#include "cotangent/core/storage/convert.h"
#include "cotangent/graph/op_handles.h"
#include "cotangent/graph/passes/cloner.h"
#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/indexing/gather.h"
#include "cotangent/ops/indexing/slicing.h"
#include "cotangent/ops/quantization/codes.h"
#include "cotangent/ops/quantization/narrow_products.h"
#include "cotangent/ops/rules/composite_rules.h"

namespace cotangent {
namespace {

constexpr DataType kFloat32 = DataType::kFloat32;
// A longer sum of products of codes might overflow int32.
constexpr int64_t kMostExactTerms = std::numeric_limits<int32_t>::max() / (255 * 255);

bool IsByte(DataType dtype) { return IsInteger(dtype) && SizeOf(dtype) == 1; }

// A `dequantize` node, with the views that lie between it and its reader.
struct Dequantized {
  Views views;
  NodeView node;
  QuantizeOptions options;

  static std::optional<Dequantized> Behind(SDVariable x) {
    // Importers widen the operands of some 16-bit products.
    if (x.op() == ops::kCast && x.dtype() == kFloat32 &&
        IsShortFloat(ProducerOf(x)->input().dtype()))
      x = ProducerOf(x)->input();
    const Views views(x);
    const std::optional<NodeView> node = ProducerOf(views.origin());
    if (!node || !node->Is(ops::kDequantize) || !IsByte(node->input(2).dtype()) ||
        x.dtype() == DataType::kFloat64)
      return std::nullopt;
    return Dequantized{views, *node, QuantizeOptionsOf(*node)};
  }

  SDVariable codes() const { return node.input(0); }
  SDVariable scale() const { return node.input(1); }
  SDVariable zero() const { return node.input(2); }
  bool is_per_tensor() const { return scale().rank() == 0 && zero().rank() == 0; }
};

// Whether floats are known to hold codes of that type.
bool AreCodes(const SDVariable& x, DataType dtype) {
  const std::optional<NodeView> op = ProducerOf(Views(x).origin());
  if (!op) return false;
  if (op->Is(ops::kQuantize)) return op->input(2).dtype() == dtype;
  if (op->Is(ops::kDynamicQuantize))
    return dtype == DataType::kUInt8 && Views(x).origin().id() == op->output().id();
  return op->IsOneOf({ops::kFlatten, ops::kSqueeze, ops::kExpandDims, ops::kMaxPool}) &&
         AreCodes(op->input(), dtype);
}

// The codes as integers, seen through the views. Not `valid()` unless they are known to be such.
SDVariable IntegerCodes(const Dequantized& x) {
  const DataType dtype = x.zero().dtype();
  if (x.codes().dtype() == dtype) return x.views.Of(x.codes());
  return AreCodes(x.codes(), dtype) ? x.views.Of(Cast(x.codes(), dtype)) : SDVariable();
}

// How a matrix is read from the result of its `dequantize` node.
struct MatrixView {
  bool transposed = false;
  bool is_cut = false;  // Whether only its first rows are read.
};

std::optional<MatrixView> AsMatrix(const Dequantized& w) {
  if (w.codes().rank() != 2) return std::nullopt;
  MatrixView matrix;
  for (const NodeView& op : w.views.nodes()) {
    if (op.output().rank() != 2) return std::nullopt;
    if (op.Is(ops::kTranspose)) {
      matrix.transposed ^= NormalizeAxis(op.Ints("axes")[0], 2) == 1;
    } else if (op.Is(ops::kSlice)) {
      const int columns = matrix.transposed ? 0 : 1;
      if (op.Ints("starts") != Shape{0, 0} || op.Ints("steps") != Shape{1, 1} ||
          op.output().dim(columns) != op.input().dim(columns))
        return std::nullopt;
      matrix.is_cut = true;
    } else if (op.output().shape() != op.input().shape()) {
      return std::nullopt;
    }
  }
  return matrix;
}

// The `unpack_bits` node that gives the codes, if they have 4 bits.
std::optional<NodeView> NibblesOf(const SDVariable& codes) {
  const std::optional<NodeView> op = ProducerOf(BeforeReshapes(codes));
  return op && op->Is(ops::kUnpackBits) && op->Get<int64_t>("bits") == 4 ? op : std::nullopt;
}

SDVariable WithBias(const SDVariable& y, const NodeView& op, const Dims& shape) {
  const SDVariable sum = op.input_count() > 2 ? y + Reshape(CastLike(op.input(2), y), shape) : y;
  return CastLike(sum, op.output());
}

SDVariable Scaled(const SDVariable& sums, const Dequantized& a, const Dequantized& b,
                  const Dims& shape) {
  const SDVariable scale = Cast(a.scale(), kFloat32) * Cast(b.scale(), kFloat32);
  return Cast(sums, kFloat32) * (scale.rank() == 0 ? scale : Reshape(scale, shape));
}

SDVariable IntegerProduct(const NodeView& op, const Dequantized& b) {
  const std::optional<Dequantized> a = Dequantized::Behind(op.input(0));
  if (!a || !a->is_per_tensor() || NibblesOf(b.codes())) return {};
  if (!b.is_per_tensor()) {
    const std::optional<MatrixView> matrix = AsMatrix(b);
    if (!matrix || b.options.block_size > 0 || b.options.axis != (matrix->transposed ? 0 : 1))
      return {};
  }
  const SDVariable left = IntegerCodes(*a);
  const SDVariable right = IntegerCodes(b);
  if (!left.valid() || !right.valid() || right.dim(-2).value() > kMostExactTerms) return {};
  return Scaled(IntegerMatMul(left, right, a->zero(), b.zero()), *a, b, {-1});
}

SDVariable ProductWithCodes(const NodeView& op, const Dequantized& w) {
  const std::optional<MatrixView> matrix = AsMatrix(w);
  if (!matrix || w.codes().dtype() != w.zero().dtype()) return {};
  const bool has_blocks = !w.is_per_tensor() && w.options.block_size > 0;
  // The kernel has its blocks along the depth, and otherwise a scale for each column. If the scales
  // lie the other way, this product is one with the transpose of such a matrix.
  const bool is_adjoint =
      !w.is_per_tensor() && (w.options.axis == (matrix->transposed ? 1 : 0)) != has_blocks;
  if (is_adjoint && matrix->is_cut) return {};
  const int depth_axis = matrix->transposed != is_adjoint ? 1 : 0;
  const std::optional<NodeView> nibbles = NibblesOf(w.codes());
  const WeightCodes form = {.depth = w.codes().dim(depth_axis).value(),
                            .columns = w.codes().dim(1 - depth_axis).value(),
                            .transposed = depth_axis == 1,
                            .bits = nibbles ? 4 : 8,
                            .block_size = has_blocks ? w.options.block_size : 0,
                            .adjoint = is_adjoint};
  SDVariable x = Cast(op.input(0), kFloat32);
  if (matrix->is_cut) x = WithSize(x, -1, form.depth);
  return QuantizedMatMul(x, {nibbles ? nibbles->input() : w.codes(), w.scale(), w.zero()}, form);
}

SDVariable MatrixProduct(const Match& match) {
  const NodeView op = *ProducerOf(match.root());
  if (op.input(0).rank() < 2 || HasEmptyArray(op)) return {};
  const Dequantized b = *Dequantized::Behind(op.input(1));
  SDVariable y = IntegerProduct(op, b);
  if (!y.valid()) y = ProductWithCodes(op, b);
  return y.valid() ? WithBias(y, op, {-1}) : y;
}

SDVariable IntegerConvolution(const NodeView& op, const Dequantized& w, const Dims& per_filter) {
  const std::optional<Dequantized> x = Dequantized::Behind(op.input(0));
  // A depthwise filter would fill a quarter of each lane, and is faster in floats.
  const bool is_depthwise = op.Get<int64_t>("groups") > 1 && op.input(1).dim(1).value() < 4;
  const Shape filters = ToShape(op.input(1).shape());
  if (!x || !x->is_per_tensor() || is_depthwise ||
      CountOf(filters, 1, filters.size()) > kMostExactTerms)
    return {};
  const SDVariable image = IntegerCodes(*x);
  const SDVariable weights = IntegerCodes(w);
  if (!image.valid() || !weights.valid()) return {};
  const SDVariable sums =
      Apply(ops::kIntegerConvolution, {image, weights, x->zero(), w.zero()}, op.attributes());
  return Scaled(sums, *x, w, per_filter);
}

// With the scale behind the convolution, its filters are the stored codes, which are packed once.
SDVariable ConvolutionWithCodes(const NodeView& op, const Dequantized& w, const Dims& per_filter) {
  if (w.codes().dtype() != DataType::kInt8 || UniformValueOf(w.zero()) != 0) return {};
  const SDVariable sums =
      Apply(ops::kConvolution, {Cast(op.input(0), kFloat32), Cast(w.views.Of(w.codes()), kFloat32)},
            op.attributes());
  return sums * Reshape(Cast(w.scale(), kFloat32), per_filter);
}

SDVariable ConvolutionOfCodes(const Match& match) {
  const NodeView op = *ProducerOf(match.root());
  const Dequantized w = *Dequantized::Behind(op.input(1));
  const bool is_per_filter =
      w.options.axis == 0 && w.options.block_size == 0 && w.views.nodes().empty();
  if ((!w.is_per_tensor() && !is_per_filter) || HasEmptyArray(op)) return {};
  Dims per_filter(op.output().rank() - 1, 1);
  per_filter.front() = -1;
  SDVariable y = IntegerConvolution(op, w, per_filter);
  if (!y.valid()) y = ConvolutionWithCodes(op, w, per_filter);
  return y.valid() ? WithBias(y, op, per_filter) : y;
}

// Rows of a table are looked up first, and dequantised afterwards.
SDVariable LookupOfCodes(const Match& match) {
  const NodeView op = *ProducerOf(match.root());
  const Dequantized table = *Dequantized::Behind(op.input(0));
  const std::optional<MatrixView> matrix = AsMatrix(table);
  const bool has_blocks = table.options.block_size > 0;
  if (!matrix || matrix->is_cut || HasEmptyArray(op) || op.input().rank() != 2) return {};
  const int axis = NormalizeAxis(op.Get<int64_t>("axis"), 2);
  const int stored_axis = matrix->transposed ? 1 - axis : axis;
  if (axis != 0 || (has_blocks && table.options.axis == stored_axis)) return {};

  const SDVariable indices = Reshape(op.input(1), {-1});
  const auto picked = [&](const SDVariable& parameter) {
    if (parameter.rank() == 2) return Gather(parameter, indices, stored_axis);
    const bool varies = parameter.rank() == 1 && table.options.axis == stored_axis;
    return varies ? Gather(parameter, indices) : parameter;
  };
  const Shape shape = ToShape(table.codes().shape());
  const std::optional<NodeView> nibbles = NibblesOf(table.codes());
  SDVariable codes;
  if (nibbles && stored_axis == 0 && shape[1] % 2 == 0) {
    codes = UnpackBits(Gather(Reshape(nibbles->input(), {shape[0], shape[1] / 2}), indices), 4,
                       {indices.dim(0).value(), shape[1]}, table.codes().dtype());
  } else {
    codes = picked(table.codes());
  }
  SDVariable rows = Reapply(table.node, {codes, picked(table.scale()), picked(table.zero())})[0];
  if (matrix->transposed) rows = Transpose(rows);
  return CastLike(Reshape(rows, op.output().shape()), op.output());
}

}  // namespace

RewriteRules QuantizedRecognition() {
  using namespace patterns;
  const auto reading = [](const Pattern& ops, int input) {
    return Where(ops, [input](const SDVariable& y) {
      return Dequantized::Behind(ProducerOf(y)->input(input)).has_value();
    });
  };
  return {
      {reading(Op(ops::kMatmul) | Op(ops::kLinear), 1), MatrixProduct},
      {reading(Op(ops::kConvolution) | Op(ops::kConv1d) | Op(ops::kConv2d) | Op(ops::kConv3d), 1),
       ConvolutionOfCodes},
      {reading(Op(ops::kGather), 0), LookupOfCodes},
  };
}

}  // namespace cotangent
