// Streams, whose work runs only when something waits for it, and the graphs that they capture.

#ifndef COTANGENT_TESTS_CUDA_STAND_INS_STREAM_H_
#define COTANGENT_TESTS_CUDA_STAND_INS_STREAM_H_

#include <cuda.h>

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "cotangent/tests/cuda/stand_ins/memory.h"

namespace cotangent::stand_in {

struct Program;

// The moment when a stream has finished its first `count` pieces of work.
struct Milestone {
  CUstream stream = nullptr;
  int64_t count = 0;
};

struct Work {
  std::string name;
  // These must be live when it runs, and their guards intact afterwards. Nulls are ignored.
  std::vector<std::shared_ptr<Allocation>> uses;
  // Compiled before it runs.
  Program* program = nullptr;
  // Reached before it runs.
  Milestone after;
  // Reports a fault by throwing the driver's `Refusal`.
  std::function<void()> run;
};

struct GraphNode {
  std::shared_ptr<const Work> work;
  // Indices of earlier nodes.
  std::vector<int> dependencies;
};

struct Capture {
  cuuint64_t id;
  CUgraph graph;
  // What the next node will depend on.
  std::vector<CUgraphNode> leaves;
  bool invalidated = false;
};

}  // namespace cotangent::stand_in

struct CUstream_st {
  CUcontext context;
  std::deque<std::shared_ptr<const cotangent::stand_in::Work>> pending;
  int64_t finished = 0;
  // The fault that the next synchronisation returns. Until then, work is dropped.
  CUresult fault = CUDA_SUCCESS;
  std::optional<cotangent::stand_in::Capture> capture;

  cotangent::stand_in::Milestone End() { return {this, finished + std::ssize(pending)}; }
};

namespace cotangent::stand_in {

// Refuses unless it is a stream of the current context. The default stream must go by the name
// `CU_STREAM_LEGACY`, and is not ordered against any other.
CUstream_st& GetStream(CUstream stream);

// Adds the work to the stream, or to the graph that the stream is capturing.
void Enqueue(CUstream stream, Work work);

// If the stream is capturing, invalidates the capture and refuses.
void RequireNotCapturing(CUstream_st& stream);

// For a call that may wait for the whole device. Refuses while any stream is capturing.
void RequireNoCapture();

// Runs each stream as far as its last use of the allocation. May release the lock for a while.
void FinishUsesOf(const Allocation& allocation);

// Adds a node after the capture's leaves, and makes it the only leaf.
void AddNode(Capture& capture, std::shared_ptr<const Work> work);

}  // namespace cotangent::stand_in

#endif  // COTANGENT_TESTS_CUDA_STAND_INS_STREAM_H_
