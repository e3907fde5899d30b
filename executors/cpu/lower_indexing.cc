// Gathers, scatters and segments, each of which is one `cpu::IndexedAccess` over views of its
// operands; and the positions that a mask selects.

#include <algorithm>
#include <limits>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "cotangent/core/parallel.h"
#include "cotangent/core/storage/residency.h"
#include "cotangent/executors/cpu/array_operands.h"
#include "cotangent/executors/cpu/lowering.h"
#include "cotangent/kernels/cpu/arrays/indexing.h"
#include "cotangent/kernels/cpu/arrays/resampling.h"
#include "cotangent/ops/indexing/index_ops.h"

namespace cotangent {
namespace {

using cpu::Access;

// Where a node's indices point. They are the node's second input.
struct Indexing {
  int axis;
  cpu::IndexKind kind;
  Tensor indices;  // 64 bits wide.
  // Whether each index chooses a whole sub-array of the table, as in `Gather`. Otherwise it chooses
  // one element, as in `TakeAlongAxis`.
  bool of_sub_arrays;
};

Indexing IndexingOf(PlanBuilder& plan, const NodeView& op, int table_rank) {
  const Tensor& indices = plan.Of(op.input(1));
  const Tensor wide = Converted(plan, indices, AtLeast(8, indices.dtype));
  if (!op.attributes().contains("axis")) return {0, cpu::IndexKind::kSegmentId, wide, true};
  return {NormalizeAxis(op.Get<int64_t>("axis"), table_rank),
          IsUnsigned(indices.dtype) ? cpu::IndexKind::kUnsigned : cpu::IndexKind::kSigned, wide,
          op.IsOneOf({ops::kGather, ops::kScatter, ops::kScatterAdd})};
}

// The layouts of the table and of the indices, at the shape of the values.
std::pair<Layout, Layout> SpreadOver(const Shape& values, Layout table, const Indexing& indexing) {
  const Layout& indices = indexing.indices.layout;
  if (!indexing.of_sub_arrays) {
    // A scatter's values may cover only the start of the table's other axes.
    for (int axis = 0; axis < table.rank(); ++axis) {
      if (axis == indexing.axis || table.shape[axis] == 1) table.strides[axis] = 0;
    }
    return {{values, table.strides}, indices.BroadcastTo(values)};
  }
  Strides& strides = table.strides;
  strides.insert(strides.erase(strides.begin() + indexing.axis), indices.rank(), 0);
  Strides index_strides(values.size());
  std::ranges::copy(indices.strides, index_strides.begin() + indexing.axis);
  return {{values, strides}, {values, index_strides}};
}

cpu::IndexedAccess KernelFor(Access access, const Indexing& indexing, const Tensor& table,
                             const Tensor& values) {
  const auto [in_table, in_indices] = SpreadOver(values.shape(), table.layout, indexing);
  // Values reach an element in C order, which any order of the loops gives if one axis leads there.
  const bool order_matters =
      access != Access::kGather && indexing.of_sub_arrays && indexing.indices.rank() > 1;
  const AxisOrder order = order_matters ? AxesInOrder(values.rank()) : values.layout.MemoryOrder();
  return {access,
          table.dtype,
          {table.shape()[indexing.axis], table.layout.strides[indexing.axis], indexing.kind},
          in_table.Permuted(order),
          in_indices.Permuted(order),
          values.layout.Permuted(order)};
}

// Adds the step that reads `values` from `table`, or applies them to it.
void AddAccess(PlanBuilder& plan, const NodeView& op, Access access, const Indexing& indexing,
               const Tensor& table, const Tensor& values) {
  const cpu::IndexedAccess kernel = KernelFor(access, indexing, table, values);
  const bool gathers = access == Access::kGather;
  plan.Call({gathers ? table : values, indexing.indices}, {gathers ? values : table},
            [kernel, gathers, label = op.ir().Label(op.node())](void* from, const int64_t* indices,
                                                                void* to) {
              Labelled(label, [&] { kernel(gathers ? from : to, indices, gathers ? to : from); });
            });
}

// A result with the axes of `like` keeps its memory order, unless it has to end up in C order.
AxisOrder OrderLike(const PlanBuilder& plan, const SDVariable& result, const Tensor& like) {
  const bool inherits = like.rank() == result.rank() && !like.layout.IsBroadcast();
  return inherits && !plan.IsResult(result.id()) ? like.layout.MemoryOrder()
                                                 : AxesInOrder(result.rank());
}

// A table of embeddings is often the weights of the last product too, whose packed copy may stand
// in for it. This step then takes its rows from that copy.
void AddLookUp(PlanBuilder& plan, const NodeView& op, Indexing indexing, const Tensor& table,
               const NDArray& weight, const Tensor& values) {
  indexing.indices = plan.Dense(indexing.indices);
  const cpu::IndexedAxis rows = {table.shape()[0], 1, indexing.kind};
  plan.Call({table.Indirect(), indexing.indices}, {values},
            [weight, rows, kernel = KernelFor(Access::kGather, indexing, table, values),
             count = indexing.indices.size(), row_bytes = weight.bytes() / rows.size,
             label = op.ir().Label(op.node())](void* from, const int64_t* indices, std::byte* to) {
              const Residency::LineReader reader(*Residency::Of(weight), row_bytes);
              const StandIn* const packed = reader.stand_in();
              Labelled(label, [&] {
                if (!packed) return kernel(from, indices, to);
                ParallelFor(count, 4 * row_bytes, [&](Share share) {
                  for (int64_t i = share.begin; i < share.end; ++i) {
                    packed->unpacking.unpack(packed->memory.get(), rows.Offset(indices[i]), 1,
                                             to + i * row_bytes);
                  }
                });
              });
            });
}

void LowerGather(PlanBuilder& plan, const NodeView& op) {
  const Tensor table = plan.Of(op.input());
  const Indexing indexing = IndexingOf(plan, op, table.rank());
  const Tensor values = plan.Define(op.output(), OrderLike(plan, op.output(), table));
  const NDArray* const weight = plan.LastingArray(table);
  const Residency* const residency = weight ? Residency::Of(*weight) : nullptr;
  if (residency && indexing.of_sub_arrays && indexing.axis == 0 && table.layout.IsDense() &&
      table.size() * SizeOf(table.dtype) == residency->bytes()) {
    return AddLookUp(plan, op, indexing, table, *weight, values);
  }
  AddAccess(plan, op, Access::kGather, indexing, table, values);
}

// The positions that a literal holds, if there is one and they are all in range.
std::optional<std::vector<int64_t>> KnownPositions(const SDVariable& indices, int64_t size) {
  if (indices.op() != ops::kLiteral) return std::nullopt;
  auto positions = ProducerOf(indices)->Get<NDArray>("value").ToVector<int64_t>();
  const bool fit = std::ranges::all_of(positions, [&](int64_t i) { return i >= 0 && i < size; });
  return fit ? std::optional(std::move(positions)) : std::nullopt;
}

// When the positions are known, as in the gradient of a pad, each sum can fetch its own terms. That
// needs no zeros first, and works in vectors along any axis.
bool LowerToResampling(PlanBuilder& plan, const NodeView& op) {
  if (!op.Is(ops::kScatterAdd) || !IsFloat32Or64(op) || op.input(1).rank() != 1) return false;
  const int axis = NormalizeAxis(op.Get<int64_t>("axis"), op.output().rank());
  const int64_t size = op.output().dim(axis).value();
  const int64_t count = op.input(1).dim(0).value();
  // The tables would otherwise be larger than the literal.
  if (size > count || count == 1) return false;
  const std::optional<std::vector<int64_t>> positions = KnownPositions(op.input(1), size);
  if (!positions) return false;

  std::vector<cpu::ResamplingTerm> terms;
  for (const int64_t position : *positions) terms.push_back({position, std::ssize(terms), 1});
  const Lines lines = LinesAlong(plan.Of(op.input()), {axis});
  plan.Call({DenseInput(plan, op, 0, lines.order)}, {plan.Define(op.output(), lines.order)},
            cpu::PrepareResampling({op.input().dtype(), lines.outer, count, size, lines.inner},
                                   std::move(terms)));
  return true;
}

void LowerScatterAdd(PlanBuilder& plan, const NodeView& op) {
  if (LowerToResampling(plan, op)) return;
  const Tensor values = Converted(plan, plan.Of(op.input()), AtLeast(4, op.input().dtype()));
  const Tensor sums =
      plan.New(values.dtype, ToShape(op.output().shape()), OrderLike(plan, op.output(), values));
  plan.Fill(sums, 0);
  AddAccess(plan, op, Access::kAdd, IndexingOf(plan, op, sums.rank()), sums, values);
  BindConverted(plan, op.output(), sums);
}

// The other modes first combine the updates among themselves, which their decompositions do. That
// rounds less where many land on one element, but takes a pass over x, so a few are added directly.
std::optional<Access> AccessInPlace(const NodeView& op) {
  constexpr int64_t kLeastRatio = 8;
  const auto& mode = op.Get<std::string>("mode");
  if (mode == "update") return Access::kReplace;
  if (!IsFloat32Or64(op)) return std::nullopt;
  if (mode == "add" && kLeastRatio * BytesOf(op.input(2).type()) <= BytesOf(op.input().type()))
    return Access::kAdd;
  if (mode != "max" && mode != "min") return std::nullopt;
  return mode == "max" ? Access::kMax : Access::kMin;
}

bool ScattersInPlace(const NodeView& op) { return AccessInPlace(op).has_value(); }

void LowerScatter(PlanBuilder& plan, const NodeView& op) {
  const Tensor x = plan.Of(op.input());
  const Tensor y = plan.CopyToChange(x, OrderLike(plan, op.output(), x));
  plan.Bind(op.output(), y);
  AddAccess(plan, op, *AccessInPlace(op), IndexingOf(plan, op, x.rank()), y, plan.Of(op.input(2)));
}

void LowerSegments(PlanBuilder& plan, const NodeView& op, Access access) {
  const bool multiplies = access == Access::kMultiply;
  const DataType dtype = AtLeast(multiplies || !IsFloat32(op) ? 8 : 4, op.input().dtype());
  const Tensor values = Converted(plan, plan.Of(op.input()), dtype);
  const Tensor results = plan.New(dtype, ToShape(op.output().shape()));
  const Indexing indexing = IndexingOf(plan, op, results.rank());
  plan.Fill(results, multiplies ? 1 : 0);
  if (!multiplies) {
    // An empty segment stays 0. The others start from the far end of the type's range.
    const double infinity = std::numeric_limits<double>::infinity();
    const Tensor start =
        plan.Constant(NDArray::Scalar(access == Access::kMax ? -infinity : infinity).Cast(dtype));
    AddAccess(plan, op, Access::kReplace, indexing, results,
              start.View(start.layout.BroadcastTo(values.shape())));
  }
  AddAccess(plan, op, access, indexing, results, values);
  BindConverted(plan, op.output(), results);
}

KernelRule SegmentRule(OpHandle handle, Access access) {
  return {handle, Always,
          [access](PlanBuilder& plan, const NodeView& op) { LowerSegments(plan, op, access); }};
}

// The decomposition reduces every other case to this one.
bool IsOfFlags(const NodeView& op) {
  return op.input().rank() == 1 && op.input().dtype() == DataType::kBool;
}

void LowerNonZero(PlanBuilder& plan, const NodeView& op) {
  const Tensor flags = DenseInput(plan, op, 0);
  const Tensor positions = plan.Define(op.output());
  plan.Call({flags}, {positions},
            [size = static_cast<size_t>(flags.size()), count = positions.size()](
                const uint8_t* in, int64_t* out) { cpu::FindNonZero({in, size}, count, out); });
}

}  // namespace

KernelRules IndexingRules() {
  return {
      {ops::kGather, Always, LowerGather},
      {ops::kTakeAlongAxis, Always, LowerGather},
      {.op = ops::kScatterAdd, .accepts = Always, .lower = LowerScatterAdd, .widens = true},
      {.op = ops::kScatterAddAlongAxis,
       .accepts = Always,
       .lower = LowerScatterAdd,
       .widens = true},
      {ops::kScatter, ScattersInPlace, LowerScatter},
      {ops::kScatterAlongAxis, ScattersInPlace, LowerScatter},
      {ops::kNonZero, IsOfFlags, LowerNonZero},
      SegmentRule(ops::kSegmentMax, Access::kMax),
      SegmentRule(ops::kSegmentMin, Access::kMin),
      SegmentRule(ops::kSegmentProd, Access::kMultiply),
  };
}

}  // namespace cotangent
