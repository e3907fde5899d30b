#include "cotangent/kernels/cuda/runtime/stream.h"

#include <algorithm>
#include <cstring>
#include <exception>
#include <utility>

#include "cotangent/core/storage/allocator.h"
#include "cotangent/kernels/cuda/runtime/memory.h"

namespace cotangent::cuda {
namespace {

constexpr int64_t kPinnedBytes = 8 << 20;
// The device takes one piece of an upload while the host stages the next.
constexpr int64_t kPieceBytes = 1 << 20;

// Streams live as long as the process, since the libraries' handles are slow to make.
struct Pool {
  std::mutex mutex;
  std::vector<std::unique_ptr<Stream>> idle;
};

Pool& ThePool() {
  static auto* const pool = new Pool;
  return *pool;
}

thread_local Stream* current = nullptr;

}  // namespace

Stream::Lease::Lease() : outer_(current) {
  if (const std::scoped_lock lock(ThePool().mutex); !ThePool().idle.empty()) {
    stream_ = std::move(ThePool().idle.back());
    ThePool().idle.pop_back();
  }
  if (!stream_) stream_.reset(new Stream);
  if (!stream_->fault_is_clear_) stream_->Zero(stream_->fault(), sizeof(int64_t));
  stream_->fault_is_clear_ = true;
  current = stream_.get();
}

Stream::Lease::~Lease() {
  stream_->Abandon();
  current = outer_;
  const std::scoped_lock lock(ThePool().mutex);
  ThePool().idle.push_back(std::move(stream_));
}

Stream::Stream() : fault_(AllocateOnDevice(sizeof(int64_t))) {
  const std::scoped_lock no_capture(Gpu::Get().capture_mutex());
  void* pinned = nullptr;
  Driver().cuMemAllocHost(&pinned, kPinnedBytes);
  pinned_ = static_cast<std::byte*>(pinned);
  Driver().cuStreamCreate(&handle_, CU_STREAM_NON_BLOCKING);
}

Stream& Stream::Current() { return *current; }

CUstream Stream::handle() {
  busy_ = true;
  return handle_;
}

cublasHandle_t Stream::cublas() {
  if (!cublas_) {
    const std::scoped_lock no_capture(Gpu::Get().capture_mutex());
    cublasHandle_t made = nullptr;
    Cublas().cublasCreate(&made);
    Cublas().cublasSetStream(made, handle_);
    Cublas().cublasSetMathMode(made, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION);
    cublas_ = made;
  }
  busy_ = true;
  return cublas_;
}

cudnnHandle_t Stream::cudnn() {
  if (!cudnn_) {
    const std::scoped_lock no_capture(Gpu::Get().capture_mutex());
    cudnnHandle_t made = nullptr;
    Cudnn().cudnnCreate(&made);
    Cudnn().cudnnSetStream(made, handle_);
    cudnn_ = made;
  }
  busy_ = true;
  return cudnn_;
}

std::byte* Stream::Stage(int64_t bytes) {
  if (staged_bytes_ + bytes > kPinnedBytes) Wait();
  return pinned_ + std::exchange(staged_bytes_, staged_bytes_ + RoundUp(bytes, kAlignment));
}

void Stream::Upload(void* device, const void* host, int64_t bytes) {
  for (int64_t done = 0; done < bytes; done += kPieceBytes) {
    const int64_t piece = std::min(kPieceBytes, bytes - done);
    std::byte* staged = Stage(piece);
    std::memcpy(staged, static_cast<const std::byte*>(host) + done, piece);
    Driver().cuMemcpyHtoDAsync(AsDevicePointer(device) + done, staged, piece, handle());
  }
}

void Stream::Download(void* host, const void* device, int64_t bytes) {
  for (int64_t done = 0; done < bytes; done += kPieceBytes) {
    const int64_t piece = std::min(kPieceBytes, bytes - done);
    std::byte* staged = Stage(piece);
    Driver().cuMemcpyDtoHAsync(staged, AsDevicePointer(device) + done, piece, handle());
    arrivals_.push_back({static_cast<std::byte*>(host) + done, staged, piece});
  }
}

void Stream::Copy(void* to, const void* from, int64_t bytes) {
  if (bytes == 0) return;
  Driver().cuMemcpyDtoDAsync(AsDevicePointer(to), AsDevicePointer(from), bytes, handle());
}

void Stream::Zero(void* device, int64_t bytes) {
  if (bytes > 0) Driver().cuMemsetD8Async(AsDevicePointer(device), 0, bytes, handle());
}

void Stream::Wait() {
  if (!busy_) return;
  Driver().cuStreamSynchronize(handle_);
  for (const Arrival& arrival : arrivals_) std::memcpy(arrival.host, arrival.staged, arrival.bytes);
  arrivals_.clear();
  staged_bytes_ = 0;
  busy_ = false;
}

void Stream::Abandon() {
  arrivals_.clear();
  guarded_ = false;
  if (std::uncaught_exceptions() > 0) fault_is_clear_ = false;
  CheckInDestructor([this] { Wait(); });
}

bool Stream::TakeFault() {
  int64_t word = 0;
  Download(&word, fault(), sizeof word);
  Wait();
  if (word != 0) Zero(fault(), sizeof word);
  return word != 0;
}

}  // namespace cotangent::cuda
