#include "cotangent/benchmarks/program/fma_peak.h"

#include <algorithm>
#include <array>
#include <chrono>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "benchmarks/program/fma_peak.cc"
#include "hwy/foreach_target.h"
// This has to follow foreach_target.h.
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace cotangent::benchmarks::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// Returns the number of float operations done.
double Spin(int rounds, float seed) {
  constexpr int kChains = 12;  // Enough independent ones to hide the latency of two FMA units.
  const hn::ScalableTag<float> tag;
  const auto half = hn::Set(tag, seed);
  std::array<hn::Vec<decltype(tag)>, kChains> chains;
  for (int i = 0; i < kChains; ++i) chains[i] = hn::Set(tag, seed + static_cast<float>(i));
  for (int round = 0; round < rounds; ++round) {
#pragma GCC unroll 12
    for (int i = 0; i < kChains; ++i) chains[i] = hn::MulAdd(chains[i], half, half);
  }
  for (const auto& chain : chains) hwy::PreventElision(hn::GetLane(chain));
  return 2.0 * rounds * kChains * static_cast<double>(hn::Lanes(tag));
}

}  // namespace
}  // namespace cotangent::benchmarks::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace cotangent::benchmarks {

HWY_EXPORT(Spin);

double MeasureFmaPeak(int threads) {
  double best = 0;
  for (int trial = 0; trial < 10; ++trial) {
    double operations = 0;
    const auto start = std::chrono::steady_clock::now();
#pragma omp parallel num_threads(threads) reduction(+ : operations)
    operations += HWY_DYNAMIC_DISPATCH(Spin)(10'000'000, 0.5F);
    const std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;
    best = std::max(best, operations / seconds.count() / 1e9);
  }
  return best;
}

}  // namespace cotangent::benchmarks
#endif
