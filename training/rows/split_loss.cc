#include "cotangent/training/rows/split_loss.h"

#include <algorithm>

#include "cotangent/autodiff/reverse.h"
#include "cotangent/autodiff/value_facts.h"
#include "cotangent/graph/passes/cloner.h"
#include "cotangent/graph/passes/dependencies.h"
#include "cotangent/ops/arithmetic.h"
#include "cotangent/ops/logic.h"
#include "cotangent/ops/reductions.h"
#include "cotangent/ops/reshaping.h"
#include "cotangent/ops/rules/internal_ops.h"
#include "cotangent/ops/sources.h"
#include "cotangent/ops/unary.h"

namespace cotangent {
namespace {

using enum RowRole::Kind;

constexpr DataType kWide = DataType::kFloat64;

SDVariable As(const SDVariable& x, DataType dtype) {
  return x.dtype() == dtype ? x : Cast(x, dtype);
}

SDVariable WideScalar(const SDVariable& x) { return As(x.rank() > 0 ? Reshape(x, {}) : x, kWide); }

SDVariable SizeValue(Ir& ir, const Dim& size) { return Reshape(DimValues(ir, {size}, kWide), {}); }

// The type in which a merged value is computed, where totals have room to grow.
DataType MergedType(DataType dtype) {
  return IsFloat(dtype) ? kWide : IsInteger(dtype) ? DataType::kInt64 : dtype;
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
    : ir_(loss.ir()), weight_(options.weight) {
  const RowAnalysis analysis(loss);
  kind_ = options.sums_rows ? kSum : analysis.Of(loss).kind;
  rows_ = analysis.rows();
  NewTotal(CountOf(rows_));
  merged_ = options.sums_rows ? MergedSum(loss) : Merged(loss, analysis);

  const Variables slopes = Backpropagate({merged_}, {OnesLike(merged_)}, placeholders_);
  std::erase_if(terms_, [&](const Term& term) { return !slopes[term.amount].valid(); });
  for (const Term& term : terms_) slopes_.push_back(slopes[term.amount]);
}

SDVariable SplitLoss::NewTotal(const SDVariable& amount) {
  amounts_.push_back(amount);
  return placeholders_.emplace_back(
      ir_.AddSource({ir_.names().Fresh("total"), amount.type(), VariableKind::kPlaceholder}));
}

SDVariable SplitLoss::CountOf(const Dim& size) const {
  const SDVariable count = SizeValue(ir_, size);
  return weight_.valid() ? Select(weight_ >= 0, weight_, count) : count;
}

SDVariable SplitLoss::MergedSum(const SDVariable& x) {
  const SDVariable amount = WideScalar(x);
  const SDVariable factor = SizeValue(ir_, is_sum() ? 1 : MaxDim(rows_, 1));
  if (IsFloat(x.dtype())) terms_.push_back({amounts_.size(), amount / factor, factor});
  return NewTotal(amount);
}

SDVariable SplitLoss::MergedMean(const SDVariable& x, const RowRole& role) {
  const SDVariable count = role.divisor.valid() ? WideScalar(role.divisor)
                           : role.count         ? CountOf(*role.count)
                                                : amounts_.front();
  const SDVariable total_count = role.is_divided() ? NewTotal(count) : placeholders_.front();
  const SDVariable value = WideScalar(x);
  if (IsFloat(x.dtype())) terms_.push_back({amounts_.size(), value, count});
  return NewTotal(ChainMul(count, value)) / Select(Equal(total_count, 0), 1, total_count);
}

// What `x`, which has one element, is on the union of the batches. A chain of added terms may be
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
      const std::string& name = op.descriptor().name;
      merged =
          OnlyRearranges(name) || name == "cast" ? inputs.front() : Reapply(op, inputs).front();
    } else if (next.op() == "literal" || next.kind() == VariableKind::kConstant) {
      merged = WideScalar(next);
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
