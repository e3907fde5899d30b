#include "cotangent/kernels/cuda/runtime/capture.h"

#include <algorithm>

#include "absl/cleanup/cleanup.h"
#include "cotangent/kernels/cuda/runtime/stream.h"

namespace cotangent::cuda {

CudaGraph::~CudaGraph() {
  CheckInDestructor([this] {
    const Gpu::Scope scope;
    Driver().cuGraphExecDestroy(handle_);
  });
}

void CudaGraph::Replay() const { Driver().cuGraphLaunch(handle_, Stream::Current().handle()); }

Capture::Capture() : lock_(Gpu::Get().capture_mutex()), stream_(Stream::Current().handle()) {
  // The stricter modes would forbid calls of other threads, and of the libraries.
  Driver().cuStreamBeginCapture(stream_, CU_STREAM_CAPTURE_MODE_RELAXED);
}

Capture::~Capture() {
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  CheckInDestructor(Driver().cuStreamGetCaptureInfo, stream_, &status, nullptr, nullptr, nullptr,
                    nullptr, nullptr);
  if (status == CU_STREAM_CAPTURE_STATUS_NONE) return;
  CUgraph graph = nullptr;
  CheckInDestructor(Driver().cuStreamEndCapture, stream_, &graph);
  if (graph) CheckInDestructor(Driver().cuGraphDestroy, graph);
}

void Capture::ContinueAfter(Nodes nodes) {
  std::ranges::sort(nodes);
  nodes.erase(std::unique(nodes.begin(), nodes.end()), nodes.end());
  Driver().cuStreamUpdateCaptureDependencies(stream_, nodes.data(), nullptr, nodes.size(),
                                             CU_STREAM_SET_CAPTURE_DEPENDENCIES);
}

Capture::Nodes Capture::Tips() const {
  CUstreamCaptureStatus status{};
  const CUgraphNode* nodes = nullptr;
  const CUgraphEdgeData* edges = nullptr;
  size_t count = 0;
  Driver().cuStreamGetCaptureInfo(stream_, &status, nullptr, nullptr, &nodes, &edges, &count);
  return {nodes, nodes + count};
}

std::unique_ptr<CudaGraph> Capture::Finish() {
  CUgraph graph = nullptr;
  Driver().cuStreamEndCapture(stream_, &graph);
  const absl::Cleanup destroy = [graph] { CheckInDestructor(Driver().cuGraphDestroy, graph); };
  CUgraphExec handle = nullptr;
  Driver().cuGraphInstantiate(&handle, graph, 0);
  return std::make_unique<CudaGraph>(handle);
}

}  // namespace cotangent::cuda
