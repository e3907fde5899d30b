// All of libcotangent_mpi.so, which `JoinMpi` loads.

#include <mpi.h>
#include <stdlib.h>  // NOLINT(modernize-deprecated-headers): on_exit is not C++'s.

#include <algorithm>
#include <chrono>
#include <mutex>
#include <string>
#include <thread>

#include "cotangent/core/error.h"
#include "cotangent/training/parallel/communicator.h"

namespace cotangent {
namespace {

void Require(int status) {
  if (status == MPI_SUCCESS) return;
  std::string reason(MPI_MAX_ERROR_STRING, '\0');
  int length = 0;
  MPI_Error_string(status, reason.data(), &length);
  throw Error(ErrorCode::kIo, "MPI has failed: " + reason.substr(0, length) + ".");
}

// MPI's own waits spin, which would take the core from the backward pass that this runs beside. But
// data moves only during a test, so this sleeps only once tests have been returning at once.
void Await(MPI_Request& request) {
  using namespace std::chrono_literals;
  using Clock = std::chrono::steady_clock;
  Clock::time_point last_busy = Clock::now();
  for (int done = 0;;) {
    const Clock::time_point start = Clock::now();
    Require(MPI_Test(&request, &done, MPI_STATUS_IGNORE));
    if (done) return;
    if (Clock::now() - start > 5us) last_busy = Clock::now();
    if (start - last_busy > 200us) std::this_thread::sleep_for(20us);
  }
}

// MPI counts in ints.
template <typename T, typename Start>
void InPieces(std::span<T> values, const Start& start) {
  constexpr size_t kMostElements = size_t{1} << 28;
  for (size_t first = 0; first < values.size(); first += kMostElements) {
    MPI_Request request = MPI_REQUEST_NULL;
    const auto count = static_cast<int>(std::min(kMostElements, values.size() - first));
    Require(start(&values[first], count, &request));
    Await(request);
  }
}

// Ending MPI waits for all ranks. One that exits with an error does not, so `mpirun` ends the job.
void StartMpi() {
  int started = 0;
  int level = 0;
  Require(MPI_Initialized(&started));
  if (!started) {
    Require(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &level));
    const auto end = [](int status, void*) {
      // The launcher kills all ranks once one has failed, and another may not yet have said why.
      if (status != 0) std::this_thread::sleep_for(std::chrono::seconds(1));
      int ended = 0;
      if (status == 0 && MPI_Finalized(&ended) == MPI_SUCCESS && !ended) MPI_Finalize();
    };
    on_exit(end, nullptr);
  }
  Require(MPI_Query_thread(&level));
  if (level < MPI_THREAD_SERIALIZED) {
    throw Error(ErrorCode::kUnsupported, "start MPI with MPI_THREAD_SERIALIZED or above.");
  }
}

class MpiCommunicator final : public Communicator {
 public:
  // On a copy of the world, so that the program's own messages cannot meet ours. MPI frees it.
  MpiCommunicator() {
    Require(MPI_Comm_dup(MPI_COMM_WORLD, &world_));
    Require(MPI_Comm_set_errhandler(world_, MPI_ERRORS_RETURN));
    Require(MPI_Comm_rank(world_, &rank_));
    Require(MPI_Comm_size(world_, &size_));
  }

  int rank() const override { return rank_; }
  int size() const override { return size_; }
  void Sum(std::span<float> values) override { Sum(values, MPI_FLOAT); }
  void Sum(std::span<double> values) override { Sum(values, MPI_DOUBLE); }

  void Broadcast(std::span<std::byte> bytes) override {
    InPieces(bytes, [&](void* data, int count, MPI_Request* request) {
      return MPI_Ibcast(data, count, MPI_BYTE, 0, world_, request);
    });
  }

 private:
  template <typename T>
  void Sum(std::span<T> values, MPI_Datatype type) {
    InPieces(values, [&](void* data, int count, MPI_Request* request) {
      return MPI_Iallreduce(MPI_IN_PLACE, data, count, type, MPI_SUM, world_, request);
    });
  }

  MPI_Comm world_ = MPI_COMM_NULL;
  int rank_ = 0;
  int size_ = 1;
};

}  // namespace
}  // namespace cotangent

extern "C" cotangent::Communicator* CotangentJoinMpi() {
  static std::once_flag once;
  std::call_once(once, cotangent::StartMpi);
  return new cotangent::MpiCommunicator;
}
