#include "cotangent/training/rows/row_analysis.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "cotangent/autodiff/reverse.h"
#include "cotangent/autodiff/value_facts.h"
#include "cotangent/graph/op_handles.h"
#include "cotangent/graph/passes/cloner.h"
#include "cotangent/graph/passes/dependencies.h"
#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/rules/reduction_rules.h"

namespace cotangent {
namespace {

using enum RowRole::Kind;

RowRole Guess(RowRole::Kind kind = kMean) { return {.kind = kind, .is_guess = true}; }

bool HasOneElement(const SDVariable& x) {
  return std::ranges::all_of(x.shape(), [](const Dim& size) { return size == 1; });
}

bool IsProduct(std::string_view op) {
  return IsOneOf(op, {ops::kMul, ops::kChainMul, ops::kCotangentMul, ops::kMatmul, ops::kDiv});
}

bool OnlyRearranges(std::string_view op) {
  return IsOneOf(
      op, {ops::kIdentity, ops::kReshape, ops::kEnsureShape, ops::kSqueeze, ops::kExpandDims,
           ops::kFlatten, ops::kTranspose, ops::kBroadcastTo, ops::kCheck, ops::kSum, ops::kSumTo});
}

// An importer may keep a number as a variable that is not trained.
std::optional<double> NumberIn(SDVariable x) {
  if (const std::optional<double> constant = ConstantOf(x)) return constant;
  while (OnlyMovesElements(x.op())) x = x.inputs().front();
  const bool is_held = x.kind() == VariableKind::kVariable && !x.trainable() && HasOneElement(x);
  return is_held ? std::optional(x.value().Item()) : std::nullopt;
}

// In its first input.
bool IsLinear(const NodeView& op) {
  const std::string& name = op.descriptor().name;
  if (op.Is(ops::kCast))
    return IsFloat(op.output().dtype()) || op.output().dtype() == DataType::kInt64;
  return OnlyRearranges(name) ||
         op.IsOneOf({ops::kNeg, ops::kStopGradient, ops::kSlice, ops::kGather});
}

bool AreDividedAlike(const RowRole& a, const RowRole& b) {
  return a.count == b.count && a.divisor.valid() == b.divisor.valid() &&
         (!a.divisor.valid() || a.divisor.Is(b.divisor));
}

// Drops a constant factor, and the max(n, 1) that guards against an empty batch.
Dim Essential(const Dim& count) {
  std::vector<DimTerm> terms = DimExpression::Terms(count);
  if (terms.size() != 1 || DimExpression::Constant(count) != 0) return count;
  const DimAtom& first = *terms.front().factors.front();
  if (terms.front().factors.size() == 1 && first.function == DimFunction::kMax) {
    if (first.arguments[0] == 1) return Essential(first.arguments[1]);
    if (first.arguments[1] == 1) return Essential(first.arguments[0]);
  }
  terms.front().coefficient = 1;
  return DimExpression::Sum(0, std::move(terms));
}

// A norm's own is scaled by the greatest element, which hides that it is the root of a sum.
Variables PlainDecomposition(const NodeView& op) {
  const double p = op.Is(ops::kNorm) ? op.Get<double>("p") : 0;
  if (!(p > 0 && std::isfinite(p))) return Decompose(op, op.inputs());
  const SDVariable x = Cast(op.input(), std::max(op.input().dtype(), DataType::kFloat32));
  const SDVariable sum =
      Sum(p == 2 ? Square(x) : Pow(Abs(x), p), ReducedAxes(op), ReduceOptionsOf(op));
  return {p == 1 ? sum : Pow(sum, 1 / p)};
}

}  // namespace

RowAnalysis::RowAnalysis(const SDVariable& loss) : ir_(loss.ir()) {
  FindRows(loss);
  Analyze({loss});
}

void RowAnalysis::FindRows(const SDVariable& loss) {
  const std::array roots = {loss.id()};
  Dims first_sizes;
  for (const SDVariable& x : ir_.Handles(OuterValues(ir_, NodesBehind(ir_, roots), roots))) {
    if (x.kind() == VariableKind::kPlaceholder && x.rank() > 0) first_sizes.push_back(x.dim(0));
  }
  CollectSymbols(first_sizes, row_symbols_);
  const auto symbolic = std::ranges::find(first_sizes, false, &Dim::is_constant);
  if (symbolic != first_sizes.end()) {
    rows_ = *symbolic;
  } else if (!first_sizes.empty()) {
    rows_ = MaxDim(first_sizes.front(), 1);
  }
}

void RowAnalysis::Analyze(const Variables& values, NodeId first) {
  const std::vector<ValueId> ids = IdsOf(values);
  const std::vector<NodeId> nodes = NodesBehind(ir_, ids, first);
  for (const SDVariable& x : ir_.Handles(OuterValues(ir_, nodes, ids))) {
    const bool has_rows = x.kind() == VariableKind::kPlaceholder && x.rank() > 0 &&
                          (rows_.is_constant() || CountsRows(x.shape()));
    roles_.emplace(x.id(), RowRole{has_rows ? kRows : kFixed});
  }
  for (const NodeId id : nodes) {
    const Node& node = ir_.node(id);
    if (node.outputs.empty() || roles_.contains(node.outputs.front())) continue;
    // A size that is computed from the rows, such as the length of a selection, counts rows too.
    SymbolSet symbols;
    CollectSymbols(AttributeDims(node), symbols);
    for (const std::string& symbol : symbols) {
      if (!IsValueSymbol(symbol)) continue;
      const SDVariable source = ir_.Handle(ir_.FindSymbol(symbol)->value);
      if (!roles_.contains(source.id())) Analyze({source});
      if (Of(source).kind != kFixed) row_symbols_.insert(symbol);
    }
    Visit({ir_, node});
  }
}

void RowAnalysis::Visit(const NodeView& op) {
  const Variables inputs = op.inputs();
  const auto takes = [&](RowRole::Kind kind) {
    return std::ranges::count(inputs, kind, [&](const SDVariable& x) { return Of(x).kind; });
  };
  const bool is_fixed = takes(kFixed) == std::ssize(inputs);
  const auto keeps_rows = [&](const SDVariable& output) {
    return CountsRows(output.shape()) || (takes(kRows) > 0 && KeepsRows(op, output));
  };
  const Variables outputs = op.outputs();
  if (!is_fixed && std::ranges::none_of(outputs, keeps_rows) && VisitDecomposition(op)) return;

  for (const SDVariable& output : outputs) {
    RowRole role;
    if (keeps_rows(output)) {
      role = OfRowwiseOp(op);
    } else if (op.Is(ops::kDimValues) && CountsRows(op.Get<Dims>("dims"))) {
      const Dims& sizes = op.Get<Dims>("dims");
      role = sizes.size() == 1 ? RowRole{kSum, Essential(sizes.front())} : Guess();
    } else if (!is_fixed) {
      role = takes(kRows) > 0 ? OfReduction(op, output) : OfStatistics(op);
    }
    roles_.emplace(output.id(), std::move(role));
  }
}

bool RowAnalysis::VisitDecomposition(const NodeView& op) {
  const bool is_block = op.IsOneOf({ops::kCall, ops::kRecompute});
  if (!is_block && !(op.descriptor().decompose && op.descriptor().follows_decomposition()))
    return false;
  if (OnlyRearranges(op.descriptor().name)) return false;
  // The number that it divides by is no batch size, whatever it is a multiple of.
  if (op.Is(ops::kMean) && Of(op.input()).kind == kSum) return false;
  const NodeId first = ir_.node_count();
  const Variables inputs = op.inputs();
  const auto captures = inputs.begin() + op.node().operand_count;
  const Variables results =
      is_block ? InlineRegion(op, 0, {inputs.begin(), captures}, {captures, inputs.end()})
               : PlainDecomposition(op);
  open_decompositions_ += !is_block;
  Analyze(results, first);
  open_decompositions_ -= !is_block;
  for (int i = 0; i < op.output_count(); ++i)
    roles_.emplace(op.output(i).id(), i < std::ssize(results) ? Of(results[i]) : Guess());
  return true;
}

bool RowAnalysis::CountsRows(const Dims& dims) const {
  SymbolSet symbols;
  CollectSymbols(dims, symbols);
  return std::ranges::any_of(symbols,
                             [&](const auto& name) { return row_symbols_.contains(name); });
}

// With a fixed batch size.
bool RowAnalysis::KeepsRows(const NodeView& op, const SDVariable& output) const {
  if (!rows_.is_constant()) return false;
  const auto may_be_rows = [&](const Dim& size) {
    return size.is_constant() && size.value() % rows_.value() == 0;
  };
  if (op.attributes().contains("keep_dims") && op.attributes().contains("axes") &&
      op.input().rank() > 0 && may_be_rows(op.input().dim(0))) {
    const auto is_first = [&](const Dim& axis) { return axis == 0 || axis == -op.input().rank(); };
    if (std::ranges::any_of(op.Get<Dims>("axes"), is_first)) return false;
  }
  return std::ranges::any_of(output.shape(), may_be_rows);
}

bool RowAnalysis::GrowsWithBatch(const SDVariable& statistic) const {
  return IsFloat(statistic.dtype()) && (Of(statistic).kind == kSum || Of(statistic).has_sum);
}

// With a fixed batch size, a mean is a sum that is scaled by a number. In the user's own formula,
// halving is not taken for the mean of two rows.
bool RowAnalysis::DividesByFixedBatch(const NodeView& op, int scaled) const {
  if (!rows_.is_constant()) return false;
  const std::optional<double> number = NumberIn(op.input(1 - scaled));
  if (!number) return false;
  const bool divides = op.Is(ops::kDiv);
  if (rows_.value() <= 2 && !(divides && open_decompositions_ > 0)) return false;
  const double multiple = std::abs(divides ? *number : 1 / *number) / rows_.value();
  return multiple > 0.5 && std::abs(multiple - std::round(multiple)) < 1e-6 * multiple;
}

// Of a product or a quotient of which one side has rows, as if the result had them too.
RowRole RowAnalysis::OfProduct(const NodeView& op) const {
  const RowRole& second = Of(op.input(1));
  const int main = second.kind == kRows && (Of(op.input(0)).kind != kRows || second.is_divided());
  RowRole role = Of(op.input(main));
  const SDVariable factor = op.input(1 - main);
  const RowRole& other = Of(factor);
  const bool divides = op.Is(ops::kDiv);
  const bool is_divisor = divides && main == 0 && other.kind != kFixed && other.kind != kRows &&
                          !other.is_guess && IsFloat(factor.dtype()) && HasOneElement(factor);
  const bool is_statistic = is_divisor || GrowsWithBatch(factor);
  if (other.kind == kRows && other.is_guess) return Guess(kRows);
  if (divides && main == 1) return role.is_divided() || is_statistic ? Guess(kRows) : role;
  if (is_statistic) {
    if (!is_divisor || role.is_divided()) return GrowsWithBatch(factor) ? Guess(kRows) : role;
    if (other.kind == kSum && other.count) {
      role.count = other.count;
    } else {
      role.divisor = factor;
    }
  } else if (other.kind == kRows && other.is_divided()) {
    return Guess(kRows);
  } else if (!role.is_divided() && DividesByFixedBatch(op, main)) {
    role.count = rows_;
  }
  return role;
}

// A loss may be divided by its batch's size or weight before it is summed, so that is followed
// through linear ops. After any other, a sum of the result says nothing about a larger batch.
RowRole RowAnalysis::OfRowwiseOp(const NodeView& op) const {
  const std::string& name = op.descriptor().name;
  if (op.input_count() == 0) return {kRows};
  if (IsProduct(name) && (Of(op.input(0)).kind == kRows || Of(op.input(1)).kind == kRows))
    return OfProduct(op);
  if (IsLinear(op) && Of(op.input()).kind == kRows) return Of(op.input());
  if (op.IsOneOf({ops::kAdd, ops::kSub}) && Of(op.input(0)).kind == kRows &&
      Of(op.input(1)).kind == kRows && !Of(op.input(1)).is_guess &&
      AreDividedAlike(Of(op.input(0)), Of(op.input(1)))) {
    return Of(op.input());
  }
  if (op.Is(ops::kSelect)) {
    for (const int kept : {1, 2}) {
      const RowRole& role = Of(op.input(kept));
      if (role.kind == kRows && ConstantOf(op.input(3 - kept)) == 0) return role;
    }
  }
  const auto depends_on_batch_size = [&](const SDVariable& x) {
    const RowRole& role = Of(x);
    if (role.kind != kRows) return GrowsWithBatch(x);
    return IsFloat(x.dtype()) && (role.is_guess || (role.count && !role.count->is_constant()) ||
                                  (role.divisor.valid() && GrowsWithBatch(role.divisor)));
  };
  const bool is_guess =
      IsFloat(op.output().dtype()) && std::ranges::any_of(op.inputs(), depends_on_batch_size);
  return {.kind = kRows, .is_guess = is_guess};
}

RowRole RowAnalysis::OfReduction(const NodeView& op, const SDVariable& output) {
  if (!op.IsOneOf({ops::kSum, ops::kSumTo, ops::kMatmul})) return Guess();
  const RowRole terms = op.Is(ops::kMatmul) ? OfProduct(op) : Of(op.input());
  if (terms.is_guess) return Guess();
  if (terms.count) return {kMean, terms.count == rows_ ? std::nullopt : terms.count};
  if (!terms.divisor.valid()) return {kSum};
  if (!AllConstant(output.shape())) return Guess();

  // The sum of the terms as they were before their division adds up over batches.
  const NodeId first = ir_.node_count();
  const SDVariable divisor = Cast(Reshape(terms.divisor, {}), output.dtype());
  Analyze({divisor}, first);
  const SDVariable sum = output * divisor;
  roles_.emplace(sum.id(), RowRole{kSum});
  return {.kind = kFormula, .has_sum = true, .definition = sum / divisor};
}

// A sum that is divided by a mean, and then by the fixed batch size, is a quotient of two means.
std::optional<RowRole> RowAnalysis::OfScaledQuotient(const NodeView& op, int scaled) {
  const SDVariable quotient = Of(op.input(scaled)).definition;
  if (!quotient.valid() || quotient.op() != ops::kDiv) return std::nullopt;
  const Variables sides = quotient.inputs();
  if (Of(sides[0]).kind != kSum || Of(sides[1]).kind != kMean || !DividesByFixedBatch(op, scaled))
    return std::nullopt;
  Variables inputs = op.inputs();
  inputs[scaled] = sides[0];
  const SDVariable mean = Reapply(op, inputs).front();
  roles_.emplace(mean.id(), RowRole{kMean});
  return RowRole{.kind = kFormula, .definition = mean / sides[1]};
}

RowRole RowAnalysis::OfStatistics(const NodeView& op) {
  const std::string& name = op.descriptor().name;
  const RowRole& a = Of(op.input());
  const RowRole& b = op.input_count() > 1 ? Of(op.input(1)) : a;
  const auto is_linear = [](const RowRole& x) { return x.kind == kSum || x.kind == kMean; };
  const bool adds = op.Is(ops::kAdd) || op.Is(ops::kSub);

  const Variables inputs = op.inputs();
  const auto is_like_first = [&](const SDVariable& x) {
    return Of(x).kind == a.kind && Of(x).count == a.count && Of(x).is_guess == a.is_guess;
  };
  const bool joins_likes = op.Is(ops::kConcat) && std::ranges::all_of(inputs, is_like_first);
  if ((IsLinear(op) || op.Is(ops::kMean) || joins_likes) && is_linear(a)) return a;
  if (IsProduct(name)) {
    const int scaled = b.kind == kFixed ? 0 : 1;
    const RowRole& x = Of(op.input(scaled));
    if (Of(op.input(1 - scaled)).kind == kFixed && (!op.Is(ops::kDiv) || scaled == 0)) {
      if (is_linear(x))
        return x.kind == kSum && DividesByFixedBatch(op, scaled) ? RowRole{kMean} : x;
      if (const std::optional<RowRole> role = OfScaledQuotient(op, scaled)) return *role;
    }
  }
  if (op.Is(ops::kDiv) && a.kind == kSum && b.kind == kSum && b.count)
    return {kMean, b.count == rows_ ? std::nullopt : b.count};
  if (adds && a.kind == kSum && b.kind == kSum) return {kSum};
  if (adds && a.kind == kMean && (b.kind == kFixed || (b.kind == kMean && AreDividedAlike(a, b))))
    return b.is_guess ? b : a;
  if (adds && a.kind == kFixed && b.kind == kMean) return b;

  const auto has_known_shape = [](const SDVariable& x) { return AllConstant(x.shape()); };
  const auto is_guess = [&](const SDVariable& x) { return Of(x).is_guess; };
  const bool can_be_redone = !op.descriptor().kernel && op.node().regions.empty() &&
                             op.output_count() == 1 && has_known_shape(op.output()) &&
                             std::ranges::all_of(inputs, has_known_shape);
  if (!can_be_redone || (std::ranges::any_of(inputs, is_guess) && !adds && !op.Is(ops::kConcat)))
    return Guess();
  return {.kind = kFormula,
          .has_sum = std::ranges::any_of(inputs, [&](auto& x) { return GrowsWithBatch(x); }),
          .definition = op.output()};
}

}  // namespace cotangent
