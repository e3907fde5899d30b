#include "cotangent/kernels/cpu/nn/softmax.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "cotangent/core/message.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/nn/softmax.cc"
#include "hwy/foreach_target.h"
// These have to follow foreach_target.h.
#include "cotangent/kernels/cpu/nn/strips-inl.h"
#include "cotangent/kernels/cpu/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace cotangent::cpu::HWY_NAMESPACE {
namespace {

constexpr int64_t kCostOfExp = 4;

// log(sum(exp(x))) is `peak + rest`. Kept apart, they lose nothing when the peak is large.
template <typename Strip>
struct LogTotal {
  typename Strip::Statistic peak;
  typename Strip::Statistic rest;
};

template <typename Strip, typename T>
HWY_NOINLINE HWY_FLATTEN LogTotal<Strip> LogTotalOf(Strip strip, const T* x) {
  const auto peak = strip.Max(x);
  const auto total = strip.Sum([&](auto at) HWY_ATTR {
    strip.PrefetchNext(at, x);
    return ExpOfNonPositive(hn::Sub(at.Load(x), at.Of(peak)));
  });
  return {peak, strip.Map([](Vector<T> sum) HWY_ATTR { return Log(sum); }, total)};
}

// y = factor * softmax(x). Returns whether some line has no finite peak or holds a NaN.
template <typename Strip, typename T>
HWY_NOINLINE HWY_FLATTEN bool ScaledSoftmax(Strip strip, const T* x,
                                            const typename Strip::Statistic& factor, T* y) {
  const auto peak = strip.Max(x);
  const auto total = strip.Sum([&](auto at) HWY_ATTR {
    strip.PrefetchNext(at, x);
    const Vector<T> weight = ExpOfNonPositive(hn::Sub(at.Load(x), at.Of(peak)));
    at.Store(weight, y);
    return weight;
  });
  const auto share =
      strip.Map([](Vector<T> a, Vector<T> b) HWY_ATTR { return hn::Div(a, b); }, factor, total);
  strip.ForEach([&](auto at) HWY_ATTR { at.Store(hn::Mul(at.Load(y), at.Of(share)), y); });
  return strip.HasNan(total);
}

// dx = y (g - sum(g y)).
template <typename Strip, typename T>
HWY_NOINLINE HWY_FLATTEN void SoftmaxGradientOf(Strip strip, const T* y, const T* g, T* dx) {
  const auto mean = strip.Sum([&](auto at) HWY_ATTR { return hn::Mul(at.Load(y), at.Load(g)); });
  strip.ForEach([&](auto at) HWY_ATTR {
    at.Store(hn::Mul(at.Load(y), hn::Sub(at.Load(g), at.Of(mean))), dx);
  });
  LetZeroCotangentsWin(strip, mean, g, dx);
}

template <typename Strip, typename T>
HWY_NOINLINE HWY_FLATTEN void LogSoftmaxOf(Strip strip, const T* x, T* y) {
  const LogTotal<Strip> total = LogTotalOf(strip, x);
  strip.ForEach([&](auto at) HWY_ATTR {
    at.Store(hn::Sub(hn::Sub(at.Load(x), at.Of(total.peak)), at.Of(total.rest)), y);
  });
}

// dx = g - exp(y) sum(g).
template <typename Strip, typename T>
HWY_NOINLINE HWY_FLATTEN void LogSoftmaxGradientOf(Strip strip, const T* y, const T* g, T* dx) {
  const auto total = strip.Sum([&](auto at) HWY_ATTR { return at.Load(g); });
  strip.ForEach([&](auto at) HWY_ATTR {
    at.Store(hn::NegMulAdd(ExpOfNonPositive(at.Load(y)), at.Of(total), at.Load(g)), dx);
  });
  // If a line of y has one NaN, it has nothing else.
  LetZeroCotangentsWin(strip, strip.Read(y + strip.offset), g, dx);
}

// The greatest element of a line, or NaN if the line holds one.
template <typename T>
HWY_NOINLINE T ExactPeak(StripExtent strip, int64_t line, const T* x) {
  T peak = -std::numeric_limits<T>::infinity();
  for (int64_t j = 0; j < strip.length; ++j) {
    const T element = x[strip.IndexOf(line, j)];
    if (std::isnan(element)) return element;
    peak = std::max(peak, element);
  }
  return peak;
}

// Where the peak is not finite, it is the result.
template <typename Strip, typename T>
HWY_INLINE void LogSumExpOf(Strip strip, const T* x, T* y) {
  const LogTotal<Strip> total = LogTotalOf(strip, x);
  const auto add = [](Vector<T> a, Vector<T> b) HWY_ATTR { return hn::Add(a, b); };
  y += strip.first_line;
  strip.Write(strip.Map(add, total.peak, total.rest), y);
  if (!strip.HasNan(total.rest)) return;
  for (int64_t line = 0; line < strip.lines; ++line) {
    if (std::isnan(y[line])) y[line] = ExactPeak(strip, line, x);
  }
}

// In a line without a finite peak, the elements that are +infinity share the cotangent.
template <typename T>
HWY_NOINLINE void CorrectInfiniteLines(StripExtent strip, const T* x, const T* g, T* dx) {
  for (int64_t line = 0; line < strip.lines; ++line) {
    const T peak = ExactPeak(strip, line, x);
    if (std::isfinite(peak)) continue;
    const auto wins = [&](int64_t j) { return peak > 0 && x[strip.IndexOf(line, j)] == peak; };
    int64_t ties = 0;
    for (int64_t j = 0; j < strip.length; ++j) ties += wins(j);
    for (int64_t j = 0; j < strip.length; ++j)
      dx[strip.IndexOf(line, j)] = wins(j) ? g[strip.first_line + line] / static_cast<T>(ties) : 0;
  }
}

// The softmax is computed afresh, since exp(x - y) would magnify the rounding of a large y.
template <typename Strip, typename T>
HWY_INLINE void LogSumExpGradientOf(Strip strip, const T* x, const T* g, T* dx) {
  if (ScaledSoftmax(strip, x, strip.Read(g + strip.first_line), dx))
    CorrectInfiniteLines(strip, x, g, dx);
}

template <typename Strip, typename T>
HWY_INLINE void CrossEntropyOf(Strip strip, const T* logits, Labels labels, T* losses) {
  std::fill_n(losses + strip.first_line, strip.lines, 0);
  if (strip.lines == 1 && labels.IsIgnored(strip.first_line)) return;
  const LogTotal<Strip> total = LogTotalOf(strip, logits);
  for (int64_t i = 0, line = strip.first_line; i < strip.lines; ++i, ++line) {
    if (labels.IsIgnored(line)) continue;
    const T chosen = logits[strip.IndexOf(i, labels.classes[line])];
    losses[line] = strip.ValueOf(total.rest, i) - (chosen - strip.ValueOf(total.peak, i));
  }
}

// dx = g (softmax(logits) - one_hot(label)).
template <typename Strip, typename T>
HWY_INLINE void CrossEntropyGradientOf(Strip strip, const T* logits, Labels labels, const T* g,
                                       T* dx) {
  const auto counts = [&](int64_t line) { return g[line] != 0 && !labels.IsIgnored(line); };
  if (strip.stride == 1 && !counts(strip.first_line)) {
    std::fill_n(dx + strip.offset, strip.length, 0);
    return;
  }
  ScaledSoftmax(strip, logits, strip.Read(g + strip.first_line), dx);
  for (int64_t i = 0, line = strip.first_line; i < strip.lines; ++i, ++line) {
    if (counts(line)) {
      dx[strip.IndexOf(i, labels.classes[line])] -= g[line];
    } else {
      strip.SetToZero(dx, i);
    }
  }
}

// Calls `body(strip, arrays)` for every strip, where `arrays` is a `StripArrays` of these three.
template <typename Body>
void Run(const Lines& lines, const void* input, const void* cotangent, void* result,
         const Body& body) {
  WithFloatOrDouble(lines.dtype, [&]<typename T>(T) HWY_ATTR {
    ForEachStrip<T>(lines, {Typed<T>(input), Typed<T>(cotangent), Typed<T>(result)}, kCostOfExp,
                    body);
  });
}

void SoftmaxImpl(const Lines& lines, const void* x, void* y) {
  Run(lines, x, nullptr, y, [](auto strip, auto a) HWY_ATTR {
    ScaledSoftmax(strip, a.input, strip.Constant(1), a.result);
  });
}

void SoftmaxGradientImpl(const Lines& lines, const void* y, const void* g, void* dx) {
  Run(lines, y, g, dx, [](auto strip, auto a) HWY_ATTR {
    SoftmaxGradientOf(strip, a.input, a.cotangent, a.result);
  });
}

void LogSoftmaxImpl(const Lines& lines, const void* x, void* y) {
  Run(lines, x, nullptr, y,
      [](auto strip, auto a) HWY_ATTR { LogSoftmaxOf(strip, a.input, a.result); });
}

void LogSoftmaxGradientImpl(const Lines& lines, const void* y, const void* g, void* dx) {
  Run(lines, y, g, dx, [](auto strip, auto a) HWY_ATTR {
    LogSoftmaxGradientOf(strip, a.input, a.cotangent, a.result);
  });
}

void LogSumExpImpl(const Lines& lines, const void* x, void* y) {
  Run(lines, x, nullptr, nullptr, [y]<typename T>(auto strip, StripArrays<T> a) HWY_ATTR {
    LogSumExpOf(strip, a.input, Typed<T>(y));
  });
}

void LogSumExpGradientImpl(const Lines& lines, const void* x, const void* g, void* dx) {
  Run(lines, x, nullptr, dx, [g]<typename T>(auto strip, StripArrays<T> a) HWY_ATTR {
    LogSumExpGradientOf(strip, a.input, Typed<T>(g), a.result);
  });
}

void CrossEntropyImpl(const Lines& lines, const void* logits, Labels labels, void* losses) {
  Run(lines, logits, nullptr, nullptr, [=]<typename T>(auto strip, StripArrays<T> a) HWY_ATTR {
    CrossEntropyOf(strip, a.input, labels, Typed<T>(losses));
  });
}

void CrossEntropyGradientImpl(const Lines& lines, const void* logits, Labels labels, const void* g,
                              void* dx) {
  Run(lines, logits, nullptr, dx, [=]<typename T>(auto strip, StripArrays<T> a) HWY_ATTR {
    CrossEntropyGradientOf(strip, a.input, labels, Typed<T>(g), a.result);
  });
}

}  // namespace
}  // namespace cotangent::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace cotangent::cpu {

