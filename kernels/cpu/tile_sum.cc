#include "cotangent/kernels/cpu/tile_sum.h"

#include <algorithm>
#include <cstring>

#include "cotangent/core/storage/allocator.h"
#include "cotangent/kernels/cpu/elementwise/elementwise_loops.h"
#include "cotangent/kernels/cpu/partial_sums.h"

namespace cotangent::cpu {
namespace {

// As in the reductions, a sum of floats goes on in double after so many terms.
constexpr int64_t kRun = 32;

void AddArray(bool is_double, const void* terms, int64_t size, void* sums) {
  const DataType dtype = is_double ? DataType::kFloat64 : DataType::kFloat32;
  FindElementwiseLoop(ScalarOp::kAdd, dtype)(sums, terms, terms, sums, size);
}

}  // namespace

TileSum::TileSum(DataType dtype, int64_t size, int64_t tiles)
    : is_double_(dtype == DataType::kFloat64),
      has_total_(!is_double_ && tiles > kRun),
      size_(size),
      array_bytes_(RoundUp(size * SizeOf(dtype), kAlignment)) {}

bool TileSum::StartsRun(int64_t done) const {
  return done == 0 || (has_total_ && done % kRun == 0);
}

void* TileSum::PlaceOfTerm(std::byte* state, int64_t done) const {
  return done == 0 ? state + array_bytes_ : state;
}

void TileSum::AddTerm(std::byte* state, int64_t done) const {
  std::byte* const run = state + array_bytes_;
  if (!StartsRun(done)) return AddArray(is_double_, state, size_, run);
  if (!has_total_) return;
  auto* const total = reinterpret_cast<double*>(run + array_bytes_);
  if (done == 0) {
    std::fill_n(total, size_, 0);
    return;
  }
  AddTo(total, reinterpret_cast<const float*>(run), size_);
  std::memcpy(run, state, array_bytes_);
}

void TileSum::Merge(std::byte* states, int64_t stride, int threads, void* result) const {
  const auto run_of = [&](int thread) { return states + thread * stride + array_bytes_; };
  if (!has_total_) {
    std::memcpy(result, run_of(0), size_ * (is_double_ ? sizeof(double) : sizeof(float)));
    for (int thread = 1; thread < threads; ++thread)
      AddArray(is_double_, run_of(thread), size_, result);
    return;
  }
  const auto total_of = [&](int thread) {
    return reinterpret_cast<double*>(run_of(thread) + array_bytes_);
  };
  for (int thread = 0; thread < threads; ++thread) {
    if (thread > 0) AddTo(total_of(0), total_of(thread), size_);
    AddTo(total_of(0), reinterpret_cast<const float*>(run_of(thread)), size_);
  }
  std::transform(total_of(0), total_of(0) + size_, static_cast<float*>(result),
                 [](double x) { return static_cast<float>(x); });
}

}  // namespace cotangent::cpu
