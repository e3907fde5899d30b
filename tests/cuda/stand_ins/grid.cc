#include "cotangent/tests/cuda/stand_ins/grid.h"

#include <pthread.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <cstring>
#include <numeric>
#include <vector>

#include "cotangent/tests/cuda/stand_ins/calls.h"
#include "cotangent/tests/cuda/stand_ins/device.h"
#include "cotangent/tests/cuda/stand_ins/memory.h"

// Pushes the callee-saved registers, stores the stack pointer in `*from`, and resumes `to`.
extern "C" void CotangentSwitchStack(void** from, void* to);
asm(R"(
  .pushsection .text
  .globl CotangentSwitchStack
  .hidden CotangentSwitchStack
  .type CotangentSwitchStack, @function
CotangentSwitchStack:
  .irp name, rbp, rbx, r12, r13, r14, r15
  push %\name
  .endr
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  .irp name, r15, r14, r13, r12, rbx, rbp
  pop %\name
  .endr
  ret
  .popsection
)");

namespace cotangent::stand_in {
namespace {

constexpr size_t kPage = 4096;
constexpr size_t kStackBytes = 256 * 1024;
constexpr int kSavedRegisters = 6;
constexpr size_t kSharedGuardBytes = 256;
constexpr int kSharedGuard = 0xFD;

// Why a thread gave up its turn.
enum class Stop { kExit, kBarrier, kShuffle, kMisaligned, kBadAccess, kDivision };

struct Thread {
  // Null until the thread has started.
  void* stack_pointer;
  std::byte* stack;
  Stop stop;
  const char* file;
  int line;
  // For a shuffle.
  unsigned mask;
  int lane_mask;
  unsigned long long sent, received;
  // For a fault.
  const void* address;
  size_t alignment;
};

// Readable bytes between two stretches that are not.
std::byte* MapFenced(size_t bytes, size_t fence) {
  void* start = mmap(nullptr, bytes + 2 * fence, PROT_NONE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  Require(start != MAP_FAILED, CUDA_ERROR_OUT_OF_MEMORY, "the host cannot map memory for a block");
  std::byte* inside = static_cast<std::byte*>(start) + fence;
  mprotect(inside, bytes, PROT_READ | PROT_WRITE);
  return inside;
}

// The one block that is running. Code on a fiber's stack neither throws nor allocates.
struct Block {
  const Kernel* kernel;
  char* parameters;
  std::array<Thread, kMaxBlock> threads;
  Thread* running;
  void* scheduler;
  std::vector<std::byte*> stacks;
  // The last one freed is used first, so a kernel with no barrier needs only one.
  std::vector<std::byte*> free_stacks;
  std::vector<unsigned> ready;
  std::byte* shared_end = MapFenced(kMaxSharedBytes + kPage, 256 * kPage) + kMaxSharedBytes + kPage;
};

Block* block;
// The host thread that is on a fiber's stack, or 0. A signal handler cannot safely use the
// thread-local variables of a library that dlopen loaded.
std::atomic<pthread_t> kernel_thread;

void Yield(Stop stop) {
  block->running->stop = stop;
  CotangentSwitchStack(&block->running->stack_pointer, block->scheduler);
}

void ThreadMain() {
  block->kernel->invoke(block->kernel->function, block->parameters);
  Yield(Stop::kExit);
}

void Barrier(const char* file, int line) {
  block->running->file = file;
  block->running->line = line;
  Yield(Stop::kBarrier);
}

unsigned long long ShuffleXor(unsigned mask, unsigned long long value, int lane_mask,
                              const char* file, int line) {
  Thread& thread = *block->running;
  thread.file = file;
  thread.line = line;
  thread.mask = mask;
  thread.lane_mask = lane_mask;
  thread.sent = value;
  Yield(Stop::kShuffle);
  return thread.received;
}

void Misaligned(const void* address, unsigned long alignment) {
  block->running->address = address;
  block->running->alignment = alignment;
  Yield(Stop::kMisaligned);
}

void YieldAfterTrap() { Yield(block->running->stop); }

struct sigaction previous_segv, previous_fpe;

void OnTrap(int signal, siginfo_t* info, void* context) {
  if (kernel_thread == pthread_self()) {
    block->running->stop = signal == SIGFPE ? Stop::kDivision : Stop::kBadAccess;
    block->running->address = info->si_addr;
    greg_t* registers = static_cast<ucontext_t*>(context)->uc_mcontext.gregs;
    registers[REG_RSP] = reinterpret_cast<greg_t>(block->running->stack + kStackBytes) - 8;
    registers[REG_RIP] = reinterpret_cast<greg_t>(&YieldAfterTrap);
    return;
  }
  if (signal == SIGSEGV && IsDeviceAddress(reinterpret_cast<CUdeviceptr>(info->si_addr))) {
    constexpr char kMessage[] = "CUDA stand-in: host code touched device memory\n";
    [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, kMessage, sizeof(kMessage) - 1);
  }
  // The instruction traps again on return. A signal that was sent must be sent again.
  sigaction(signal, signal == SIGFPE ? &previous_fpe : &previous_segv, nullptr);
  if (info->si_code <= 0) raise(signal);
}

// Makes the stack look as if `ThreadMain` had been called and had at once been switched from.
void Start(Thread& thread) {
  if (block->free_stacks.empty()) {
    block->free_stacks.push_back(block->stacks.emplace_back(MapFenced(kStackBytes, 16 * kPage)));
  }
  thread.stack = block->free_stacks.back();
  block->free_stacks.pop_back();
  // Staggered, or the stacks' tops would all compete for the same few cache sets.
  const size_t stagger = reinterpret_cast<uintptr_t>(thread.stack) / kPage % 61 * 64;
  auto* top = reinterpret_cast<void**>(thread.stack + kStackBytes - stagger);
  top[-1] = nullptr;
  top[-2] = reinterpret_cast<void*>(&ThreadMain);
  thread.stack_pointer = static_cast<void*>(top - 2 - kSavedRegisters);
}

Thread& Resume(unsigned index) {
  Thread& thread = block->threads[index];
  if (thread.stack_pointer == nullptr) Start(thread);
  block->running = &thread;
  block->kernel->view->thread_index.x = index;
  kernel_thread.store(pthread_self(), std::memory_order_relaxed);
  CotangentSwitchStack(&block->scheduler, thread.stack_pointer);
  kernel_thread.store(0, std::memory_order_relaxed);
  return thread;
}

std::string Describe(unsigned index) {
  const Thread& thread = block->threads[index];
  std::string who = Concat("thread ", index, " ");
  switch (thread.stop) {
    case Stop::kExit:
      return who + "has exited";
    case Stop::kBarrier:
    case Stop::kShuffle: {
      const std::string_view file = thread.file;
      return Concat(who, "waits at the ", thread.stop == Stop::kBarrier ? "barrier" : "shuffle",
                    " at ", file.substr(file.rfind('/') + 1), ":", thread.line);
    }
    case Stop::kMisaligned:
      return Concat(who, "used the misaligned address ", thread.address,
                    ", which is not a multiple of ", thread.alignment);
    case Stop::kBadAccess:
      return Concat(who, "touched ", thread.address, ", far out of bounds");
    case Stop::kDivision:
      return who + "divided an integer by zero, or the least integer by -1";
  }
  return who;
}

[[noreturn]] void Fault(CUresult status, const std::string& message) {
  throw Refusal{status, Concat("block ", block->kernel->view->block_index.x, ": ", message)};
}

void RequireSameStop(unsigned first, unsigned count) {
  const Thread& leader = block->threads[first];
  for (unsigned index = first + 1; index < first + count; ++index) {
    const Thread& thread = block->threads[index];
    if (thread.stop != leader.stop ||
        (leader.stop != Stop::kExit &&
         (thread.line != leader.line ||
          (thread.file != leader.file && std::strcmp(thread.file, leader.file) != 0)))) {
      Fault(CUDA_ERROR_LAUNCH_FAILED, Describe(first) + ", but " + Describe(index));
    }
  }
}

void MakeReady(unsigned first, unsigned count) {
  std::vector<unsigned>& ready = block->ready;
  ready.resize(ready.size() + count);
  std::iota(ready.end() - count, ready.end(), first);
  Shuffle(ready.end() - count, ready.end());
}

// The warp goes to the front of the queue, so that it runs as far ahead of the others as it can.
void FinishShuffle(unsigned first) {
  RequireSameStop(first, kWarpSize);
  Thread* warp = &block->threads[first];
  for (int lane = 0; lane < kWarpSize; ++lane) {
    Thread& thread = warp[lane];
    if (thread.mask != ~0U || thread.lane_mask < 0 || thread.lane_mask >= kWarpSize) {
      Fault(CUDA_ERROR_LAUNCH_FAILED,
            Describe(first + lane) + " with a partial mask, or a lane mask outside [0, 32)");
    }
    thread.received = warp[lane ^ thread.lane_mask].sent;
  }
  MakeReady(first, kWarpSize);
}

// Runs the threads until none can go on.
void RunPhase(unsigned size) {
  std::array<int, kMaxBlock / kWarpSize> shuffling = {};
  MakeReady(0, size);
  while (!block->ready.empty()) {
    const unsigned index = block->ready.back();
    block->ready.pop_back();
    const Thread& thread = Resume(index);
    switch (thread.stop) {
      case Stop::kExit:
        block->free_stacks.push_back(thread.stack);
        break;
      case Stop::kBarrier:
        break;
      case Stop::kShuffle:
        if (int& count = shuffling[index / kWarpSize]; ++count == kWarpSize) {
          count = 0;
          FinishShuffle(index - index % kWarpSize);
        }
        break;
      case Stop::kMisaligned:
        Fault(CUDA_ERROR_MISALIGNED_ADDRESS, Describe(index));
      case Stop::kBadAccess:
        Fault(CUDA_ERROR_ILLEGAL_ADDRESS, Describe(index));
      case Stop::kDivision:
        Fault(CUDA_ERROR_LAUNCH_FAILED, Describe(index));
    }
  }
  for (unsigned first = 0; first < size; first += kWarpSize) {
    if (shuffling[first / kWarpSize] == 0) continue;
    RequireSameStop(first, std::min<unsigned>(kWarpSize, size - first));
    Fault(CUDA_ERROR_LAUNCH_FAILED, Describe(first) + ", but its warp has fewer than 32 threads");
  }
  RequireSameStop(0, size);
}

void RunBlock(const LaunchShape& shape) {
  // As near to the fence as its alignment and a guard allow.
  std::byte* shared = block->shared_end - kSharedGuardBytes - (shape.shared_bytes + 15) / 16 * 16;
  std::byte* const guards[] = {shared - kSharedGuardBytes, shared + shape.shared_bytes};
  for (std::byte* guard : guards) std::memset(guard, kSharedGuard, kSharedGuardBytes);
  std::memset(shared, kPoison, shape.shared_bytes);
  block->kernel->view->shared_memory = shared;

  for (unsigned index = 0; index < shape.block; ++index) {
    block->threads[index].stack_pointer = nullptr;
  }
  do {
    RunPhase(shape.block);
  } while (block->threads[0].stop != Stop::kExit);

  for (const std::byte* guard : guards) {
    for (const std::byte* place = guard; place < guard + kSharedGuardBytes; ++place) {
      if (*place == std::byte{kSharedGuard}) continue;
      Fault(CUDA_ERROR_ILLEGAL_ADDRESS,
            Concat("wrote out of bounds, at offset ", place - shared, " of ", shape.shared_bytes,
                   " bytes of shared memory"));
    }
  }
}

}  // namespace

void RunGrid(const Kernel& kernel, const LaunchShape& shape, char* parameters) {
  block = &Immortal<Block>();
  block->kernel = &kernel;
  block->parameters = parameters;
  // A fault leaves threads that never end.
  block->ready.clear();
  block->free_stacks = block->stacks;
  *kernel.view = {.block_size = {shape.block, 1, 1},
                  .grid_size = {shape.grid, 1, 1},
                  .barrier = Barrier,
                  .shuffle = ShuffleXor,
                  .misaligned = Misaligned};

  std::vector<unsigned> order(shape.grid);
  std::iota(order.begin(), order.end(), 0);
  Shuffle(order.begin(), order.end());
  for (const unsigned index : order) {
    kernel.view->block_index.x = index;
    RunBlock(shape);
  }
  TheControls().atomic_adds += kernel.view->atomic_adds;
}

void CatchTraps() {
  struct sigaction action = {};
  action.sa_sigaction = OnTrap;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  sigaction(SIGSEGV, &action, &previous_segv);
  sigaction(SIGFPE, &action, &previous_fpe);
}

}  // namespace cotangent::stand_in
