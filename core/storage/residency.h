// Lets a weight give up its memory while a packed copy stands in for it. Internal.
//
// The array keeps its address, and only its pages go back to the system. Whatever asks an `NDArray`
// for its elements has them unpacked into place first, so code that knows nothing of this is right,
// and at worst keeps both copies.

#ifndef COTANGENT_CORE_STORAGE_RESIDENCY_H_
#define COTANGENT_CORE_STORAGE_RESIDENCY_H_

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <string>

#include "cotangent/core/ndarray.h"

namespace cotangent {

// The inverse of a packing. It sees the array's memory as lines of one length, such as the rows of
// a matrix, and gives back every bit of any of them.
struct Unpacking {
  int64_t lines = 0;
  int64_t line_bytes = 0;
  std::function<void(const void* packed, int64_t first, int64_t count, void* to)> unpack;
};

// An array's elements in another layout.
struct StandIn {
  std::string layout;  // Equal for two copies of one array only if they have the same bytes.
  std::shared_ptr<std::byte> memory;
  Unpacking unpacking;
};

// The state that all views of a managed array share. Thread-safe.
class Residency {
 public:
  // The same array, managed if it is large and nothing else refers to its memory.
  static NDArray Managed(NDArray array);
  // Null for an array that is not managed.
  static Residency* Of(const NDArray& array) { return array.residency_; }
  // `raw_data()`, without making sure that the elements are there.
  static void* AddressOf(const NDArray& array) { return array.data_; }

  // These two give an ordinary view, and the elements are in place for as long as it or its own
  // views live. A held array may be written, and has no stand-in meanwhile. A borrowed one is only
  // read, and gives up its memory again afterwards.
  static NDArray Held(const NDArray& array);
  static NDArray Borrowed(const NDArray& array);

  // The first bytes of a dense array on the host, and zeros after a shorter one. It unpacks none.
  using Head = std::array<std::byte, 64>;
  static Head HeadOf(const NDArray& array);

  // Reads some lines of an array without unpacking the others, and without allocating.
  class LineReader {
   public:
    LineReader(Residency& residency, int64_t line_bytes);
    LineReader(const LineReader&) = delete;
    LineReader& operator=(const LineReader&) = delete;
    ~LineReader();

    // What gives the lines. If it is null, they are in place.
    const StandIn* stand_in() const { return stand_in_.get(); }

   private:
    Residency& residency_;
    std::shared_ptr<const StandIn> stand_in_;
  };

  Residency(std::shared_ptr<void> owner, std::byte* data, int64_t bytes);

  int64_t bytes() const { return bytes_; }
  // Puts the elements in place for the rest of the array's life, as a bare pointer to them needs.
  void HoldForGood();

  // The stand-in if it has that layout, and otherwise null. It always has the latest elements.
  std::shared_ptr<const StandIn> StandInWith(const std::string& layout) const;
  // Takes a copy of the latest elements as the stand-in, unless there is one or the array is held.
  void Offer(const std::shared_ptr<const StandIn>& copy);

 private:
  enum class Use : uint8_t { kHolding, kBorrowing };

  static NDArray InUse(const NDArray& array, Use use);
  // The caller of the next three has locked the mutex.
  void Begin(Use use);
  void Restore();
  void Settle();
  void End(Use use);

  const std::shared_ptr<void> owner_;
  std::byte* const data_;
  const int64_t bytes_;

  mutable std::mutex mutex_;
  int64_t holders_ = 0;
  int64_t borrowers_ = 0;
  bool is_evicted_ = false;
  Head head_ = {};  // While it is evicted.
  std::shared_ptr<const StandIn> stand_in_;
  // These spare each run the mutex.
  std::atomic<bool> is_held_for_good_ = false;
  std::atomic<bool> takes_offers_ = true;
};

}  // namespace cotangent

#endif  // COTANGENT_CORE_STORAGE_RESIDENCY_H_
