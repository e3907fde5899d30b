// Factorisations and triangular solves, one matrix at a time. As in the executors, they compute in
// float64, and factor a matrix that is not finite into NaN.

#include <algorithm>
#include <functional>
#include <utility>

#include "absl/strings/str_join.h"
#include "cotangent/codegen/lowering/factorizations.h"
#include "cotangent/codegen/lowering/lowering.h"
#include "cotangent/codegen/printing/spelling.h"
#include "cotangent/core/lists.h"
#include "cotangent/graph/op_handles.h"

namespace cotangent::codegen {
namespace {

constexpr DataType kWide = DataType::kFloat64;

Shape BatchOf(const Array& x) { return Part(x.layout.shape, 0, x.layout.rank() - 2); }
Shape MatrixOf(const Array& x) { return Part(x.layout.shape, x.layout.rank() - 2); }

// Prints the call, and what follows from its failure. "has_factors" says whether the matrix is
// finite, and afterwards whether it was factored.
void PrintFactoring(Routine& routine, const NodeView& op, const std::string& call) {
  if (!op.Is(ops::kCholesky)) {
    routine.FailIf("has_factors && " + call, op, "the factorisation did not converge.");
  } else if (op.Get<bool>("throws")) {
    routine.FailIf("has_factors && " + call, op, "the matrix is not positive definite.");
  } else {
    routine.Line("has_factors = has_factors && !", call, ";");
  }
}

void LowerFactorization(const Helper& helper, PlanBuilder& plan, const NodeView& op) {
  Routine routine(plan, op);
  const Array x = routine.Input(op);
  const Shape batch = BatchOf(x);
  const Shape sizes = MatrixOf(x);
  const Array a = routine.Temporary(kWide, sizes);
  std::vector<std::string> arguments = {absl::StrCat(sizes[0]), absl::StrCat(sizes[1]), a.name};
  std::vector<std::pair<Array, Array>> results;
  for (int i = 0; i < op.output_count(); ++i) {
    const Array y = routine.Output(op, i);
    const int64_t count = ElementCount(Part(y.layout.shape, batch.size()));
    const Array wide = routine.Temporary(kWide, {count});
    results.emplace_back(wide, y.View(Layout::Dense(Joined(batch, {count}))));
    arguments.push_back(wide.name);
  }
  if (op.Is(ops::kSvd)) arguments.resize(6, "NULL");
  const int64_t side = std::ranges::min(sizes);
  const int64_t work = op.Is(ops::kSvd) ? side * (sizes[0] + sizes[1]) : side;
  arguments.push_back(routine.Temporary(kWide, {work}).name);

  routine.ForEach(batch, [&](const Position& which) {
    routine.Line("bool has_factors = ", side > 0 ? "true;" : "false;");
    routine.ForEach(sizes, [&](const Position& at) {
      routine.Line(a.At(at), " = (double)", x.At(Joined(which, at)), ";");
      routine.Line("has_factors = has_factors && isfinite(", a.At(at), ");");
    });
    PrintFactoring(routine, op,
                   routine.file().Use(helper) + "(" + absl::StrJoin(arguments, ", ") + ")");
    for (const auto& [wide, y] : results) {
      routine.ForEach(wide.layout.shape, [&](const Position& i) {
        const std::string otherwise = IsFloat(y.dtype) ? "NAN" : wide.Offset(i);
        routine.Line(y.At(Joined(which, i)), " = (", ValueType(y.dtype), ")(has_factors ? ",
                     wide.At(i), " : (double)", otherwise, ");");
      });
    }
  });
  std::move(routine).Finish();
}

// The views are turned so that the triangle is the lower one.
void LowerTriangularSolve(PlanBuilder& plan, const NodeView& op) {
  Routine routine(plan, op);
  Array a = routine.Input(op, 0);
  Array b = routine.Input(op, 1);
  Array y = routine.Output(op);
  if (y.layout.size() == 0) return std::move(routine).Finish();
  const int rows = y.layout.rank() - 2;
  const int64_t side = y.layout.shape[rows];
  a.layout = a.layout.BroadcastTo(Joined(BatchOf(y), {side, side}));
  b.layout = b.layout.BroadcastTo(y.layout.shape);
  if (op.Get<bool>("transpose")) std::swap(a.layout.strides[rows], a.layout.strides[rows + 1]);
  if (op.Get<bool>("lower") == op.Get<bool>("transpose")) {
    for (Array* x : {&a, &b, &y}) x->layout = x->layout.Sliced(rows, side - 1, side, -1);
    a.layout = a.layout.Sliced(rows + 1, side - 1, side, -1);
  }
  const Array solved = routine.Temporary(kWide, {side});
  const bool divides = !op.Get<bool>("unit_diagonal");
  routine.ForEach(Joined(BatchOf(y), {y.layout.shape.back()}), [&](Position which) {
    const std::string column = which.back();
    which.pop_back();
    const auto at = [&](const Array& x, const std::string& i, const std::string& j) {
      return x.At(Joined(which, {i, j}));
    };
    routine.Open("for (ptrdiff_t i = 0; i < ", side, "; ++i)");
    if (divides)
      routine.FailIf(at(a, "i", "i") + " == 0", op, "the matrix is singular: a pivot is 0.");
    routine.Line("double rest = (double)", at(b, "i", column), ";");
    routine.Line("for (ptrdiff_t k = 0; k < i; ++k) rest -= (double)", at(a, "i", "k"), " * ",
                 solved.At({"k"}), ";");
    routine.Line(solved.At({"i"}), " = rest", divides ? " / (double)" + at(a, "i", "i") : "", ";");
    routine.Line(at(y, "i", column), " = (", ValueType(y.dtype), ")", solved.At({"i"}), ";");
    routine.Close();
  });
  std::move(routine).Finish();
}

KernelRule Factoring(OpHandle op, const Helper& helper) {
  return Widening(op, std::bind_front(LowerFactorization, std::cref(helper)));
}

}  // namespace

KernelRules MatrixRules() {
  return {
      Factoring(ops::kCholesky, kCholeskyInC),
      Factoring(ops::kLu, kLuInC),
      Factoring(ops::kQr, kQrInC),
      Factoring(ops::kReflectionSigns, kReflectionSignsInC),
      Factoring(ops::kSymmetricEig, kSymmetricEigInC),
      Factoring(ops::kSvd, kSvdInC),
      Widening(ops::kTriangularSolve, LowerTriangularSolve),
  };
}

}  // namespace cotangent::codegen
