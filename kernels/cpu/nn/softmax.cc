#include "cotangent/kernels/cpu/nn/softmax.h"

#include <algorithm>
#include <cmath>

#include "cotangent/core/message.h"
#include "cotangent/core/parallel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/nn/softmax.cc"
#include "hwy/foreach_target.h"
// These have to follow foreach_target.h.
#include "cotangent/kernels/cpu/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace cotangent::cpu::HWY_NAMESPACE {
namespace {

// Calls `body(row, offset of the row)`.
template <typename Body>
void ForEachRow(const SoftmaxProblem& p, const Body& body) {
  constexpr int64_t kCostOfExp = 4;
  ParallelFor(p.rows, kCostOfExp * p.columns, [&](Share share) HWY_ATTR {
    for (int64_t row = share.begin; row < share.end; ++row) body(row, row * p.columns);
  });
}

// log(sum(exp(x - peak))).
float LogTotal(const float* x, int64_t count, float peak) {
  return static_cast<float>(std::log(SumOver(count, [&](auto lanes) HWY_ATTR {
    return ExpOfNonPositive(hn::Sub(lanes.Load(x), Splat(peak)));
  })));
}

void SoftmaxImpl(const SoftmaxProblem& p, const float* x, float* y) {
  ForEachRow(p, [&](int64_t, int64_t at) HWY_ATTR {
    const float peak = Peak(x + at, p.columns);
    if (!p.logarithmic) return SoftmaxRow(x + at, p.columns, peak, 1, 1, y + at);
    const Floats log_total = Splat(LogTotal(x + at, p.columns, peak));
    ForEachVector(p.columns, [&](auto lanes) HWY_ATTR {
      lanes.Store(hn::Sub(hn::Sub(lanes.Load(x + at), Splat(peak)), log_total), y + at);
    });
  });
}

void SoftmaxGradientImpl(const SoftmaxProblem& p, const float* y, const float* g, float* dx) {
  ForEachRow(p, [&](int64_t, int64_t at) HWY_ATTR {
    if (!p.logarithmic) return SoftmaxRowGradient(y + at, g + at, p.columns, 1, dx + at);
    if (std::isnan(y[at]) && ZeroIfNoCotangent(g + at, p.columns, dx + at)) return;
    // dx = g - exp(y) sum(g).
    const Floats total = Splat(static_cast<float>(
        SumOver(p.columns, [&](auto lanes) HWY_ATTR { return lanes.Load(g + at); })));
    ForEachVector(p.columns, [&](auto lanes) HWY_ATTR {
      lanes.Store(hn::NegMulAdd(Exp(lanes.Load(y + at)), total, lanes.Load(g + at)), dx + at);
    });
  });
}

bool Counts(const SoftmaxProblem& p, Labels labels, int64_t row) {
  const int64_t label = labels.classes[row];
  if (std::ranges::find(labels.ignored, label) != labels.ignored.end()) return false;
  if (label < 0 || label >= p.columns) {
    Fail(ErrorCode::kOutOfRange, "a label is outside [0, ", p.columns, "). See element ", row,
         ", which is ", label, ".");
  }
  return true;
}

void CrossEntropyImpl(const SoftmaxProblem& p, const float* logits, Labels labels, float* losses) {
  ForEachRow(p, [&](int64_t row, int64_t at) HWY_ATTR {
    losses[row] = 0;
    if (!Counts(p, labels, row)) return;
    const float peak = Peak(logits + at, p.columns);
    losses[row] =
        LogTotal(logits + at, p.columns, peak) - (logits[at + labels.classes[row]] - peak);
  });
}

void CrossEntropyGradientImpl(const SoftmaxProblem& p, const float* logits, Labels labels,
                              const float* g, float* dx) {
  ForEachRow(p, [&](int64_t row, int64_t at) HWY_ATTR {
    if (!Counts(p, labels, row) || g[row] == 0) {
      std::fill_n(dx + at, p.columns, 0);
      return;
    }
    SoftmaxRow(logits + at, p.columns, Peak(logits + at, p.columns), 1, g[row], dx + at);
    dx[at + labels.classes[row]] -= g[row];
  });
}

}  // namespace
}  // namespace cotangent::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace cotangent::cpu {

HWY_EXPORT(SoftmaxImpl);
HWY_EXPORT(SoftmaxGradientImpl);
HWY_EXPORT(CrossEntropyImpl);
HWY_EXPORT(CrossEntropyGradientImpl);

void Softmax(const SoftmaxProblem& problem, const float* x, float* y) {
  HWY_DYNAMIC_DISPATCH(SoftmaxImpl)(problem, x, y);
}

void SoftmaxGradient(const SoftmaxProblem& problem, const float* y, const float* g, float* dx) {
  HWY_DYNAMIC_DISPATCH(SoftmaxGradientImpl)(problem, y, g, dx);
}

void CrossEntropy(const SoftmaxProblem& problem, const float* logits, Labels labels,
                  float* losses) {
  HWY_DYNAMIC_DISPATCH(CrossEntropyImpl)(problem, logits, labels, losses);
}

void CrossEntropyGradient(const SoftmaxProblem& problem, const float* logits, Labels labels,
                          const float* g, float* dx) {
  HWY_DYNAMIC_DISPATCH(CrossEntropyGradientImpl)(problem, logits, labels, g, dx);
}

}  // namespace cotangent::cpu
#endif
