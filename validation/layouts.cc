#include "cotangent/validation/layouts.h"

#include <algorithm>
#include <limits>
#include <set>

#include "cotangent/core/message.h"
#include "cotangent/core/storage/layout.h"

namespace cotangent {
namespace {

constexpr int kMostLayoutRank = 16;

void RequireModestRank(int64_t rank) {
  if (rank < 0 || rank > kMostLayoutRank) {
    Fail(rank < 0 ? ErrorCode::kInvalidArgument : ErrorCode::kLimitExceeded,
         "shapes are listed for ranks 0 to ", kMostLayoutRank, ", not ", rank, ".");
  }
}

class Collector {
 public:
  explicit Collector(const NDArray& values)
      : values_(values), shape_(values.shape()), rank_(values.rank()) {}

  std::vector<LaidOutArray> All() && {
    Add(Parent(shape_), "c order");
    Add(Parent(shape_, Order::kF), "f order");
    AddBlocks();
    AddTensors();
    AddPermutations();
    Add(Parent({2 * values_.size() + 1}).Slice(0, {.start = 1, .step = 2}).Reshape(shape_),
        "a strided vector, reshaped");
    NDArray reversed = Parent(shape_);
    for (int axis = 0; axis < rank_; ++axis) reversed = reversed.Slice(axis, {.step = -1});
    if (rank_ > 0) Add(reversed, "every axis reversed");
    return std::move(all_);
  }

 private:
  NDArray Parent(const Shape& shape, Order order = Order::kC) const {
    const double guard = IsFloat(values_.dtype()) ? std::numeric_limits<double>::quiet_NaN()
                         : values_.dtype() == DataType::kString ? 0
                                                                : 99;
    return NDArray::Full(shape, guard, values_.dtype(), order);
  }

  void Add(const NDArray& view, std::string description) {
    view.Assign(values_);
    all_.push_back({view, std::move(description)});
  }

  // Of an array that is larger along one axis, or along all.
  void AddBlocks() {
    const auto block = [&](int first, int last, int64_t margin, int64_t offset, Order order) {
      Shape larger = shape_;
      for (int axis = first; axis <= last; ++axis) larger[axis] += margin;
      NDArray view = Parent(larger, order);
      for (int axis = first; axis <= last; ++axis)
        view = view.Slice(axis, {offset, offset + shape_[axis]});
      Add(view, Text("a block of ", Bracketed(larger), order == Order::kF ? " in f order" : "",
                     ", from ", offset));
    };
    for (int axis = 0; axis < rank_ && rank_ > 1; ++axis) block(axis, axis, 5, 3, Order::kC);
    if (rank_ == 0) return;
    block(0, rank_ - 1, 2, 0, Order::kC);
    block(0, rank_ - 1, 2, 1, Order::kF);
    block(0, rank_ - 1, 2, 2, Order::kC);
  }

  void AddTensors() {
    for (int axis = 0; axis <= rank_; ++axis) {
      Shape higher = shape_;
      higher.insert(higher.begin() + axis, 3);
      for (const auto& [index, order] :
           {std::pair(0, Order::kC), {2, Order::kC}, {0, Order::kF}, {2, Order::kF}}) {
        Add(Parent(higher, order).At(index, axis),
            Text("tensor ", index, " across axis ", axis, " of ", Bracketed(higher),
                 order == Order::kF ? " in f order" : ""));
      }
    }
  }

  // Each rotation of the axes.
  void AddPermutations() {
    for (int turn = 1; turn < rank_; ++turn) {
      Shape rotated = shape_;
      std::ranges::rotate(rotated, rotated.begin() + turn);
      AxisOrder back = AxesInOrder(rank_);
      std::ranges::rotate(back, back.end() - turn);
      Add(Parent(rotated).Permute(back),
          Text(Bracketed(rotated), " permuted by ", Bracketed(back)));
    }
  }

  const NDArray& values_;
  Shape shape_;
  int rank_;
  std::vector<LaidOutArray> all_;
};

}  // namespace

std::vector<LaidOutArray> AllLayouts(const NDArray& values) { return Collector(values).All(); }

std::vector<Shape> VaryingShapes(int rank, uint64_t seed) {
  RequireModestRank(rank);
  std::vector<Shape> shapes(size_t{1} << rank, Shape(rank));
  for (size_t bits = 0; bits < shapes.size(); ++bits) {
    for (int axis = 0; axis < rank; ++axis) shapes[bits][axis] = bits >> axis & 1 ? 2 : 1;
  }
  if (rank > 0)
    shapes.push_back(
        NDArray::RandomUniform({rank}, seed, {2, 8}, DataType::kInt64).ToVector<int64_t>());
  return shapes;
}

std::vector<Shape> ShapesThatBroadcastTo(const Shape& shape) {
  RequireModestRank(std::ssize(shape));
  std::set<Shape> shapes;
  for (size_t bits = 0; bits < size_t{1} << shape.size(); ++bits) {
    Shape smaller = shape;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (bits >> axis & 1) smaller[axis] = 1;
    }
    for (size_t first = 0; first <= shape.size(); ++first)
      shapes.emplace(smaller.begin() + first, smaller.end());
  }
  return {shapes.begin(), shapes.end()};
}

}  // namespace cotangent
