// A key's first word is Philox's key, and its second is the upper half of Philox's counter.

#include "cotangent/core/philox.h"
#include "cotangent/executors/reference/primitives.h"

namespace cotangent {
namespace {

std::array<uint32_t, 4> Block(const std::vector<uint64_t>& key, uint64_t position) {
  return Philox4x32({LowWord(position), HighWord(position), LowWord(key[1]), HighWord(key[1])},
                    {LowWord(key[0]), HighWord(key[0])});
}

// Streams count down from the last block, which no array reaches.
NDArray DeriveKey(const NodeView& op, Arrays inputs) {
  const auto words =
      Block(inputs[0].ToVector<uint64_t>(), ~static_cast<uint64_t>(op.Get<int64_t>("stream")));
  return NDArray::From<uint64_t>(
      {2}, {uint64_t{words[1]} << 32 | words[0], uint64_t{words[3]} << 32 | words[2]});
}

NDArray DrawWords(const NodeView& op, Arrays inputs) {
  const std::vector<uint64_t> key = inputs[0].ToVector<uint64_t>();
  NDArray result = NDArray::Empty(OutputShape(op), DataType::kUInt32);
  auto* words = result.data<uint32_t>();
  for (int64_t i = 0, count = result.size(); i < count; i += 4) {
    std::copy_n(Block(key, i / 4).begin(), std::min<int64_t>(4, count - i), words + i);
  }
  return result;
}

const KernelFamily kKernels({{"random_key", DeriveKey}, {"random_bits", DrawWords}});

}  // namespace

}  // namespace cotangent
