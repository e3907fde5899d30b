#include "cotangent/kernels/cpu/reduce.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>

#include "cotangent/core/parallel.h"
#include "cotangent/core/storage/allocator.h"
#include "cotangent/kernels/cpu/arrays/reduction_loops.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/reduce.cc"
#include "hwy/foreach_target.h"
// These have to follow foreach_target.h.
#include "cotangent/kernels/cpu/vector_loops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace cotangent::cpu::HWY_NAMESPACE {
namespace {

// As integers, the magnitudes of floats keep their order, and NaN is above all others.
template <typename T>
bool AllWithinTyped(const T* x, int64_t count, T limit) {
  using Bits = hwy::MakeSigned<T>;
  const hn::RebindToSigned<Tag<T>> bits;
  auto greatest = hn::Zero(bits);
  ForEachVector<T>(count, [&](auto lanes) HWY_ATTR {
    greatest = hn::Max(greatest, hn::BitCast(bits, hn::Abs(lanes.Load(x))));
  });
  return hn::AllFalse(bits, hn::Gt(greatest, hn::Set(bits, hwy::BitCastScalar<Bits>(limit))));
}

bool AllWithinImpl(DataType dtype, const void* x, int64_t begin, int64_t end, double limit) {
  const auto as = [&]<typename T>(T) {
    return AllWithinTyped(static_cast<const T*>(x) + begin, end - begin, static_cast<T>(limit));
  };
  return dtype == DataType::kFloat32 ? as(float{}) : as(double{});
}

}  // namespace
}  // namespace cotangent::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace cotangent::cpu {
namespace {

// A sum over fewer columns than this reads that many rows as one, so as to fill its vectors.
constexpr int64_t kJoinedRows = 16;

void SumNarrowSlab(const ReduceProblem& p, const std::byte* x, std::byte* y) {
  std::array<double, (kJoinedRows + 1) * kJoinedRows> partials;
  const int64_t width = kJoinedRows * p.inner;
  ReduceBlock(p.reducer, p.dtype, {x, partials.data(), 1, p.length / kJoinedRows, width, width});
  const int64_t rest = p.length % kJoinedRows;
  if (rest > 0) {
    void* last = reinterpret_cast<std::byte*>(partials.data()) + width * SizeOf(p.result_type());
    ReduceBlock(
        p.reducer, p.dtype,
        {x + (p.length - rest) * p.inner * SizeOf(p.dtype), last, 1, rest, p.inner, p.inner});
  }
  const int64_t rows = kJoinedRows + (rest > 0 ? 1 : 0);
  ReduceBlock(p.merger(), p.result_type(), {partials.data(), y, 1, rows, p.inner, p.inner});
}

// The threads share out the results.
void ReduceByResults(const ReduceProblem& p, const std::byte* x, std::byte* y) {
  const int64_t element = SizeOf(p.dtype);
  const int64_t result = SizeOf(p.result_type());
  const int64_t slab_size = p.length * p.inner;
  const int64_t blocks = CeilDiv(p.inner, kMostReducedColumns);
  const bool narrow = p.merger() == Reducer::kSum && p.inner > 1 && p.inner < kJoinedRows &&
                      p.length >= 8 * kJoinedRows;
  ParallelFor(p.outer * blocks, slab_size / blocks, [&](Share share) {
    for (int64_t item = share.begin; item < share.end;) {
      const int64_t slab = item / blocks;
      const int64_t first = item % blocks * kMostReducedColumns;
      const int64_t slabs = blocks == 1 && !narrow ? share.end - item : 1;
      const std::byte* from = x + (slab * slab_size + first) * element;
      std::byte* to = y + (slab * p.inner + first) * result;
      if (narrow) {
        SumNarrowSlab(p, from, to);
      } else {
        const int64_t columns = std::min(kMostReducedColumns, p.inner - first);
        ReduceBlock(p.reducer, p.dtype, {from, to, slabs, p.length, p.inner, columns});
      }
      item += slabs;
    }
  });
}

// Whether the threads share out the rows instead, so that each reads those that it has just
// written. A product is not divided, since a part of it may overflow where the whole does not.
bool SharesRows(const ReduceProblem& p) {
  return p.outer == 1 && p.reducer != Reducer::kProduct && ThreadCount() > 1 &&
         p.length >= 8 * int64_t{ThreadCount()} && p.length * p.inner >= 2 * kMinParallelWork;
}

}  // namespace

HWY_EXPORT(AllWithinImpl);

DataType ReduceProblem::result_type() const {
  if (!IsFloat(dtype)) return dtype;
  const bool needs_range = reducer == Reducer::kProduct || reducer == Reducer::kSumOfSquares;
  return needs_range || dtype == DataType::kFloat64 ? DataType::kFloat64 : DataType::kFloat32;
}

int64_t ReduceProblem::scratch_bytes() const {
  return outer > 1 ? 0
                   : std::min<int64_t>(ThreadCount(), length / 8) * inner * SizeOf(result_type());
}

void Reduce(const ReduceProblem& problem, const void* x, void* y, void* scratch) {
  const auto* elements = static_cast<const std::byte*>(x);
  if (!SharesRows(problem)) return ReduceByResults(problem, elements, static_cast<std::byte*>(y));

  auto* partials = static_cast<std::byte*>(scratch);
  const DataType result_type = problem.result_type();
  const int shares = ParallelFor(problem.length, problem.inner, [&](Share share) {
    ReduceProblem part = problem;
    part.length = share.end - share.begin;
    ReduceByResults(part, elements + share.begin * problem.inner * SizeOf(problem.dtype),
                    partials + share.index * problem.inner * SizeOf(result_type));
  });
  ReduceByResults({problem.merger(), result_type, 1, shares, problem.inner}, partials,
                  static_cast<std::byte*>(y));
}

bool AllWithin(DataType dtype, const void* x, int64_t count, double limit) {
  std::atomic<bool> within = true;
  ParallelFor(count, 1, [&](Share share) {
    if (!HWY_DYNAMIC_DISPATCH(AllWithinImpl)(dtype, x, share.begin, share.end, limit))
      within = false;
  });
  return within;
}

}  // namespace cotangent::cpu
#endif
