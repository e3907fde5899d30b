// The frame of every elementwise kernel. Layouts are arguments, like sizes, so the source depends
// on nothing but the arithmetic and its types.

#ifndef COTANGENT_KERNELS_CUDA_DEVICE_MAP_CUH_
#define COTANGENT_KERNELS_CUDA_DEVICE_MAP_CUH_

#include "threads.cuh"

namespace cotangent::cuda {

// Axes are listed from the fastest-varying one.
template <int kOperands, int kRank>
struct MapArguments {
  void* data[kOperands];
  Int strides[kOperands][kRank];
  Int sizes[kRank];
  Int rank;
  Int packs_per_row;
  Int packs;
  Int* fault;        // Set if a requirement fails.
  const Int* guard;  // If given and set, the kernel does nothing.
};

template <typename T>
struct alignas(sizeof(T) < 4 ? kLanes * sizeof(T) : 16) Pack {
  T lane[kLanes];
};

// Up to `kLanes` neighbours along the fastest axis, in each operand.
template <int kOperands, int kRank>
class Cursor {
 public:
  __device__ Cursor(const MapArguments<kOperands, kRank>& arguments, Int pack) : a_(arguments) {
    index_[0] = kLanes * (a_.rank > 1 ? TakeDigit(pack, a_.packs_per_row) : pack);
#pragma unroll
    for (int axis = 1; axis < kRank; ++axis) {
      index_[axis] = axis + 1 < a_.rank ? TakeDigit(pack, a_.sizes[axis]) : pack;
    }
    lanes_ = static_cast<int>(Minimum<Int>(a_.sizes[0] - index_[0], kLanes));
  }

  __device__ int lanes() const { return lanes_; }

  template <typename T>
  __device__ Pack<T> Load(int operand) const {
    const T* first = First<T>(operand);
    if (IsVector(first, operand)) return *AlignedAs<const Pack<T>>(first);
    Pack<T> pack;
#pragma unroll
    for (int i = 0; i < kLanes; ++i) pack.lane[i] = first[i < lanes_ ? i * step(operand) : 0];
    return pack;
  }

  template <typename T>
  __device__ void Store(int operand, const Pack<T>& pack) const {
    T* first = First<T>(operand);
    if (IsVector(first, operand)) {
      *AlignedAs<Pack<T>>(first) = pack;
      return;
    }
#pragma unroll
    for (int i = 0; i < kLanes; ++i) {
      if (i < lanes_) first[i * step(operand)] = pack.lane[i];
    }
  }

  __device__ void Require(bool condition) const {
    if (!condition) *a_.fault = 1;
  }

 private:
  __device__ Int step(int operand) const { return a_.strides[operand][0]; }

  template <typename T>
  __device__ T* First(int operand) const {
    Int offset = index_[0] * step(operand);
    if (a_.rank > 1) {
#pragma unroll
      for (int axis = 1; axis < kRank; ++axis) offset += index_[axis] * a_.strides[operand][axis];
    }
    return static_cast<T*>(a_.data[operand]) + offset;
  }

  template <typename T>
  __device__ bool IsVector(const T* first, int operand) const {
    return step(operand) == 1 && lanes_ == kLanes &&
           reinterpret_cast<UInt>(first) % alignof(Pack<T>) == 0;
  }

  const MapArguments<kOperands, kRank>& a_;
  Int index_[kRank];
  int lanes_;
};

template <typename Body, int kOperands, int kRank>
__global__ void Map(const __grid_constant__ MapArguments<kOperands, kRank> arguments) {
  if (arguments.guard && *arguments.guard) return;
  for (const Int pack : ThreadsShare(arguments.packs)) {
    Body::Run(Cursor<kOperands, kRank>(arguments, pack));
  }
}

}  // namespace cotangent::cuda

#endif  // COTANGENT_KERNELS_CUDA_DEVICE_MAP_CUH_
