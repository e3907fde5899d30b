#include "cotangent/kernels/cpu/arrays/scan.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <type_traits>

#include "cotangent/core/parallel.h"
#include "cotangent/core/storage/allocator.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/arrays/scan.cc"
#include "hwy/foreach_target.h"
// These have to follow foreach_target.h.
#include "cotangent/kernels/cpu/vector_loops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace cotangent::cpu::HWY_NAMESPACE {
namespace {

constexpr int64_t kColumnBlock = 1024;

// Calls `body(slab, first column, columns, thread)` for blocks that cover [outer, inner].
template <typename Body>
void ForEachColumnBlock(int64_t outer, int64_t length, int64_t inner, const Body& body) {
  const int64_t width =
      std::min(kColumnBlock, RoundUp(CeilDiv(inner, CeilDiv(ThreadCount(), outer)), 16));
  const int64_t blocks = CeilDiv(inner, width);
  ParallelFor(outer * blocks, length * std::min(width, inner), [&](Share share) {
    for (int64_t item = share.begin; item < share.end; ++item) {
      const int64_t first = item % blocks * width;
      body(item / blocks, first, std::min(width, inner - first), share.index);
    }
  });
}

template <typename T, Recurrence kRecurrence>
struct Scanner {
  using State = std::conditional_t<std::is_floating_point_v<T>, double, T>;
  static constexpr State kInitial = kRecurrence == Recurrence::kProduct ? 1 : 0;

  const T* x;
  const T* factors;
  T* y;
  bool exclusive;

