#include "cotangent/kernels/cpu/reduce.h"

#include <algorithm>
#include <array>
#include <atomic>

#include "cotangent/core/parallel.h"
#include "cotangent/core/storage/allocator.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/reduce.cc"
#include "hwy/foreach_target.h"
// These have to follow foreach_target.h.
#include "cotangent/kernels/cpu/vector_loops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace cotangent::cpu::HWY_NAMESPACE {
namespace {

constexpr int64_t kColumnBlock = 1024;

template <typename V>
HWY_INLINE V Extreme(Reducer reducer, V a, V b) {
  return reducer == Reducer::kMax ? MaxOrNan(a, b) : MinOrNan(a, b);
}

template <typename T>
HWY_INLINE T ReduceRow(Reducer reducer, const T* x, int64_t length) {
  if (reducer == Reducer::kSum) {
    return static_cast<T>(SumOver<T>(length, [&](auto lanes) HWY_ATTR { return lanes.Load(x); }));
  }
  const Tag<T> tag;
  Vector<T> best = Splat(x[0]);
  auto any_nan = hn::IsNaN(best);
  ForEachVector<T>(length, [&](auto lanes) HWY_ATTR {
    const Vector<T> next = lanes.Or(lanes.Load(x), x[0]);
    any_nan = hn::Or(any_nan, hn::IsNaN(next));
    best = reducer == Reducer::kMax ? hn::Max(best, next) : hn::Min(best, next);
  });
  if (!hn::AllFalse(tag, any_nan)) return hn::GetLane(hn::NaN(tag));
  return reducer == Reducer::kMax ? hn::ReduceMax(tag, best) : hn::ReduceMin(tag, best);
}

// Up to `kColumnBlock` columns of rows that are `stride` apart.
template <typename T>
void ReduceColumns(Reducer reducer, const T* x, int64_t length, int64_t stride, int64_t columns,
                   T* y) {
  if (stride == 1) {
    *y = ReduceRow(reducer, x, length);
  } else if (reducer == Reducer::kSum) {
    std::array<double, kColumnBlock> sums;
    std::fill_n(sums.begin(), columns, 0);
    AddColumnSums<T>(0, length, columns, sums.data(), [&](int64_t row, auto lanes) HWY_ATTR {
      return lanes.Load(x + row * stride);
    });
    std::copy_n(sums.begin(), columns, y);
  } else {
    std::copy_n(x, columns, y);
    for (int64_t row = 1; row < length; ++row) {
      ForEachVector<T>(columns, [&](auto lanes) HWY_ATTR {
        lanes.Store(Extreme(reducer, lanes.Load(y), lanes.Load(x + row * stride)), y);
      });
    }
  }
}

template <typename T>
void ReduceTyped(const ReduceProblem& p, const T* x, T* y, T* partials) {
  const int64_t blocks = CeilDiv(p.inner, kColumnBlock);
  const auto reduce_block = [&](const T* rows, int64_t length, int64_t block, T* out) {
    const int64_t first = block * kColumnBlock;
    ReduceColumns(p.reducer, rows + first, length, p.inner, std::min(kColumnBlock, p.inner - first),
                  out + first);
  };
  if (p.outer > 1 && p.inner == 1) {
    ParallelFor(p.outer, p.length, [=](Share share) HWY_ATTR {
      for (int64_t row = share.begin; row < share.end; ++row)
        y[row] = ReduceRow(p.reducer, x + row * p.length, p.length);
    });
    return;
  }
  if (p.outer > 1) {
    ParallelFor(p.outer * blocks, p.length * p.inner / blocks, [&](Share share) {
      for (int64_t item = share.begin; item < share.end; ++item) {
        const int64_t slab = item / blocks;
        reduce_block(x + slab * p.length * p.inner, p.length, item % blocks, y + slab * p.inner);
      }
    });
    return;
  }
  // The threads share the rows, and their results are reduced in turn.
  const int shares = ParallelFor(p.length, p.inner, [&](Share share) {
    for (int64_t block = 0; block < blocks; ++block) {
      reduce_block(x + share.begin * p.inner, share.end - share.begin, block,
                   partials + share.index * p.inner);
    }
  });
  for (int64_t block = 0; block < blocks; ++block) reduce_block(partials, shares, block, y);
}

void ReduceImpl(const ReduceProblem& p, const void* x, void* y, void* scratch) {
  const auto as = [&]<typename T>(T) {
    ReduceTyped(p, static_cast<const T*>(x), static_cast<T*>(y), static_cast<T*>(scratch));
  };
  p.dtype == DataType::kFloat32 ? as(float{}) : as(double{});
}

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

HWY_EXPORT(ReduceImpl);
HWY_EXPORT(AllWithinImpl);

int64_t ReduceProblem::scratch_bytes() const {
  return outer > 1 ? 0 : ThreadCount() * inner * SizeOf(dtype);
}

void Reduce(const ReduceProblem& problem, const void* x, void* y, void* scratch) {
  HWY_DYNAMIC_DISPATCH(ReduceImpl)(problem, x, y, scratch);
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