HWY_EXPORT(SoftmaxImpl);
HWY_EXPORT(SoftmaxGradientImpl);
HWY_EXPORT(LogSoftmaxImpl);
HWY_EXPORT(LogSoftmaxGradientImpl);
HWY_EXPORT(LogSumExpImpl);
HWY_EXPORT(LogSumExpGradientImpl);
HWY_EXPORT(CrossEntropyImpl);
HWY_EXPORT(CrossEntropyGradientImpl);

void Softmax(const Lines& lines, const void* x, void* y) {
  HWY_DYNAMIC_DISPATCH(SoftmaxImpl)(lines, x, y);
}

void SoftmaxGradient(const Lines& lines, const void* y, const void* g, void* dx) {
  HWY_DYNAMIC_DISPATCH(SoftmaxGradientImpl)(lines, y, g, dx);
}

void LogSoftmax(const Lines& lines, const void* x, void* y) {
  HWY_DYNAMIC_DISPATCH(LogSoftmaxImpl)(lines, x, y);
}

void LogSoftmaxGradient(const Lines& lines, const void* y, const void* g, void* dx) {
  HWY_DYNAMIC_DISPATCH(LogSoftmaxGradientImpl)(lines, y, g, dx);
}

void LogSumExp(const Lines& lines, const void* x, void* y) {
  HWY_DYNAMIC_DISPATCH(LogSumExpImpl)(lines, x, y);
}

void LogSumExpGradient(const Lines& lines, const void* x, const void* g, void* dx) {
  HWY_DYNAMIC_DISPATCH(LogSumExpGradientImpl)(lines, x, g, dx);
}

void Labels::Check(int64_t count, int64_t class_count) const {
  for (int64_t line = 0; line < count; ++line) {
    const int64_t label = classes[line];
    if ((label < 0 || label >= class_count) && !IsIgnored(line)) {
      Fail(ErrorCode::kOutOfRange, "a label is outside [0, ", class_count, "). See element ", line,
           ", which is ", label, ".");
    }
  }
}

void CrossEntropy(const Lines& lines, const void* logits, Labels labels, void* losses) {
  HWY_DYNAMIC_DISPATCH(CrossEntropyImpl)(lines, logits, labels, losses);
}

void CrossEntropyGradient(const Lines& lines, const void* logits, Labels labels, const void* g,
                          void* dx) {
  HWY_DYNAMIC_DISPATCH(CrossEntropyGradientImpl)(lines, logits, labels, g, dx);
}

}  // namespace cotangent::cpu
#endif
