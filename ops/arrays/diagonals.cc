#include "cotangent/ops/arrays/diagonals.h"

#include <string>
#include <string_view>
#include <utility>

#include "cotangent/core/lists.h"
#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/indexing/gather.h"
#include "cotangent/ops/indexing/index_rules.h"
#include "cotangent/ops/indexing/slicing.h"
#include "cotangent/ops/rules/internal_ops.h"
#include "cotangent/ops/rules/type_rules.h"

namespace cotangent {
namespace {

const auto& kOffset = *new std::vector<AttributeSpec>{{"offset", AttributeType::kDim}};

// The elements of a matrix, to be compared with one of its diagonals.
class Cells {
 public:
  Cells(Ir& ir, Dim rows, Dim columns)
      : ir_(ir), rows_(std::move(rows)), columns_(std::move(columns)) {}

  static Cells Of(const SDVariable& x) {
    RequireRank(x, 2, Arity::kAny, "[..., rows, columns]");
    return {x.ir(), x.dim(-2), x.dim(-1)};
  }

  SDVariable On(const Dim& offset) const { return Equal(Iota(ir_, columns_), Crossings(offset)); }
  SDVariable UpTo(const Dim& offset) const { return Iota(ir_, columns_) <= Crossings(offset); }
  SDVariable From(const Dim& offset) const { return Iota(ir_, columns_) >= Crossings(offset); }

  // Where a diagonal starts, and how many elements it has.
  Dim FirstRow(const Dim& offset) const { return Within(0 - offset, rows_); }
  Dim FirstColumn(const Dim& offset) const { return Within(offset, columns_); }
  Dim Length(const Dim& offset) const {
    return MinDim(rows_ - FirstRow(offset), columns_ - FirstColumn(offset));
  }

 private:
  static Dim Within(const Dim& position, const Dim& size) {
    const Dim positive = MaxDim(position, 0);
    return positive == 0 ? positive : MinDim(positive, size);
  }

  // [rows, 1]: the column in which the diagonal crosses each row. One that misses the matrix is
  // moved next to it, so that no sum overflows.
  SDVariable Crossings(const Dim& offset) const {
    return LaidAlong(Iota(ir_, rows_) + (FirstColumn(offset) - FirstRow(offset)), 0, 2);
  }

