#include "cotangent/tests/cuda/stand_ins/stream.h"

#include <xmmintrin.h>

#include <algorithm>
#include <map>

#include "cotangent/tests/cuda/stand_ins/calls.h"
#include "cotangent/tests/cuda/stand_ins/device.h"
#include "cotangent/tests/cuda/stand_ins/host_compiler.h"

namespace cotangent::stand_in {
namespace {

struct Streams {
  std::vector<CUstream> all;
  std::map<CUcontext, CUstream> legacy;
};

// The GPU does not inherit the caller's rounding mode, or its flushing of subnormals.
class DefaultFloatingPoint {
 public:
  DefaultFloatingPoint() { _mm_setcsr(_MM_MASK_MASK); }
  ~DefaultFloatingPoint() { _mm_setcsr(saved_); }

 private:
  unsigned saved_ = _mm_getcsr();
};

CUresult Run(const Work& work) {
  const DefaultFloatingPoint mode;
  try {
    for (const auto& allocation : work.uses) {
      Require(!allocation->freed, CUDA_ERROR_ILLEGAL_ADDRESS, "uses the allocation at ",
              AsPointer(allocation->address), ", which has been freed");
    }
    work.run();
    for (const auto& allocation : work.uses) CheckGuards(*allocation);
    return CUDA_SUCCESS;
  } catch (const Refusal<CUresult>& refusal) {
    Report(work.name, refusal.message);
    return refusal.status;
  }
}

// Another thread may advance the stream whenever this one waits, so each round looks afresh.
void Reach(Milestone goal) {
  CUstream_st& stream = *goal.stream;
  while (stream.finished < goal.count) {
    const std::shared_ptr<const Work> work = stream.pending.front();
    if (work->after.stream != nullptr && work->after.stream->finished < work->after.count) {
      Reach(work->after);
    } else if (work->program != nullptr && !work->program->done) {
      AwaitCompilation(*work->program);
    } else {
      if (stream.fault == CUDA_SUCCESS) stream.fault = Run(*work);
      stream.pending.pop_front();
      ++stream.finished;
    }
  }
}

CUstream NewStream() {
  return Immortal<Streams>().all.emplace_back(
      Handles<CUstream_st>::Add({.context = CurrentContext()}));
}

}  // namespace

CUstream_st& GetStream(CUstream stream) {
  CurrentContext();
  Require(stream != nullptr, CUDA_ERROR_NOT_SUPPORTED, "the default stream is not modelled");
  if (stream == CU_STREAM_LEGACY) {
    CUstream& legacy = Immortal<Streams>().legacy[CurrentContext()];
    if (legacy == nullptr) legacy = NewStream();
    return *legacy;
  }
  RequireCurrent(Handles<CUstream_st>::Get(stream, CUDA_ERROR_INVALID_HANDLE, "stream").context,
                 "the stream");
  return *stream;
}

void Enqueue(CUstream stream, Work work) {
  stream = &GetStream(stream);
  std::erase(work.uses, nullptr);
  std::ranges::sort(work.uses);
  work.uses.erase(std::unique(work.uses.begin(), work.uses.end()), work.uses.end());
  for (const auto& allocation : work.uses) RequireCurrent(allocation->context, "an operand");

  auto shared = std::make_shared<const Work>(std::move(work));
  if (stream->capture) {
    AddNode(*stream->capture, std::move(shared));
  } else {
    stream->pending.push_back(std::move(shared));
  }
}

void RequireNotCapturing(CUstream_st& stream) {
  if (!stream.capture) return;
  stream.capture->invalidated = true;
  throw Refusal{CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "the stream is capturing"};
}

void RequireNoCapture() {
  for (CUstream stream : Immortal<Streams>().all) RequireNotCapturing(*stream);
}

void FinishUsesOf(const Allocation& allocation) {
  std::vector<Milestone> last_uses;
  for (CUstream stream : Immortal<Streams>().all) {
    for (int64_t count = std::ssize(stream->pending); count > 0; --count) {
      const auto is_it = [&](const auto& used) { return used.get() == &allocation; };
      if (std::ranges::any_of(stream->pending[count - 1]->uses, is_it)) {
        last_uses.push_back({stream, stream->finished + count});
        break;
      }
    }
  }
  for (const Milestone& last_use : last_uses) Reach(last_use);
}

}  // namespace cotangent::stand_in

using namespace cotangent::stand_in;

CUresult cuStreamCreate(CUstream* stream, unsigned flags) {
  return DriverCall(__func__, [&] {
    Require(flags == CU_STREAM_DEFAULT || flags == CU_STREAM_NON_BLOCKING, CUDA_ERROR_INVALID_VALUE,
            "unknown flags ", flags);
    *stream = NewStream();
  });
}

CUresult cuCtxSynchronize() {
  return DriverCall(__func__, [&] {
    RequireNoCapture();
    ++TheControls().synchronizations;
    // Another thread may add a stream while this one waits.
    for (CUstream stream : std::vector(Immortal<Streams>().all)) {
      if (stream->context == CurrentContext()) Reach(stream->End());
    }
  });
}

CUresult cuStreamSynchronize(CUstream stream) {
  const std::scoped_lock lock(TheMutex());
  try {
    stream = &GetStream(stream);
    RequireNotCapturing(*stream);
  } catch (const Refusal<CUresult>& refusal) {
    Report(__func__, refusal.message);
    return refusal.status;
  }
  ++TheControls().synchronizations;
  Reach(stream->End());
  // A planned failure comes last, since a real one leaves no work that could still run.
  const CUresult fault = std::exchange(stream->fault, CUDA_SUCCESS);
  return CallUnlocked(__func__, CUDA_ERROR_UNKNOWN, [&] { Require(fault == CUDA_SUCCESS, fault); });
}
