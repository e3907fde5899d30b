#include "cotangent/ops/quantization/codes.h"

#include <map>

#include "cotangent/core/message.h"
#include "cotangent/graph/op_handles.h"
#include "cotangent/graph/passes/cloner.h"
#include "cotangent/ops/elementwise/unary.h"

namespace cotangent {
namespace {

// Each element of the result is an element of the first input, or a constant.
bool MovesElements(const NodeView& op) {
  return op.IsOneOf({ops::kBroadcastTo, ops::kEnsureShape, ops::kExpandDims, ops::kFlatten,
                     ops::kGather, ops::kIdentity, ops::kMaxPool, ops::kPad, ops::kPadWithCopies,
                     ops::kReshape, ops::kSlice, ops::kSplit, ops::kSqueeze, ops::kTakeAlongAxis,
                     ops::kTile, ops::kTranspose, ops::kUnstack});
}

// Follows integers back to the op that made them, and repeats the way from there in floats.
class CodeTracer {
 public:
  struct Codes {
    SDVariable floats;  // Not `valid()` if the value has no such origin.
    DataType dtype = DataType::kUInt8;
  };

  Codes Trace(const SDVariable& x, int depth = 0) {
    constexpr int kMostDepth = 256;
    const std::optional<NodeView> op = ProducerOf(x);
    if (!op || depth == kMostDepth) return {};
    if (!traced_.contains(x.id())) traced_[x.id()] = Through(*op, x, depth + 1);
    return traced_[x.id()];
  }

 private:
  Codes Through(const NodeView& op, const SDVariable& x, int depth) {
    if (op.Is(ops::kQuantize)) return {x, op.input(2).dtype()};
    if (op.Is(ops::kDynamicQuantize)) return x.id() == op.output().id() ? Codes{x} : Codes{};
    if (op.Is(ops::kCast)) {
      const Codes codes = Trace(op.input(), depth);
      const bool keeps_values =
          x.dtype() == codes.dtype || (SizeOf(x.dtype()) >= 4 && x.dtype() != DataType::kString &&
                                       (!IsUnsigned(x.dtype()) || IsUnsigned(codes.dtype)));
      return keeps_values ? codes : Codes{};
    }
    const bool multiplies = op.IsOneOf({ops::kIntegerMatmul, ops::kIntegerConvolution});
    const bool joins = op.IsOneOf({ops::kConcat, ops::kStack});
    if (!multiplies && !joins && !MovesElements(op)) return {};

    Variables inputs = op.inputs();
    const size_t data = joins ? inputs.size() : (multiplies ? 2 : 1);
    Codes found;
    for (size_t i = 0; i < data; ++i) {
      if (const Codes codes = Trace(inputs[i], depth); codes.floats.valid()) {
        found = codes;
        inputs[i] = codes.floats;
      }
    }
    if (!found.floats.valid()) return {};
    for (size_t i = 0; joins && i < data; ++i) {
      if (inputs[i].dtype() != found.floats.dtype())
        inputs[i] = Cast(inputs[i], found.floats.dtype());
    }
    return {Reapply(op, inputs)[x.id() - op.output().id()],
            multiplies ? DataType::kInt32 : found.dtype};
  }

  std::map<ValueId, Codes> traced_;
};

}  // namespace

SDVariable DifferentiableCodes(const SDVariable& codes) {
  if (!IsInteger(codes.dtype())) return codes;
  const SDVariable floats = CodeTracer().Trace(codes).floats;
  return floats.valid() ? floats : codes;
}

std::pair<int64_t, int64_t> CodeRange(DataType dtype, int64_t bits) {
  const int64_t most_bits = 8 * SizeOf(dtype);
  if (bits == 0) bits = most_bits;
  if (bits < 2 || bits > most_bits) {
    Fail(ErrorCode::kInvalidArgument, "codes of type ", dtype, " have from 2 to ", most_bits,
         " bits, not ", bits, ".");
  }
  const int64_t count = int64_t{1} << bits;
  return IsUnsigned(dtype) ? std::pair<int64_t, int64_t>(0, count - 1)
                           : std::pair(-count / 2, count / 2 - 1);
}

QuantizeOptions QuantizeOptionsOf(const NodeView& op) {
  QuantizeOptions options = {.axis = 0, .block_size = op.Get<int64_t>("block_size")};
  if (options.block_size < 0 || options.block_size > std::numeric_limits<int32_t>::max()) {
    Fail(ErrorCode::kInvalidArgument, "the block size cannot be ", options.block_size, ".");
  }
  if (op.Is(ops::kQuantize)) options.bits = op.Get<int64_t>("bits");
  if (op.input(1).rank() > 0 || op.input(2).rank() > 0)
    options.axis = NormalizeAxis(op.Get<int64_t>("axis"), op.input().rank());
  return options;
}

bool PassesStraightThrough(const OpDescriptor& op) {
  return IsOneOf(op.name, {ops::kStraightThrough, ops::kQuantize, ops::kDynamicQuantize,
                           ops::kIntegerMatmul, ops::kIntegerConvolution});
}

}  // namespace cotangent
