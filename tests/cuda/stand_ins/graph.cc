// Stream capture, and the launch of a graph in an order that only its edges constrain.

#include <algorithm>
#include <unordered_map>

#include "cotangent/tests/cuda/stand_ins/calls.h"
#include "cotangent/tests/cuda/stand_ins/device.h"
#include "cotangent/tests/cuda/stand_ins/stream.h"

using namespace cotangent::stand_in;

struct CUgraphNode_st {
  int index;
};

struct CUgraph_st {
  CUcontext context;
  bool capturing = true;
  std::vector<GraphNode> nodes;
  std::unordered_map<CUgraphNode, std::unique_ptr<CUgraphNode_st>> handles;
};

struct CUgraphExec_st {
  CUcontext context;
  std::vector<GraphNode> nodes;
  int64_t launches = 0;
  Milestone last_launch;
};

namespace {

void RequireValid(const Capture& capture) {
  Require(!capture.invalidated, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED,
          "an earlier error invalidated the capture");
}

Capture& GetCapture(CUstream stream) {
  Require(GetStream(stream).capture.has_value(), CUDA_ERROR_ILLEGAL_STATE,
          "the stream is not capturing");
  return *stream->capture;
}

CUgraph_st& GetFinishedGraph(CUgraph graph) {
  Require(!Handles<CUgraph_st>::Get(graph, CUDA_ERROR_INVALID_VALUE, "graph").capturing,
          CUDA_ERROR_ILLEGAL_STATE, "the graph is still being captured");
  return *graph;
}

// A topological order. Of the nodes that are ready it takes a random one, or the one captured last,
// which strays furthest from the order of capture.
std::vector<int> LaunchOrder(const std::vector<GraphNode>& nodes, bool latest_first) {
  std::vector<std::vector<int>> dependents(nodes.size());
  std::vector<size_t> awaited(nodes.size());
  std::vector<int> ready;
  for (int node = 0; node < std::ssize(nodes); ++node) {
    for (const int dependency : nodes[node].dependencies) dependents[dependency].push_back(node);
    awaited[node] = nodes[node].dependencies.size();
    if (awaited[node] == 0) ready.push_back(node);
  }
  std::vector<int> order;
  while (!ready.empty()) {
    std::swap(latest_first ? *std::ranges::max_element(ready) : ready[RandomBelow(ready.size())],
              ready.back());
    order.push_back(ready.back());
    ready.pop_back();
    for (const int dependent : dependents[order.back()]) {
      if (--awaited[dependent] == 0) ready.push_back(dependent);
    }
  }
  return order;
}

}  // namespace

void cotangent::stand_in::AddNode(Capture& capture, std::shared_ptr<const Work> work) {
  RequireValid(capture);
  CUgraph_st& graph = *capture.graph;
  auto handle = std::make_unique<CUgraphNode_st>(static_cast<int>(graph.nodes.size()));
  GraphNode& node = graph.nodes.emplace_back(GraphNode{.work = std::move(work)});
  for (CUgraphNode leaf : capture.leaves) node.dependencies.push_back(leaf->index);
  capture.leaves = {handle.get()};
  graph.handles[capture.leaves[0]] = std::move(handle);
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode) {
  return DriverCall(__func__, [&] {
    static cuuint64_t captures = 0;
    Require(!GetStream(stream).capture, CUDA_ERROR_ILLEGAL_STATE, "the stream is capturing");
    Require(mode == CU_STREAM_CAPTURE_MODE_RELAXED, CUDA_ERROR_NOT_SUPPORTED,
            "only the relaxed mode is modelled");
    stream->capture = {.id = ++captures,
                       .graph = Handles<CUgraph_st>::Add({.context = stream->context})};
  });
}

CUresult cuStreamGetCaptureInfo(CUstream stream, CUstreamCaptureStatus* status, cuuint64_t* id,
                                CUgraph* graph, const CUgraphNode** leaves,
                                const CUgraphEdgeData** edges, size_t* count) {
  return DriverCall(__func__, [&] {
    Require(status != nullptr, CUDA_ERROR_INVALID_VALUE, "the status is not optional");
    Require(edges == nullptr || leaves != nullptr, CUDA_ERROR_INVALID_VALUE,
            "edge data comes only with the dependencies");
    const std::optional<Capture>& capture = GetStream(stream).capture;
    if (!capture || capture->invalidated) {
      *status = capture ? CU_STREAM_CAPTURE_STATUS_INVALIDATED : CU_STREAM_CAPTURE_STATUS_NONE;
      return;
    }
    *status = CU_STREAM_CAPTURE_STATUS_ACTIVE;
    if (id != nullptr) *id = capture->id;
    if (graph != nullptr) *graph = capture->graph;
    if (leaves != nullptr) *leaves = capture->leaves.data();
    if (count != nullptr) *count = capture->leaves.size();
    if (edges != nullptr) {
      // Every edge is plain. A deque keeps the arrays that were handed out before.
      auto& arrays = Immortal<std::deque<std::vector<CUgraphEdgeData>>>();
      if (arrays.empty() || arrays.back().size() < capture->leaves.size()) {
        arrays.emplace_back(capture->leaves.size());
      }
      *edges = arrays.back().data();
    }
  });
}

