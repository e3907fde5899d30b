// Finds the pattern, colours it, takes one directional derivative for each colour as a batch, and
// gathers the entries from those.

#include "cotangent/sparsity/sparse_derivatives.h"

#include <algorithm>
#include <iterator>
#include <ranges>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_join.h"
#include "cotangent/autodiff/derivation.h"
#include "cotangent/autodiff/gradients.h"
#include "cotangent/autodiff/vectorize.h"
#include "cotangent/core/lists.h"
#include "cotangent/core/message.h"
#include "cotangent/core/workspace.h"
#include "cotangent/graph/op_handles.h"
#include "cotangent/graph/passes/dependencies.h"
#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/indexing/gather.h"
#include "cotangent/ops/indexing/index_rules.h"
#include "cotangent/ops/indexing/slicing.h"
#include "cotangent/ops/rules/internal_ops.h"
#include "cotangent/sparsity/block.h"
#include "cotangent/sparsity/colouring.h"

namespace cotangent {
namespace {

using sparsity::Adjacency;
using sparsity::Colouring;

int64_t CountOf(const SDVariable& x) { return ElementCount(ToShape(x.shape())); }

void CheckSizes(const Variables& list, std::string_view role) {
  if (list.empty()) Fail(ErrorCode::kInvalidArgument, "a sparse derivative needs ", role, ".");
  int64_t count = 0;
  for (const SDVariable& x : list) {
    if (!AllConstant(x.shape())) {
      Fail(ErrorCode::kShapeMismatch, "a sparsity pattern needs sizes that are numbers, but ", x,
           ".\nGive its placeholders fixed sizes, or state its shape with EnsureShape.");
    }
    count += CountOf(x);
    if (count > sparsity::kMostEntries) {
      Fail(ErrorCode::kLimitExceeded, "a sparse derivative has at most ", sparsity::kMostEntries,
           " rows and as many columns, but ", x, ".");
    }
  }
}

// The nodes behind `y` in any region around the current one, and those that define their symbols.
std::vector<NodeId> NodesToTrace(const Ir& ir, const std::vector<ValueId>& y) {
  std::vector<NodeId> nodes;
  std::ranges::set_union(NodesBehind(ir, y),
                         NodesInUse(ir, ir.region(ir.current_region()).nodes, y),
                         std::back_inserter(nodes));
  return nodes;
}

Adjacency FindPattern(const Variables& y, const Variables& x, SparseMatrix& matrix) {
  const Ir& ir = y.front().ir();
  Binding binding;
  sparsity::BlockSpec spec = {ir, NodesToTrace(ir, IdsOf(y)), {}, {}, IdsOf(y), binding, false};
  int32_t unknowns = 0;
  for (const SDVariable& unknown : x) {
    spec.unknowns.emplace_back(unknown.id(), unknowns);
    unknowns += static_cast<int32_t>(CountOf(unknown));
  }
  sparsity::Trace trace = {sparsity::IndexSets(unknowns)};
  std::vector<sparsity::Traced> results(y.size());
  std::vector<sparsity::Traced*> places;
  places.reserve(results.size());
  for (sparsity::Traced& result : results) places.push_back(&result);
  sparsity::Block(trace, spec).Run({}, places);

  std::vector<sparsity::SetId> rows;
  for (const sparsity::Traced& result : results) rows = Joined(std::move(rows), result.sets);
  matrix.dense_ops.assign(trace.dense_ops.begin(), trace.dense_ops.end());
  std::optional<Adjacency> pattern = trace.sets.Members(rows);
  if (!pattern) {
    Fail(ErrorCode::kLimitExceeded, "the pattern has more than ", sparsity::kMostEntries,
         " entries.",
         trace.dense_ops.empty()
             ? ""
             : " These ops count as dense: " + absl::StrJoin(trace.dense_ops, ", ") + ".",
         "\nMake a sum or a mean that couples everything an unknown of its own, or use Jvp and "
         "Vjp.");
  }
  return *std::move(pattern);
}

// Lists the entries for which `keeps(row, column)` holds. `rows_of` has the rows of each column.
template <typename Keeps>
SparsityPattern ListEntries(const Adjacency& rows_of, const Keeps& keeps) {
  SparsityPattern pattern = {rows_of.column_count, rows_of.row_count(), {}, {}, {0}};
  for (int32_t column = 0; column < rows_of.row_count(); ++column) {
    for (const int32_t row : rows_of[column]) {
      if (!keeps(row, column)) continue;
      pattern.rows.push_back(row);
      pattern.columns.push_back(column);
    }
    pattern.column_starts.push_back(std::ssize(pattern.rows));
  }
  return pattern;
}

// For each colour, an array like `x` with ones at the positions that have the colour. The compiler
// folds the elements of a constant into scalar code, but a large one would cost much memory.
SDVariable Seeds(const SDVariable& x, const std::vector<int32_t>& colours, int32_t count) {
  constexpr int64_t kMostConstantElements = 1 << 16;
  const Shape shape = ToShape(x.shape());
  if (count * std::ssize(colours) > kMostConstantElements) {
    const SDVariable each = LaidAlong(Arange(x.ir(), count, DataType::kInt32), 0, x.rank() + 1);
    return Cast(Equal(each, Literal(x.ir(), NDArray::From(shape, colours))), x.dtype());
  }
  std::vector<double> seeds(count * colours.size());
  for (size_t i = 0; i < colours.size(); ++i) {
    if (colours[i] != sparsity::kNoColour) seeds[colours[i] * colours.size() + i] = 1;
  }
  return Literal(x.ir(), NDArray::From(Joined({count}, shape), seeds).Cast(x.dtype()));
}

// The directional derivatives, side by side in one vector, and where each of their elements lies.
class Compressed {
 public:
  explicit Compressed(DataType dtype) : dtype_(dtype) {}

