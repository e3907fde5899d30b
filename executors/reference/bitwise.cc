// Ops on the bits of integers.

#include <algorithm>
#include <bit>

#include "cotangent/executors/reference/primitives.h"

namespace cotangent {
namespace {

// Signed elements are extended with their sign, and the result keeps its low bits. A unary
// function ignores its second argument.
ReferenceKernel OfBits(uint64_t (*function)(uint64_t a, uint64_t b, DataType dtype)) {
  return [function](const NodeView& op, Arrays inputs) {
    std::vector<uint64_t> a = inputs.front().BroadcastTo(OutputShape(op)).ToVector<uint64_t>();
    const std::vector<uint64_t> b = inputs.back().BroadcastTo(OutputShape(op)).ToVector<uint64_t>();
    for (size_t i = 0; i < a.size(); ++i) a[i] = function(a[i], b[i], inputs[0].dtype());
    return MakeOutput(op, a);
  };
}

uint64_t ShiftedLeft(uint64_t x, uint64_t count, DataType) { return count < 64 ? x << count : 0; }

uint64_t ShiftedRight(uint64_t x, uint64_t count, DataType dtype) {
  if (IsUnsigned(dtype)) return count < 64 ? x >> count : 0;
  return static_cast<int64_t>(x) >> std::min<uint64_t>(count, 63);
}

uint64_t Ones(uint64_t x, uint64_t, DataType dtype) {
  return std::popcount(x << (64 - 8 * SizeOf(dtype)));
}

const KernelFamily kKernels({
    {"bitwise_and", OfBits([](uint64_t a, uint64_t b, DataType) { return a & b; })},
    {"bitwise_or", OfBits([](uint64_t a, uint64_t b, DataType) { return a | b; })},
    {"bitwise_xor", OfBits([](uint64_t a, uint64_t b, DataType) { return a ^ b; })},
    {"shift_left", OfBits(ShiftedLeft)},
    {"shift_right", OfBits(ShiftedRight)},
    {"bit_count", OfBits(Ones)},
});

}  // namespace
}  // namespace cotangent
