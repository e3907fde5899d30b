#include "cotangent/kernels/cpu/scalar_code/scalar_kernel.h"

#include <exception>
#include <utility>

#include "cotangent/core/parallel.h"
#include "cotangent/core/storage/allocator.h"

namespace cotangent::cpu {
namespace {

// Keeps what the hook throws until the machine code has returned.
struct HookGuard : LoopGuard {
  static bool MayGoOn(LoopGuard* base) noexcept {
    auto* const guard = static_cast<HookGuard*>(base);
    try {
      guard->hook();
    } catch (...) {
      guard->exception = std::current_exception();
    }
    return !guard->exception;
  }

  IterationHook hook;
  std::exception_ptr exception;
};

}  // namespace

ScalarKernel::ScalarKernel(ScalarCode code)
    : code_(std::move(code)),
      assembled_(Assemble(code_)),
      threads_(code_.rows > 1 ? ThreadCount() : 1) {
  if (!assembled_) interpreter_.emplace(code_);
  frame_bytes_ =
      RoundUp(assembled_ ? assembled_->frame_bytes : interpreter_->frame_bytes(), kAlignment);
}

// The rows that do not fill a vector run with the rows before them, which are computed twice.
void ScalarKernel::RunBatch(std::span<void* const> buffers, std::byte* scratch) const {
  const int lanes = assembled_ ? assembled_->lanes : 1;
  const int64_t vectors = code_.rows / lanes;
  ParallelFor(vectors, code_.size(), [&](Share share) {
    std::byte* const frame = scratch + share.index * frame_bytes_;
    const auto run = [&](int64_t row) {
      if (!assembled_) return interpreter_->Run(buffers, row, frame, nullptr);
      assembled_->entry(buffers.data(), frame, row, nullptr);
    };
    for (int64_t i = share.begin; i < share.end; ++i) run(i * lanes);
    if (share.end == vectors && code_.rows % lanes != 0) run(code_.rows - lanes);
  });
}

void ScalarKernel::Run(std::span<void* const> buffers, std::byte* scratch,
                       IterationHook hook) const {
  if (code_.rows > 1) return RunBatch(buffers, scratch);
  if (!assembled_) return interpreter_->Run(buffers, 0, scratch, hook);
  HookGuard guard = {{HookGuard::MayGoOn}, hook};
  const int32_t outcome = assembled_->entry(buffers.data(), scratch, 0, hook ? &guard : nullptr);
  if (outcome == AssembledCode::kFinished) return;
  if (outcome == AssembledCode::kStopped) std::rethrow_exception(guard.exception);
  code_.Throw(outcome, LoadScalar(scratch, DataType::kInt64));
}

}  // namespace cotangent::cpu
