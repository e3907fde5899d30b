// Primitives that make or move elements without looking at them; and scatter_add.

#include "cotangent/core/message.h"
#include "cotangent/executors/reference/primitives.h"

namespace cotangent {
namespace {

// The view of `large` at the positions that a slice or pad node relates to an array of shape
// `small`.
NDArray GridView(const NodeView& op, NDArray large, const Shape& small) {
  const Shape starts = op.Ints("starts");
  const Shape steps = op.Ints("steps");
  for (int axis = 0; axis < large.rank(); ++axis) {
    large = large.Slice(axis, {.start = starts[axis], .step = steps[axis]})
                .Slice(axis, {.stop = small[axis]});
  }
  return large;
}

NDArray PadArray(const NodeView& op, Arrays inputs) {
  NDArray result = NDArray::Full(OutputShape(op), op.Get<double>("fill"), inputs[0].dtype());
  GridView(op, result, inputs[0].shape()).Assign(inputs[0]);
  return result;
}

NDArray Concatenate(const NodeView& op, Arrays inputs) {
  NDArray result = NDArray::Empty(OutputShape(op), inputs[0].dtype());
  const int64_t axis = op.Get<int64_t>("axis");
  int64_t start = 0;
  for (const NDArray& part : inputs) {
    result.Slice(axis, {start, start + part.dim(axis)}).Assign(part);
    start += part.dim(axis);
  }
  return result;
}

// `shape` as [before, count, after], where `count` stands for its axes from `axis` on.
Shape AroundAxis(const Shape& shape, int axis, int64_t count) {
  return {ElementCount({shape.begin(), shape.begin() + axis}), count,
          ElementCount({shape.begin() + axis + 1, shape.end()})};
}

std::vector<int64_t> Positions(const NDArray& indices, int64_t size) {
  std::vector<int64_t> positions = indices.ToVector<int64_t>();
  for (size_t i = 0; i < positions.size(); ++i) {
    const int64_t least = IsUnsigned(indices.dtype()) ? 0 : -size;
    if (positions[i] < least || positions[i] >= size) {
      Fail(ErrorCode::kOutOfRange, "index ", indices.Reshape({-1}).At(static_cast<int64_t>(i)),
           " is out of range for an axis of size ", size, ".");
    }
    if (positions[i] < 0) positions[i] += size;
  }
  return positions;
}

NDArray GatherRows(const NodeView& op, Arrays inputs) {
  const Shape& shape = inputs[0].shape();
  const int axis = NormalizeAxis(op.Get<int64_t>("axis"), inputs[0].rank());
  const std::vector<int64_t> positions = Positions(inputs[1], shape[axis]);
  const NDArray table = inputs[0].Reshape(AroundAxis(shape, axis, shape[axis]));
  const NDArray result =
      NDArray::Empty(AroundAxis(shape, axis, std::ssize(positions)), table.dtype());
  for (int64_t i = 0; i < std::ssize(positions); ++i)
    result.At(i, 1).Assign(table.At(positions[i], 1));
  return result.Reshape(OutputShape(op));
}

NDArray ScatterRows(const NodeView& op, Arrays inputs) {
  const Shape shape = OutputShape(op);
  const int axis = NormalizeAxis(op.Get<int64_t>("axis"), std::ssize(shape));
  const std::vector<int64_t> positions = Positions(inputs[1], shape[axis]);
  const Shape sizes = AroundAxis(shape, axis, shape[axis]);
  return InWidestType(inputs[0].dtype(), [&]<typename T>(T) {
    const auto updates = inputs[0].ToVector<Wrapping<T>>();
    std::vector<Wrapping<T>> sums(ElementCount(shape));
    auto update = updates.begin();
    for (int64_t before = 0; before < sizes[0]; ++before) {
      for (const int64_t position : positions) {
        for (int64_t after = 0; after < sizes[2]; ++after) {
          sums[(before * sizes[1] + position) * sizes[2] + after] += *update++;
        }
      }
    }
    return MakeOutput(op, sums);
  });
}

using Op = const NodeView&;

const KernelFamily kKernels({
    {"literal", [](Op op, Arrays) { return op.Get<NDArray>("value"); }},
    {"arange",
     [](Op op, Arrays) { return NDArray::Arange(OutputShape(op)[0], op.output().dtype()); }},
    {"undefined",
     [](Op op, Arrays) { return NDArray::Zeros(OutputShape(op), op.output().dtype()); }},
    {"reshape", [](Op op, Arrays in) { return in[0].Reshape(OutputShape(op)); }},
    {"transpose", [](Op op, Arrays in) { return in[0].Permute(op.Ints("axes")); }},
    {"broadcast_to", [](Op op, Arrays in) { return in[0].BroadcastTo(OutputShape(op)); }},
    {"slice", [](Op op, Arrays in) { return GridView(op, in[0], OutputShape(op)); }},
    {"pad", PadArray},
    {"concat", Concatenate},
    {"gather", GatherRows},
    {"scatter_add", ScatterRows},
});

}  // namespace
}  // namespace cotangent