  // Takes in the element at `i`, writes its result, and returns the new state.
  HWY_INLINE State Step(State state, int64_t i) const {
    State next = x[i];
    if constexpr (kRecurrence == Recurrence::kSum) next += state;
    if constexpr (kRecurrence == Recurrence::kProduct) next *= state;
    if constexpr (kRecurrence == Recurrence::kChain) {
      const State factor = factors[i];
      next += state * (state == 0 ? 0 : factor);
    }
    y[i] = static_cast<T>(exclusive ? state : next);
    return next;
  }
};

// Each step of a row waits for the one before it, so several rows advance together.
template <int kRows, typename AnyScanner>
HWY_INLINE void ScanRows(const AnyScanner scanner, int64_t first, int64_t length, bool reverse) {
  std::array<typename AnyScanner::State, kRows> states;
  states.fill(AnyScanner::kInitial);
  const int64_t step = reverse ? -1 : 1;
  for (int64_t k = 0, i = reverse ? first + length - 1 : first; k < length; ++k, i += step) {
#pragma GCC unroll 4
    for (int row = 0; row < kRows; ++row) states[row] = scanner.Step(states[row], i + row * length);
  }
}

// Each lane becomes the sum of itself and the lanes below it.
HWY_INLINE Vector<double> PrefixSums(Vector<double> v) {
#pragma GCC unroll 3
  for (size_t distance = 1; distance < HWY_LANES(double); distance *= 2)
    v = hn::Add(v, hn::SlideUpLanes(Tag<double>(), v, distance));
  return v;
}

// The sum of floats in double hardly depends on its order, so a vector of them is taken at once.
void SumFloatRow(const float* x, float* y, int64_t length, bool exclusive, bool reverse) {
  constexpr int64_t kCount = HWY_LANES(double);
  const Tag<double> wide;
  const hn::Rebind<float, Tag<double>> narrow;
  Vector<double> carry = hn::Zero(wide);
  int64_t done = 0;
  for (; done + kCount <= length; done += kCount) {
    const int64_t i = reverse ? length - done - kCount : done;
    const auto terms = hn::LoadU(narrow, x + i);
    const Vector<double> sums =
        PrefixSums(hn::PromoteTo(wide, reverse ? hn::Reverse(narrow, terms) : terms));
    const auto results =
        hn::DemoteTo(narrow, hn::Add(carry, exclusive ? hn::Slide1Up(wide, sums) : sums));
    hn::StoreU(reverse ? hn::Reverse(narrow, results) : results, narrow, y + i);
    carry = hn::Add(carry, hn::BroadcastLane<kCount - 1>(sums));
  }
  const Scanner<float, Recurrence::kSum> scanner = {x, nullptr, y, exclusive};
  for (double state = hn::GetLane(carry); done < length; ++done)
    state = scanner.Step(state, reverse ? length - 1 - done : done);
}

template <typename AnyScanner>
void ScanColumns(const AnyScanner scanner, const ScanProblem& p, int64_t first, int64_t columns) {
  std::array<typename AnyScanner::State, kColumnBlock> states;
  std::fill_n(states.begin(), columns, AnyScanner::kInitial);
  for (int64_t k = 0; k < p.length; ++k) {
    const int64_t row = first + (p.reverse ? p.length - 1 - k : k) * p.inner;
#pragma omp simd
    for (int64_t i = 0; i < columns; ++i) states[i] = scanner.Step(states[i], row + i);
  }
}

template <typename T, Recurrence kRecurrence>
void ScanLines(const ScanProblem& p, const void* x, const void* factors, void* y) {
  const Scanner<T, kRecurrence> scanner = {static_cast<const T*>(x), static_cast<const T*>(factors),
                                           static_cast<T*>(y), p.exclusive};
  if (p.inner > 1) {
    ForEachColumnBlock(p.outer, p.length, p.inner,
                       [&](int64_t slab, int64_t first, int64_t columns, int /*thread*/) {
                         ScanColumns(scanner, p, slab * p.length * p.inner + first, columns);
                       });
    return;
  }
  ParallelFor(p.outer, p.length, [&](Share share) HWY_ATTR {
    int64_t first = share.begin * p.length;
    const int64_t end = share.end * p.length;
    if constexpr (std::is_same_v<T, float> && kRecurrence == Recurrence::kSum) {
      for (; p.length >= 16 && first < end; first += p.length)
        SumFloatRow(scanner.x + first, scanner.y + first, p.length, p.exclusive, p.reverse);
    }
    // A sum of integers takes one cycle, so it has no wait to hide.
    constexpr bool kWaits = std::is_floating_point_v<T> || kRecurrence != Recurrence::kSum;
    for (; kWaits && first + 4 * p.length <= end; first += 4 * p.length)
      ScanRows<4>(scanner, first, p.length, p.reverse);
    for (; first < end; first += p.length) ScanRows<1>(scanner, first, p.length, p.reverse);
  });
}

void ScanImpl(const ScanProblem& p, const void* x, const void* factors, void* y) {
  const auto as = [&]<typename T>(T) {
    if (p.recurrence == Recurrence::kSum) return ScanLines<T, Recurrence::kSum>(p, x, factors, y);
    if constexpr (std::is_floating_point_v<T>) {
      if (p.recurrence == Recurrence::kChain)
        return ScanLines<T, Recurrence::kChain>(p, x, factors, y);
    }
    ScanLines<T, Recurrence::kProduct>(p, x, factors, y);
  };
  if (p.dtype == DataType::kFloat32) return as(float{});
  if (p.dtype == DataType::kFloat64) return as(double{});
  if (SizeOf(p.dtype) == 4) return as(uint32_t{});
  as(uint64_t{});
}

// A normal product has no factor that is zero, infinite or NaN, and has lost no precision. The
// product of the other factors is then a quotient.
template <typename T>
HWY_INLINE bool IsQuotient(T product, T cotangent) {
  return std::isnormal(product) && std::isnormal(product * cotangent);
}

// The general case, by the products of the elements on either side. `before` has room for a line.
template <typename T>
void MultiplyOthers(const T* x, int64_t length, int64_t stride, double cotangent, T* dx,
                    double* before) {
  double product = 1;
  for (int64_t i = 0; i < length; ++i) {
    before[i] = product;
    product *= x[i * stride];
  }
  double after = cotangent;
  for (int64_t i = length - 1; i >= 0; --i) {
    dx[i * stride] = after == 0 ? 0 : static_cast<T>(after * before[i]);
    if (after != 0) after *= x[i * stride];
  }
}

template <typename T>
void ProductGradientOfType(const ProductGradientProblem& p, const T* x, const T* y, const T* g,
                           T* dx, double* scratch) {
  if (p.inner == 1) {
    ParallelFor(p.outer, p.length, [=](Share share) HWY_ATTR {
      for (int64_t row = share.begin; row < share.end; ++row) {
        const T* line = x + row * p.length;
        T* slopes = dx + row * p.length;
        if (!IsQuotient(y[row], g[row])) {
          MultiplyOthers(line, p.length, 1, g[row], slopes, scratch + share.index * p.length);
          continue;
        }
        const Vector<T> scale = Splat(y[row] * g[row]);
        ForEachVector<T>(p.length, [&](auto lanes) HWY_ATTR {
          lanes.Store(hn::Div(scale, lanes.Load(line)), slopes);
        });
      }
    });
    return;
  }
  const auto block = [=](int64_t slab, int64_t first, int64_t columns, int thread) HWY_ATTR {
    const T* products = y + slab * p.inner + first;
    const T* cotangents = g + slab * p.inner + first;
    const int64_t start = slab * p.length * p.inner + first;
    for (int64_t row = start; row < start + p.length * p.inner; row += p.inner) {
      ForEachVector<T>(columns, [&](auto lanes) HWY_ATTR {
        const Vector<T> scale = hn::Mul(lanes.Load(products), lanes.Load(cotangents));
        lanes.Store(hn::Div(scale, lanes.Load(x + row)), dx + row);
      });
    }
    for (int64_t i = 0; i < columns; ++i) {
      if (IsQuotient(products[i], cotangents[i])) continue;
      MultiplyOthers(x + start + i, p.length, p.inner, cotangents[i], dx + start + i,
                     scratch + thread * p.length);
    }
  };
  ForEachColumnBlock(p.outer, p.length, p.inner, block);
}

void ProductGradientImpl(const ProductGradientProblem& p, const void* x, const void* y,
                         const void* g, void* dx, void* scratch) {
  const auto as = [&]<typename T>(T) {
    ProductGradientOfType(p, static_cast<const T*>(x), static_cast<const T*>(y),
                          static_cast<const T*>(g), static_cast<T*>(dx),
                          static_cast<double*>(scratch));
  };
  if (p.dtype == DataType::kFloat32) return as(float{});
  as(double{});
}

}  // namespace
}  // namespace cotangent::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace cotangent::cpu {

HWY_EXPORT(ScanImpl);
HWY_EXPORT(ProductGradientImpl);

void Scan(const ScanProblem& problem, const void* x, const void* factors, void* y) {
  HWY_DYNAMIC_DISPATCH(ScanImpl)(problem, x, factors, y);
}

int64_t ProductGradientProblem::scratch_bytes() const {
  return std::min<int64_t>(ThreadCount(), outer * inner) * length * int64_t{sizeof(double)};
}

void ProductGradient(const ProductGradientProblem& problem, const void* x, const void* products,
                     const void* cotangents, void* dx, void* scratch) {
  HWY_DYNAMIC_DISPATCH(ProductGradientImpl)(problem, x, products, cotangents, dx, scratch);
}

}  // namespace cotangent::cpu
#endif
