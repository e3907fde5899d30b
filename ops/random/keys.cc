#include "cotangent/ops/random/keys.h"

#include <optional>

#include "cotangent/core/message.h"
#include "cotangent/core/workspace.h"
#include "cotangent/graph/dim_expression.h"
#include "cotangent/graph/random_state.h"
#include "cotangent/ops/rules/type_rules.h"

namespace cotangent {
namespace {

const auto& kKeyType = *new TensorType{DataType::kUInt64, {2}};

const OpDescriptor& kRandomKey = RegisterOp({
    .name = "random_key",
    .summary = "A key for random numbers, independent for each key and stream that it comes from.",
    .attributes = {{"stream", AttributeType::kInt}},
    .infer = [](const NodeView& op) -> Types {
      RequireKey(op.input());
      return {kKeyType};
    },
    .differentiable = false,
});

const OpDescriptor& kRandomBits = RegisterOp({
    .name = "random_bits",
    .summary = "The 32-bit words of Philox4x32-10 under a key, in C order.",
    .attributes = {{"shape", AttributeType::kDims}},
    .infer = [](const NodeView& op) -> Types {
      RequireKey(op.input());
      RequireAtLeast(op.Get<Dims>("shape"), 0, "the sizes");
      return {{DataType::kUInt32, op.Get<Dims>("shape")}};
    },
    .differentiable = false,
});

}  // namespace

void RequireKey(const SDVariable& key) {
  if (key.dtype() != kKeyType.dtype || !MayBeEqual(key.shape(), kKeyType.shape)) {
    Fail(ErrorCode::kTypeMismatch, "a random key must be ", kKeyType, ", but ", key, ".");
  }
}

SDVariable RandomState(Ir& ir) {
  if (const std::optional<ValueId> id = ir.names().Find(kRandomState)) return ir.Handle(*id);
  const Workspace::Pause on_the_heap;
  return ir.AddSource({std::string(kRandomState), kKeyType, VariableKind::kVariable,
                       NDArray::Zeros({2}, DataType::kUInt64)});
}

SDVariable DerivedKey(const SDVariable& key, int64_t stream) {
  return Apply(kRandomKey, {key}, {{"stream", stream}});
}

SDVariable DerivedKey(const SDVariable& key) {
  const int64_t stream = FirstFreeStream(key.ir());
  key.ir().record().next_random_stream = stream + 1;
  return DerivedKey(key, stream);
}

SDVariable NewRandomKey(Ir& ir) { return DerivedKey(RandomState(ir)); }

SDVariable RandomBits(const SDVariable& key, const Dims& shape) {
  return Apply(kRandomBits, {key}, {{"shape", shape}});
}

}  // namespace cotangent
