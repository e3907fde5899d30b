#include "cotangent/training/fit/fingerprints.h"

#include <array>
#include <functional>
#include <string>
#include <string_view>

#include "absl/crc/crc32c.h"
#include "cotangent/core/message.h"
#include "cotangent/serialization/ctg/format.h"
#include "cotangent/serialization/files/byte_sink.h"
#include "cotangent/serialization/files/file_mapping.h"
#include "cotangent/training/data/sequence_checks.h"

namespace cotangent {
namespace {

absl::crc32c_t WithElements(absl::crc32c_t sum, const NDArray& array) {
  // A string is an index into a table of its own process.
  if (array.dtype() == DataType::kString) return sum;
  return absl::ExtendCrc32c(sum, BytesOf(array.To(Device::kCpu).Contiguous()));
}

}  // namespace

uint32_t FingerprintOfData(std::initializer_list<const DataSource*> sources) {
  absl::crc32c_t sum{0};
  for (const DataSource* data : sources) {
    if (!data) continue;
    const int64_t size = data->size();
    sum = absl::ExtendCrc32c(sum, std::to_string(size));
    for (const auto& [name, array] : data->Read(std::array<int64_t, 3>{0, size / 2, size - 1}, 0))
      sum = WithElements(sum, array);
  }
  return static_cast<uint32_t>(sum);
}

uint32_t FingerprintOfVariables(const Graph& graph) {
  absl::crc32c_t sum{0};
  for (const SDVariable& x : graph.Variables(VariableKind::kVariable))
    sum = WithElements(sum, x.value());
  return static_cast<uint32_t>(sum);
}

// Not a CRC, which the file's own checksums would cancel.
uint64_t FingerprintOfRun(const Graph& start, const DataSource& data, const Position& position) {
  constexpr uint64_t kOddMultiplier = 0x9E3779B97F4A7C15;
  uint64_t hash = 0;
  const auto add = [&](std::string_view part) {
    hash = (hash * kOddMultiplier) + std::hash<std::string_view>()(part);
  };
  ctg::Write(start, add);
  // Reading all of a larger array, which may not fit in memory, would delay the start.
  constexpr int64_t kMostBytes = int64_t{256} << 20;
  const auto* sequences = dynamic_cast<const SequenceData*>(&data);
  if (sequences) add(DigestOfSequences(*sequences, kMostBytes));
  if (const auto* in_arrays =
          sequences ? sequences->arrays() : dynamic_cast<const ArrayData*>(&data)) {
    for (const auto& [name, array] : in_arrays->arrays()) {
      if (array.bytes() > kMostBytes) continue;
      ReadPossiblyMapped(
          array, [&] { add(Text(static_cast<uint32_t>(WithElements(absl::crc32c_t{0}, array)))); });
    }
  }
  add(Text(FingerprintOfData({&data}), ' ', position.batch_size, ' ', position.shuffle,
           position.drop_last, position.seed));
  return hash;
}

}  // namespace cotangent