  Ir& ir_;
  Dim rows_;
  Dim columns_;
};

SDVariable Masked(const SDVariable& kept, const SDVariable& x) {
  return Select(kept, x, Full(x.ir(), {x.dtype(), {}}, 0));
}

const OpDescriptor& PatternOp(std::string name, std::string summary,
                              SDVariable (Cells::*pattern)(const Dim&) const) {
  return RegisterOp({
      .name = std::move(name),
      .summary = std::move(summary),
      .operands = {0},
      .attributes = {{"rows", AttributeType::kDim},
                     {"columns", AttributeType::kDim},
                     {"offset", AttributeType::kDim},
                     {"dtype", AttributeType::kDataType}},
      .decompose = [pattern](const NodeView& op, const Variables&) -> Variables {
        const Cells cells(op.ir(), CheckedSize(op.Get<Dim>("rows"), "the number of rows"),
                          CheckedSize(op.Get<Dim>("columns"), "the number of columns"));
        return {Cast((cells.*pattern)(op.Get<Dim>("offset")), op.Get<DataType>("dtype"))};
      },
      .differentiable = false,
  });
}

const OpDescriptor& kEye = PatternOp("eye", "A matrix with ones on a diagonal.", &Cells::On);
const OpDescriptor& kTri =
    PatternOp("tri", "A matrix with ones on a diagonal and below it.", &Cells::UpTo);

const OpDescriptor& kTriu = RegisterOp({
    .name = "triu",
    .summary = "Matrices with zeros below a diagonal.",
    .attributes = kOffset,
    .decompose = [](const NodeView& op, const Variables& x) -> Variables {
      return {Masked(Cells::Of(x[0]).From(op.Get<Dim>("offset")), x[0])};
    },
});

const OpDescriptor& kTril = RegisterOp({
    .name = "tril",
    .summary = "Matrices with zeros above a diagonal.",
    .attributes = kOffset,
    .decompose = [](const NodeView& op, const Variables& x) -> Variables {
      return {Masked(Cells::Of(x[0]).UpTo(op.Get<Dim>("offset")), x[0])};
    },
});

const OpDescriptor& kBandPart = RegisterOp({
    .name = "band_part",
    .summary = "Matrices with zeros outside a band around the main diagonal.",
    .attributes = {{"below", AttributeType::kDim}, {"above", AttributeType::kDim}},
    .decompose = [](const NodeView& op, const Variables& x) -> Variables {
      const Cells cells = Cells::Of(x[0]);
      const auto width = [&](std::string_view side, const Dim& all) {
        return Choose(IsNegative(op.Get<Dim>(side)), all, op.Get<Dim>(side));
      };
      return {Masked(And(cells.From(0 - width("below", x[0].dim(-2))),
                         cells.UpTo(width("above", x[0].dim(-1)))),
                     x[0])};
    },
});

const OpDescriptor& kDiagPart = RegisterOp({
    .name = "diag_part",
    .summary = "One diagonal of each matrix.",
    .attributes = kOffset,
    .decompose = [](const NodeView& op, const Variables& x) -> Variables {
      const Cells cells = Cells::Of(x[0]);
      const Dim& offset = op.Get<Dim>("offset");
      const Dim columns = x[0].dim(-1);
      const SDVariable positions = Iota(op.ir(), cells.Length(offset)) * (columns + 1) +
                                   (cells.FirstRow(offset) * columns + cells.FirstColumn(offset));
      return {Gather(MergeAxes(x[0], x[0].rank() - 2, 2), positions, -1)};
    },
});

Variables ReplaceDiagonal(const NodeView& op, const Variables& in) {
  const SDVariable& x = in[0];
  const Cells cells = Cells::Of(x);
  const Dim& offset = op.Get<Dim>("offset");
  const Dims batch = Part(x.shape(), 0, x.rank() - 2);
  const Dim first = cells.FirstColumn(offset);
  const Dim length = cells.Length(offset);
  RequireSameType(x, in[1]);
  // One row, with each element of the diagonal in its column, serves all rows.
  const Dims none(batch.size(), 0);
  const SDVariable row = Pad(BroadcastTo(in[1], Joined(batch, {length})), Joined(none, {first}),
                             Joined(none, {x.dim(-1) - first - length}));
  return {Select(cells.On(offset), ExpandDims(row, {-2}), x)};
}

const OpDescriptor& kSetDiag = RegisterOp({
    .name = "set_diag",
    .summary = "Matrices with one diagonal replaced.",
    .operands = {2},
    .attributes = kOffset,
    .decompose = ReplaceDiagonal,
});

const OpDescriptor& kDiag = RegisterOp({
    .name = "diag",
    .summary = "Square matrices of zeros, with the given vectors on a diagonal.",
    .attributes = kOffset,
    .decompose = [](const NodeView& op, const Variables& x) -> Variables {
      RequireRank(x[0], 1, Arity::kAny, "[..., diagonal]");
      const Dim& offset = op.Get<Dim>("offset");
      const Dims none(x[0].rank() - 1, 0);
      const SDVariable row =
          Pad(x[0], Joined(none, {MaxDim(offset, 0)}), Joined(none, {MaxDim(0 - offset, 0)}));
      return {Masked(Cells(op.ir(), row.dim(-1), row.dim(-1)).On(offset), ExpandDims(row, {-2}))};
    },
});

SDVariable AddPattern(const OpDescriptor& op, Ir& ir, const Dim& rows, const EyeOptions& options) {
  const Attributes attributes = {{"rows", rows},
                                 {"columns", options.columns.value_or(rows)},
                                 {"offset", options.offset},
                                 {"dtype", options.dtype}};
  return ir.AddNode({&op, {}, attributes}).front();
}

}  // namespace

SDVariable Eye(Ir& ir, const Dim& rows, const EyeOptions& options) {
  return AddPattern(kEye, ir, rows, options);
}

SDVariable Tri(Ir& ir, const Dim& rows, const EyeOptions& options) {
  return AddPattern(kTri, ir, rows, options);
}

SDVariable Eye(Graph& graph, const Dim& rows, const EyeOptions& options) {
  return Eye(graph.ir(), rows, options);
}

SDVariable Tri(Graph& graph, const Dim& rows, const EyeOptions& options) {
  return Tri(graph.ir(), rows, options);
}

SDVariable Diag(const Input& x, const Dim& offset) {
  return Apply(kDiag, {x}, {{"offset", offset}});
}

SDVariable DiagPart(const Input& x, const Dim& offset) {
  return Apply(kDiagPart, {x}, {{"offset", offset}});
}

SDVariable SetDiag(const Input& x, const Input& diagonal, const Dim& offset) {
  return Apply(kSetDiag, {x, diagonal}, {{"offset", offset}});
}

SDVariable Triu(const Input& x, const Dim& offset) {
  return Apply(kTriu, {x}, {{"offset", offset}});
}

SDVariable Tril(const Input& x, const Dim& offset) {
  return Apply(kTril, {x}, {{"offset", offset}});
}

SDVariable BandPart(const Input& x, const Dim& below, const Dim& above) {
  return Apply(kBandPart, {x}, {{"below", below}, {"above", above}});
}

}  // namespace cotangent
