// A queue of work on the GPU, with all that its one user needs beside it.

#ifndef COTANGENT_KERNELS_CUDA_RUNTIME_STREAM_H_
#define COTANGENT_KERNELS_CUDA_RUNTIME_STREAM_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "cotangent/kernels/cuda/runtime/gpu.h"

namespace cotangent::cuda {

// Calls only add work to the queue, unless they say that they wait.
class Stream {
 public:
  // Borrows a stream from the process's pool, and makes it the calling thread's current one. Its
  // work has ended when the lease does, so memory that is declared before the lease is safe.
  class Lease {
   public:
    Lease();
    Lease(const Lease&) = delete;
    Lease& operator=(const Lease&) = delete;
    ~Lease();

    Stream* operator->() const { return stream_.get(); }

   private:
    Gpu::Scope scope_;
    std::unique_ptr<Stream> stream_;
    Stream* outer_;
  };

  static Stream& Current();

  // For adding work.
  CUstream handle();
  cublasHandle_t cublas();
  cudnnHandle_t cudnn();

  // Both go through pinned memory. `host` is read at once, but written only by the next wait.
  void Upload(void* device, const void* host, int64_t bytes);
  void Download(void* host, const void* device, int64_t bytes);
  void Copy(void* to, const void* from, int64_t bytes);
  void Zero(void* device, int64_t bytes);

  void Wait();
  // For unwinding: waits, but drops the downloads and throws nothing.
  void Abandon();

  // A kernel cannot throw, so one that finds bad data sets this word on the device.
  int64_t* fault() const { return reinterpret_cast<int64_t*>(fault_.get()); }
  // Waits, and tells whether it was set. It is clear afterwards.
  bool TakeFault();
  // While this is on, elementwise kernels do nothing if the word is set.
  void set_guarded(bool guarded) { guarded_ = guarded; }
  bool guarded() const { return guarded_; }

 private:
  struct Arrival {
    void* host;
    const std::byte* staged;
    int64_t bytes;
  };

  Stream();
  // Pinned memory that is free until the next wait.
  std::byte* Stage(int64_t bytes);

  CUstream handle_ = nullptr;
  cublasHandle_t cublas_ = nullptr;
  cudnnHandle_t cudnn_ = nullptr;
  bool busy_ = false;

  std::byte* pinned_ = nullptr;
  int64_t staged_bytes_ = 0;
  std::vector<Arrival> arrivals_;

  std::shared_ptr<std::byte> fault_;
  bool fault_is_clear_ = false;
  bool guarded_ = false;
};

}  // namespace cotangent::cuda

#endif  // COTANGENT_KERNELS_CUDA_RUNTIME_STREAM_H_
