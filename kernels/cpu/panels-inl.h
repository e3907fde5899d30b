// The sizes of panels and of the microkernel's tiles, for one instruction set.

// Highway includes this once for each target, and toggles the guard in between.
#if defined(COTANGENT_KERNELS_CPU_PANELS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef COTANGENT_KERNELS_CPU_PANELS_INL_H_
#undef COTANGENT_KERNELS_CPU_PANELS_INL_H_
#else
#define COTANGENT_KERNELS_CPU_PANELS_INL_H_
#endif

#include "cotangent/kernels/cpu/panels.h"
#include "cotangent/kernels/cpu/vector_loops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace cotangent::cpu::HWY_NAMESPACE {

// Six rows of accumulators, a row of the panel and one broadcast fill the register file.
inline constexpr int64_t kPanelVectors = HWY_REGISTERS >= 32 ? 4 : 2;
template <typename T>
inline constexpr int64_t kPanelWidth = kPanelVectors * kLanes<T>;
static_assert(kPanelColumns % kPanelWidth<float> == 0);

// The columns of the panel that starts with `left` of them to go.
template <typename T>
constexpr int64_t NextPanel(int64_t left) {
  return left <= kPanelWidth<T> + kLanes<T> ? left : kPanelWidth<T>;
}

template <typename T>
constexpr int64_t VectorsFor(int64_t columns) {
  return CeilDiv(columns, kLanes<T>);
}

// The most rows of a tile that is so many vectors wide.
constexpr int64_t TileRows(int64_t vectors) {
  if (vectors == 1) return 8;
  return vectors <= kPanelVectors ? 6 : 4;
}

}  // namespace cotangent::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // COTANGENT_KERNELS_CPU_PANELS_INL_H_
