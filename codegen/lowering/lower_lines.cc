// Ops that walk along each line of an array: extremes, running sums, sorting and the Fourier
// transform.

#include <utility>

#include "cotangent/codegen/lowering/lowering.h"
#include "cotangent/codegen/printing/arithmetic.h"
#include "cotangent/codegen/printing/spelling.h"
#include "cotangent/compiler/op_layouts.h"
#include "cotangent/core/lists.h"
#include "cotangent/graph/op_handles.h"

namespace cotangent::codegen {
namespace {

using enum ScalarOp;

constexpr Helper kPrecedes = {"precedes", R"(
/* NaN is above every number, and equal elements keep their order. */
static inline bool $N(const $T* x, ptrdiff_t stride, bool descending, int64_t i, int64_t j) {
  const $T a = x[i * stride], b = x[j * stride];
  const bool is_nan_a = !(a < 1 || a >= 1), is_nan_b = !(b < 1 || b >= 1);
  if (a < b || (is_nan_b && !is_nan_a)) return !descending;
  return b < a || (is_nan_a && !is_nan_b) ? descending : i < j;
})"};

constexpr Helper kSort = {"sort", R"(
/* Heapsort of the positions of a line's elements. */
static void $N(const $T* x, ptrdiff_t stride, bool descending, ptrdiff_t count, int64_t* order) {
  for (ptrdiff_t i = 0; i < count; ++i) order[i] = i;
  for (ptrdiff_t start = count / 2, end = count; end > 1;) {
    const int64_t moved = start > 0 ? order[--start] : order[--end];
    if (end < count) order[end] = order[0];
    ptrdiff_t hole = start;
    for (ptrdiff_t child; (child = 2 * hole + 1) < end; hole = child) {
      if (child + 1 < end && $H(x, stride, descending, order[child], order[child + 1])) ++child;
      if (!$H(x, stride, descending, moved, order[child])) break;
      order[hole] = order[child];
    }
    order[hole] = moved;
  }
})",
                          &kPrecedes};

constexpr Helper kRoots = {"roots", R"(
static void $N(ptrdiff_t n, double sign, double* roots) {
  for (ptrdiff_t k = 0; k < n; ++k) {
    const double angle = 6.283185307179586 * (double)(2 * k > n ? k - n : k) / (double)n;
    roots[2 * k] = cos(angle);
    roots[2 * k + 1] = sign * sin(angle);
  }
})"};

constexpr Helper kTransform = {"transform", R"(
/* Stockham's transform of n pairs, with a pass for each prime factor. Returns x or y. */
static const double* $N(ptrdiff_t n, const double* roots, double* x, double* y) {
  for (ptrdiff_t done = 1, radix = 2; done < n; done *= radix) {
    while (n / done % radix != 0) ++radix;
    const ptrdiff_t rest = n / done / radix;
    for (ptrdiff_t k = 0; k < done * radix; ++k) {
      for (ptrdiff_t j = 0; j < rest; ++j) {
        double real = 0, imaginary = 0;
        for (ptrdiff_t q = 0, power = 0; q < radix; ++q, power = (power + k * rest) % n) {
          const double* term = x + 2 * ((k % done * radix + q) * rest + j);
          real += term[0] * roots[2 * power] - term[1] * roots[2 * power + 1];
          imaginary += term[0] * roots[2 * power + 1] + term[1] * roots[2 * power];
        }
        y[2 * (k * rest + j)] = real;
        y[2 * (k * rest + j) + 1] = imaginary;
      }
    }
    double* const newer = y;
    y = x;
    x = newer;
  }
  return x;
})"};

Array WithAxisLast(const Array& x, int axis) {
  return x.View(x.layout.Permuted(AxisLast(x.layout.rank(), axis)));
}

// All but the last axis.
Shape Lines(const Array& x) { return Part(x.layout.shape, 0, x.layout.rank() - 1); }

// The first NaN wins, or else the first element that none is better than.
void LowerExtreme(PlanBuilder& plan, const NodeView& op) {
  Routine routine(plan, op);
  const Array input = routine.Input(op);
  const Array x = input.View(input.layout.Permuted(ReducedAxesLast(op)));
  const Shape kept = Part(x.layout.shape, 0, x.layout.rank() - op.Ints("axes").size());
  const Array y = routine.Output(op).View(Layout::Dense(kept));
  const bool gives_position = op.IsOneOf({ops::kArgmax, ops::kArgmin});
  const char* const is_better =
      op.IsOneOf({ops::kMax, ops::kArgmax}) ? "value > best" : "value < best";
  routine.ForEach(kept, [&](const Position& outer) {
    routine.Line(ValueType(x.dtype), " best = ", x.At(outer), ";");
    if (gives_position) routine.Line("int64_t position = 0, seen = 0;");
    routine.ForEach(Part(x.layout.shape, kept.size()), [&](const Position& inner) {
      routine.Line("const ", ValueType(x.dtype), " value = ", x.At(Joined(outer, inner)), ";");
      routine.Open("if (", is_better,
                   IsFloat(x.dtype) ? " || (value != value && best == best))" : ")");
      routine.Line(gives_position ? "best = value, position = seen;" : "best = value;");
      routine.Close();
      if (gives_position) routine.Line("++seen;");
    });
    routine.Line(y.At(outer), gives_position ? " = position;" : " = best;");
  });
  std::move(routine).Finish();
}

// cumsum, cumprod and chain_scan. Floats are accumulated in float64, as in the executors.
void LowerRunning(PlanBuilder& plan, const NodeView& op) {
  Routine routine(plan, op);
  const int axis = NormalizeAxis(op.Get<Dim>("axis").value(), op.output().rank());
  const int64_t length = op.output().dim(axis).value();
  const auto along = [&](const Array& x) {
    const bool reverses = op.Get<bool>("reverse") && length > 0;
    return WithAxisLast(reverses ? x.View(x.layout.Sliced(axis, length - 1, length, -1)) : x, axis);
  };
  const Array x = along(routine.Input(op));
  const Array factors = op.Is(ops::kChainScan) ? along(routine.Input(op, 1)) : x;
  const Array y = along(routine.Output(op));
  const std::string wide = IsFloat(x.dtype) ? "double" : "uint64_t";
  const bool is_exclusive = op.Is(ops::kChainScan) || op.Get<bool>("exclusive");
  routine.ForEach(length == 0 ? Shape{0} : Lines(y), [&](const Position& line) {
    routine.Line(wide, " total = ", op.Is(ops::kCumprod) ? 1 : 0, ";");
    routine.ForEach({length}, [&](const Position& step) {
      const Position at = Joined(line, step);
      const std::string store = absl::StrCat(y.At(at), " = (", ValueType(y.dtype), ")total;");
      const std::string term = absl::StrCat("(", wide, ")", x.At(at));
      if (is_exclusive) routine.Line(store);
      if (op.Is(ops::kChainScan)) {
        routine.Line("total = total == 0 ? ", term, " : ", term, " + total * (double)",
                     factors.At(at), ";");
      } else {
        routine.Line(op.Is(ops::kCumprod) ? "total *= " : "total += ", term, ";");
      }
      if (!is_exclusive) routine.Line(store);
    });
  });
  std::move(routine).Finish();
}

void LowerArgsort(PlanBuilder& plan, const NodeView& op) {
  Routine routine(plan, op);
  const int axis = NormalizeAxis(op.Get<int64_t>("axis"), op.input().rank());
  const Array x = WithAxisLast(routine.Input(op), axis);
  const Array y = WithAxisLast(routine.Output(op), axis);
  const int64_t length = x.layout.shape.back();
  const Array order = routine.Temporary(DataType::kInt64, {length});
  routine.ForEach(y.layout.size() == 0 ? Shape{0} : Lines(y), [&](const Position& line) {
    routine.Line(routine.file().Use(kSort, x.dtype), "(&", x.At(line), ", ",
                 x.layout.strides.back(), op.Get<bool>("descending") ? ", true, " : ", false, ",
                 length, ", ", order.name, ");");
    routine.ForEach({y.layout.shape.back()}, [&](const Position& i) {
      routine.Line(y.At(Joined(line, i)), " = ", order.At(i), ";");
    });
  });
  std::move(routine).Finish();
}

void LowerFourierTransform(PlanBuilder& plan, const NodeView& op) {
  Routine routine(plan, op);
  const Array x = routine.Input(op);
  const Array y = routine.Output(op);
  if (y.layout.size() == 0) return std::move(routine).Finish();
  const Shape pairs = Part(y.layout.shape, y.layout.rank() - 2);
  const bool is_inverse = op.Get<bool>("inverse");
  const Array roots = routine.Temporary(DataType::kFloat64, pairs);
  const Array first = routine.Temporary(DataType::kFloat64, pairs);
  const Array second = routine.Temporary(DataType::kFloat64, pairs);
  SourceFile& file = routine.file();
  routine.Line(file.Use(kRoots), "(", pairs[0], is_inverse ? ", 1, " : ", -1, ", roots.name, ");");
  routine.ForEach(Part(y.layout.shape, 0, y.layout.rank() - 2), [&](const Position& line) {
    routine.ForEach(pairs, [&](const Position& i) {
      routine.Line(first.At(i), " = (double)", x.At(Joined(line, i)), ";");
    });
    routine.Line("const double* result = ", file.Use(kTransform), "(", pairs[0], ", ", roots.name,
                 ", ", first.name, ", ", second.name, ");");
    routine.ForEach(pairs, [&](const Position& i) {
      routine.Line(y.At(Joined(line, i)), " = (", ValueType(y.dtype), ")result[", first.Offset(i),
                   "];");
    });
  });
  std::move(routine).Finish();
}

}  // namespace

KernelRules LineRules() {
  return {
      Widening(ops::kMax, LowerExtreme),          Widening(ops::kMin, LowerExtreme),
      Widening(ops::kArgmax, LowerExtreme),       Widening(ops::kArgmin, LowerExtreme),
      Widening(ops::kCumsum, LowerRunning),       Widening(ops::kCumprod, LowerRunning),
      Widening(ops::kChainScan, LowerRunning),    Widening(ops::kArgsort, LowerArgsort),
      Widening(ops::kDft, LowerFourierTransform),
  };
}

}  // namespace cotangent::codegen
