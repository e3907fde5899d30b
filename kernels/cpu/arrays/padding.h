#ifndef COTANGENT_KERNELS_CPU_ARRAYS_PADDING_H_
#define COTANGENT_KERNELS_CPU_ARRAYS_PADDING_H_

#include <cstdint>
#include <vector>

namespace cotangent::cpu {

// The positions that are added at one end of an axis. The i-th of them, counting in the axis's
// direction, copies the position first + i * step.
struct Border {
  int64_t count = 0;
  int64_t first = 0;
  int64_t step = 0;
};

struct PaddedAxis {
  int64_t size;
  Border before;
  Border after;

  int64_t padded_size() const { return before.count + size + after.count; }
};

// Pads a dense array that is not empty, in one pass over the result.
class Padding {
 public:
  Padding(const std::vector<PaddedAxis>& axes, int64_t element_size);

  // The elements of the result that are written in one go.
  int64_t row_length() const { return row_.padded_size() * inner_; }

  // If `fill` is not null, the borders hold that element instead of copies.
  void operator()(const void* x, const void* fill, void* y) const;

 private:
  template <int64_t kWidth>
  void PadRows(const char* x, const char* fill, char* y, int64_t begin, int64_t end) const;

  int64_t element_size_;
  std::vector<PaddedAxis> outer_;  // One or more.
  PaddedAxis row_;                 // The last axis that is padded.
  int64_t inner_ = 1;              // The elements in each of its positions.
};

}  // namespace cotangent::cpu

#endif  // COTANGENT_KERNELS_CPU_ARRAYS_PADDING_H_
