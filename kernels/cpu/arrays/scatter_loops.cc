// The scatters that compute: sums, products and extremes.

#include "cotangent/kernels/cpu/arrays/indexing.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/arrays/scatter_loops.cc"
#include "hwy/foreach_target.h"
// These have to follow foreach_target.h.
#include "cotangent/kernels/cpu/vector_loops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace cotangent::cpu::HWY_NAMESPACE {
namespace {

template <Access kAccess, typename AnyTag, typename T = hn::TFromD<AnyTag>>
HWY_INLINE void Combine(AnyTag tag, T* element, const T* value) {
  const auto held = hn::LoadU(tag, element);
  const auto next = hn::LoadU(tag, value);
  if constexpr (kAccess == Access::kAdd) {
    hn::StoreU(hn::Add(held, next), tag, element);
  } else if constexpr (kAccess == Access::kMultiply) {
    hn::StoreU(hn::Mul(held, next), tag, element);
  } else {
    auto wins = kAccess == Access::kMax ? hn::Gt(next, held) : hn::Lt(next, held);
    if constexpr (hwy::IsFloat<T>()) wins = hn::Or(wins, hn::IsNaN(next));
    hn::StoreU(hn::IfThenElse(wins, next, held), tag, element);
  }
}

// A row's tail is not masked, since a later load could not be forwarded from a masked store.
template <Access kAccess, typename T>
HWY_INLINE void CombineRow(T* elements, const T* values, int64_t count) {
  constexpr int64_t kFew = 16 / sizeof(T);
  int64_t i = 0;
  for (; i + kLanes<T> <= count; i += kLanes<T>)
    Combine<kAccess>(Tag<T>(), elements + i, values + i);
  for (; i + kFew <= count; i += kFew)
    Combine<kAccess>(hn::CappedTag<T, kFew>(), elements + i, values + i);
  for (; i < count; ++i) Combine<kAccess>(hn::CappedTag<T, 1>(), elements + i, values + i);
}

template <Access kAccess, typename T>
void CombineTile(const IndexedTile& tile, void* table, const int64_t* indices, void* values) {
  // Copies, which no store can change.
  const IndexedAxis axis = tile.axis;
  const StridedLoop<3> rows = tile.rows;
  const int64_t columns = tile.columns.count;
  const auto [table_step, index_step, value_step] = tile.columns.steps;
  const bool dense_rows = tile.HasDenseRows();
  const bool within_rows = tile.ChoosesWithinRows();
  const IndexedAxis dense_axis = {axis.size, 1, axis.kind};
  const hn::CappedTag<T, 1> one;
  for (int64_t row = 0; row < rows.count; ++row) {
    T* element = static_cast<T*>(table) + row * rows.steps[0];
    const int64_t* index = indices + row * rows.steps[1];
    const T* value = static_cast<const T*>(values) + row * rows.steps[2];
    if (dense_rows) {
      CombineRow<kAccess>(element + axis.Offset(*index), value, columns);
    } else if (within_rows) {
      for (int64_t i = 0; i < columns; ++i)
        Combine<kAccess>(one, element + dense_axis.Offset(index[i]), value + i);
    } else {
      for (int64_t i = 0; i < columns; ++i) {
        Combine<kAccess>(one, element + i * table_step + axis.Offset(index[i * index_step]),
                         value + i * value_step);
      }
    }
  }
}

template <Access kAccess>
IndexedLoop ExtremeLoop(DataType dtype) {
  if (dtype == DataType::kFloat32) return CombineTile<kAccess, float>;
  if (dtype == DataType::kFloat64) return CombineTile<kAccess, double>;
  return IsUnsigned(dtype) ? CombineTile<kAccess, uint64_t> : CombineTile<kAccess, int64_t>;
}

IndexedLoop CombiningLoopImpl(Access access, DataType dtype) {
  using enum Access;
  if (access == kMax) return ExtremeLoop<kMax>(dtype);
  if (access == kMin) return ExtremeLoop<kMin>(dtype);
  if (access == kMultiply)
    return IsFloat(dtype) ? CombineTile<kMultiply, double> : CombineTile<kMultiply, uint64_t>;
  if (SizeOf(dtype) == 4)
    return IsFloat(dtype) ? CombineTile<kAdd, float> : CombineTile<kAdd, uint32_t>;
  return IsFloat(dtype) ? CombineTile<kAdd, double> : CombineTile<kAdd, uint64_t>;
}

}  // namespace
}  // namespace cotangent::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace cotangent::cpu {

HWY_EXPORT(CombiningLoopImpl);

IndexedLoop CombiningLoop(Access access, DataType dtype) {
  return HWY_DYNAMIC_DISPATCH(CombiningLoopImpl)(access, dtype);
}

}  // namespace cotangent::cpu
#endif
