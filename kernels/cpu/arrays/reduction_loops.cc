#include "cotangent/kernels/cpu/arrays/reduction_loops.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <type_traits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/arrays/reduction_loops.cc"
#include "hwy/foreach_target.h"
// These have to follow foreach_target.h.
#include "cotangent/kernels/cpu/vector_loops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace cotangent::cpu::HWY_NAMESPACE {
namespace {

// Each operation reads elements of the type `Stored`, and works on vectors of `Value`. An element
// passes through `Encode` on its way in, and a result through `Decode` on its way out.
template <typename S, typename T>
struct Operation {
  using Stored = S;
  using Value = T;
  // Whether long runs are cut up, and their partial results added in double.
  static constexpr bool kSpills = false;

  HWY_INLINE Vector<T> Encode(Vector<T> v) const { return v; }
  HWY_INLINE Vector<T> Decode(Vector<T> v) const { return v; }
  // Corrects the result for one line of elements, which the vectors have taken out of order.
  HWY_INLINE void Settle(const S* /*line*/, int64_t /*length*/, T& /*result*/) const {}
};

template <typename S, typename T = S>
struct Sum : Operation<S, T> {
  static constexpr bool kSpills = std::is_floating_point_v<T>;

  HWY_INLINE Vector<T> Identity() const { return Splat<T>(0); }
  HWY_INLINE Vector<T> Combine(Vector<T> a, Vector<T> b) const { return hn::Add(a, b); }
};

// The square of a float neither overflows nor underflows a double.
struct SumOfSquares : Sum<float, double> {
  HWY_INLINE Vector<double> Encode(Vector<double> v) const { return hn::Mul(v, v); }
};

template <typename S, typename T = S>
struct Product : Operation<S, T> {
  HWY_INLINE Vector<T> Identity() const { return Splat<T>(1); }
  HWY_INLINE Vector<T> Combine(Vector<T> a, Vector<T> b) const { return hn::Mul(a, b); }

  // A lane that holds only the large factors, or only the small ones, may leave the range where the
  // running product does not. Products of floats have so much room that their zeros are trusted.
  HWY_INLINE void Settle(const S* line, int64_t length, T& result) const {
    if constexpr (std::is_floating_point_v<T>) {
      if (std::isnormal(result) || (std::is_same_v<S, float> && result == 0)) return;
      T product = 1;
      for (int64_t i = 0; i < length; ++i) product *= line[i];
      result = product;
    }
  }
};

// The maximum of the elements with some bits flipped. Flipping a float's sign or all of an
// integer's bits makes it a minimum, and flipping an integer's top bit makes it unsigned.
template <typename S, typename T = S>
struct Extreme : Operation<S, T> {
  T flipped;

  HWY_INLINE Vector<T> Encode(Vector<T> v) const { return hn::Xor(v, Splat(flipped)); }
  HWY_INLINE Vector<T> Decode(Vector<T> v) const { return Encode(v); }
  HWY_INLINE Vector<T> Identity() const { return Splat(hwy::NegativeInfOrLowestValue<T>()); }
  HWY_INLINE Vector<T> Combine(Vector<T> earlier, Vector<T> later) const {
    if constexpr (std::is_floating_point_v<T>) {
      return hn::IfThenElse(hn::Or(hn::Gt(later, earlier), hn::IsNaN(later)), later, earlier);
    } else {
      return hn::Max(earlier, later);
    }
  }

