// What data-parallel training needs of a network. docs/distributed.md is the manual.

#ifndef COTANGENT_TRAINING_PARALLEL_COMMUNICATOR_H_
#define COTANGENT_TRAINING_PARALLEL_COMMUNICATOR_H_

#include <cstddef>
#include <memory>
#include <span>

namespace cotangent {

// The processes of one job. Every rank makes the same calls in the same order, from one thread at a
// time. A call that fails throws.
class Communicator {
 public:
  Communicator() = default;
  Communicator(const Communicator&) = delete;
  Communicator& operator=(const Communicator&) = delete;
  virtual ~Communicator() = default;

  // This process's number, from 0; and how many there are.
  virtual int rank() const = 0;
  virtual int size() const = 0;

  // Replaces each element with its sum over the ranks. All must get the same bits.
  virtual void Sum(std::span<float> values) = 0;
  virtual void Sum(std::span<double> values) = 0;
  // Replaces the bytes with those of rank 0.
  virtual void Broadcast(std::span<std::byte> bytes) = 0;
};

// The ranks that Open MPI's `mpirun` has started. It loads libcotangent_mpi.so and MPI, which
// nothing else needs, and throws `kUnsupported` if it cannot.
//
// Unless the program has started MPI itself, this does, and ends it when the process exits with
// status 0. After any other exit `mpirun` stops the other ranks.
std::shared_ptr<Communicator> JoinMpi();

}  // namespace cotangent

#endif  // COTANGENT_TRAINING_PARALLEL_COMMUNICATOR_H_