  // `derive` gives arrays like `results` for one set of seeds like `seeded`.
  void Add(const Variables& seeded, const Variables& results, const Colouring& colouring,
           const Backward::Function& derive) {
    std::vector<Place>& places = places_.emplace_back();
    if (colouring.count == 0) return;
    Variables seeds;
    int64_t first = 0;
    for (const SDVariable& x : seeded) {
      seeds.push_back(Seeds(x, Part(colouring.colours, first, CountOf(x)), colouring.count));
      first += CountOf(x);
    }
    const Variables derivatives = Vectorize(seeds, derive);
    for (size_t k = 0; k < results.size(); ++k) {
      const int64_t count = CountOf(results[k]);
      for (int64_t i = 0; i < count; ++i) places.push_back({size_ + i, count});
      parts_.push_back(As(Reshape(derivatives[k], {colouring.count * count}), dtype_));
      size_ += colouring.count * count;
    }
  }

  // Of that element of the derivative for that colour, in the set that was added as number `mode`.
  int64_t PositionOf(int mode, int64_t element, int32_t colour) const {
    const auto [first, stride] = places_[mode][element];
    return first + colour * stride;
  }

  SDVariable At(Ir& ir, const std::vector<int64_t>& positions) const {
    if (positions.empty()) return Full(ir, {dtype_, {0}}, 0);
    const NDArray indices = NDArray::From({std::ssize(positions)}, positions);
    return Gather(parts_.size() == 1 ? parts_[0] : Concat(parts_, 0),
                  Literal(ir, size_ <= INT32_MAX ? indices.Cast(DataType::kInt32) : indices));
  }

 private:
  struct Place {
    int64_t first;
    int64_t stride;
  };

