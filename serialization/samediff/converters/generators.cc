// Ops that make arrays from a few numbers, or at random; and those that only stand for an effect.

#include "cotangent/ops/arrays/generators.h"

#include <algorithm>

#include "cotangent/ops/arrays/diagonals.h"
#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/arrays/sources.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/random/random.h"
#include "cotangent/ops/reductions/extremes.h"
#include "cotangent/ops/rules/type_rules.h"
#include "cotangent/serialization/samediff/converters/converter.h"

namespace cotangent::samediff {
namespace {

SDVariable Fill(const OpCall& op) {
  if (!op.has_input(1)) return Full(op.graph(), op.AsDims(0), op.Float(0), op.dtype());
  return BroadcastTo(Reshape(op.input(1), {}), op.AsDims(0));
}

SDVariable FullAs(const OpCall& op, double value) {
  return Full(op.graph(), op.input().shape(), value, op.dtype());
}

// A stop; a start and a stop; or those and a step. They are inputs, iArgs or tArgs.
SDVariable Progression(const OpCall& op) {
  if (!op.has_input(0) && !op.has_int(0)) {
    const bool has_start = op.node().floats.size() > 1;
    return Arange(op.graph(), has_start ? op.Float(0) : 0, op.Float(has_start), op.Float(2, 1),
                  op.dtype());
  }
  Dims bounds = op.has_input(0) ? Dims() : op.Ints();
  for (int i = 0; i < op.input_count() && op.Known(i); ++i) bounds.push_back(op.AsDim(i));
  if (std::ssize(bounds) < op.input_count()) {
    Variables given = Promoted(op.inputs());
    for (SDVariable& bound : given) bound = Reshape(bound, {});
    if (given.size() == 1) return Arange(ZerosLike(given[0]), given[0], 1);
    return Arange(given[0], given[1], given.size() > 2 ? given[2] : OnesLike(given[0]));
  }
  if (bounds.size() == 1) bounds.insert(bounds.begin(), 0);
  const Dim step = bounds.size() > 2 ? bounds[2] : 1;
  if (step == 0) Fail(ErrorCode::kInvalidArgument, "its step is 0.");
  const SDVariable counting = Arange(op.graph(), MaxDim(0 - (bounds[0] - bounds[1]) / step, 0));
  return bounds[0] == 0 && step == 1 ? counting : bounds[0] + counting * step;
}

// The first bArg is false if a step is given in the place of the last value.
SDVariable EvenlySpaced(const OpCall& op) {
  const SDVariable first = op.RealOrFloat(0, 0);
  const Dim count = op.has_input(2) || op.has_int(0) ? op.DimOrInt(2, 0)
                                                     : Dim(Product(op.PropertyDims("length")));
  if (op.Bool(0, true)) return Linspace(first, op.RealOrFloat(1, 1), count);
  return first + op.RealOrFloat(1, 1) * Arange(op.graph(), count, first.dtype());
}

// Perhaps an order, then the rows, the columns and the sizes of a batch.
SDVariable IdentityMatrices(const OpCall& op) {
  Dims sizes = op.has_input(0) ? Dims() : op.Ints(op.Int(0) < 0 ? 1 : 0);
  for (int i = 0; i < op.input_count(); ++i) {
    for (const Dim& size : op.AsDims(i)) sizes.push_back(size);
  }
  if (sizes.empty()) Fail(ErrorCode::kCorruptData, "it has no size.");
  if (sizes.size() == 1) sizes.push_back(sizes[0]);
  const SDVariable eye = Eye(op.graph(), sizes[0], {.columns = sizes[1], .dtype = op.dtype()});
  std::rotate(sizes.begin(), sizes.begin() + 2, sizes.end());
  return BroadcastTo(eye, sizes);
}

// As in C++, the least float is the least that is positive and normal.
SDVariable LimitOfType(const OpCall& op) {
  const DataType dtype = TypeWithCode(op.Int(0));
  if (op.Int(1) != 0) return HighestValue(op.graph(), dtype);
  if (!IsFloat(dtype)) return LowestValue(op.graph(), dtype);
  const double least = dtype == DataType::kFloat64   ? 0x1p-1022
                       : dtype == DataType::kFloat16 ? 0x1p-14
                                                     : 0x1p-126;
  return Full(op.graph(), {}, least, dtype);
}

// A legacy op has its shape as a property, and a custom one as its first input.
Dims ShapeToDraw(const OpCall& op) {
  return op.has_input(0) ? op.AsDims(0) : op.PropertyDims("shape");
}

template <SDVariable (*kDraw)(Graph&, const Dims&, const Operand&, const Operand&, DataType)>
SDVariable Draw(const OpCall& op) {
  return kDraw(op.graph(), ShapeToDraw(op), op.RealOrFloat(1, 0, 0), op.RealOrFloat(2, 1, 1),
               op.float_type());
}

SDVariable Chance(const OpCall& op, const Dims& shape, double probability) {
  return RandomBernoulli(op.graph(), shape, probability, DataType::kBool);
}

// SameDiff gives the probability of keeping an element, and drops whether it is training or not.
SDVariable Drop(const OpCall& op, double keep, bool rescale) {
  const SDVariable x = op.real();
  return Select(Chance(op, x.shape(), keep), rescale ? x / keep : x, 0);
}

// The first bArg says that the tArg is the probability of dropping. The mask is a second output.
Variables DropWithMask(const OpCall& op) {
  const double keep = op.Bool(0) ? 1 - op.Float(0) : op.Float(0);
  const SDVariable mask = Chance(op, op.has_input(1) ? op.AsDims(1) : op.input().shape(), keep);
  return {Select(mask, op.real(), 0), mask};
}

// The tArgs are the probability of keeping, a scale, an offset and the value of what is dropped.
SDVariable AlphaDrop(const OpCall& op) {
  const SDVariable kept =
      Select(Chance(op, op.input().shape(), op.Float(0)), op.real(), op.Float(3));
  return op.Float(1) * kept + op.Float(2);
}

SDVariable Assertion(const OpCall& op) {
  return Check(op.truth(), op.truth(),
               "the assertion " + Quoted(op.node().name) + " does not hold.");
}

}  // namespace

Converters GeneratorConverters() {
  return {
      {"fill", Fill},
      {"create", [](const OpCall& op) { return Full(op.graph(), op.AsDims(0), 0, op.dtype()); }},
      {"zeros_as zeroslike", [](const OpCall& op) { return FullAs(op, 0); }},
      {"ones_as oneslike TransformSame:2", [](const OpCall& op) { return FullAs(op, 1); }},
      {"fill_as", [](const OpCall& op) { return FullAs(op, op.Float(0)); }},
      {"range", Progression},
      {"lin_space Random:4", EvenlySpaced},
      {"eye", IdentityMatrices},
      {"tri",
       [](const OpCall& op) {
         return Tri(op.graph(), op.Int(0),
                    {.columns = op.Int(1, op.Int(0)), .offset = op.Int(2, 0), .dtype = op.dtype()});
       }},
      {"min_max_datatype", LimitOfType},

      {"randomuniform Random:0", Draw<RandomUniform>},
      {"random_normal Random:6", Draw<RandomNormal>},
      {"Random:10", Draw<RandomLogNormal>},
      {"Random:11", Draw<RandomTruncatedNormal>},
      {"random_bernoulli Random:7",
       [](const OpCall& op) { return Chance(op, ShapeToDraw(op), op.Float(0)); }},
      {"Random:8 Random:9",
       [](const OpCall& op) {
         const auto trials = NDArray::Scalar(op.Float(0)).Item<int64_t>();
         return RandomBinomial(op.graph(), ShapeToDraw(op), trials, op.Float(1), op.float_type());
       }},
      {"random_exponential Random:13 Random:14",
       [](const OpCall& op) {
         return RandomExponential(op.graph(), ShapeToDraw(op), op.Float(0), op.float_type());
       }},
      {"random_crop",
       [](const OpCall& op) { return RandomCrop(op.input(), op.AsDims(1, op.input().rank())); }},
      {"dropout", DropWithMask},
      {"Random:1",
       [](const OpCall& op) { return Drop(op, op.Float(0, op.Property("p", 1)), false); }},
      {"Random:2",
       [](const OpCall& op) { return Drop(op, op.Float(0, op.Property("p", 1)), true); }},
      {"Random:3",
       [](const OpCall& op) {
         return Select(Chance(op, op.input().shape(), op.Float(0)), op.real(1), op.real());
       }},
      {"Random:12", AlphaDrop},

      {"noop", [](const OpCall& op) { return Full(op.graph(), {}, 0, DataType::kBool); }},
      {"Assert", Assertion},
      {"check_numerics",
       [](const OpCall& op) {
         return Check(op.real(), IsFinite(op.real()),
                      Quoted(op.input().name()) + " holds NaN or infinity.");
       }},
  };
}

}  // namespace cotangent::samediff
