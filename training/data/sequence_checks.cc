#include "cotangent/training/data/sequence_checks.h"

#include <span>
#include <vector>

#include "absl/crc/crc32c.h"
#include "cotangent/core/message.h"
#include "cotangent/serialization/files/byte_sink.h"

namespace cotangent {
namespace {

// Where a block of rows ends that begins at `first`, and is small enough to copy.
int64_t EndOfBlock(const Sequences& sequences, int64_t first) {
  constexpr int64_t kElements = 1 << 18;
  const int64_t width = ElementCount(sequences.step_shape());
  int64_t end = first;
  for (int64_t count = 0; end < sequences.size() && count < kElements; ++end)
    count += sequences.length(end) * width;
  return end;
}

// The size of the placeholder's axis of steps, if there is one.
std::optional<Dim> StepsOf(const Graph& graph, const std::string& name) {
  if (name.empty() || !graph.Has(name)) return std::nullopt;
  const SDVariable input = graph.Get(name);
  if (input.kind() != VariableKind::kPlaceholder || input.rank() < 2) return std::nullopt;
  return input.dim(1);
}

void RequireFixedSteps(const SequenceData& data, const SequenceInput& input, std::string_view fed,
                       int64_t steps) {
  for (int64_t row = 0; row < data.size(); ++row) {
    const int64_t padded = data.PaddedLength(input.rows.length(row));
    if (padded == steps) continue;
    Fail(ErrorCode::kShapeMismatch, Quoted(fed), " takes exactly ", steps, " steps, but row ", row,
         " is padded to ", padded, ". Give it a symbolic size, or set both multiple and ",
         "max_length to ", steps, ".");
  }
}

void RequireEqualSteps(const SequenceInput& a, const SequenceInput& b, const SequenceData& data,
                       const Dim& steps) {
  for (int64_t row = 0; row < data.size(); ++row) {
    if (data.PaddedLength(a.rows.length(row)) == data.PaddedLength(b.rows.length(row))) continue;
    Fail(ErrorCode::kShapeMismatch, "the model gives ", Quoted(a.name), " and ", Quoted(b.name),
         " the same size, ", steps, ", but in row ", row, " they have ", a.rows.length(row),
         " and ", b.rows.length(row), " steps.");
  }
}

}  // namespace

void CheckSteps(const Graph& graph, const SequenceData& data) {
  const std::vector<SequenceInput>& inputs = data.inputs();
  for (size_t i = 0; i < inputs.size(); ++i) {
    for (const std::string* name : {&inputs[i].name, &inputs[i].options.mask}) {
      const std::optional<Dim> fixed = StepsOf(graph, *name);
      if (fixed && fixed->is_constant()) RequireFixedSteps(data, inputs[i], *name, fixed->value());
    }
    const std::optional<Dim> steps = StepsOf(graph, inputs[i].name);
    for (const SequenceInput& earlier : std::span(inputs).first(i)) {
      if (steps && steps == StepsOf(graph, earlier.name))
        RequireEqualSteps(earlier, inputs[i], data, *steps);
    }
  }
}

bool MayBePadded(const SequenceData& data, const SequenceInput& input) {
  for (int64_t row = 0; row < data.size(); ++row) {
    if (input.rows.length(row) != data.PaddedLength(input.rows.length(0))) return true;
  }
  return false;
}

std::optional<FoundElement> FindInSequences(const Sequences& sequences,
                                            const std::function<bool(double)>& test) {
  for (int64_t first = 0, end = 0; first < sequences.size(); first = end) {
    end = EndOfBlock(sequences, first);
    const std::optional<FoundElement> found =
        FindElement(sequences.Slice({first, end}).Joined(), test);
    if (!found) continue;
    // What has been found is a step of the block.
    int64_t row = first;
    for (int64_t step = found->row; step >= sequences.length(row); ++row)
      step -= sequences.length(row);
    return FoundElement{row, found->value};
  }
  return std::nullopt;
}

std::string DigestOfSequences(const SequenceData& data, int64_t most_bytes) {
  const SequenceDataOptions& options = data.options();
  std::string digest = Text(options.multiple, ' ', options.max_length.value_or(0), ' ',
                            options.pad_left, options.bucket);
  for (const auto& [name, sequences, given] : data.inputs()) {
    std::vector<int64_t> lengths(sequences.size());
    for (int64_t row = 0; row < sequences.size(); ++row) lengths[row] = sequences.length(row);
    absl::crc32c_t sum = absl::ComputeCrc32c(BytesOf(NDArray::From({sequences.size()}, lengths)));
    // A string is an index into a table of its own process.
    int64_t bytes_left = sequences.dtype() == DataType::kString ? 0 : most_bytes;
    for (int64_t first = 0, end = 0; first < sequences.size() && bytes_left > 0; first = end) {
      end = EndOfBlock(sequences, first);
      const NDArray steps = sequences.Slice({first, end}).Joined();
      sum = absl::ExtendCrc32c(sum, BytesOf(steps));
      bytes_left -= steps.bytes();
    }
    digest += Text(Quoted(name), given.pad, Quoted(given.lengths), Quoted(given.mask),
                   static_cast<uint32_t>(sum));
  }
  return digest;
}

}  // namespace cotangent
