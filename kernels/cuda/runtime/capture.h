// CUDA graphs: work that is recorded once, and then added to a stream by one call.

#ifndef COTANGENT_KERNELS_CUDA_RUNTIME_CAPTURE_H_
#define COTANGENT_KERNELS_CUDA_RUNTIME_CAPTURE_H_

#include <memory>
#include <mutex>
#include <vector>

#include "cotangent/kernels/cuda/runtime/libraries.h"

namespace cotangent::cuda {

class CudaGraph {
 public:
  explicit CudaGraph(CUgraphExec handle) : handle_(handle) {}
  CudaGraph(const CudaGraph&) = delete;
  CudaGraph& operator=(const CudaGraph&) = delete;
  ~CudaGraph();

  // On the current stream.
  void Replay() const;

 private:
  CUgraphExec handle_;
};

// While it lives, what is added to the current stream is recorded and not run. Nothing may wait for
// the stream meanwhile.
class Capture {
 public:
  using Nodes = std::vector<CUgraphNode>;

  Capture();
  Capture(const Capture&) = delete;
  Capture& operator=(const Capture&) = delete;
  ~Capture();

  // What comes next waits for these nodes alone, which is how a graph gets parallel branches.
  void ContinueAfter(Nodes nodes);
  // Those that it would wait for now.
  Nodes Tips() const;

  std::unique_ptr<CudaGraph> Finish();

 private:
  std::scoped_lock<std::recursive_mutex> lock_;
  CUstream stream_;
};

}  // namespace cotangent::cuda

#endif  // COTANGENT_KERNELS_CUDA_RUNTIME_CAPTURE_H_
