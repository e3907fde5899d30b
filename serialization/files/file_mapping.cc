#include "cotangent/serialization/files/file_mapping.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <mutex>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "cotangent/core/message.h"
#include "cotangent/serialization/files/byte_source.h"

namespace cotangent {
namespace {

// The signal handler walks the list of these, so they are reused and never freed.
struct Mapping {
  bool Holds(const void* address) const {
    const auto first = reinterpret_cast<uintptr_t>(start.load());
    return first != 0 && reinterpret_cast<uintptr_t>(address) - first < size;
  }

  bool IsIntact() const {
    struct stat now{};
    return !has_faulted && fstat(descriptor, &now) == 0 && now.st_size == status.st_size &&
           now.st_mtim.tv_sec == status.st_mtim.tv_sec &&
           now.st_mtim.tv_nsec == status.st_mtim.tv_nsec;
  }

  Mapping* next = nullptr;
  std::atomic<bool> is_taken = true;
  std::atomic<void*> start = nullptr;
  std::atomic<uint64_t> size = 0;
  std::atomic<int> readers = 0;  // Inside `ReadPossiblyMapped`.
  std::atomic<bool> has_faulted = false;
  int descriptor = -1;
  struct stat status{};
  std::string name;
};

constinit std::atomic<Mapping*> mappings = nullptr;
struct sigaction previous_action;

Mapping* MappingAt(const void* address) {
  Mapping* mapping = mappings;
  while (mapping && !mapping->Holds(address)) mapping = mapping->next;
  return mapping;
}

Mapping& TakeMapping() {
  for (Mapping* mapping = mappings; mapping; mapping = mapping->next) {
    if (!mapping->is_taken.exchange(true)) return *mapping;
  }
  auto* mapping = new Mapping{.next = mappings};
  while (!mappings.compare_exchange_weak(mapping->next, mapping)) {
  }
  return *mapping;
}

// A guarded read goes on over zeros, and its result is then discarded. Any other signal goes to the
// handler that was there before.
void OnBusError(int signal, siginfo_t* info, void* /*context*/) {
  if (Mapping* mapping = MappingAt(info->si_addr); mapping && mapping->readers > 0) {
    mapping->has_faulted = true;
    if (mmap(mapping->start, mapping->size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1,
             0) != MAP_FAILED) {
      return;
    }
  }
  sigaction(signal, &previous_action, nullptr);
  std::raise(signal);
}

void CatchBusErrors() {
  struct sigaction action{};
  action.sa_sigaction = OnBusError;
  action.sa_flags = SA_SIGINFO;
  sigaction(SIGBUS, &action, &previous_action);
}

}  // namespace

std::shared_ptr<void> MapFile(int descriptor, uint64_t size, std::string name) {
  static constinit std::once_flag once;
  std::call_once(once, CatchBusErrors);
  void* start = mmap(nullptr, size, PROT_READ, MAP_SHARED, descriptor, 0);
  if (start == MAP_FAILED) FailWithErrno("cannot map it");
  Mapping& mapping = TakeMapping();
  std::shared_ptr<void> memory(start, [&mapping, size](void* address) {
    mapping.start = nullptr;
    munmap(address, size);
    close(mapping.descriptor);
    mapping.is_taken = false;
  });
  mapping.descriptor = fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
  if (fstat(mapping.descriptor, &mapping.status) != 0) FailWithErrno("cannot map it");
  mapping.name = std::move(name);
  mapping.has_faulted = false;
  mapping.size = size;
  mapping.start = start;
  return memory;
}

void ReadPossiblyMapped(const NDArray& array, absl::FunctionRef<void()> read) {
  Mapping* const mapping = array.size() > 0 ? MappingAt(array.raw_data()) : nullptr;
  if (!mapping) return read();
  ++mapping->readers;
  const absl::Cleanup leave = [mapping] { --mapping->readers; };
  try {
    read();
  } catch (const Error&) {
    if (mapping->IsIntact()) throw;
  }
  if (mapping->IsIntact()) return;
  Fail(ErrorCode::kIo, mapping->name,
       " has been changed while it was in use. Write new data under another name, or rename a new "
       "file over it.");
}

}  // namespace cotangent
