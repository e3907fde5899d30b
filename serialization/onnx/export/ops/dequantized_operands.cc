// Float ops that read dequantised values. ONNX Runtime fuses one of its ops with the quantisation
// around it, but not the several nodes that the op would otherwise be written as.

#include <bit>
#include <cmath>

#include "cotangent/graph/op_handles.h"
#include "cotangent/ops/quantization/codes.h"
#include "cotangent/ops/rules/type_rules.h"
#include "cotangent/serialization/onnx/export/quantized.h"
#include "cotangent/serialization/onnx/storage_types.h"

namespace cotangent::onnx {
namespace {

constexpr DataType kBytes = DataType::kUInt8;

// The node that computes x, if it is that op. Identities do not count.
std::optional<NodeView> MadeBy(SDVariable x, OpHandle handle) {
  for (;;) {
    const std::optional<NodeView> op = ProducerOf(x);
    if (!op || !op->Is(ops::kIdentity)) return op && op->Is(handle) ? op : std::nullopt;
    x = op->input();
  }
}

// The matrix whose transpose x is. It is not `valid()` if there is none.
SDVariable Untransposed(const SDVariable& x) {
  const std::optional<NodeView> op = MadeBy(x, ops::kTranspose);
  if (!op || x.rank() != 2) return {};
  const Dim& first = op->Get<Dims>("axes").front();
  return first == 1 || first == -1 ? op->input() : SDVariable();
}

// The matrix whose first columns x is, or else x.
SDVariable Unsliced(const SDVariable& x) {
  const std::optional<NodeView> op = MadeBy(x, ops::kSlice);
  const bool is_prefix = op && op->Get<Dims>("starts") == Dims(2, 0) &&
                         op->Get<Dims>("steps") == Dims(2, 1) && op->input().dim(0) == x.dim(0);
  return is_prefix ? op->input() : x;
}

Name NameInShape(const Site& site, const SDVariable& x, const Dims& shape) {
  const SDVariable source = BeforeReshapes(x);
  return source.shape() == shape ? site.NameOf(source)
                                 : site.out.Reshape(site.NameOf(source), shape);
}

// The `dequantize` node that computes x, if ONNX Runtime has kernels for its blocks.
std::optional<NodeView> BlockedWeights(const SDVariable& x) {
  const std::optional<NodeView> op = MadeBy(x, ops::kDequantize);
  if (!op || op->input(1).rank() == 0 || !AllConstant(x.shape()) || Product(x.shape()) == 0 ||
      (x.dtype() != DataType::kFloat32 && x.dtype() != DataType::kFloat16)) {
    return std::nullopt;
  }
  const auto size = op->Get<int64_t>("block_size");
  return size >= 16 && size <= 256 && std::has_single_bit<uint64_t>(size) ? op : std::nullopt;
}

// Unsigned codes with blocks along their last axis, in bytes as ONNX Runtime's ops take them.
struct PackedRows {
  SDVariable bytes;
  int64_t bits;
  Name zero_points;  // "" for the default, which is the middle code.
};

// Each row starts with a new byte.
NDArray PackedByRow(const NDArray& codes, int64_t bits) {
  if (bits == 8) return codes.Contiguous();
  const int64_t per_byte = 8 / bits;
  Shape shape = codes.shape();
  const int64_t length = shape.back();
  shape.back() = (length + per_byte - 1) / per_byte * per_byte;
  const NDArray padded = NDArray::Zeros(shape, kBytes);
  padded.Slice(padded.rank() - 1, {0, length}).Assign(codes);
  shape.back() /= per_byte;
  return PackBits(padded, bits).Reshape(shape);
}

std::optional<PackedRows> PackedRowsOf(const Site& site, const NodeView& dequantize) {
  const SDVariable codes = dequantize.input();
  const std::optional<NodeView> unpack = MadeBy(codes, ops::kUnpackBits);
  PackedRows rows = {unpack ? unpack->input() : codes, unpack ? unpack->Get<int64_t>("bits") : 8};
  if (codes.dtype() != kBytes || QuantizeOptionsOf(dequantize).axis != codes.rank() - 1 ||
      codes.dim(-1).value() * rows.bits % 8 != 0 || !StoredArrayOf(rows.bytes)) {
    return std::nullopt;
  }
  const SDVariable zero = dequantize.input(2);
  const Dims& shape = dequantize.input(1).shape();
  if (zero.type() == dequantize.input(1).type() && rows.bits == 4 && !site.Is(ops::kGather)) {
    rows.zero_points = NameInShape(site, zero, shape);
    return rows;
  }
  const std::optional<NDArray> stored = StoredArrayOf(zero);
  if (!stored || zero.dtype() != kBytes || !FitsInBits(*stored, rows.bits) || !AllConstant(shape))
    return std::nullopt;
  if (zero.rank() > 0 || stored->Item<int64_t>() != 1 << (rows.bits - 1)) {
    rows.zero_points =
        site.out.Constant(PackedByRow(stored->BroadcastTo(ToShape(shape)), rows.bits));
  }
  return rows;
}

Name AddMicrosoftOp(Builder& out, PlainNode node) {
  node.domain = "com.microsoft";
  if (node.inputs.back().empty()) node.inputs.pop_back();
  return out.AddAll(std::move(node), 1).front();
}

Name MatMulNBits(const Site& site, const SDVariable& x, const SDVariable& weights) {
  const SDVariable transposed = Untransposed(weights);
  if (!transposed.valid() || !AllConstant(weights.shape())) return "";
  const std::optional<NodeView> dequantize = BlockedWeights(Unsliced(transposed));
  if (!dequantize) return "";
  const int64_t depth = weights.dim(0).value();
  const int64_t columns = weights.dim(1).value();
  const auto block_size = dequantize->Get<int64_t>("block_size");
  const int64_t blocks = (depth + block_size - 1) / block_size;
  if (dequantize->input().dim(1) != blocks * block_size) return "";
  const std::optional<PackedRows> rows = PackedRowsOf(site, *dequantize);
  if (!rows) return "";

  PlainAttributes attributes = {
      {"K", depth}, {"N", columns}, {"bits", rows->bits}, {"block_size", block_size}};
  const Value& source = site.ir().value(BeforeReshapes(rows->bytes).id());
  if (const auto level = source.Annotation<int64_t>(kAccuracyLevel))
    attributes["accuracy_level"] = *level;
  const Names inputs = {
      site.NameOf(x),
      NameInShape(site, rows->bytes, {columns, blocks, block_size * rows->bits / 8}),
      NameInShape(site, dequantize->input(1), {columns, blocks}), rows->zero_points};
  return AddMicrosoftOp(site.out, {"MatMulNBits", inputs, {}, attributes});
}

// ONNX Runtime fuses the product of dynamically quantised codes only in its integer form.
Name DynamicProduct(const Site& site, const SDVariable& x, const SDVariable& weights) {
  const std::optional<NodeView> a = MadeBy(x, ops::kDequantize);
  const std::optional<NodeView> b = MadeBy(weights, ops::kDequantize);
  if (!a || !b || x.dtype() != DataType::kFloat32 || weights.rank() != 2) return "";
  const std::optional<NodeView> quantize = MadeBy(a->input(), ops::kDynamicQuantize);
  const Builder::Codes* codes = site.out.CodesOf(site.NameOf(a->input()));
  const bool has_scalars = a->input(1).rank() == 0 && a->input(2).rank() == 0;
  const bool by_column =
      b->Get<int64_t>("block_size") == 0 &&
      (QuantizeOptionsOf(*b).axis == 1 || b->input(1).rank() + b->input(2).rank() == 0);
  const DataType dtype = b->input().dtype();
  if (!quantize || !codes || !has_scalars || a->input(2).dtype() != kBytes || !by_column ||
      SizeOf(dtype) != 1 || b->input(2).dtype() != dtype) {
    return "";
  }
  Builder& out = site.out;
  const Name sums = out.Add("MatMulInteger", {codes->name, site.NameOf(b->input()),
                                              site.NameOf(a->input(2)), site.NameOf(b->input(2))});
  const Name scale = out.Add("Mul", {site.NameOf(a->input(1)), site.NameOf(b->input(1))});
  return out.Add("Mul", {out.Cast(sums, x.dtype()), scale});
}

// The bias need not be `valid()`.
Name Gemm(const Site& site, const SDVariable& x, const SDVariable& weights,
          const SDVariable& bias) {
  const SDVariable transposed = Untransposed(weights);
  const SDVariable stored = transposed.valid() ? transposed : weights;
  const std::optional<NodeView> dequantize = MadeBy(stored, ops::kDequantize);
  if (x.rank() != 2 || weights.rank() != 2 || x.dtype() != DataType::kFloat32 || !dequantize ||
      dequantize->Get<int64_t>("block_size") > 0 || (!bias.valid() && !transposed.valid())) {
    return "";
  }
  Names inputs = {site.NameOf(x), site.NameOf(stored)};
  if (bias.valid()) inputs.push_back(site.NameOf(bias));
  return site.out.Add("Gemm", inputs, {{"transB", int64_t{transposed.valid()}}});
}

// Of `matmul` and of `linear`.
Name QuantizedProduct(const Site& site) {
  const SDVariable bias = site.input_count() > 2 ? site.input(2) : SDVariable();
  Name product = MatMulNBits(site, site.input(0), site.input(1));
  if (product.empty()) product = DynamicProduct(site, site.input(0), site.input(1));
  if (product.empty()) return Gemm(site, site.input(0), site.input(1), bias);
  return bias.valid() ? site.out.Add("Add", {product, site.in[2]}) : product;
}

Name BiasedProduct(const Site& site) {
  const std::optional<NodeView> product = MadeBy(site.input(0), ops::kMatmul);
  if (!product || site.input(1).rank() > 1 || site.output().shape() != site.input(0).shape())
    return "";
  // A product of dynamically quantised codes has its own form, to which the bias is added.
  const std::optional<NodeView> left = MadeBy(product->input(0), ops::kDequantize);
  if (left && MadeBy(left->input(), ops::kDynamicQuantize)) return "";
  return Gemm(site, product->input(0), product->input(1), site.input(1));
}

// A table of bytes is gathered along its first axis only, and one of int4 along any.
Name GatherBlockQuantized(const Site& site) {
  const std::optional<NodeView> dequantize = BlockedWeights(site.input());
  if (!dequantize) return "";
  const QuantizeOptions options = QuantizeOptionsOf(*dequantize);
  const int64_t axis = NormalizeAxis(site.Get<int64_t>("axis"), site.input().rank());
  PlainNode node = {.op = "GatherBlockQuantized",
                    .inputs = {"", site.in[1], site.NameOf(dequantize->input(1)), ""},
                    .attributes = {{"block_size", options.block_size},
                                   {"gather_axis", axis},
                                   {"quantize_axis", options.axis}}};
  if (site.input(1).dtype() != DataType::kInt64)
    node.inputs[1] = site.out.Cast(site.in[1], DataType::kInt64);
  const bool by_rows = axis == 0 && options.axis != 0;
  if (const auto rows = by_rows ? PackedRowsOf(site, *dequantize) : std::nullopt) {
    Dims shape = site.input().shape();
    shape.back() = shape.back() * rows->bits / 8;
    node.inputs[0] = NameInShape(site, rows->bytes, shape);
    node.inputs[3] = rows->zero_points;
    node.attributes["bits"] = rows->bits;
  } else if (const auto narrow = FourBitOperandsOf(site.out, *dequantize)) {
    node.inputs[0] = narrow->codes;
    node.inputs[3] = narrow->zero_point;
  } else {
    return "";
  }
  return AddMicrosoftOp(site.out, std::move(node));
}

// A runtime would dequantise a whole table in each run, so its rows are gathered first.
Name GatheredRows(const Site& site) {
  const std::optional<NodeView> dequantize = MadeBy(site.input(), ops::kDequantize);
  if (!dequantize || site.dtype() != DataType::kFloat32 || !StoredArrayOf(dequantize->input()) ||
      NormalizeAxis(site.Get<int64_t>("axis"), site.input().rank()) != 0) {
    return "";
  }
  const SDVariable scale = dequantize->input(1);
  const SDVariable zero = dequantize->input(2);
  const QuantizeOptions options = QuantizeOptionsOf(*dequantize);
  const bool has_row_scales = scale.rank() > 0 && (options.axis == 0) == (options.block_size == 0);
  if (!has_row_scales || zero.dtype() != dequantize->input().dtype() || SizeOf(zero.dtype()) != 1)
    return "";
  Builder& out = site.out;
  const Name indices =
      out.Reshape(out.Cast(site.in[1], DataType::kInt64), {Product(site.input(1).shape())});
  const auto rows = [&](const Name& x) { return out.Add("Gather", {x, indices}); };
  PlainNode node = {"DequantizeLinear",
                    {rows(site.NameOf(dequantize->input())), rows(site.NameOf(scale)),
                     rows(out.Full({zero.dtype(), scale.shape()}, site.NameOf(zero)))}};
  node.attributes["axis"] = options.axis;
  if (options.block_size > 0) {
    node.attributes["block_size"] = options.block_size;
    node.opset = kNarrowCodesOpset;
  }
  return out.Reshape(out.AddAll(node, 1).front(), site.output().shape());
}

Name QuantizedGather(const Site& site) {
  const Name packed = GatherBlockQuantized(site);
  return packed.empty() ? GatheredRows(site) : packed;
}

Name GlobalAveragePool(const Site& site) {
  const bool is_usual = site.dtype() == DataType::kFloat32 && site.input().rank() > 2;
  if (!is_usual || site.input_count() > 1 || !MadeBy(site.input(), ops::kDequantize)) return "";
  const Name pooled = site.out.Add("GlobalAveragePool", site.in);
  const bool keeps_axes = site.output().rank() == site.input().rank();
  return keeps_axes ? pooled : site.out.Reshape(pooled, site.output().shape());
}

// Such as the ReLU6 after a quantised convolution. ONNX's op leaves open what a NaN bound does.
Name Clipped(const Site& site) {
  const std::optional<NodeView> layer = ProducerOf(site.input());
  if (site.dtype() != DataType::kFloat32 || !layer || layer->input_count() < 2 ||
      !MadeBy(layer->input(1), ops::kDequantize)) {
    return "";
  }
  for (const SDVariable& bound : {site.input(1), site.input(2)}) {
    const std::optional<NodeView> op = ProducerOf(bound);
    const std::optional<NDArray> array =
        op ? StoredArrayOf(bound) : site.ir().value(bound.id()).array;
    if (!array || bound.rank() > 0 || std::isnan(array->Item<double>())) return "";
  }
  return site.out.Add("Clip", site.in);
}

}  // namespace

Emitters DequantizedOperandEmitters() {
  return {
      {ops::kAdd, BiasedProduct},       {ops::kClip, Clipped},
      {ops::kGather, QuantizedGather},  {ops::kGlobalAveragePool, GlobalAveragePool},
      {ops::kLinear, QuantizedProduct}, {ops::kMatmul, QuantizedProduct},
  };
}

}  // namespace cotangent::onnx
