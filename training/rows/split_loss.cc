#include "cotangent/training/rows/split_loss.h"

#include <algorithm>
#include <array>

#include "cotangent/autodiff/reverse.h"
#include "cotangent/autodiff/value_facts.h"
#include "cotangent/graph/op_handles.h"
#include "cotangent/graph/passes/cloner.h"
#include "cotangent/graph/passes/dependencies.h"
#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/arrays/sources.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/indexing/slicing.h"
#include "cotangent/ops/reductions/reductions.h"
#include "cotangent/ops/rules/internal_ops.h"

namespace cotangent {
namespace {

using enum RowRole::Kind;

constexpr DataType kWide = DataType::kFloat64;

// Each element of a sum over rows that is an array, such as the overlaps of a Dice score by class,
// takes a backward pass and a copy of the gradients. A loss that needs more is averaged by rows.
constexpr int64_t kMostTermsOfArrays = 16;

SDVariable ElementOf(const SDVariable& x, int64_t index) {
  return x.rank() == 0 ? x : At(Reshape(x, {-1}), index);
}

struct Dependence {
  bool on_weights = false;
  bool on_feeds = false;
};

Dependence DependenceOf(const SDVariable& x) {
  const Ir& ir = x.ir();
  const std::array roots = {x.id()};
  const std::vector<NodeId> nodes = NodesBehind(ir, roots);
  SymbolSet symbols;
  for (const NodeId id : nodes) CollectFreeSymbols(ir, ir.node(id), symbols);
  Dependence dependence = {.on_feeds = !symbols.empty()};
  for (const ValueId id : OuterValues(ir, nodes, roots)) {
    dependence.on_weights |= ir.value(id).trainable;
    dependence.on_feeds |= !ir.value(id).array;
  }
  return dependence;
}

SDVariable SizeValue(Ir& ir, const Dim& size) { return Reshape(DimValues(ir, {size}, kWide), {}); }

// The type in which a merged value is computed, where totals have room to grow.
DataType MergedType(DataType dtype) {
  return IsFloat(dtype) ? kWide : IsInteger(dtype) ? DataType::kInt64 : dtype;
}

bool IsStill(const SDVariable& x) {
  const Dependence dependence = DependenceOf(x);
  return !dependence.on_weights && !dependence.on_feeds;
}

}  // namespace

SDVariable TotalOf(const Variables& losses) {
  SDVariable total;
  for (SDVariable loss : losses) {
    if (SizeOf(loss.dtype()) <= 2) loss = Cast(loss, DataType::kFloat32);
    if (loss.rank() > 0) loss = Sum(loss);
    total = total.valid() ? total + Cast(loss, total.dtype()) : loss;
  }
  return total;
}

SplitLoss::SplitLoss(const SDVariable& loss, const Options& options)
    : ir_(loss.ir()), options_(options) {
  const RowAnalysis analysis(loss);
  kind_ = options.sums_rows ? kSum : analysis.Of(loss).kind;
  rows_ = analysis.rows();
  NewTotal(CountOf(rows_));
  merged_ = options.sums_rows ? MergedSum(loss) : Merged(loss, analysis);
  if (terms_of_arrays_ > kMostTermsOfArrays) {
    amounts_.resize(1);
    placeholders_.resize(1);
    terms_.clear();
    kind_ = kMean;
    merged_ = MergedMean(loss, {});
  }

  const Variables slopes = Backpropagate({merged_}, {OnesLike(merged_)}, placeholders_);
  std::erase_if(terms_, [&](const Term& term) { return !slopes[term.amount].valid(); });
  for (const Term& term : terms_) slopes_.push_back(ElementOf(slopes[term.amount], term.element));
}

// For the amount that is added next.
void SplitLoss::AddTerms(const SDVariable& x, const SDVariable& value, const SDVariable& factor) {
  if (!options_.has_gradients || !IsFloat(x.dtype()) || !DependenceOf(x).on_weights) return;
  const int64_t size = ElementCount(ToShape(x.shape()));
  if (size > 1) terms_of_arrays_ += size;
  if (size > kMostTermsOfArrays) return;
  for (int64_t i = 0; i < size; ++i)
    terms_.push_back({amounts_.size(), i, ElementOf(value, i), factor});
}

SDVariable SplitLoss::NewTotal(const SDVariable& amount) {
  amounts_.push_back(amount);
  return placeholders_.emplace_back(
      ir_.AddSource({ir_.names().Fresh("total"), amount.type(), VariableKind::kPlaceholder}));
}

SDVariable SplitLoss::CountOf(const Dim& size) const {
  const SDVariable count = SizeValue(ir_, size);
  const SDVariable& weight = options_.weight;
  return weight.valid() ? Select(weight >= 0, weight, count) : count;
}

SDVariable SplitLoss::MergedSum(const SDVariable& x) {
  const SDVariable amount = As(x, kWide);
  const SDVariable factor = SizeValue(ir_, is_sum() ? 1 : MaxDim(rows_, 1));
  AddTerms(x, amount / factor, factor);
  return NewTotal(amount);
}

SDVariable SplitLoss::MergedMean(const SDVariable& x, const RowRole& role) {
  const SDVariable count = role.count ? CountOf(*role.count) : amounts_.front();
  const SDVariable total_count = role.count ? NewTotal(count) : placeholders_.front();
  const SDVariable value = As(x, kWide);
  AddTerms(x, value, count);
  return NewTotal(ChainMul(count, value)) / Select(Equal(total_count, 0), 1, total_count);
}

// What `x` is on the union of the batches. A chain of added terms may be
// long, so the walk keeps its own stack.
SDVariable SplitLoss::Merged(const SDVariable& x, const RowAnalysis& analysis) {
  for (Variables pending = {x}; !pending.empty();) {
    const SDVariable next = pending.back();
    const RowRole& role = analysis.Of(next);
    const size_t depth = pending.size();
    Variables inputs;
    if (role.kind == kFormula) inputs = role.definition.inputs();
    for (SDVariable& input : inputs) {
      const auto known = merged_values_.find(input.id());
      if (known == merged_values_.end()) {
        pending.push_back(input);
      } else {
        input = known->second;
      }
    }
    if (pending.size() > depth) continue;
    pending.pop_back();
    if (merged_values_.contains(next.id())) continue;

    SDVariable merged;
    if (role.kind == kFormula) {
      const NodeView op = *ProducerOf(role.definition);
      // A model's own check is for a batch, and is made on each.
      merged = op.IsOneOf({ops::kCast, ops::kCheck}) ? inputs.front() : Reapply(op, inputs).front();
    } else if (role.kind == kFixed && IsStill(next)) {
      merged = next;
    } else {
      merged = role.kind == kSum ? MergedSum(next) : MergedMean(next, role);
    }
    merged_values_.emplace(next.id(), As(merged, MergedType(next.dtype())));
  }
  return merged_values_.at(x.id());
}

Variables SplitLoss::Instantiate(const Variables& results, const Variables& totals) const {
  const std::vector<ValueId> ids = IdsOf(results);
  const std::vector<ValueId> parameters = IdsOf(placeholders_);
  Cloner cloner(ir_, ir_);
  cloner.Map(parameters, totals);
  cloner.CloneNodes(NodesBehind(ir_, ids, 0, parameters));
  return cloner.Lookup(ids);
}

}  // namespace cotangent
