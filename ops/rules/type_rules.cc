#include "cotangent/ops/rules/type_rules.h"

#include <array>
#include <functional>
#include <numeric>

namespace cotangent {

void RequireType(const SDVariable& x, TypeClass allowed) {
  const DataType dtype = x.dtype();
  const bool numeric = IsFloat(dtype) || IsInteger(dtype);
  const std::array fits = {true,
                           numeric,
                           IsFloat(dtype),
                           IsInteger(dtype),
                           dtype == DataType::kBool,
                           dtype != DataType::kString};
  constexpr std::array kNames = {"", "numbers", "floats", "integers", "bools", "numbers or bools"};
  const auto index = static_cast<size_t>(allowed);
  if (!fits[index]) {
    Fail(ErrorCode::kTypeMismatch, "it needs ", kNames[index], ", but ", x, ".",
         dtype == DataType::kString ? "" : Text("\nConvert ", x.name(), " with Cast."));
  }
}

void RequireSameType(const SDVariable& a, const SDVariable& b) {
  if (a.dtype() != b.dtype()) {
    Fail(ErrorCode::kTypeMismatch, "the types differ: ", a, ", ", b,
         ".\nTypes never change silently: convert one with Cast.");
  }
}

void RequireFloats(const Variables& variables) {
  for (const SDVariable& x : variables) {
    RequireType(x, TypeClass::kFloat);
    RequireSameType(variables.front(), x);
  }
}

void RequireRank(const SDVariable& x, int least, int most, std::string_view layout) {
  if (x.rank() < least || x.rank() > most) {
    Fail(ErrorCode::kShapeMismatch, "it needs the axes ", layout, ", but ", x,
         ".\nAdd or remove axes with ExpandDims or Reshape.");
  }
}

void RequireShape(const SDVariable& x, const Dims& shape, std::string_view role) {
  if (!MayBeEqual(x.shape(), shape)) {
    Fail(ErrorCode::kShapeMismatch, role, " must have the shape ", Bracketed(shape), ", but ", x,
         ".");
  }
}

void RequireAtLeast(const Dims& dims, int64_t least, std::string_view what) {
  for (const Dim& dim : dims) {
    if (dim.is_constant() && dim.value() < least) {
      Fail(ErrorCode::kInvalidArgument, what, " must be ", least, " or more, not ", Bracketed(dims),
           ".");
    }
  }
}

void RequirePads(const SDVariable& x, const Dims& before, const Dims& after) {
  for (const Dims& pads : {before, after}) {
    if (std::ssize(pads) != x.rank()) {
      Fail(ErrorCode::kShapeMismatch, Bracketed(pads), " needs one entry for each axis, but ", x,
           ".");
    }
    RequireAtLeast(pads, 0, "the pads");
  }
}

int AxisOf(const Input& x, int64_t axis, const OpDescriptor& op) {
  return BeforeNode(op, x.location(), [&] { return NormalizeAxis(axis, x.rank()); });
}

std::optional<Dims> BroadcastShapes(const Dims& a, const Dims& b) {
  if (a.size() < b.size()) return BroadcastShapes(b, a);
  Dims shape = a;
  auto size = shape.end() - std::ssize(b);
  for (const Dim& other : b) {
    if (size->is_constant() && other.is_constant() && *size != other && *size != 1 && other != 1) {
      return std::nullopt;
    }
    *size = BroadcastDim(*size, other);
    ++size;
  }
  return shape;
}

Dim Product(const Dims& dims) {
  return std::accumulate(dims.begin(), dims.end(), Dim(1), std::multiplies<>());
}

Dim Better(const Dim& a, const Dim& b) { return b.is_constant() ? b : a; }

Dim FromStart(const Dim& position, const Dim& size) {
  return position + IsNegative(position) * size;
}

Dims MarkAxes(const Dims& axes, int rank) {
  Dims marks(rank);
  for (const Dim& axis : axes) {
    const Dim at = axis.is_constant() ? NormalizeAxis(axis.value(), rank) : FromStart(axis, rank);
    for (int i = 0; i < rank; ++i) marks[i] = marks[i] + IsEqual(at, i);
  }
  if (std::ssize(axes) > rank || std::ranges::find(marks, Dim(2)) != marks.end() ||
      (AllConstant(marks) && std::ranges::count(marks, Dim(1)) != std::ssize(axes))) {
    Fail(ErrorCode::kInvalidArgument, "the axes ", Bracketed(axes), " name one of the ", rank,
         " axes twice.");
  }
  return marks;
}

Dims ReducedShape(const Dims& shape, const Dims& axes, bool keep_dims) {
  const Dims marks = MarkAxes(axes, static_cast<int>(shape.size()));
  Dims reduced(keep_dims ? shape.size() : shape.size() - axes.size());
  Dim kept = 0;
  for (size_t i = 0; i < shape.size(); ++i) {
    if (keep_dims) {
      reduced[i] = Choose(marks[i], 1, shape[i]);
      continue;
    }
    for (size_t j = 0; j < reduced.size(); ++j) {
      reduced[j] = reduced[j] + Choose(marks[i], 0, Choose(IsEqual(kept, j), shape[i], 0));
    }
    kept = kept + 1 - marks[i];
  }
  return reduced;
}

Dim Pick(const Dims& list, const Dim& index) {
  Dim picked = 0;
  for (size_t i = 0; i < list.size(); ++i) picked = picked + Choose(IsEqual(index, i), list[i], 0);
  return picked;
}

Dims SizesAlong(const SDVariable& x, Dims axes) {
  MarkAxes(axes, x.rank());
  for (Dim& axis : axes) axis = Pick(x.shape(), FromStart(axis, x.rank()));
  return axes;
}

}  // namespace cotangent