  DataType dtype_;
  Variables parts_;
  int64_t size_ = 0;
  std::vector<std::vector<Place>> places_;
};

DataType WidestTypeOf(const Variables& list) {
  return std::ranges::max(list, {}, [](const SDVariable& x) { return SizeOf(x.dtype()); }).dtype();
}

// The entries of a Jacobian by columns, or else entry k at `order[k]`. `rows_of` is the transpose
// of its pattern.
SDVariable EntriesOf(const Variables& y, const Variables& x, const Adjacency& rows_of,
                     const sparsity::JacobianColouring& colouring,
                     const std::vector<int64_t>& order = {}) {
  Compressed compressed(WidestTypeOf(y));
  compressed.Add(x, y, colouring.columns, [&](const Variables& seeds) { return Jvp(y, x, seeds); });
  compressed.Add(y, x, colouring.rows, [&](const Variables& seeds) { return Vjp(y, seeds, x); });
  std::vector<int64_t> positions(rows_of.columns.size());
  int64_t k = 0;
  for (int32_t column = 0; column < rows_of.row_count(); ++column) {
    for (const int32_t row : rows_of[column]) {
      positions[order.empty() ? k : order[k]] =
          colouring.IsForward(row, column)
              ? compressed.PositionOf(0, row, colouring.columns.colours[column])
              : compressed.PositionOf(1, column, colouring.rows.colours[row]);
      ++k;
    }
  }
  return compressed.At(y.front().ir(), positions);
}

// The slices and reshapes of `x` through which alone `y` depends on it, if they are few. In the
// place of a variable that an op other than those reads, that is the variable itself.
Variables ViewsOf(const Variables& x, const Variables& y) {
  constexpr size_t kMostViews = 16;
  const Ir& ir = y.front().ir();
  absl::flat_hash_map<ValueId, std::vector<ValueId>> views;
  absl::flat_hash_set<ValueId> read_otherwise;
  for (const SDVariable& result : y) read_otherwise.insert(result.id());
  for (const NodeId id : NodesBehind(ir, IdsOf(y))) {
    const NodeView op(ir, ir.node(id));
    if (op.IsOneOf(
            {ops::kSlice, ops::kReshape, ops::kSqueeze, ops::kExpandDims, ops::kTranspose}) &&
        sparsity::IsStatic(op)) {
      views[op.input().id()].push_back(op.output().id());
    } else {
      read_otherwise.insert(op.node().inputs.begin(), op.node().inputs.end());
    }
  }
  std::vector<ValueId> last;
  for (std::vector<ValueId> pending = IdsOf(x); !pending.empty();) {
    const ValueId id = pending.back();
    pending.pop_back();
    if (read_otherwise.contains(id)) {
      last.push_back(id);
    } else {
      pending = Joined(std::move(pending), views[id]);
    }
  }
  std::ranges::sort(last);
  return last.empty() || last.size() > kMostViews ? x : ir.Handles(last);
}

// In multiple shooting a state is read twice, as the start of one interval and as the end of
// another. Its colour then has to alternate along the horizon. With each view as unknowns of its
// own, every interval gets the same seeds and often fewer, and the views' entries are added up.
// Invalid if that takes more directions than `matrix` has.
SDVariable EntriesThroughViews(const Variables& y, const Variables& x, SparseMatrix& matrix) {
  const Variables views = ViewsOf(x, y);
  if (IdsOf(views) == IdsOf(x)) return {};
  SparseMatrix unused;
  const Adjacency sources = FindPattern(views, x, unused);
  if (std::ranges::any_of(std::views::iota(0, sources.row_count()),
                          [&](int32_t i) { return sources[i].size() != 1; }))
    return {};
  const Adjacency pattern = FindPattern(y, views, unused);
  const sparsity::JacobianColouring colouring = sparsity::ColourJacobian(pattern);
  if (colouring.columns.count + colouring.rows.count >
      matrix.forward_directions + matrix.reverse_directions)
    return {};
  matrix.forward_directions = colouring.columns.count;
  matrix.reverse_directions = colouring.rows.count;

  const Adjacency rows_of = pattern.Transposed();
  const std::vector<int64_t>& rows = matrix.pattern.rows;
  const std::vector<int64_t>& starts = matrix.pattern.column_starts;
  std::vector<int64_t> targets;
  for (int32_t element = 0; element < rows_of.row_count(); ++element) {
    const int32_t column = sources[element][0];
    for (const int32_t row : rows_of[element]) {
      targets.push_back(
          std::lower_bound(rows.begin() + starts[column], rows.begin() + starts[column + 1], row) -
          rows.begin());
    }
  }
  if (targets.size() == rows.size()) return EntriesOf(y, views, rows_of, colouring, targets);
  const SDVariable places = Literal(y.front().ir(), NDArray::From({std::ssize(targets)}, targets));
  return ScatterAdd(EntriesOf(y, views, rows_of, colouring), places, std::ssize(rows));
}

SDVariable JacobianValues(const Variables& y, const Variables& x, SparseMatrix& matrix) {
  const Adjacency pattern = FindPattern(y, x, matrix);
  const Adjacency rows_of = pattern.Transposed();
  const sparsity::JacobianColouring colouring = sparsity::ColourJacobian(pattern);
  matrix.pattern = ListEntries(rows_of, [](int32_t, int32_t) { return true; });
  matrix.forward_directions = colouring.columns.count;
  matrix.reverse_directions = colouring.rows.count;
  const SDVariable through_views = EntriesThroughViews(y, x, matrix);
  return through_views.valid() ? through_views : EntriesOf(y, x, rows_of, colouring);
}

SDVariable HessianValues(const SDVariable& loss, const Variables& x, bool lower,
                         SparseMatrix& matrix) {
  const Variables gradients = Gradients(loss, x);
  const Adjacency pattern = FindPattern(gradients, x, matrix).Symmetrized();
  const sparsity::HessianColouring colouring = sparsity::ColourHessian(pattern);
  matrix.pattern = ListEntries(
      pattern, [&](int32_t row, int32_t column) { return lower ? row >= column : row <= column; });
  matrix.forward_directions = colouring.columns.count;

  Compressed compressed(WidestTypeOf(x));
  compressed.Add(x, gradients, colouring.columns,
                 [&](const Variables& seeds) { return Jvp(gradients, x, seeds); });
  std::vector<int64_t> positions(matrix.pattern.rows.size());
  for (size_t k = 0; k < positions.size(); ++k) {
    auto row = static_cast<int32_t>(matrix.pattern.rows[k]);
    auto column = static_cast<int32_t>(matrix.pattern.columns[k]);
    if (!colouring.IsAlone(row, column)) std::swap(row, column);
    positions[k] = compressed.PositionOf(0, row, colouring.columns.colours[column]);
  }
  return compressed.At(loss.ir(), positions);
}

}  // namespace

SparseMatrix SparseJacobian(const Variables& y, const Variables& x) {
  CheckSizes(y, "something to differentiate");
  CheckSizes(x, "something to differentiate by");
  Ir& ir = y.front().ir();
  RequireDifferentiable(ir, Joined(y, x));
  const Workspace::Pause on_the_heap;
  SparseMatrix matrix;
  const auto build = [&] { return Variables{JacobianValues(y, x, matrix)}; };
  matrix.values = Derive(ir, "sparse_jacobian/", build).front();
  return matrix;
}

SparseMatrix SparseJacobian(const SDVariable& y, const SDVariable& x) {
  return SparseJacobian(Variables{y}, Variables{x});
}

SparseMatrix SparseJacobian(const SDVariable& y, const Variables& x) {
  return SparseJacobian(Variables{y}, x);
}

SparseMatrix SparseJacobian(const Variables& y, const SDVariable& x) {
  return SparseJacobian(y, Variables{x});
}

SparseMatrix SparseHessian(const SDVariable& loss, const Variables& x,
                           SparseHessianOptions options) {
  CheckSizes(x, "something to differentiate by");
  RequireDifferentiable(loss.ir(), Joined({loss}, x));
  const Workspace::Pause on_the_heap;
  SparseMatrix matrix;
  const auto build = [&] { return Variables{HessianValues(loss, x, options.lower, matrix)}; };
  matrix.values = Derive(loss.ir(), "sparse_hessian/", build).front();
  return matrix;
}

SparseMatrix SparseHessian(const SDVariable& loss, const SDVariable& x,
                           SparseHessianOptions options) {
  return SparseHessian(loss, Variables{x}, options);
}

}  // namespace cotangent