CUresult cuStreamUpdateCaptureDependencies(CUstream stream, CUgraphNode* nodes,
                                           const CUgraphEdgeData* edges, size_t count,
                                           unsigned flags) {
  return DriverCall(__func__, [&] {
    Capture& capture = GetCapture(stream);
    RequireValid(capture);
    Require(flags <= CU_STREAM_SET_CAPTURE_DEPENDENCIES, CUDA_ERROR_INVALID_VALUE, "unknown flags");
    Require(edges == nullptr, CUDA_ERROR_NOT_SUPPORTED, "edge data is not modelled");
    Require(count == 0 || (nodes != nullptr && nodes != capture.leaves.data()),
            CUDA_ERROR_INVALID_VALUE, "the array is null, or is the stream's own");
    std::vector<CUgraphNode> leaves;
    if (flags == CU_STREAM_ADD_CAPTURE_DEPENDENCIES) leaves = capture.leaves;
    for (size_t i = 0; i < count; ++i) {
      Require(capture.graph->handles.contains(nodes[i]), CUDA_ERROR_INVALID_VALUE, "dependency ", i,
              " is not a node of this capture");
      Require(std::find(nodes, nodes + i, nodes[i]) == nodes + i, CUDA_ERROR_INVALID_VALUE,
              "dependency ", i, " is given twice");
      if (std::ranges::count(leaves, nodes[i]) == 0) leaves.push_back(nodes[i]);
    }
    capture.leaves = std::move(leaves);
  });
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) {
  return DriverCall(__func__, [&] {
    const Capture capture = GetCapture(stream);
    stream->capture.reset();
    capture.graph->capturing = false;
    *graph = capture.invalidated ? nullptr : capture.graph;
    if (capture.invalidated) {
      Handles<CUgraph_st>::Remove(capture.graph, CUDA_ERROR_INVALID_VALUE, "graph");
    }
    RequireValid(capture);
  });
}

CUresult cuGraphInstantiate(CUgraphExec* executable, CUgraph graph, unsigned long long flags) {
  return DriverCall(__func__, [&] {
    RequireCurrent(GetFinishedGraph(graph).context, "the graph");
    Require(flags == 0, CUDA_ERROR_NOT_SUPPORTED, "no flags are modelled");
    for (const GraphNode& node : graph->nodes) {
      for (const auto& allocation : node.work->uses) {
        Require(!allocation->freed, CUDA_ERROR_INVALID_VALUE, node.work->name,
                " uses memory that has been freed");
      }
    }
    *executable = Handles<CUgraphExec_st>::Add({.context = graph->context, .nodes = graph->nodes});
  });
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream) {
  return DriverCall(__func__, [&] {
    CUgraphExec_st& graph =
        Handles<CUgraphExec_st>::Get(executable, CUDA_ERROR_INVALID_VALUE, "executable graph");
    RequireCurrent(graph.context, "the graph");
    RequireNotCapturing(GetStream(stream));
    // Launches of one executable graph never overlap, even on different streams.
    Enqueue(stream, {.name = "a graph launch", .after = graph.last_launch, .run = [] {}});
    for (const int node : LaunchOrder(graph.nodes, graph.launches++ % 2 == 0)) {
      stream->pending.push_back(graph.nodes[node].work);
    }
    graph.last_launch = stream->End();
    ++TheControls().graph_launches;
  });
}

CUresult cuGraphDestroy(CUgraph graph) {
  return DriverCall(__func__, [&] {
    Handles<CUgraph_st>::Remove(&GetFinishedGraph(graph), CUDA_ERROR_INVALID_VALUE, "graph");
  });
}

CUresult cuGraphExecDestroy(CUgraphExec executable) {
  return DriverCall(__func__, [&] {
    Handles<CUgraphExec_st>::Remove(executable, CUDA_ERROR_INVALID_VALUE, "executable graph");
  });
}