  // A zero has the sign of the first zero. Within one vector, the elements are taken in order.
  HWY_INLINE void Settle(const S* line, int64_t length, T& result) const {
    if constexpr (std::is_floating_point_v<T>) {
      if (length <= kLanes<T> || result != 0) return;
      while (hwy::ConvertScalarTo<T>(*line) != 0) ++line;
      result = hwy::ConvertScalarTo<T>(*line);
    }
  }
};

template <typename T, typename V>
HWY_INLINE Vector<T> Widened(V narrow) {
  const Vector<T> wide = hn::PromoteTo(Tag<T>(), narrow);
  if constexpr (std::is_same_v<hn::TFromV<V>, hwy::float16_t> && HWY_TARGET > HWY_AVX2) {
    // Without an instruction for it, Highway reads infinity and NaN as numbers of 65,536 and up.
    const auto is_special = hn::Ge(hn::Abs(wide), Splat<T>(65536));
    return hn::Or(wide, hn::IfThenElseZero(is_special, hn::Inf(Tag<T>())));
  }
  return wide;
}

// The operand in `lanes`, with the identity past the end of the array.
template <typename Op, typename T, bool kWhole>
HWY_INLINE Vector<T> LoadOperand(const Op& op, const typename Op::Stored* x,
                                 Lanes<T, kWhole> lanes) {
  using Stored = Op::Stored;
  const hn::Rebind<Stored, Tag<T>> tag;
  const auto stored =
      kWhole ? hn::LoadU(tag, x + lanes.index) : hn::LoadN(tag, x + lanes.index, lanes.count);
  Vector<T> value;
  if constexpr (std::is_same_v<Stored, T>) {
    value = op.Encode(stored);
  } else {
    value = op.Encode(Widened<T>(stored));
  }
  if constexpr (kWhole) return value;
  return hn::IfThenElse(hn::FirstN(Tag<T>(), lanes.count), value, op.Identity());
}

// Reduces a row into the lanes of `total`.
template <typename Op, typename T = Op::Value>
HWY_INLINE Vector<T> FoldRow(const Op& op, const typename Op::Stored* x, int64_t length,
                             Vector<typename Op::Value> total) {
  ForEachVector<T>(
      length, [&](auto lanes) HWY_ATTR { total = op.Combine(total, LoadOperand(op, x, lanes)); });
  return total;
}

// Four running results hide the latency of the operation.
template <typename Op, typename T = Op::Value>
HWY_INLINE Vector<T> FoldLongRow(const Op& op, const typename Op::Stored* x, int64_t length) {
  const auto whole = [&](int64_t i) HWY_ATTR {
    return LoadOperand(op, x, Lanes<T, true>{i * kLanes<T>, kLanes<T>});
  };
  Vector<T> total = op.Identity();
  Vector<T> second = total;
  Vector<T> third = total;
  Vector<T> fourth = total;
  for (; length >= 4 * kLanes<T>; length -= 4 * kLanes<T>, x += 4 * kLanes<T>) {
    total = op.Combine(total, whole(0));
    second = op.Combine(second, whole(1));
    third = op.Combine(third, whole(2));
    fourth = op.Combine(fourth, whole(3));
  }
  return FoldRow(op, x, length, op.Combine(op.Combine(total, second), op.Combine(third, fourth)));
}

// The longest row that `FoldLongRow` may sum.
template <typename T>
constexpr int64_t kLongestRun = 4 * kTermsPerLane * kLanes<T>;

template <typename Op>
HWY_NOINLINE double SumLongRow(const Op& op, const typename Op::Stored* x, int64_t length) {
  using T = Op::Value;
  double total = 0;
  for (int64_t first = 0; first < length; first += kLongestRun<T>) {
    const int64_t run = std::min(length - first, kLongestRun<T>);
    total += hn::ReduceSum(Tag<T>(), FoldLongRow(op, x + first, run));
  }
  return total;
}

// Combines neighbouring elements of `count` vectors, a power of two, until one vector is left. This
// finishes a vector's worth of rows at once, for three instructions a row.
template <typename Op, typename T = Op::Value>
HWY_INLINE Vector<T> FoldNeighbours(const Op& op, Vector<T>* vectors, int64_t count) {
  for (; count > 1; count /= 2) {
    for (int64_t i = 0; i < count / 2; ++i) {
      const Vector<T> low = vectors[2 * i];
      const Vector<T> high = vectors[2 * i + 1];
      vectors[i] =
          op.Combine(hn::ConcatEven(Tag<T>(), high, low), hn::ConcatOdd(Tag<T>(), high, low));
    }
  }
  return vectors[0];
}

template <typename Op, typename T = Op::Value>
void ReduceRows(const Op op, const typename Op::Stored* x, int64_t rows, int64_t length, T* y) {
  if constexpr (Op::kSpills) {
    if (length > kLongestRun<T>) {
      for (int64_t row = 0; row < rows; ++row)
        y[row] = static_cast<T>(SumLongRow(op, x + row * length, length));
      return;
    }
  }
  const bool rows_share_vectors = length < kLanes<T> && std::has_single_bit<uint64_t>(length);
  std::array<Vector<T>, kLanes<T>> vectors;
  for (; rows > 0; rows -= kLanes<T>, x += kLanes<T> * length, y += kLanes<T>) {
    const int64_t count = std::min(rows, kLanes<T>);
    const bool packed = rows_share_vectors && count == kLanes<T>;
    const int64_t used = packed ? length : kLanes<T>;
    const int64_t step = packed ? kLanes<T> : length;
    const int64_t loaded = std::min(used, count);
    if (step >= 8 * kLanes<T>) {
      for (int64_t i = 0; i < loaded; ++i) vectors[i] = FoldLongRow(op, x + i * step, step);
    } else {
      // The masked loads of short rows would otherwise wait for memory.
      constexpr int64_t kAhead = 2048 / sizeof(*x);
      for (int64_t i = 0; i < loaded; ++i) {
        __builtin_prefetch(x + i * step + kAhead);
        vectors[i] = FoldRow(op, x + i * step, step, op.Identity());
      }
    }
    for (int64_t i = loaded; i < used; ++i) vectors[i] = op.Identity();
    const Vector<T> results = op.Decode(FoldNeighbours(op, vectors.data(), used));
    ForEachVector<T>(count, [&](auto lanes) HWY_ATTR { lanes.Store(results, y); });
    for (int64_t i = 0; i < count; ++i) op.Settle(x + i * length, length, y[i]);
  }
}

// Each pass over the columns takes a few rows, which is as many as the prefetcher can follow.
template <typename Op, typename T = Op::Value>
void ReduceColumns(const Op op, const typename Op::Stored* x, int64_t length, int64_t stride,
                   int64_t columns, T* y) {
  constexpr int64_t kRowsPerPass = 8;
  const bool spills = Op::kSpills && length > kTermsPerLane;
  HWY_ALIGN std::array<T, kMostReducedColumns> running;
  std::array<double, kMostReducedColumns> totals;
  if (spills) std::fill_n(totals.begin(), columns, 0);
  for (int64_t first = 0; first < length; first += kRowsPerPass) {
    const int64_t last = std::min(length, first + kRowsPerPass);
    const bool starts = spills ? first % kTermsPerLane == 0 : first == 0;
    const bool finishes = !spills && last == length;
    ForEachVector<T>(columns, [&](auto lanes) HWY_ATTR {
      Vector<T> total = starts ? op.Identity() : hn::Load(Tag<T>(), &running[lanes.index]);
      for (int64_t row = first; row < last; ++row)
        total = op.Combine(total, LoadOperand(op, x + row * stride, lanes));
      if (finishes) {
        lanes.Store(op.Decode(total), y);
      } else {
        hn::Store(total, Tag<T>(), &running[lanes.index]);
      }
    });
    if (spills && (last % kTermsPerLane == 0 || last == length)) {
#pragma omp simd
      for (int64_t i = 0; i < columns; ++i) totals[i] += running[i];
    }
  }
  if (spills) {
#pragma omp simd
    for (int64_t i = 0; i < columns; ++i) y[i] = static_cast<T>(totals[i]);
  }
}

template <typename Op>
HWY_NOINLINE void Run(const Op op, const ReductionBlock& b) {
  const auto* x = static_cast<const Op::Stored*>(b.x);
  auto* y = static_cast<Op::Value*>(b.y);
  if (b.inner == 1) return ReduceRows(op, x, b.slabs, b.length, y);
  for (int64_t slab = 0; slab < b.slabs; ++slab) {
    ReduceColumns(op, x + slab * b.length * b.inner, b.length, b.inner, b.columns,
                  y + slab * b.inner);
  }
}

// Calls `visit` with a value of the type that stores `dtype`, and one of the type that is worked
// in. Integers are told apart by their width alone, and bools are bytes.
template <typename Visit>
HWY_INLINE void WithTypes(DataType dtype, const Visit& visit) {
  if (dtype == DataType::kFloat32) return visit(float{}, float{});
  if (dtype == DataType::kFloat64) return visit(double{}, double{});
  if (dtype == DataType::kFloat16) return visit(hwy::float16_t{}, float{});
  if (dtype == DataType::kBFloat16) return visit(hwy::bfloat16_t{}, float{});
  const int64_t width = SizeOf(dtype);
  if (width == 1) return visit(int8_t{}, int8_t{});
  if (width == 2) return visit(int16_t{}, int16_t{});
  if (width == 4) return visit(int32_t{}, int32_t{});
  visit(int64_t{}, int64_t{});
}

template <typename T>
T FlippedBits(Reducer reducer, DataType dtype) {
  if constexpr (std::is_floating_point_v<T>) {
    return reducer == Reducer::kMin ? -T{0} : T{0};
  } else {
    const T top = IsUnsigned(dtype) ? hwy::LowestValue<T>() : T{0};
    return static_cast<T>(reducer == Reducer::kMin ? ~top : top);
  }
}

void ReduceBlockImpl(Reducer reducer, DataType dtype, const ReductionBlock& block) {
  if (reducer == Reducer::kSumOfSquares) return Run(SumOfSquares(), block);
  if (reducer == Reducer::kProduct) {
    if (dtype == DataType::kFloat32) return Run(Product<float, double>(), block);
    if (dtype == DataType::kFloat64) return Run(Product<double>(), block);
    return Run(Product<uint64_t>(), block);
  }
  WithTypes(dtype, [&]<typename S, typename T>(S, T) HWY_ATTR {
    if (reducer == Reducer::kSum) return Run(Sum<S, T>(), block);
    Run(Extreme<S, T>{.flipped = FlippedBits<T>(reducer, dtype)}, block);
  });
}

}  // namespace
}  // namespace cotangent::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace cotangent::cpu {

HWY_EXPORT(ReduceBlockImpl);

void ReduceBlock(Reducer reducer, DataType dtype, const ReductionBlock& block) {
  HWY_DYNAMIC_DISPATCH(ReduceBlockImpl)(reducer, dtype, block);
}

}  // namespace cotangent::cpu
#endif
