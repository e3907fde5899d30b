#include "cotangent/training/step/accumulation.h"

#include "cotangent/core/message.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/rules/internal_ops.h"
#include "cotangent/training/step/counters.h"

namespace cotangent {
namespace {

const TensorType& ScalarType() {
  static const auto* const kType = new TensorType{DataType::kFloat64, {}};
  return *kType;
}

// A gradient of zero stays zero where the slope is infinite, as that of a root is at an exact fit.
void AddScaled(SDVariable& sum, const SDVariable& gradient, const SDVariable& slope) {
  const SDVariable term = ChainMul(gradient, Cast(slope, gradient.dtype()));
  sum = sum.valid() ? sum + term : term;
}

bool HasSaved(const SDVariable& weight, const std::string& key, const TensorType& type) {
  const auto& saved = weight.ir().value(weight.id()).updater_state;
  return saved.contains(key) && TypeOf(saved.at(key)) == type;
}

}  // namespace

Variables GradientsOf(const SplitLoss& loss, const BatchSums& sums, size_t weights) {
  const Variables slopes = loss.Slopes(sums.amounts);
  Variables gradients(weights);
  for (const BatchSums::Gradient& g : sums.gradients)
    AddScaled(gradients[g.weight], g.value, slopes[g.term] * g.factor);
  return gradients;
}

Accumulation::Accumulation(StepMemory& memory, const SplitLoss& loss, const Variables& weights,
                           const BatchSums& batch)
    : loss_(loss),
      batch_(batch),
      count_(memory.Of(weights.front(), "gathered/batches", ScalarType())),
      batches_(*memory.ir().value(count_.id()).array),
      sums_(weights.size()) {
  for (const BatchSums::Gradient& g : batch.gradients) {
    const SDVariable& weight = weights[g.weight];
    const TensorType type = {g.value.dtype(), weight.shape()};
    Sums& sums = sums_[g.weight];
    sums.gradients.emplace_back(&g, &memory.Of(weight, Text("gathered/gradient/", g.term), type));
    if (HasSaved(weight, "gathered/gradient", type) &&
        HasSaved(weight, "gathered/weight", ScalarType()) &&
        ReadCounter(memory.ir(),
                    memory.ir().value(weight.id()).updater_state.at("gathered/weight")) > 0) {
      sums.earlier_gradient = &memory.Of(weight, "gathered/gradient", type);
      sums.earlier_weight = &memory.Of(weight, "gathered/weight", ScalarType());
    }
  }
  for (size_t w = 0; w < weights.size(); ++w) {
    for (size_t i = 0; i < batch.amounts.size(); ++i)
      sums_[w].totals.push_back(
          &memory.Of(weights[w], Text("gathered/total/", i), batch.amounts[i].type()));
    if (sums_[w].earlier_weight) {
      sums_[w].earlier_batches = &memory.Of(weights[w], "gathered/earlier_batches", ScalarType(),
                                            ReadCounter(memory.ir(), batches_));
    }
  }
}

void Accumulation::Add() {
  count_ += 1;
  for (const Sums& sums : sums_) {
    for (size_t i = 0; i < sums.totals.size(); ++i) *sums.totals[i] += batch_.amounts[i];
    for (const auto& [g, sum] : sums.gradients) *sum += g->value * Cast(g->factor, sum->dtype());
  }
}

void Accumulation::Clear() {
  const auto clear = [](SDVariable* x) {
    if (x) *x = Full(x->ir(), x->type(), 0);
  };
  clear(&count_);
  for (const Sums& sums : sums_) {
    for (SDVariable* total : sums.totals) clear(total);
    for (const auto& [g, sum] : sums.gradients) clear(sum);
    for (SDVariable* x : {sums.earlier_gradient, sums.earlier_weight, sums.earlier_batches})
      clear(x);
  }
}

Variables Accumulation::Gradients() const {
  Variables gradients;
  for (const Sums& sums : sums_) {
    Variables totals;
    for (const SDVariable* total : sums.totals) totals.push_back(*total);
    const Variables slopes = loss_.Slopes(totals);
    SDVariable gradient;
    for (const auto& [g, sum] : sums.gradients) AddScaled(gradient, *sum, slopes[g->term]);
    gradients.push_back(sums.earlier_weight ? WithEarlierBatches(gradient, sums) : gradient);
  }
  return gradients;
}

// Version 1 kept only the weighted mean gradient of its batches. That counts by its rows in a mean,
// and once for each batch in a sum.
SDVariable Accumulation::WithEarlierBatches(const SDVariable& gradient, const Sums& sums) const {
  const SDVariable& weight = *sums.earlier_weight;
  const SDVariable& rows = *sums.totals.front();
  SDVariable blend;
  AddScaled(blend, gradient,
            loss_.is_sum() ? Full(rows.ir(), rows.type(), 1) : rows / (rows + weight));
  AddScaled(blend, *sums.earlier_gradient,
            loss_.is_sum() ? *sums.earlier_batches / weight : 1 / (rows + weight));
  return blend;
}

}  // namespace cotangent
